//! A step of a chain, as the kernel in `step.cu` takes it.

use std::ffi::c_void;
use std::ptr::null;

use super::driver::KernelNode;
use crate::device::handle::KernelHandle;
use crate::device::step::{OverridePhase, Step};
use crate::error::Result;

/// The threads in each group of the kernel.
const THREADS: u64 = 256;

/// The bytes that each thread of the kernel copies.
const BYTES_PER_THREAD: u64 = 16;

/// The argument of the kernel `chain_step`. An address of 0 leaves its part out, so the default does nothing.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
#[repr(C)]
pub struct StepArguments {
    copy_to: u64,
    copy_from: u64,
    copy_bytes: u64,
    download_to: u64,
    download_from: u64,
    download_words: u64,
    keep_at: u64,
    /// 1 if the downloaded words are then set to `refill_value`, and otherwise 0.
    refills: u64,
    refill_value: u64,
    condition_word: u64,
    condition_value: u64,
    override_word: u64,
    override_saved: u64,
    override_value: u64,
    /// 1 if the step ends the override, and 0 if it begins it.
    override_ends: u64,
}

impl StepArguments {
    /// Takes the addresses of `step`.
    pub fn new(step: &Step) -> StepArguments {
        let mut arguments = StepArguments::default();
        if let Some((to, from)) = step.copy {
            arguments.copy_to = to.address();
            arguments.copy_from = from.address();
            arguments.copy_bytes = to.bytes() as u64;
        }
        if let Some((to, from)) = step.download {
            arguments.download_to = to.pointer() as u64;
            arguments.download_from = from.address();
            arguments.download_words = from.bytes() as u64 / 4;
        }
        if let Some(kept) = step.keep_at {
            arguments.keep_at = kept.address();
        }
        if let Some(value) = step.refill {
            arguments.refills = 1;
            arguments.refill_value = value.into();
        }
        if let Some((word, value)) = step.only_if {
            arguments.condition_word = word.address();
            arguments.condition_value = value.into();
        }
        if let Some(word_override) = step.word_override {
            arguments.override_word = word_override.word.address();
            arguments.override_saved = word_override.saved.address();
            arguments.override_value = word_override.value.into();
            arguments.override_ends = (word_override.phase == OverridePhase::End).into();
        }
        assert!(arguments.are_aligned(), "a step that is not aligned");
        arguments
    }

    fn are_aligned(&self) -> bool {
        self.copy_to.is_multiple_of(BYTES_PER_THREAD)
            && self.copy_from.is_multiple_of(BYTES_PER_THREAD)
            && self.copy_bytes.is_multiple_of(2)
            && self.download_to.is_multiple_of(4)
            && self.download_from.is_multiple_of(4)
    }

    /// Calls `work` with the driver's description of a launch of `kernel` with this argument.
    pub fn with_launch(
        &self,
        kernel: KernelHandle,
        work: impl FnOnce(&KernelNode) -> Result<()>,
    ) -> Result<()> {
        let pointers = [std::ptr::from_ref(self).cast::<c_void>()];
        let threads = (self.copy_bytes / BYTES_PER_THREAD).max(self.download_words);
        let groups = threads.div_ceil(THREADS).max(1);
        work(&KernelNode {
            function: kernel,
            grid: [groups as u32, 1, 1],
            block: [THREADS as u32, 1, 1],
            shared_bytes: 0,
            arguments: pointers.as_ptr(),
            extra: null(),
        })
    }
}
