//! Who fills the slots: the ADQ7, or the card model playing the simulator, a file or the application's samples.

pub mod emulator;
pub mod external;
mod file;
mod history;
mod metadata;
mod playlist;
pub mod sim;
mod slots;
mod staging;
pub mod teledyne;

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use crate::os::Mutex;
pub use metadata::{Past, SourceMetadata};
pub use slots::{Slots, WORDS_BYTES};

use crate::device::Device;
use crate::error::{Result, bail};
use crate::log::log;
use crate::os::{Heartbeat, Wakeup};
use crate::protocol::{CodeRange, KnownSamples, Marker};
use crate::settings::{Key, Settings, SimSettings};

/// What a wait brings.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Notice {
    /// The latest marker, as far as the driver knows. It is only a hint.
    Marker(Marker),
    /// No news.
    Nothing,
    /// It is worth checking for an overflow.
    Alarm,
    /// No more buffers will come.
    End,
    /// The source needs a new epoch, for this reason.
    Restart(&'static str),
}

/// What a source waits for before it completes a buffer.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Pace {
    /// Nothing, like the card.
    Free,
    /// The engine, so that only a full ring loses buffers.
    Engine,
    /// The readers, so that nothing is lost.
    Readers,
}

/// What the card does with the valid flags. Either way, 1 is valid.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Flags {
    /// There are none.
    Off,
    /// It changes the flags of invalid lines.
    MarksInvalid,
    /// It sets the flags of valid lines.
    MarksValid,
    /// Nobody knows.
    Unknown,
}

/// How a source behaves. This is all that the engine knows of it.
#[derive(Clone, Copy, Debug)]
pub struct Capabilities {
    /// What it waits for.
    pub pace: Pace,
    /// Its valid flags.
    pub flags: Flags,
    /// Whether its marker words can be read and trusted.
    pub words: bool,
    /// Whether an epoch's first notice may be left from the epoch before.
    pub stale_notices: bool,
    /// How long a stop takes at least.
    pub quiet: Duration,
    /// The most buffers that it may have accepted and not passed on, all of which a stop must deliver.
    pub backlog: usize,
}

/// A card, or something that behaves like one. Only the engine's thread calls it.
pub trait Source: Send {
    /// How it behaves.
    fn capabilities(&self) -> Capabilities;
    /// Begins a new run.
    fn rewind(&mut self) -> Result<()> {
        Ok(())
    }
    /// Readies an epoch whose first buffer will have this `sequence`. Gives its slots, and its first marker if known.
    fn set_up(&mut self, sequence: u64) -> Result<(Arc<Slots>, Option<Marker>)>;
    /// Arms the card.
    fn start(&mut self) -> Result<()>;
    /// Waits for news. It may return early.
    fn wait(&mut self, expected: Marker, timeout: Duration) -> Result<Notice>;
    /// Whether it has overflowed in this epoch.
    fn overflowed(&mut self) -> Result<bool>;
    /// Stops the card, and returns when its last write has landed. It may be repeated.
    fn stop(&mut self) -> Result<()>;
    /// Lets a source that is not [`Pace::Free`] complete the buffer with this marker.
    fn allow(&mut self, _marker: Marker) -> Result<()> {
        Ok(())
    }
    /// Asks it to end by itself once it has passed on what it was given, and says whether it will.
    fn finish(&mut self) -> bool {
        false
    }
    /// What it knows of a recent buffer. `None` means that it no longer knows, so the buffer must not be delivered.
    fn take_metadata(&mut self, marker: Marker) -> Option<SourceMetadata>;
}

/// What a source tells the application.
#[derive(Default)]
pub struct Diagnostics {
    /// The latest thing that the user should know, though it is no error.
    warning: Mutex<String>,
    /// The most that the card model has been behind its rate in this run, in milliseconds.
    behind_ms: AtomicU64,
}

impl Diagnostics {
    /// The latest warning, or empty text.
    pub fn warning(&self) -> String {
        self.warning.lock().clone()
    }

    /// The most that the card emulator has been behind its rate in this run, in milliseconds.
    pub fn behind_ms(&self) -> u64 {
        self.behind_ms.load(Ordering::Relaxed)
    }

    /// Whether the card model has stayed within 250 ms of its rate in this run.
    pub fn rate_kept(&self) -> bool {
        self.behind_ms.load(Ordering::Relaxed) <= 250
    }

    /// Logs a warning, and keeps it after those that are there. An open may have several to give.
    pub fn add_warning(&self, text: String) {
        const LONGEST: usize = 600;
        log!(Warning, "{text}");
        let mut warning = self.warning.lock();
        if warning.is_empty() {
            *warning = text;
        } else if warning.len() < LONGEST {
            *warning += &format!(". Also: {text}");
        }
    }

    /// Logs a warning, and keeps it in place of the last.
    pub fn warn(&self, text: String) {
        log!(Warning, "{text}");
        *self.warning.lock() = text;
    }
}

/// What every source is built with.
#[derive(Clone)]
pub struct SourceContext {
    /// Where its slots are.
    pub device: Arc<Device>,
    /// Wakes the engine.
    pub wakeup: Arc<Wakeup>,
    /// Shows that the engine lives while a source makes it wait.
    pub heartbeat: Arc<Heartbeat>,
    /// For the application.
    pub diagnostics: Arc<Diagnostics>,
}

/// The application's ways into a source.
#[derive(Default)]
pub struct Ports {
    /// For `external`.
    pub inlet: Option<Arc<external::ExternalInput>>,
    /// For `adq7`.
    pub card: Option<Arc<teledyne::Card>>,
}

/// A source whose settings are complete and sound. It needs no device yet, so its errors come first.
pub enum Prepared {
    /// The simulator.
    Sim,
    /// An open file.
    File(Box<playlist::Playlist>),
    /// The application.
    External,
    /// An open card.
    Adq7(Arc<teledyne::Card>),
}

impl Prepared {
    /// Checks the source's settings, and supplies those that follow from others.
    pub fn new(settings: &mut Settings, diagnostics: &Diagnostics) -> Result<Prepared> {
        let implied = [
            (settings.card.is_some(), "adq7"),
            (settings.given(Key::File).is_some(), "file"),
        ];
        settings.supply(
            Key::Source,
            implied
                .iter()
                .find(|hint| hint.0)
                .map_or("sim", |hint| hint.1),
        )?;
        let source = settings.text(Key::Source);
        if settings.card.is_some() && source != "adq7" {
            bail!(
                Value,
                "source={source} contradicts the card that was adopted; leave source out"
            );
        }
        if settings.int(Key::SimDropTriggerEvery) > 0 && !settings.on(Key::ValidFlags) {
            bail!(
                Value,
                "sim_drop_trigger_every spoils lines that valid_flags=0 would call valid; leave one out"
            );
        }
        settings.supply(
            Key::Rate,
            [("sim", "200e6"), ("adq7", "max")]
                .iter()
                .find(|rate| rate.0 == source)
                .map_or("0", |rate| rate.1),
        )?;
        Ok(match &*source {
            "file" => Prepared::File(Box::new(playlist::Playlist::open(settings, diagnostics)?)),
            "external" => Prepared::External,
            "adq7" => Prepared::Adq7(teledyne::prepare(settings)?),
            _ => Prepared::Sim,
        })
    }

    /// How many buffers it will give, if it ends.
    pub fn length(&self, settings: &Settings) -> Option<u64> {
        match self {
            Prepared::File(playlist) if !settings.on(Key::FileLoop) => Some(playlist.buffers()),
            _ => None,
        }
    }

    /// What is known of its samples before it starts.
    pub fn known_samples(&self, settings: &Settings) -> KnownSamples {
        let range = match self {
            Prepared::File(playlist) => return playlist.known_samples(),
            Prepared::Sim => CodeRange::INT16,
            Prepared::External => {
                CodeRange::of_bits(16, settings.text(Key::ExternalFormat) == "u16")
            }
            Prepared::Adq7(_) => teledyne::CODE_RANGE,
        };
        KnownSamples { range, mean: None }
    }

    /// Allocates all that the source needs.
    pub fn open(
        self,
        settings: &Settings,
        context: &SourceContext,
    ) -> Result<(Box<dyn Source>, Ports)> {
        Ok(match self {
            Prepared::Sim => (
                emulator::open(
                    Box::new(sim::Sim::new(&SimSettings::new(settings)?, context)?),
                    settings,
                    context,
                )?,
                Ports::default(),
            ),
            Prepared::File(file) => (file::open(*file, settings, context)?, Ports::default()),
            Prepared::External => {
                let (source, inlet) = external::open(settings, context)?;
                (
                    source,
                    Ports {
                        inlet: Some(inlet),
                        card: None,
                    },
                )
            }
            Prepared::Adq7(card) => (
                teledyne::open(card.clone(), settings, context)?,
                Ports {
                    inlet: None,
                    card: Some(card),
                },
            ),
        })
    }
}
