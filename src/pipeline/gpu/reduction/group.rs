//! The work of one group on one tile: each thread adds up its own cells, and then the threads join their states.

use super::reducer::{Reducer, Total, join_counted};
use super::tiling::Tiling;
use crate::codegen::{Buffer, Item, Type, Value, Variable, weighted_digits};
use crate::pipeline::gpu::step_kernel::{StepKernel, USUAL_THREADS};

/// The most states that one thread joins between two barriers.
const MOST_JOINED: usize = 8;
/// The most shared memory for the threads' states.
const MOST_SHARED_BYTES: usize = 24 << 10;

/// A row of cells that a thread loads.
#[derive(Clone, Copy)]
pub struct Row<'k> {
    /// The row's index. For a row beyond the table, it is that of the last row.
    pub index: Value<'k>,
    /// Whether the row lies within the table.
    pub exists: Value<'k>,
}

/// One thread's part in the reduction of a tile.
pub struct TileWork<'k> {
    kernel: &'k StepKernel<'k>,
    reducer: &'k dyn Reducer,
    tiling: Tiling,
    /// The state of each result in the thread's column.
    states: Vec<Vec<Variable<'k>>>,
    /// The valid elements that have gone into each of those states.
    count: Variable<'k>,
}

impl<'k> TileWork<'k> {
    /// Begins with empty states. The kernel must have an item for each tile of each slab.
    pub fn new(
        kernel: &'k StepKernel<'k>,
        reducer: &'k dyn Reducer,
        tiling: Tiling,
    ) -> TileWork<'k> {
        let new_state = |_| {
            reducer
                .empty(kernel)
                .into_iter()
                .map(|field| kernel.variable(field))
                .collect()
        };
        TileWork {
            kernel,
            reducer,
            tiling,
            states: (0..tiling.results_per_column).map(new_state).collect(),
            count: kernel.variable(kernel.constant(0.0, Type::I64)),
        }
    }

    fn index(&self, value: Value<'k>) -> Value<'k> {
        value.to(self.kernel.program().index_type())
    }

    /// How the table is divided.
    pub fn tiling(&self) -> Tiling {
        self.tiling
    }

    /// The group's slab.
    pub fn slab(&self) -> Value<'k> {
        self.index(self.kernel.item() / self.tiling.tiles())
    }

    /// The column at this position within the group's tile. It may lie beyond the table.
    fn column_at(&self, position: Value<'k>) -> Value<'k> {
        self.index(self.kernel.item() % self.tiling.tiles()) * self.tiling.tile_width
            + self.index(position)
    }

    /// The thread's position across the tile, and its position among the threads of its column.
    fn thread_position(&self) -> (Value<'k>, Value<'k>) {
        let thread = self.kernel.thread();
        if self.tiling.columns_are_adjacent {
            let (down, across) = thread.divide(self.tiling.tile_width);
            (across, down)
        } else {
            thread.divide(self.tiling.threads_per_column)
        }
    }

    /// The thread's column. For a thread beyond the table, it is the last column.
    pub fn column(&self) -> Value<'k> {
        self.column_at(self.thread_position().0)
            .clamp_below(self.tiling.columns)
    }

    /// Calls `add_batch` with each batch of the thread's rows.
    pub fn for_each_batch(&self, add_batch: impl FnOnce(&[Row<'k>])) {
        let tiling = self.tiling;
        let padded_rows = tiling.rows.next_multiple_of(tiling.batch_rows());
        let batch_from = |first: Value<'k>| {
            let row = |load: usize| {
                let index = first + load * tiling.threads_per_column;
                Row {
                    index: index.clamp_below(tiling.rows),
                    exists: index.is_below(tiling.rows),
                }
            };
            add_batch(&(0..tiling.loads).map(row).collect::<Vec<Row>>());
        };
        let slab_start = self.slab() * tiling.slab_rows;
        let first = slab_start + self.index(self.thread_position().1);
        if tiling.slab_rows == tiling.batch_rows() {
            return batch_from(first);
        }
        let end = (slab_start + tiling.slab_rows).min(padded_rows);
        let firsts = padded_rows - tiling.batch_rows() + tiling.threads_per_column;
        self.kernel
            .repeat(first, end, tiling.batch_rows(), |first| {
                batch_from(first.assume_below(firsts))
            });
    }

    /// Joins one state to that of each result in the thread's column. Each is of `count` elements.
    pub fn add(&self, states: &[Vec<Value<'k>>], count: Value<'k>) {
        for (variables, state) in self.states.iter().zip(states) {
            let so_far: Vec<Value> = variables.iter().map(|variable| variable.get()).collect();
            for (variable, field) in variables.iter().zip(self.reducer.join(&so_far, state)) {
                variable.set(field);
            }
        }
        self.count.set(self.count.get() + count);
    }

    /// The state of one result in the thread's column, with its count as one more field.
    fn counted_state(&self, result: usize, count: Value<'k>) -> Vec<Value<'k>> {
        let mut fields: Vec<Value> = self.states[result]
            .iter()
            .map(|variable| variable.get())
            .collect();
        fields.push(count);
        fields
    }

    /// Joins the states of the threads of each column, and calls `finish` with the totals of the tile.
    pub fn finish(self, finish: impl Fn(&[Total<'k>])) {
        let tiling = self.tiling;
        let count = self.count.get();
        let states: Vec<Vec<Value>> = (0..tiling.results_per_column)
            .map(|result| self.counted_state(result, count))
            .collect();
        if tiling.threads_per_column == 1 {
            let column = self.column_at(self.kernel.thread());
            let total = |(result, state): (usize, &Vec<Value<'k>>)| {
                new_total(column * tiling.results_per_column + result, state)
            };
            let totals: Vec<Total> = states.iter().enumerate().map(total).collect();
            return self
                .kernel
                .when(column.is_below(tiling.columns), || finish(&totals));
        }

        // As many results of each column as fit go through shared memory together.
        let state_bytes: usize = states[0].iter().map(|field| field.kind().bytes()).sum();
        let together = (MOST_SHARED_BYTES / (USUAL_THREADS * state_bytes)).clamp(1, states.len());
        let shared: Vec<Buffer> = states[0]
            .iter()
            .map(|field| {
                self.kernel
                    .shared(Item::Number(field.kind()), together * USUAL_THREADS)
            })
            .collect();
        for (round, some_states) in states.chunks(together).enumerate() {
            if round > 0 {
                self.kernel.barrier();
            }
            for (position, state) in some_states.iter().enumerate() {
                store_state(
                    &shared,
                    self.kernel.thread() + position * USUAL_THREADS,
                    state,
                );
            }
            self.join_in_shared(
                &shared,
                &states[0],
                some_states.len(),
                |across, position, state| {
                    let column = self.column_at(across);
                    let index = column * tiling.results_per_column
                        + self.index(position)
                        + round * together;
                    self.kernel.when(column.is_below(tiling.columns), || {
                        finish(&[new_total(index, state)])
                    });
                },
            );
        }
    }

    /// Joins the states in `shared`, which has so many `results` of each thread, with fields like those of `model`.
    /// `finish` gets each joined state, with its position across the tile and its position among the results.
    fn join_in_shared(
        &self,
        shared: &[Buffer<'k>],
        model: &[Value<'k>],
        results: usize,
        finish: impl Fn(Value<'k>, Value<'k>, &[Value<'k>]),
    ) {
        let tiling = self.tiling;
        let (across_stride, down_stride) = if tiling.columns_are_adjacent {
            (1, tiling.tile_width)
        } else {
            (tiling.threads_per_column, 1)
        };
        let mut states_per_column = tiling.threads_per_column;
        while states_per_column > 1 {
            self.kernel.barrier();
            let joined = states_per_column.min(MOST_JOINED);
            states_per_column /= joined;
            // A task joins some states of one result of one column. Neighbouring threads take neighbouring states.
            let mut axes = [
                (states_per_column, down_stride as i64),
                (tiling.tile_width, across_stride as i64),
            ];
            axes.sort_by_key(|&(_, stride)| -stride);
            let tasks_per_result = states_per_column * tiling.tile_width;
            for first_task in (0..results * tasks_per_result).step_by(USUAL_THREADS) {
                let task = self.kernel.thread() + first_task;
                self.kernel
                    .when(task.is_below(results * tasks_per_result), || {
                        let (result, within_result) = task.divide(tasks_per_result);
                        let first = result * USUAL_THREADS
                            + weighted_digits(within_result, &axes, Type::I32);
                        let mut state = load_state(shared, first, model);
                        for other in 1..joined {
                            let index = first + other * states_per_column * down_stride;
                            state = join_counted(
                                self.reducer,
                                &state,
                                &load_state(shared, index, model),
                            );
                        }
                        if states_per_column > 1 {
                            store_state(shared, first, &state);
                        } else {
                            finish(within_result, result, &state);
                        }
                    });
            }
        }
    }
}

/// The total of a `state` that has its count as one more field.
pub fn new_total<'k>(index: Value<'k>, state: &[Value<'k>]) -> Total<'k> {
    let count = state.len() - 1;
    Total {
        index,
        fields: state[..count].to_vec(),
        count: state[count],
    }
}

/// Loads each field of a state from its own one of the `buffers`. The fields have the types of those of `model`.
pub fn load_state<'k>(
    buffers: &[Buffer<'k>],
    index: Value<'k>,
    model: &[Value<'k>],
) -> Vec<Value<'k>> {
    let fields = buffers.iter().zip(model);
    fields
        .map(|(buffer, field)| buffer.load(index).to(field.kind()))
        .collect()
}

/// Stores each field of a `state` in its own one of the `buffers`.
pub fn store_state<'k>(buffers: &[Buffer<'k>], index: Value<'k>, state: &[Value<'k>]) {
    for (buffer, &field) in buffers.iter().zip(state) {
        buffer.store(index, field);
    }
}
