//! The card model as a source: on a thread of its own if it runs free, and on the engine's if it waits.

mod card;
mod pacer;
mod runner;

use std::collections::VecDeque;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use crate::os::{FairGuard, FairMutex, Mutex, MutexGuard};
#[cfg(test)]
pub use card::Overflow;
pub use card::{EmulatedCard, NextStep};
use runner::Runner;

use super::{Capabilities, Flags, Notice, Pace, Slots, Source, SourceContext, SourceMetadata};
use crate::device::OwnedHostSpan;
use crate::error::{Error, Result};
use crate::os::{Clock, Monotonic, StallTimer, back_off};
use crate::protocol::Marker;
use crate::recording::index::Gap;
use crate::settings::{EmulatorSettings, Settings, SourceRate};

/// What a feed has for the card.
pub enum Next {
    /// Samples. They stay as they are until [`Feed::done`].
    Piece(OwnedHostSpan),
    /// Nothing so far.
    NotYet,
    /// The digitizer behind the feed overflowed here. This stands until [`Feed::overflowed`].
    Overflow,
    /// Nothing more. The note is that of the buffer that would have come.
    End(SourceMetadata),
    /// Nothing more, for this cause.
    Failure(Error),
}

/// What the card model plays.
pub trait Feed: Send {
    /// Begins a run.
    fn rewind(&mut self) -> Result<()>;
    /// An epoch begins at this `sequence`, and the card has given up a buffer after `written` bytes.
    fn resume(&mut self, sequence: u64, written: usize);
    /// Up to `most` bytes of the present buffer, from `offset`.
    fn next(&mut self, offset: usize, most: usize) -> Next;
    /// The oldest piece has been written.
    fn done(&mut self) {}
    /// The present buffer is complete; this gives its note.
    fn note(&mut self) -> Option<SourceMetadata>;
    /// The card has acted on [`Next::Overflow`].
    fn overflowed(&mut self) {}
    /// See [`Source::finish`].
    fn finish(&mut self) -> bool {
        false
    }
}

/// The card's registers and its driver's notices.
#[derive(Default)]
pub struct Mail {
    /// The latest marker that the engine has not been told of.
    pub notice: Option<Marker>,
    /// The overflow flag.
    pub overflowed: bool,
    /// The engine should check for an overflow now, rather than after a silence.
    pub alarm: bool,
    /// The feed has ended.
    pub ended: bool,
    failure: Option<Error>,
    /// The notes of the latest buffers, the newest first.
    pub notes: VecDeque<(Marker, SourceMetadata)>,
    told: Option<Marker>,
}

/// [`Mail`], shared between the card and the engine.
#[derive(Default)]
pub struct Mailbox {
    mail: Mutex<Mail>,
    /// Counts the batches that have landed, and the steps that left none in flight.
    landed: AtomicU64,
}

impl Mailbox {
    /// A buffer whose note has been pushed out by so many later ones is lost.
    const NOTES: usize = 16;

    /// The mail.
    pub fn lock(&self) -> MutexGuard<'_, Mail> {
        self.mail.lock()
    }

    /// The last epoch's last notice comes once more, as a driver's may.
    fn set_up(&self) {
        let mut mail = self.lock();
        *mail = Mail {
            notice: mail.notice.or(mail.told),
            ..Mail::default()
        };
    }

    fn keep_note(&self, marker: Marker, note: SourceMetadata) {
        let notes = &mut self.lock().notes;
        notes.truncate(Mailbox::NOTES - 1);
        notes.push_front((marker, note));
    }

    /// The note of a buffer, if it is among the latest.
    pub fn metadata(&self, marker: Marker) -> Option<SourceMetadata> {
        let mail = self.lock();
        let (_, note) = mail.notes.iter().find(|(noted, _)| *noted == marker)?;
        Some(note.clone())
    }

    /// Whether the card has overflowed in this epoch.
    pub fn overflowed(&self) -> bool {
        self.lock().overflowed
    }

    /// Takes the marker that has not been reported yet.
    #[cfg(test)]
    pub fn take_marker(&self) -> Option<Marker> {
        self.lock().notice.take()
    }

    /// Drops the metadata of every buffer.
    #[cfg(test)]
    pub fn forget_metadata(&self) {
        self.lock().notes.clear();
    }

    fn take(&self) -> Result<Notice> {
        let mut mail = self.lock();
        mail.failure.take().map_or(Ok(()), Err)?;
        Ok(match mail.notice.take() {
            Some(marker) => Notice::Marker(*mail.told.insert(marker)),
            None if std::mem::take(&mut mail.alarm) => Notice::Alarm,
            None if mail.ended => Notice::End,
            None => Notice::Nothing,
        })
    }
}

/// The source.
struct Model {
    /// First, so that its thread has gone before the card does.
    runner: Option<Runner>,
    card: Arc<FairMutex<EmulatedCard>>,
    /// The sum of the gaps that have been handed over in this run.
    reported_gaps: Gap,
    mailbox: Arc<Mailbox>,
    context: SourceContext,
    capabilities: Capabilities,
    stall_timer: StallTimer,
}

/// How a model with these settings behaves.
pub fn capabilities(pace: Pace, settings: &EmulatorSettings) -> Capabilities {
    let flags = if settings.valid_flags {
        Flags::MarksInvalid
    } else {
        Flags::Off
    };
    Capabilities {
        pace,
        flags,
        words: true,
        stale_notices: true,
        quiet: Duration::ZERO,
        backlog: 0,
    }
}

/// A model that plays `feed` at the settings' rate.
pub fn open(
    feed: Box<dyn Feed>,
    settings: &Settings,
    context: &SourceContext,
) -> Result<Box<dyn Source>> {
    let settings = &EmulatorSettings::new(settings)?;
    let waits = settings.rate == SourceRate::WaitForReaders;
    let pace = if waits { Pace::Readers } else { Pace::Free };
    open_as(capabilities(pace, settings), feed, settings, context)
}

/// A model that plays `feed` in this capabilities.
pub fn open_as(
    capabilities: Capabilities,
    feed: Box<dyn Feed>,
    settings: &EmulatorSettings,
    context: &SourceContext,
) -> Result<Box<dyn Source>> {
    let card = EmulatedCard::new(feed, capabilities.pace, settings, context)?;
    let mailbox = card.mailbox.clone();
    let card = Arc::new(FairMutex::new(card));
    let runner = if capabilities.pace == Pace::Free {
        Some(Runner::spawn(card.clone(), context)?)
    } else {
        None
    };
    Ok(Box::new(Model {
        reported_gaps: Gap::default(),
        runner,
        card,
        mailbox,
        context: context.clone(),
        capabilities,
        stall_timer: StallTimer::default(),
    }))
}

impl Model {
    fn card(&self) -> Result<FairGuard<'_, EmulatedCard>> {
        self.card
            .lock_within(self.context.device.timeout())
            .ok_or_else(|| self.context.device.timeout_error())
    }

    /// Steps a card that waits, until it has nothing to do.
    fn drive(&self) -> Result<NextStep> {
        let mut card = self.card()?;
        loop {
            match runner::step(&mut card)? {
                NextStep::Now => {}
                wake => return Ok(wake),
            }
        }
    }
}

impl Source for Model {
    fn capabilities(&self) -> Capabilities {
        self.capabilities
    }

    fn rewind(&mut self) -> Result<()> {
        self.reported_gaps = Gap::default();
        self.card()?.rewind()
    }

    fn set_up(&mut self, sequence: u64) -> Result<(Arc<Slots>, Option<Marker>)> {
        let mut card = self.card()?;
        Ok((card.slots.clone(), Some(card.set_up(sequence))))
    }

    fn start(&mut self) -> Result<()> {
        self.card()?.start(Monotonic.now());
        self.stall_timer = StallTimer::default();
        self.runner.iter().for_each(Runner::wake);
        Ok(())
    }

    fn wait(&mut self, _: Marker, timeout: Duration) -> Result<Notice> {
        let link_busy = self.runner.is_none() && self.drive()? == NextStep::Link;
        let notice = self.mailbox.take()?;
        let stalled = self.stall_timer.stalled_for(
            self.mailbox.landed.load(Ordering::Relaxed),
            Monotonic.now(),
            self.context.device.timeout(),
        );
        match notice {
            Notice::Nothing if stalled > self.context.device.timeout() => {
                return Err(self.context.device.timeout_error());
            }
            Notice::Nothing if link_busy => back_off(stalled),
            Notice::Nothing => self.context.wakeup.wait(timeout),
            news => return Ok(news),
        }
        self.mailbox.take()
    }

    fn overflowed(&mut self) -> Result<bool> {
        Ok(self.mailbox.overflowed())
    }

    fn stop(&mut self) -> Result<()> {
        self.card()?.stop()
    }

    fn allow(&mut self, marker: Marker) -> Result<()> {
        self.card()?.allowed = Some(marker);
        Ok(())
    }

    fn finish(&mut self) -> bool {
        self.runner.is_none() && self.card().is_ok_and(|mut card| card.feed.finish())
    }

    fn take_metadata(&mut self, marker: Marker) -> Option<SourceMetadata> {
        let mut metadata = self.mailbox.metadata(marker)?;
        metadata.settle_gap(&mut self.reported_gaps);
        Some(metadata)
    }
}
