//! The grid of phases that all sweeps of a run share, on a GPU. `host_grid.rs` does the same in plainer code.

use super::gpu_phases::{FRACTION_BITS, PHASE, Phases};
use crate::codegen::{Buffer, Type, Value};
use crate::error::Result;
use crate::pipeline::gpu::{
    Argument, GpuProgram, OwnId, StepKernel, Team, TeamSize, USUAL_THREADS, register_limit,
};

const TURN: i64 = 1 << FRACTION_BITS;
/// The sweeps that a thread loads at once.
const SWEEPS_PER_BATCH: usize = 4;

/// The numbers that are kept from one job to the next.
#[derive(Clone, Copy)]
enum Field {
    /// 1 once a sweep of this run has been good, and otherwise 0.
    IsKnown,
    /// The mean phase of the middles of the sweeps that decided the grid.
    OriginalMiddle,
    /// The mean phase of the middles of the latest sweeps.
    Middle,
    /// The phase of the first point.
    First,
    /// How far each point lies from the one before it.
    Step,
}

impl Field {
    const COUNT: usize = Field::Step as usize + 1;

    fn load<'k>(self, kernel: &'k StepKernel<'k>, fields: Buffer<'k>) -> Value<'k> {
        fields.load(kernel.int(self as usize)).to(Type::I64)
    }
}

/// The phases at which sweeps are resampled.
#[derive(Clone, Copy)]
pub struct Grid {
    fields: OwnId,
}

/// The means over a buffer's good sweeps.
struct Means<'k> {
    has_good_sweeps: Value<'k>,
    /// The phase of their middles, each counted in the turn that is nearest to a reference.
    middle: Value<'k>,
    /// How far their middles lie above their first phases.
    first_half: Value<'k>,
    /// How far their last phases lie above their first, as a float.
    span: Value<'k>,
}

/// The whole turns by which `phase` lies above `reference`, to the nearest one.
fn whole_turns<'k>(phase: Value<'k>, reference: Value<'k>) -> Value<'k> {
    (phase - reference + TURN / 2).shift_right(FRACTION_BITS) * TURN
}

impl Grid {
    /// Adds the kernel that brings the grid of so many `points` up to date to `program`. It has a single group.
    pub fn update(phases: &Phases, points: usize, program: &GpuProgram) -> Result<Grid> {
        let grid = Grid {
            fields: program.add_scratch(Field::COUNT * PHASE.bytes()),
        };
        let size = TeamSize::new(1, USUAL_THREADS);
        let kernel = size.new_kernel(program)?;
        grid.follow_sweeps(&kernel, Team::own(&kernel, size), phases, points);
        program.add_kernel(kernel.finish("update grid", register_limit(USUAL_THREADS, 1)));
        Ok(grid)
    }

    /// The phase of a `point`, counted in the same turns as the sweep with this `middle` is.
    pub fn phase_of<'k>(
        self,
        kernel: &'k StepKernel<'k>,
        point: Value<'k>,
        middle: Value<'k>,
    ) -> Value<'k> {
        let field = |field: Field| field.load(kernel, kernel.read_own(self.fields, PHASE));
        field(Field::First)
            + whole_turns(middle, field(Field::Middle))
            + point.to(Type::I64) * field(Field::Step)
    }

    fn follow_sweeps<'k>(
        self,
        kernel: &'k StepKernel<'k>,
        team: Team<'k>,
        phases: &Phases,
        points: usize,
    ) {
        let fields = kernel.write_own(self.fields, PHASE);
        let store =
            |field: Field, value: Value<'k>| fields.store(kernel.int(field as usize), value);
        let follows_job = kernel.int_argument(Argument::FollowsJob).equals(1);
        let was_known = follows_job.and(Field::IsKnown.load(kernel, fields).equals(1));
        let earlier_middle = Field::Middle.load(kernel, fields);

        let first_sweep = first_good_sweep(kernel, team, phases, was_known);
        let reference = was_known.select(earlier_middle, phases.middle_of(kernel, first_sweep));
        let means = Means::of_good_sweeps(kernel, team, phases, reference);

        kernel.when(team.leads(), || {
            let one = kernel.constant(1.0, Type::I64);
            store(
                Field::IsKnown,
                was_known.or(means.has_good_sweeps).select(one, 0),
            );
            kernel.when(means.has_good_sweeps.and(was_known), || {
                // A drift is followed for one turn at most, so that the grid stays within the records.
                let drift = means.middle - Field::OriginalMiddle.load(kernel, fields);
                let lowered = drift
                    .is_at_least(TURN)
                    .select(means.middle - TURN, means.middle);
                store(
                    Field::Middle,
                    drift
                        .is_at_least(1 - TURN)
                        .select(lowered, means.middle + TURN),
                );
            });
            kernel.when(means.has_good_sweeps.and(was_known.negated()), || {
                store(Field::OriginalMiddle, means.middle);
                store(Field::Middle, means.middle);
                store(Field::First, means.middle - means.first_half);
                store(
                    Field::Step,
                    (means.span * (1.0 / (points - 1) as f64) + 0.5).to(Type::I64),
                );
            });
        });
    }
}

/// The number of the first good sweep. It is that of any sweep if there is none, or if the grid `was_known`.
fn first_good_sweep<'k>(
    kernel: &'k StepKernel<'k>,
    team: Team<'k>,
    phases: &Phases,
    was_known: Value<'k>,
) -> Value<'k> {
    let index_type = kernel.program().index_type();
    let first = kernel.variable(kernel.constant((phases.sweeps - 1) as f64, index_type));
    let end = was_known.select(first.get().constant(0), phases.sweeps);
    kernel.repeat(team.lane().to(index_type), end, USUAL_THREADS, |sweep| {
        first.set(
            phases
                .is_good(kernel, sweep)
                .select(sweep.min(first.get()), first.get()),
        );
    });
    team.join(first.get(), |least, other| least.min(other))
}

impl<'k> Means<'k> {
    fn of_good_sweeps(
        kernel: &'k StepKernel<'k>,
        team: Team<'k>,
        phases: &Phases,
        reference: Value<'k>,
    ) -> Means<'k> {
        let precise = kernel.program().precise_float();
        let sums = [(); 4].map(|_| kernel.variable(kernel.constant(0.0, precise)));
        let lane = team.lane().to(kernel.program().index_type());
        kernel.repeat(
            lane,
            phases.sweeps,
            SWEEPS_PER_BATCH * USUAL_THREADS,
            |first_sweep| {
                for turn in 0..SWEEPS_PER_BATCH {
                    let number = first_sweep + turn * USUAL_THREADS;
                    let sweep = number.clamp_below(phases.sweeps);
                    let counts = number
                        .is_below(phases.sweeps)
                        .and(phases.is_good(kernel, sweep));
                    let first = phases.at(kernel, sweep, kernel.int(0));
                    let middle = phases.middle_of(kernel, sweep);
                    let last = phases.at(kernel, sweep, kernel.int(phases.len - 1));
                    let deviation = middle - whole_turns(middle, reference) - reference;
                    let terms = [middle.constant(1), deviation, middle - first, last - first];
                    for (sum, term) in sums.iter().zip(terms) {
                        sum.set(sum.get() + counts.select(term.to(precise), 0.0));
                    }
                }
            },
        );
        let [count, deviation, first_half, span] = sums.map(|sum| team.sum(sum.get()));
        let mean_of = |sum: Value<'k>| sum / count.max(1.0);
        Means {
            has_good_sweeps: count.is_at_least(1.0),
            middle: reference + mean_of(deviation).to(Type::I64),
            first_half: mean_of(first_half).to(Type::I64),
            span: mean_of(span),
        }
    }
}
