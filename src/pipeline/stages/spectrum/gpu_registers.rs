//! Decides how many registers the fused kernel's threads get, and which tables they keep there.

use crate::pipeline::gpu::fft::Design;
use crate::pipeline::gpu::register_limit;

/// The threads in a warp.
const WARP: usize = 32;
/// A compute unit should have about so many threads, or else it waits too much.
const THREADS_PER_UNIT: usize = 384;
/// Groups of one warp never wait for each other, and do best with so few on a unit that they can keep all their tables.
const SINGLE_WARPS_PER_UNIT: usize = 8;
/// The compiler needs about so many registers fewer than the sum of all that a thread keeps.
const REUSED_REGISTERS: usize = 16;

/// What a thread keeps in its registers from one item to the next.
#[derive(Clone, Copy)]
pub struct RegisterUse {
    /// The most registers that a thread may have.
    pub limit: usize,
    /// Whether it loads the samples of its next item while it transforms the present one.
    pub loads_ahead: bool,
    pub keeps_twiddles: bool,
    pub keeps_weights: bool,
    pub keeps_curve: bool,
}

impl RegisterUse {
    /// `loaded_registers` hold the samples of the next item.
    pub fn choose(design: &Design, loaded_registers: usize, has_curve: bool) -> RegisterUse {
        let threads = design.size.threads();
        let needed = design.working_registers() + loaded_registers;
        let for_weights = 2 * design.input_points();
        let for_curve = if has_curve {
            2 * design.input_points()
        } else {
            0
        };
        let for_all = needed + for_weights + for_curve + design.twiddle_registers();

        // Two groups hide each other's barriers, which is worth some registers.
        let mut groups = (THREADS_PER_UNIT / threads.next_multiple_of(WARP)).max(2);
        while groups > 1 && register_limit(threads, groups) < needed {
            groups -= 1;
        }
        let limit = register_limit(threads, groups);
        let highest_limit = register_limit(WARP, SINGLE_WARPS_PER_UNIT);
        if threads <= WARP && limit < for_all && for_all <= highest_limit + REUSED_REGISTERS {
            return RegisterUse {
                limit: highest_limit,
                loads_ahead: true,
                keeps_twiddles: true,
                keeps_weights: true,
                keeps_curve: true,
            };
        }

        // A curve that is loaded for each item needs half its registers all the same.
        let mut spare = limit.saturating_sub(needed + for_curve / 2);
        let mut take = |registers: usize| {
            let fits = registers <= spare;
            if fits {
                spare -= registers;
            }
            fits
        };
        RegisterUse {
            limit,
            loads_ahead: needed <= limit,
            keeps_weights: take(for_weights),
            keeps_curve: take(for_curve / 2),
            keeps_twiddles: take(design.twiddle_registers()),
        }
    }
}
