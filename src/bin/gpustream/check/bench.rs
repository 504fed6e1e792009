//! A test bench: the card streaming slowly into slots that we mark beforehand, with no engine in between.

use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::{Duration, Instant};

use gpustream::internal::{
    Geometry, Key, Kind, Marker, Notice, Op, Pinned, Priority, Queue, Result, Settings, Slot,
    Slots, Snapshot, Source, SourceContext, Span, teledyne,
};

/// No test pattern has these two samples side by side, and no flag or early marker has this value.
pub const UNTOUCHED: u32 = 0x5a3c_a5c3;
pub const GEOMETRY: Geometry = Geometry {
    record_len: 1024,
    records: 64,
    lines: 4,
    channels: 2,
};
/// In samples at 5 GS/s: about 50 ms a buffer.
const TRIGGER_PERIOD: u64 = 1_000_000;

/// The card counts as quiet when it has written nothing for this long.
pub const QUIET: Duration = Duration::from_millis(300);

/// The settings of a trial: the user's libraries and card, and all else ours.
pub fn trial_settings(user: &Settings, record_len: usize, flags: bool) -> Result<Settings> {
    let mut settings = Settings::default();
    for key in [Key::Adq7Gdrcopy, Key::Adq7DirectGma, Key::WatchdogMs] {
        settings.copy(key, user);
    }
    let numbers = [
        ("record_len", record_len as u64),
        ("nof_rec_line", GEOMETRY.records as u64),
        ("nof_lines_buf", GEOMETRY.lines as u64),
        ("stream_channels", GEOMETRY.channels as u64),
        ("valid_flags", flags.into()),
        ("adq7_period", TRIGGER_PERIOD),
        ("adq7_quiet_ms", 0),
    ];
    numbers
        .into_iter()
        .try_for_each(|(name, number)| settings.set(name, number))?;
    settings.set("adq7_trigger", "internal")?;
    settings.set("adq7_test_pattern", "up")?;
    Ok(settings)
}

/// The least multiple, from 32 up, whose record lengths the set-up takes.
pub fn record_multiple(
    card: &Arc<teledyne::Card>,
    user: &Settings,
    context: &SourceContext,
) -> Result<usize> {
    let mut multiple = 32;
    loop {
        // An odd number of them, so that it is a multiple of no higher power of two.
        let record_len = (GEOMETRY.record_len - multiple).max(multiple);
        match trial_settings(user, record_len, true)
            .and_then(|settings| teledyne::open(card.clone(), &settings, context))
        {
            Err(refused) if refused.kind == Kind::Card && multiple < GEOMETRY.record_len => {
                multiple *= 2
            }
            outcome => return outcome.map(|_| multiple),
        }
    }
}

/// The card and one epoch's slots.
pub struct Bench {
    pub source: Box<dyn Source>,
    pub slots: Arc<Slots>,
    queue: Queue,
    copy: Pinned,
    /// The card has not been seen to fall quiet since it was started.
    pub writing: bool,
}

/// A trial has no quiet interval, so as to measure it. Its slots must not be freed without one.
impl Drop for Bench {
    fn drop(&mut self) {
        if self.writing && self.source.stop().is_ok() {
            std::thread::sleep(QUIET);
        }
    }
}

impl Bench {
    pub fn new(
        card: &Arc<teledyne::Card>,
        settings: &Settings,
        context: &SourceContext,
    ) -> Result<Bench> {
        let mut source = teledyne::open(card.clone(), settings, context)?;
        let (slots, _) = source.set_up(0)?;
        let (queue, copy) = (
            context.device.queue(Priority::Urgent)?,
            context.device.pinned(GEOMETRY.bytes())?,
        );
        Ok(Bench {
            source,
            slots,
            queue,
            copy,
            writing: false,
        })
    }

    /// Sets up a new epoch with everything marked as untouched, and starts it.
    pub fn start(&mut self) -> Result<()> {
        self.slots = self.source.set_up(0)?.0;
        let blank =
            Slot::BOTH.map(|slot| Op::Fill(self.slots.word(slot), Snapshot::BLANK.0[slot.index()]));
        let flags = Slot::BOTH.map(|slot| Op::Fill(self.slots.flags(slot), UNTOUCHED));
        self.queue.submit([blank, flags].as_flattened())?.wait()?;
        self.mark_samples()?;
        self.writing = true;
        self.source.start()
    }

    pub fn mark_samples(&self) -> Result<()> {
        self.queue
            .submit(&Slot::BOTH.map(|slot| Op::Fill(self.slots.samples(slot), UNTOUCHED)))?
            .wait()
    }

    pub fn read(&self, from: Span) -> Result<Vec<u32>> {
        let words = from.bytes() / 4;
        self.slots.flush()?;
        self.queue
            .submit(&[Op::Download(self.copy.word_span(0, words), from)])?
            .wait()?;
        Ok(self.copy.words()[..words]
            .iter()
            .map(|word| word.load(Ordering::Relaxed))
            .collect())
    }

    pub fn snapshot(&self) -> Result<Snapshot> {
        Ok(Snapshot([
            self.read(self.slots.word(Slot::BOTH[0]))?[0],
            self.read(self.slots.word(Slot::BOTH[1]))?[0],
        ]))
    }

    /// Whether the card has written to either slot since they were marked.
    pub fn touched(&self) -> Result<bool> {
        Slot::BOTH.iter().try_fold(false, |so_far, &slot| {
            Ok(so_far
                || self
                    .read(self.slots.samples(slot))?
                    .iter()
                    .any(|&word| word != UNTOUCHED))
        })
    }

    /// The next notice, if one comes in time.
    pub fn notice(&mut self, expected: Marker, timeout: Duration) -> Result<Option<Marker>> {
        let began = Instant::now();
        while began.elapsed() < timeout {
            if let Notice::Marker(marker) = self.source.wait(expected, Duration::from_millis(1))? {
                return Ok(Some(marker));
            }
        }
        Ok(None)
    }
}
