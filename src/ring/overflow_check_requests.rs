//! The overflow checks that readers ask for in direct delivery.
//!
//! A direct reader reads the card's slot itself, so the overflow rule must be applied after its
//! reads. Only the acquisition thread may call the card. So the reader makes a request here, after
//! its snapshot, and the acquisition thread answers it with its next clean check.
//!
//! Marker values repeat after a restart, so a snapshot alone cannot tell that a buffer is still in
//! its slot. Each buffer therefore bears a generation number, and passes only while that generation
//! lasts. An overflow, a restart, a failure and a new run each begin a new generation.

use super::counters::LossCause;

/// What has become of a request for an overflow check.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CheckProgress {
    /// No check has followed the request yet.
    Pending,
    /// A check followed the request, and found no overflow.
    Clean {
        /// At that moment no buffer with this sequence number or a higher one was known of.
        first_unknown: u64,
    },
    /// The buffer's epoch has overflowed or been restarted, so nothing can vouch for the buffer.
    Invalidated,
}

/// The requests for overflow checks in the present generation, and their answers.
#[derive(Clone, Copy, Debug, Default)]
pub struct OverflowCheck {
    /// The present generation. Only its buffers can be vouched for in their slots.
    generation: u64,
    /// The number of the latest request.
    requested: u64,
    /// The number of the latest request that a clean check has followed.
    answered: u64,
    /// The sequence number of the first buffer that was not known of at that check.
    first_unknown: u64,
    /// Why the generation before can no longer be vouched for.
    invalidated_by: Option<LossCause>,
}

impl OverflowCheck {
    /// The present generation. Only its buffers can be vouched for in their slots.
    pub fn generation(&self) -> u64 {
        self.generation
    }

    /// Why the generation before can no longer be vouched for, unless a new run is the cause.
    pub fn invalidated_by(&self) -> Option<LossCause> {
        self.invalidated_by
    }

    /// From now on no buffer of the present generation passes a check.
    pub fn begin_generation(&mut self, cause: Option<LossCause>) {
        *self = OverflowCheck {
            generation: self.generation + 1,
            invalidated_by: cause,
            ..OverflowCheck::default()
        };
    }

    /// Asks for a check, and returns the number of the request.
    pub fn request(&mut self) -> u64 {
        self.requested += 1;
        self.requested
    }

    /// The number of the latest request, if it has no answer yet.
    pub fn open_request(&self) -> Option<u64> {
        (self.requested > self.answered).then_some(self.requested)
    }

    /// Notes a clean check, which began after the request with this number.
    pub fn answer(&mut self, request: u64, first_unknown: u64) {
        self.answered = request;
        self.first_unknown = first_unknown;
    }

    /// Answers all requests to come, since a card that has stopped cannot overflow any more.
    pub fn answer_all(&mut self, first_unknown: u64) {
        self.answer(u64::MAX, first_unknown);
    }

    /// What has become of a request about a buffer of this `generation`.
    pub fn progress(&self, request: u64, generation: u64) -> CheckProgress {
        if generation != self.generation {
            CheckProgress::Invalidated
        } else if self.answered >= request {
            CheckProgress::Clean {
                first_unknown: self.first_unknown,
            }
        } else {
            CheckProgress::Pending
        }
    }
}
