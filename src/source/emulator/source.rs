//! The emulated card as a [`Source`].

use std::sync::Arc;
use std::time::Duration;

use super::card::{EmulatedCard, NextStep};
use super::provider::SampleProvider;
use super::status::CardStatus;
use super::thread::CardThread;
use crate::error::Result;
use crate::os::{Clock, FairGuard, FairMutex, Monotonic, StallTimer, back_off};
use crate::protocol::Marker;
use crate::recording::index::Gap;
use crate::settings::{EmulatorSettings, SourceRate};
use crate::source::capabilities::{Capabilities, Flags, Pace};
use crate::source::context::SourceContext;
use crate::source::interface::{Notification, Source};
use crate::source::metadata::SourceMetadata;
use crate::source::slots::Slots;

/// How an emulator with this pace and these settings behaves.
pub fn capabilities(pace: Pace, settings: &EmulatorSettings) -> Capabilities {
    Capabilities {
        pace,
        flags: if settings.valid_flags {
            Flags::MarksInvalid
        } else {
            Flags::Off
        },
        writes_marker_words: true,
        stale_notifications: true,
        quiet: Duration::ZERO,
        backlog: 0,
        has_headers: false,
    }
}

/// Opens an emulator that plays the samples of `provider`. It runs free unless its rate is to wait for the readers.
pub fn open(
    provider: Box<dyn SampleProvider>,
    settings: &EmulatorSettings,
    context: &SourceContext,
) -> Result<Box<dyn Source>> {
    let pace = match settings.rate {
        SourceRate::WaitForReaders => Pace::Readers,
        SourceRate::Max | SourceRate::BytesPerSecond(_) => Pace::Free,
    };
    open_as(capabilities(pace, settings), provider, settings, context)
}

/// Opens an emulator that plays the samples of `provider`, and has these `capabilities`.
pub fn open_as(
    capabilities: Capabilities,
    provider: Box<dyn SampleProvider>,
    settings: &EmulatorSettings,
    context: &SourceContext,
) -> Result<Box<dyn Source>> {
    let card = EmulatedCard::new(provider, capabilities.pace, settings, context)?;
    let status = card.status().clone();
    let card = Arc::new(FairMutex::new(card));
    let thread = match capabilities.pace {
        Pace::Free => Some(CardThread::spawn(card.clone(), context)?),
        _ => None,
    };
    Ok(Box::new(EmulatorSource {
        thread,
        card,
        status,
        context: context.clone(),
        capabilities,
        reported_gaps: Gap::default(),
        stall_timer: StallTimer::default(),
    }))
}

struct EmulatorSource {
    /// The thread of a card that runs free. It is declared first, so that it has ended before the card is dropped.
    thread: Option<CardThread>,
    card: Arc<FairMutex<EmulatedCard>>,
    status: Arc<CardStatus>,
    context: SourceContext,
    capabilities: Capabilities,
    /// The sum of the gaps that have been handed over in this run.
    reported_gaps: Gap,
    stall_timer: StallTimer,
}

impl EmulatorSource {
    /// Locks the card. That fails if the card's thread is stuck in a call of the device's driver.
    fn lock_card(&self) -> Result<FairGuard<'_, EmulatedCard>> {
        let device = &self.context.device;
        self.card
            .lock_within(device.timeout())
            .ok_or_else(|| device.timeout_error())
    }

    /// Steps a card that has no thread of its own, until it has to wait.
    fn step_until_idle(&self) -> Result<NextStep> {
        let mut card = self.lock_card()?;
        loop {
            let next_step = card.step_now()?;
            if next_step != NextStep::Now {
                return Ok(next_step);
            }
        }
    }
}

impl Source for EmulatorSource {
    fn capabilities(&self) -> Capabilities {
        self.capabilities
    }

    fn rewind(&mut self) -> Result<()> {
        self.reported_gaps = Gap::default();
        self.lock_card()?.rewind()
    }

    fn set_up(&mut self, sequence: u64) -> Result<(Arc<Slots>, Option<Marker>)> {
        let mut card = self.lock_card()?;
        let first_marker = card.set_up(sequence);
        Ok((card.slots().clone(), Some(first_marker)))
    }

    fn start(&mut self) -> Result<()> {
        self.lock_card()?.start(Monotonic.now());
        self.stall_timer = StallTimer::default();
        if let Some(thread) = &self.thread {
            thread.wake();
        }
        Ok(())
    }

    fn wait(&mut self, _expected: Marker, timeout: Duration) -> Result<Notification> {
        // Without a thread, nothing wakes the caller when a transfer finishes.
        let must_poll = match self.thread {
            Some(_) => false,
            None => self.step_until_idle()? == NextStep::AfterTransfer,
        };
        let notice = self.status.take_notice()?;
        let watchdog = self.context.device.timeout();
        let stalled =
            self.stall_timer
                .stalled_for(self.status.progress(), Monotonic.now(), watchdog);
        if notice != Notification::Nothing {
            return Ok(notice);
        }
        if stalled > watchdog {
            return Err(self.context.device.timeout_error());
        }
        if must_poll {
            back_off(stalled);
        } else {
            self.context.wakeup.wait(timeout);
        }
        self.status.take_notice()
    }

    fn overflowed(&mut self) -> Result<bool> {
        Ok(self.status.overflowed())
    }

    fn stop(&mut self) -> Result<()> {
        self.lock_card()?.stop()
    }

    fn allow(&mut self, marker: Marker) -> Result<()> {
        self.lock_card()?.allow(marker);
        Ok(())
    }

    fn finish(&mut self) -> bool {
        if self.thread.is_some() {
            return false;
        }
        match self.lock_card() {
            Ok(mut card) => card.finish(),
            Err(_) => false,
        }
    }

    fn take_metadata(&mut self, marker: Marker) -> Option<SourceMetadata> {
        let mut metadata = self.status.metadata(marker)?;
        metadata.compute_gap(&mut self.reported_gaps);
        Some(metadata)
    }
}
