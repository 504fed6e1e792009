//! What a kind of stage provides: the check of its settings, and its work on each type of device.

use std::sync::Arc;

use super::arrays::{Conversion, Input, Omitted, Shape};
use super::gpu::GpuOperation;
use super::host::HostOperation;
use crate::error::{Result, bail};
use crate::protocol::{Geometry, KnownSamples};
use crate::settings::{KindKeys, Settings, SignalSettings, StageKeys};

/// The work of a stage that makes a pass over memory.
pub trait Operation: HostOperation + GpuOperation + Send + Sync {}

impl<T: HostOperation + GpuOperation + Send + Sync> Operation for T {}

/// One row of the table of kinds.
pub struct StageKind {
    /// The value of the key `kind` that chooses it.
    pub name: &'static str,
    /// The keys that it takes.
    pub keys: KindKeys,
    /// Checks a stage's keys against its input, and describes its result. It allocates nothing on a device.
    pub plan: fn(&mut StageRequest) -> Result<PlannedStage>,
}

/// What a kind is told of the stage that it plans.
pub struct StageRequest<'a> {
    /// The stage's name.
    pub name: &'a str,
    /// The stage's keys. The kind fills in those that it works out, and puts the content of each file in place of
    /// the file's name, so that a later calibration and a recording need no file.
    pub keys: &'a mut StageKeys,
    /// The keys that have just been changed. It is `None` at open.
    pub changes: Option<&'a Settings>,
    /// The array that the stage reads.
    pub input: &'a Input,
    /// The array that the key `input2` names, if it names one.
    pub second_input: Option<&'a Input>,
    /// The number of buffers in the blocks that the input has been reduced over. It is 1 if there are no blocks.
    pub input_block: u64,
    /// What is known of the stream as a whole.
    pub stream: &'a StreamContext,
    /// Takes what the user should know about the stage.
    pub warnings: &'a mut Vec<String>,
}

impl StageRequest<'_> {
    /// Refuses to reduce over blocks of so many `buffers` where the result could not be trusted. `key` has that number.
    pub fn check_block(&self, key: &str, buffers: u64) -> Result<()> {
        if buffers > 1 && self.stream.is_direct {
            bail!(
                Value,
                "with {key}, one torn buffer would spoil the next results too; use a ring, not ring_buffers=0"
            );
        }
        if buffers > 1 && self.input_block > 1 {
            bail!(
                Value,
                "the input already spans blocks of {} buffers, so the key {key} would count the early buffers of each block \
                 again and again; reduce over buffers in one stage only",
                self.input_block
            );
        }
        Ok(())
    }
}

/// What stages may need to know of their stream.
#[derive(Clone, Debug)]
pub struct StreamContext {
    /// The stream's own settings.
    pub settings: Settings,
    /// The shape of the stream's buffers.
    pub geometry: Geometry,
    /// The signal's time and voltage.
    pub signal: SignalSettings,
    /// What is known of the source's samples.
    pub samples: KnownSamples,
    /// Whether stages read the card's slots, rather than copies in a ring.
    pub is_direct: bool,
}

/// What a stage turns out to be.
pub enum PlannedStage {
    /// Its result is a part of its input, which other stages can read where it lies.
    View(Input),
    /// It changes each element of its input, which the stage before it can do as it writes them.
    Conversions(Vec<Conversion>),
    /// It computes a new array.
    Computed(ComputedStage),
}

/// A stage that computes a new array.
pub struct ComputedStage {
    /// The work that computes the array.
    pub operation: Arc<dyn Operation>,
    /// The shape of the array, before the conversions.
    pub shape: Shape,
    /// What is done to each element before it is written.
    pub conversions: Vec<Conversion>,
    /// Which lines of the array are valid.
    pub lines: ValidLines,
    /// The number of buffers in the blocks that the stage reduces over. It is 1 if there are no blocks.
    pub block: u64,
    /// What the stage may have to leave out of its result, and counts.
    pub omits: Option<Omitted>,
}

impl ComputedStage {
    /// A stage whose lines are those of its input, and that has no conversions and no blocks.
    pub fn line_by_line(operation: impl Operation + 'static, shape: Shape) -> ComputedStage {
        ComputedStage {
            operation: Arc::new(operation),
            shape,
            conversions: Vec::new(),
            lines: ValidLines::AsInput,
            block: 1,
            omits: None,
        }
    }
}

/// Which lines of a computed array are valid.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ValidLines {
    /// Those that are valid in the input.
    AsInput,
    /// Those that the stage itself marks as valid, because each joins several lines or buffers.
    OwnFlags,
    /// All of them. An invalid line of the input shows only as NaN.
    All,
}
