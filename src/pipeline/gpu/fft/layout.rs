//! The passes of an FFT within one group, and where its points lie in shared memory between them.
//!
//! The points of a transform are taken as an array with one digit for each pass, whose length is that pass's radix.
//! Each pass transforms along its own digit, in place. An input's index has the first digit as its slowest, and a bin's
//! index has it as its fastest. A convolution then goes through the same digits backwards.

/// The threads whose accesses to complex numbers are served together, and the complex numbers that the banks hold.
const BANKS: usize = 16;
/// How many of a group's threads are tried for bank conflicts.
const TRIED_THREADS: usize = 256;

/// One pass.
#[derive(Clone, Debug)]
pub struct Pass {
    /// The digit that it transforms.
    pub digit: usize,
    /// The digits that the passes before it have transformed, in their order.
    pub done: Vec<usize>,
    /// The digits that the passes after it will transform, in their order.
    pub to_do: Vec<usize>,
    /// Whether neighbouring threads take neighbouring transforms, rather than neighbouring points of one transform.
    pub goes_across: bool,
    /// Whether this is the middle of a convolution. It transforms its digit, filters it, and transforms it again.
    pub turns: bool,
}

/// The passes for so many `digits`. `reads_across` is how the first pass divides its work, and `writes_across` the last.
pub fn passes(
    digits: usize,
    convolves: bool,
    reads_across: bool,
    writes_across: bool,
) -> Vec<Pass> {
    let in_order = |order: Vec<usize>| {
        (0..digits).map(move |position| Pass {
            digit: order[position],
            done: order[..position].to_vec(),
            to_do: order[position + 1..].to_vec(),
            goes_across: reads_across,
            turns: false,
        })
    };
    let mut passes: Vec<Pass> = in_order((0..digits).collect()).collect();
    if convolves {
        passes[digits - 1].turns = true;
        passes.extend(in_order((0..digits).rev().collect()).skip(1));
    }
    if let [_, .., last] = passes.as_mut_slice() {
        last.goes_across = writes_across;
    }
    passes
}

/// How many threads and transforms a group has.
#[derive(Clone, Copy, Debug)]
pub struct GroupSize {
    /// The threads that share one transform.
    pub threads_per_transform: usize,
    /// The transforms that a group does at once.
    pub transforms: usize,
}

impl GroupSize {
    /// The threads in the group.
    pub fn threads(self) -> usize {
        self.threads_per_transform * self.transforms
    }
}

/// Where the points lie in shared memory. All strides count complex numbers.
#[derive(Clone, Debug)]
pub struct SharedLayout {
    /// The length and the stride of each digit.
    pub digits: Vec<(usize, i64)>,
    /// How far each transform lies from the one before it.
    pub transform_stride: usize,
}

impl SharedLayout {
    /// The layout with the fewest bank conflicts that a short search finds, among those that give a transform
    /// `longest_stride` complex numbers at most.
    pub fn choose(
        radices: &[usize],
        passes: &[Pass],
        size: GroupSize,
        longest_stride: usize,
    ) -> SharedLayout {
        // Padding d follows each run of digit d. The first one thus lies between the transforms.
        let mut paddings = vec![0; radices.len()];
        let rate = |paddings: &[usize]| {
            let layout = SharedLayout::with_paddings(radices, paddings);
            let conflicts: usize = passes
                .iter()
                .map(|pass| layout.count_turns(pass, size))
                .sum();
            (
                layout.transform_stride > longest_stride,
                conflicts,
                layout.transform_stride,
            )
        };
        for digit in (0..radices.len()).chain(0..radices.len()) {
            let with_padding = |padding: usize| {
                let mut changed = paddings.clone();
                changed[digit] = padding;
                changed
            };
            paddings = (0..BANKS)
                .map(with_padding)
                .min_by_key(|changed| rate(changed))
                .unwrap_or_default();
        }
        SharedLayout::with_paddings(radices, &paddings)
    }

    fn with_paddings(radices: &[usize], paddings: &[usize]) -> SharedLayout {
        let mut digits = vec![(0, 0); radices.len()];
        let mut stride = 1;
        for (digit, &radix) in radices.iter().enumerate().rev() {
            digits[digit] = (radix, stride as i64);
            stride = stride * radix + paddings[digit];
        }
        SharedLayout {
            digits,
            transform_stride: stride,
        }
    }

    /// The length and the stride of each digit that tells one butterfly of a pass from another, the slowest first.
    pub fn butterfly_axes(&self, pass: &Pass) -> Vec<(usize, i64)> {
        let digits = pass.to_do.iter().chain(pass.done.iter().rev());
        digits.map(|&digit| self.digits[digit]).collect()
    }

    /// How many turns the banks need to give each thread the first point of its first butterfly in this `pass`.
    fn count_turns(&self, pass: &Pass, size: GroupSize) -> usize {
        let axes = self.butterfly_axes(pass);
        let address_of = |thread: usize| {
            let (transform, mut butterfly) = if pass.goes_across {
                (thread % size.transforms, thread / size.transforms)
            } else {
                (
                    thread / size.threads_per_transform,
                    thread % size.threads_per_transform,
                )
            };
            let mut address = transform * self.transform_stride;
            for &(len, stride) in axes.iter().rev() {
                address += butterfly % len * stride as usize;
                butterfly /= len;
            }
            // A thread that has no butterfly in this pass makes no access.
            (butterfly == 0).then_some(address)
        };
        let threads = size.threads().min(TRIED_THREADS);
        let mut turns = 0;
        for first in (0..threads).step_by(BANKS) {
            let mut accesses = [0; BANKS];
            for address in (first..threads.min(first + BANKS)).filter_map(address_of) {
                accesses[address % BANKS] += 1;
            }
            turns += accesses.into_iter().fold(0, usize::max);
        }
        turns
    }
}
