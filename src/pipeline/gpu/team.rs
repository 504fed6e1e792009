//! Divides a group into teams of neighbouring threads. Each team does one task, and its threads are its lanes.

use super::program::GpuProgram;
use super::step_kernel::{StepKernel, USUAL_THREADS};
use crate::codegen::{Buffer, Item, Value};
use crate::error::Result;

/// So many items lie between two rows of shared values, so that the rows begin in different banks.
const ROW_PADDING: usize = 4;
/// The values of a larger team than this are joined in a loop, which keeps the kernel short.
const MOST_UNROLLED_LANES: usize = 32;

/// How many tasks a kernel has, and how many threads share each.
#[derive(Clone, Copy, Debug)]
pub struct TeamSize {
    tasks: usize,
    lanes: usize,
}

impl TeamSize {
    /// Teams for so many `tasks`. They have at least the `wanted_lanes`, unless that is more than a group has.
    pub fn new(tasks: usize, wanted_lanes: usize) -> TeamSize {
        TeamSize {
            tasks,
            lanes: wanted_lanes.next_power_of_two().min(USUAL_THREADS),
        }
    }

    /// The threads in a team.
    pub fn lanes(self) -> usize {
        self.lanes
    }

    /// The teams in a group.
    pub fn teams(self) -> usize {
        USUAL_THREADS / self.lanes
    }

    /// Begins a kernel that has a team for each task.
    pub fn new_kernel(self, program: &GpuProgram) -> Result<StepKernel<'_>> {
        StepKernel::new(program, USUAL_THREADS, self.tasks.div_ceil(self.teams()))
    }
}

/// One team of a group. Every thread of the group must call the methods that share values.
#[derive(Clone, Copy)]
pub struct Team<'k> {
    kernel: &'k StepKernel<'k>,
    size: TeamSize,
    /// The team's position in its group.
    position: Value<'k>,
}

impl<'k> Team<'k> {
    /// The thread's own team.
    pub fn own(kernel: &'k StepKernel<'k>, size: TeamSize) -> Team<'k> {
        Team {
            kernel,
            size,
            position: kernel.thread() / size.lanes,
        }
    }

    /// The team at this `position` in the same group.
    pub fn other(self, position: Value<'k>) -> Team<'k> {
        Team { position, ..self }
    }

    /// The thread's position in its own team.
    pub fn lane(self) -> Value<'k> {
        self.kernel.thread() % self.size.lanes
    }

    fn number(self) -> Value<'k> {
        let index_type = self.kernel.program().index_type();
        self.kernel.item().to(index_type) * self.size.teams() + self.position.to(index_type)
    }

    /// The team's task. Teams beyond the last task repeat that one, and must store nothing.
    pub fn task(self) -> Value<'k> {
        self.number().clamp_below(self.size.tasks)
    }

    /// Whether the team has a task of its own.
    pub fn has_task(self) -> Value<'k> {
        self.number().is_below(self.size.tasks)
    }

    /// Whether the thread is the one that stores the result of its team's task.
    pub fn leads(self) -> Value<'k> {
        self.has_task().and(self.lane().equals(0))
    }

    /// Shows `values` of one type to the whole group. Each value has a row, with a place for each thread.
    pub fn share_rows(self, values: &[Value<'k>]) -> Buffer<'k> {
        let pitch = USUAL_THREADS + ROW_PADDING;
        let rows = self
            .kernel
            .shared(Item::Number(values[0].kind()), values.len() * pitch);
        for (row, &value) in values.iter().enumerate() {
            rows.store(self.kernel.thread() + row * pitch, value);
        }
        self.kernel.barrier();
        rows
    }

    /// The value of each of the team's lanes, in one `row` of the `rows` that the group has shared.
    pub fn lanes_in_row(self, rows: Buffer<'k>, row: Value<'k>) -> Vec<Value<'k>> {
        let first = row * (USUAL_THREADS + ROW_PADDING) + self.position * self.size.lanes;
        let indices: Vec<Value> = (0..self.size.lanes).map(|lane| first + lane).collect();
        let loaded = rows.load_many(&indices);
        loaded
            .into_iter()
            .map(|number| number.unchanged().re)
            .collect()
    }

    /// The `value` of each of the team's lanes. In a loop, a barrier must follow the use of these.
    pub fn gather(self, value: Value<'k>) -> Vec<Value<'k>> {
        if self.size.lanes == 1 {
            return vec![value];
        }
        self.lanes_in_row(self.share_rows(&[value]), self.kernel.int(0))
    }

    /// The `value` of all the team's lanes, joined by `join_two`.
    pub fn join(
        self,
        value: Value<'k>,
        join_two: impl Fn(Value<'k>, Value<'k>) -> Value<'k>,
    ) -> Value<'k> {
        if self.size.lanes <= MOST_UNROLLED_LANES {
            let values = self.gather(value);
            return values[1..]
                .iter()
                .fold(values[0], |joined, &other| join_two(joined, other));
        }
        let row = self.share_rows(&[value]);
        let load = |lane: Value<'k>| {
            row.load(self.position * self.size.lanes + lane)
                .unchanged()
                .re
        };
        let joined = self.kernel.variable(load(self.kernel.int(0)));
        self.kernel
            .repeat(self.kernel.int(1), self.size.lanes, 1, |lane| {
                joined.set(join_two(joined.get(), load(lane)));
            });
        joined.get()
    }

    /// The sum of `value` over the team.
    pub fn sum(self, value: Value<'k>) -> Value<'k> {
        self.join(value, |sum, other| sum + other)
    }

    /// The sum of an integer `value` over the lanes before the thread's own, and its sum over the whole team.
    pub fn sum_before(self, value: Value<'k>) -> (Value<'k>, Value<'k>) {
        let values = self.gather(value);
        let mut before = value.constant(0);
        for (lane, &other) in values.iter().enumerate() {
            before = before + self.lane().is_at_least(lane + 1).select(other, 0);
        }
        (before, sum_of(values))
    }
}

/// The sum of some `values`, of which there must be at least one.
pub fn sum_of<'k>(values: Vec<Value<'k>>) -> Value<'k> {
    let sum = values.into_iter().reduce(|sum, value| sum + value);
    sum.expect("a team has at least one lane")
}
