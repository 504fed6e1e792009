//! Chooses how many records go into each of a card's transfer buffers.

use crate::source::diagnostics::Diagnostics;

/// A transfer buffer that divides ours is taken only if it has at least this fraction of the wanted size.
const LEAST_FRACTION: usize = 8;

/// What the size of a transfer buffer must and should be.
#[derive(Clone, Copy, Debug)]
pub struct TransferSize {
    /// The records in one of our buffers.
    pub buffer_records: usize,
    /// The bytes that each record takes in a transfer buffer.
    pub record_bytes: usize,
    /// A transfer buffer is no larger than this, unless the smallest that is possible is.
    pub most_bytes: usize,
    /// A transfer buffer is a multiple of so many bytes.
    pub step: usize,
}

impl TransferSize {
    /// The records in a transfer buffer. The card hands over only full ones, so they should divide ours evenly.
    /// If they cannot, the user is warned.
    pub fn records(self, diagnostics: &Diagnostics) -> usize {
        let fits_step = |records: &usize| (records * self.record_bytes).is_multiple_of(self.step);
        let fewest = (1..=self.step).find(fits_step).unwrap_or(self.step);
        let wanted = (self.most_bytes / self.record_bytes).min(self.buffer_records);
        let most = (wanted / fewest).max(1) * fewest;
        let mut candidates = (most.div_ceil(LEAST_FRACTION)..=most)
            .rev()
            .filter(fits_step);
        if let Some(divisor) =
            candidates.find(|&records| self.buffer_records.is_multiple_of(records))
        {
            return divisor;
        }
        diagnostics.add_warning(format!(
            "the card hands over {most} records at a time, so the end of a buffer of {} records may wait for triggers \
             of the next; make nof_rec_line x nof_lines_buf a multiple of {most}",
            self.buffer_records
        ));
        most
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The records that are chosen, and whether the user is warned.
    fn choose(
        record_bytes: usize,
        buffer_records: usize,
        most_bytes: usize,
        step: usize,
    ) -> (usize, bool) {
        let size = TransferSize {
            buffer_records,
            record_bytes,
            most_bytes,
            step,
        };
        let diagnostics = Diagnostics::default();
        (
            size.records(&diagnostics),
            !diagnostics.warning().is_empty(),
        )
    }

    #[test]
    fn a_transfer_buffer_divides_ours_where_that_leaves_it_large_enough() {
        assert_eq!(choose(4096, 1000, 1 << 20, 64), (250, false));
        assert_eq!(choose(4096, 12, 1 << 20, 64), (12, false));
        assert_eq!(choose(4096, 1009, 1 << 20, 64), (256, true));
    }

    #[test]
    fn a_transfer_buffer_is_a_whole_number_of_records_and_of_steps() {
        assert_eq!(choose(2 << 20, 4, 1 << 20, 64), (1, false));
        assert_eq!(choose(80, 48, 1000, 64), (12, false));
        assert_eq!(choose(80, 3, 1 << 20, 1024), (64, true));
    }
}
