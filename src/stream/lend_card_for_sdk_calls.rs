//! Lets the application call the vendor's SDK itself, by keeping the acquisition thread off the card.
//! The software trigger is such a call, which is made for the application.

use std::time::Duration;

use super::resources_used_by_calls::Resources;
use super::stream_object::Stream;
use crate::error::{Result, bail, error};
use crate::os::Deadline;
use crate::ring::Outcome;
use crate::settings::CardAddress;
use crate::source::teledyne::Card;

/// A wait for the card is cut into pieces of this length, between which a cancel or a hang is seen.
const LONGEST_ATTEMPT: Duration = Duration::from_millis(20);

fn card_of(resources: &Resources) -> Result<&Card> {
    let card = resources.ports().card.as_deref();
    card.ok_or_else(|| {
        error!(
            State,
            "this stream has no card; open it with source=adq7 or source=adq3"
        )
    })
}

/// Waits until the acquisition thread is outside the SDK, and keeps it out until [`unlock_card`].
pub fn lock_card(stream: &Stream, deadline: Deadline) -> Result<Outcome<CardAddress>> {
    let resources = stream.resources()?;
    let card = card_of(&resources)?;
    loop {
        let is_locked = card.lend(deadline.left().min(LONGEST_ATTEMPT));

        let mut state = stream.shared().lock();
        stream.shared().check_heartbeat(&mut state);
        let is_closing = state.stream.is_closing();
        let is_cancelled = state.stream.is_cancelled();
        let hang = state.stream.hang().cloned();
        drop(state);

        if is_locked && !is_closing {
            return Ok(Outcome::Got(card.address()));
        }
        if is_locked {
            // The close must be able to stop the card.
            card.take_back();
        }
        if is_closing || is_cancelled {
            return Ok(Outcome::Cancelled);
        }
        if let Some(hang) = hang {
            return Err(hang);
        }
        if deadline.passed() {
            return Ok(Outcome::Timeout);
        }
    }
}

/// Gives the card back to the acquisition thread.
pub fn unlock_card(stream: &Stream) -> Result<()> {
    let resources = stream.resources()?;
    if !card_of(&resources)?.take_back() {
        bail!(
            State,
            "the card is not locked; call gpustream_card_unlock once for each gpustream_card_lock"
        );
    }
    Ok(())
}

/// Fires the software trigger of a running card so many times.
pub fn trigger_card(stream: &Stream, count: u32) -> Result<Outcome<()>> {
    let resources = stream.resources()?;
    let card = card_of(&resources)?;
    for _ in 0..count {
        let state = stream.shared().lock();
        if state.stream.is_closing() || state.stream.is_cancelled() {
            return Ok(Outcome::Cancelled);
        }
        if !state.stream.is_running() {
            bail!(
                State,
                "the card is not armed; call gpustream_start before you trigger it"
            );
        }
        drop(state);
        card.trigger(resources.memory().device().timeout())?;
    }
    Ok(Outcome::Got(()))
}
