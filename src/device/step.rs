//! The steps that a chain runs. A word is 32 bits.

use super::op::Op;
use super::span::{DeviceId, HostSpan, Span};

/// One step of a chain. Its parts may run at the same time. In each pair the destination comes first.
///
/// Only a device that can wait for words runs a step that has `keep_at`, `only_if` or `word_override`.
#[derive(Clone, Copy, Debug, Default)]
pub struct Step<'a> {
    /// A copy between whole allocations.
    pub copy: Option<(Span<'a>, Span<'a>)>,
    /// A download of words.
    pub download: Option<(HostSpan<'a>, Span<'a>)>,
    /// Device memory that gets the very same values as the download.
    pub keep_at: Option<Span<'a>>,
    /// The value that the downloaded words are set to on the device, once they have been read.
    pub refill: Option<u32>,
    /// The step does nothing unless this word has this value. Nothing may change the word while the step runs.
    pub only_if: Option<(Span<'a>, u32)>,
    /// The beginning or the end of an override.
    pub word_override: Option<WordOverride<'a>>,
}

/// Gives a word that a card may write at any moment another value for a while, and loses none of the card's values.
#[derive(Clone, Copy, Debug)]
pub struct WordOverride<'a> {
    /// The word that is overridden.
    pub word: Span<'a>,
    /// The word that keeps the card's latest value meanwhile.
    pub saved: Span<'a>,
    /// The value that stands in for the card's. The card must never write it to this word.
    pub value: u32,
    /// What the step does.
    pub phase: OverridePhase,
}

/// The two halves of a [`WordOverride`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum OverridePhase {
    /// Sets the word, and saves the card's value. This may be repeated, in case the card has written again.
    Begin,
    /// Puts the saved value back, unless the card has written again.
    End,
}

impl<'a> Step<'a> {
    /// The most operations that one step makes.
    pub(super) const MAX_OPS: usize = 3;

    /// The operations that do the step's copy, download and refill, in order.
    pub fn ops(&self) -> impl Iterator<Item = Op<'a>> + use<'a> {
        let copy = self.copy.map(|(to, from)| Op::Copy(to, from));
        let download = self.download.map(|(to, from)| Op::Download(to, from));
        let refill = match (self.download, self.refill) {
            (Some((_, words)), Some(value)) => Some(Op::Fill(words, value)),
            _ => None,
        };
        [copy, download, refill].into_iter().flatten()
    }

    /// Whether [`ops`](Self::ops) does all that the step does.
    pub(super) fn has_only_ops(&self) -> bool {
        self.keep_at.is_none() && self.only_if.is_none() && self.word_override.is_none()
    }

    /// Panics unless the parts that are no operations have the right lengths, and are memory of `device`.
    pub(super) fn check_other_parts(&self, device: DeviceId) {
        if let Some(kept) = self.keep_at {
            let downloaded_bytes = self.download.map_or(0, |(_, from)| from.bytes());
            kept.assert_words_on(device, downloaded_bytes / 4);
        }
        if let Some((word, _)) = self.only_if {
            word.assert_words_on(device, 1);
        }
        if let Some(word_override) = self.word_override {
            word_override.word.assert_words_on(device, 1);
            word_override.saved.assert_words_on(device, 1);
        }
    }
}
