//! Finds where the pulses of each record begin and end, in two kernels.

use super::gpu_signal::Signal;
use crate::codegen::{Item, Type, Value};
use crate::error::Result;
use crate::pipeline::arrays::{Element, least_float_from};
use crate::pipeline::gpu::{
    Counts, GpuProgram, OwnId, Place, StepKernel, Team, TeamSize, USUAL_THREADS,
    product_of_lengths, register_limit,
};

/// The samples whose bits make one word.
const WORD_SAMPLES: usize = 32;
/// The most samples of one record that a thread loads with one instruction.
const LONGEST_RUN: usize = 8;
/// A thread takes all of so many interleaved records, so that it can use wide loads.
const MOST_INTERLEAVED: usize = 8;
/// A thread looks for edges in about so many words, unless a whole group shares its record.
const WORDS_PER_THREAD: usize = 8;

const WORD: Item = Item::Number(Type::I32);

/// The edges of the pulses of all records.
pub struct Edges {
    /// For each pulse that the result has room for, its first sample and the sample after its last.
    pairs: OwnId,
    /// For each record, how many of its pairs are in use.
    found: Counts,
    /// For each record, how many further pulses it has.
    pub dropped: Counts,
    max_pulses: usize,
}

/// A bit for each sample, which is 1 in a pulse. Each record ends with at least one more bit, which is 0.
#[derive(Clone, Copy)]
struct Bits {
    memory: OwnId,
    words_per_record: usize,
}

impl Edges {
    /// Adds the kernels that find the edges in `signal` to `program`.
    pub fn find(signal: &Signal, program: &GpuProgram) -> Result<Edges> {
        let records = signal.records.count();
        let max_pulses = signal.pulses.max_pulses;
        let words_per_record = signal.records.len() / WORD_SAMPLES + 1;
        let bits = Bits {
            memory: program
                .add_scratch_array(Element::F32, &[records, words_per_record])
                .memory,
            words_per_record,
        };
        let edges = Edges {
            pairs: program.add_scratch(records * max_pulses * 2 * WORD.bytes()),
            found: Counts::new(program, records, 1),
            dropped: Counts::new(program, records, 1),
            max_pulses,
        };

        let later_records = product_of_lengths(&signal.records.others[signal.pulses.sample_axis..]);
        let interleaved = if later_records <= MOST_INTERLEAVED {
            later_records
        } else {
            1
        };
        let size = TeamSize::new(records / interleaved * words_per_record, 1);
        let kernel = size.new_kernel(program)?;
        bits.make(&kernel, Team::own(&kernel, size), signal, interleaved);
        program.add_kernel(kernel.finish("mark pulses", register_limit(USUAL_THREADS, 2)));

        let size = TeamSize::new(records, words_per_record / WORDS_PER_THREAD);
        let kernel = size.new_kernel(program)?;
        edges.list(&kernel, size, bits);
        program.add_kernel(kernel.finish("find edges", register_limit(USUAL_THREADS, 2)));
        Ok(edges)
    }

    /// The first sample of a `pulse` of a `record`, and the sample after its last. Both are 0 if there is no such pulse.
    pub fn of_pulse<'k>(
        &self,
        kernel: &'k StepKernel<'k>,
        record: Value<'k>,
        pulse: Value<'k>,
    ) -> [Value<'k>; 2] {
        let found = self.found.readable(kernel).load(record).to(Type::I32);
        let exists = pulse.to(Type::I32).is_below(found);
        let first = (record * self.max_pulses + pulse) * 2;
        let pair = kernel
            .read_own(self.pairs, WORD)
            .load_many(&[first, first + 1]);
        [pair[0], pair[1]].map(|edge| exists.select(edge.to(Type::I32), 0))
    }

    /// Lists the edges of a team's record. Each lane counts those in its own words, which gives it their numbers.
    fn list<'k>(&self, kernel: &'k StepKernel<'k>, size: TeamSize, bits: Bits) {
        let team = Team::own(kernel, size);
        let record = team.task();
        let words_per_lane = bits.words_per_record.div_ceil(size.lanes());
        let first_word = team.lane() * words_per_lane;
        let end_word = (first_word + words_per_lane).min(bits.words_per_record);

        let own_edges = kernel.variable(kernel.int(0));
        kernel.repeat(first_word, end_word, 1, |word| {
            own_edges.set(own_edges.get() + bits.edges_in(kernel, record, word).count_bits());
        });
        let (edges_before, all_edges) = team.sum_before(own_edges.get());

        let room = 2 * self.max_pulses;
        let pairs = kernel.write_own(self.pairs, WORD);
        let next_number = kernel.variable(edges_before);
        let has_edges_to_list = own_edges
            .get()
            .is_at_least(1)
            .and(edges_before.is_below(room));
        kernel.when(team.has_task().and(has_edges_to_list), || {
            kernel.repeat(first_word, end_word, 1, |word| {
                let unlisted = kernel.variable(bits.edges_in(kernel, record, word));
                let first_number = next_number.get();
                let end_number = first_number + unlisted.get().count_bits();
                kernel.repeat(first_number, end_number.min(room), 1, |number| {
                    let (bit, rest) = unlisted.get().take_lowest_bit();
                    pairs.store(
                        record * room + number.to(record.kind()),
                        word * WORD_SAMPLES + bit,
                    );
                    unlisted.set(rest);
                });
                next_number.set(end_number);
            });
        });

        kernel.when(team.leads(), || {
            let pulses = all_edges / 2;
            let found = pulses.min(self.max_pulses);
            self.found.writable(kernel).store(record, found);
            self.dropped.writable(kernel).store(record, pulses - found);
        });
    }
}

impl Bits {
    /// Makes one word of each of so many `interleaved` records. Each team is a single thread.
    fn make<'k>(
        self,
        kernel: &'k StepKernel<'k>,
        team: Team<'k>,
        signal: &'k Signal,
        interleaved: usize,
    ) {
        let records = &signal.records;
        let reader = records.reader(kernel);
        let (bundle, word) = team.task().divide(self.words_per_record);
        let first_record = bundle * interleaved;
        let inner_axes = if interleaved > 1 {
            signal.pulses.sample_axis
        } else {
            records.others.len()
        };
        let (outer, inner) = records.others.split_at(inner_axes);
        let start = reader.origin().moved(bundle, outer);
        let starts: Vec<Place> = (0..interleaved)
            .map(|offset| start.moved(kernel.int(offset), inner))
            .collect();

        let threshold =
            kernel.float_setting(("threshold", 0), least_float_from(signal.pulses.threshold));
        let (runs, run) = records
            .along
            .split(LONGEST_RUN.min(1 << records.len().trailing_zeros()));
        let runs_per_word = WORD_SAMPLES / run.len;
        let mut words = vec![kernel.int(0); interleaved];
        for run_in_word in 0..runs_per_word {
            let number = word * runs_per_word + run_in_word;
            let run_of =
                |start: &Place<'k>| start.moved(number.clamp_below(runs.len), &[runs]).run(run);
            let places: Vec<Place> = starts.iter().flat_map(run_of).collect();
            for (offset, samples) in reader.load(&places).chunks(run.len).enumerate() {
                let mut run_bits = kernel.int(0);
                for (position, &sample) in samples.iter().enumerate() {
                    let height = signal.height_of(
                        kernel,
                        first_record + offset,
                        reader.to_floats(sample).re,
                    );
                    let is_outside = height.is_at_least(threshold).negated();
                    run_bits = run_bits.or(is_outside.select(kernel.int(0), 1 << position));
                }
                let counts = number
                    .is_below(runs.len)
                    .and(reader.is_valid(starts[offset]));
                let moved = run_bits.shift_left(run_in_word * run.len);
                words[offset] = words[offset].or(counts.select(moved, 0));
            }
        }
        kernel.when(team.has_task(), || {
            for (offset, &bits) in words.iter().enumerate() {
                let index = (first_record + offset) * self.words_per_record + word;
                kernel.write_own(self.memory, WORD).store(index, bits);
            }
        });
    }

    /// One `word` of a `record`, with a 1 for each sample whose bit differs from that of the sample before.
    fn edges_in<'k>(
        self,
        kernel: &'k StepKernel<'k>,
        record: Value<'k>,
        word: Value<'k>,
    ) -> Value<'k> {
        let load = |word: Value<'k>| {
            let index = record * self.words_per_record + word.to(record.kind());
            kernel.read_own(self.memory, WORD).load(index).to(Type::I32)
        };
        let bits = load(word);
        let last_bit_before = load((word - 1).max(0)).shift_right(WORD_SAMPLES - 1).and(1);
        let bits_before = bits
            .shift_left(1)
            .or(word.is_at_least(1).select(last_bit_before, 0));
        bits.xor(bits_before)
    }
}
