//! Generates the one or two kernels of a reduction.

use super::group::{Row, TileWork, load_state, new_total, store_state};
use super::reducer::{Reducer, Term, Total, join_counted};
use super::tiling::{Table, Tiling};
use crate::codegen::{Buffer, Item, Type, Value};
use crate::error::Result;
use crate::pipeline::arrays::Input;
use crate::pipeline::gpu::program::{Argument, GpuProgram, OwnId};
use crate::pipeline::gpu::reader::{Dimension, Place, Reader, dimensions_of};
use crate::pipeline::gpu::step_kernel::{StepKernel, USUAL_THREADS, register_limit};

/// The registers that a thread needs for the cells of one batch, and for their places.
const REGISTERS_FOR_CELLS: usize = 40;
/// The registers that a thread needs while it computes one field of a state.
const REGISTERS_PER_FIELD: usize = 8;
/// The most groups that share a compute unit.
const MOST_GROUPS_PER_UNIT: usize = 4;

/// Adds the kernels that reduce `input`. `runs` has, for each axis, how many consecutive indices go into one result.
/// With `spans_buffers`, each job's totals include those of the earlier jobs of its block.
pub fn add_reduction(
    program: &GpuProgram,
    input: &Input,
    runs: &[usize],
    spans_buffers: bool,
    reducer: &dyn Reducer,
) -> Result<()> {
    Reader::check_type(input, program.limits().has_doubles)?;
    let split = |(dimension, &run): (Dimension, &usize)| dimension.split(run);
    let (kept, reduced): (Vec<Dimension>, Vec<Dimension>) = dimensions_of(input)
        .into_iter()
        .zip(runs)
        .map(split)
        .unzip();
    let table = Table::new(&kept, &reduced, input.shape.element.bytes());
    let groups = groups_per_unit(program, reducer, &table)?;
    let tiling = Tiling::of_table(&table, groups * program.limits().units);

    let kernel = StepKernel::new(program, USUAL_THREADS, tiling.tiles() * tiling.slabs())?;
    let of_block = spans_buffers.then(|| StateArrays::new(&kernel, reducer, tiling.results()));
    let of_slabs = (tiling.slabs() > 1)
        .then(|| StateArrays::new(&kernel, reducer, tiling.slabs() * tiling.results()));

    let work = TileWork::new(&kernel, reducer, tiling);
    work.for_each_batch(|rows| add_cells(&kernel, &work, reducer, input, &table, rows));
    let slab_start = work.slab() * tiling.results();
    work.finish(|totals| match &of_slabs {
        Some(of_slabs) => {
            for total in totals {
                store_state(
                    &of_slabs.writable(&kernel),
                    slab_start + total.index,
                    &counted(total),
                );
            }
        }
        None => finish_totals(&kernel, reducer, of_block.as_ref(), totals),
    });
    program.add_kernel(kernel.finish("reduce", register_limit(USUAL_THREADS, groups)));

    match of_slabs {
        Some(of_slabs) => add_joining_kernel(
            program,
            reducer,
            tiling.of_slabs(),
            &of_slabs,
            of_block.as_ref(),
        ),
        None => Ok(()),
    }
}

/// Loads the thread's cell in each of these `rows`, and adds the valid ones to its states.
fn add_cells<'k>(
    kernel: &'k StepKernel<'k>,
    work: &TileWork<'k>,
    reducer: &'k dyn Reducer,
    input: &'k Input,
    table: &Table,
    rows: &[Row<'k>],
) {
    let reader = Reader::new(kernel, input);
    let top = reader.origin().moved(work.column(), &table.columns);
    let terms_per_cell = table.cell_terms.len;

    // Each cell has its terms one result after another.
    let load_cell = |row_index: Value<'k>| -> Vec<Term<'k>> {
        let corner = top.moved(row_index, &table.rows);
        let places: Vec<Place> = corner
            .run(table.cell_results)
            .flat_map(|place| place.run(table.cell_terms))
            .collect();
        let term = |(position, element)| Term {
            element,
            index: row_index * terms_per_cell + position % terms_per_cell,
        };
        reader
            .load(&places)
            .into_iter()
            .enumerate()
            .map(term)
            .collect()
    };
    let cells: Vec<Vec<Term>> = rows.iter().map(|row| load_cell(row.index)).collect();
    let add = |cells: &[Vec<Term<'k>>]| {
        let state_of = |result: usize| {
            let terms = cells
                .iter()
                .flat_map(|cell| &cell[result * terms_per_cell..][..terms_per_cell]);
            reducer.summarise(kernel, &terms.copied().collect::<Vec<Term>>())
        };
        let states: Vec<Vec<Value>> = (0..table.cell_results.len).map(state_of).collect();
        work.add(
            &states,
            kernel.constant((cells.len() * terms_per_cell) as f64, Type::I64),
        );
    };
    let is_valid = |row_index: Value<'k>| reader.is_valid(top.moved(row_index, &table.rows));

    // Nearly always all cells count, and summing them together is faster. If lines are long, a batch touches two at most.
    let last = rows[rows.len() - 1];
    let lines_are_long = table.rows_per_line() >= work.tiling().batch_rows();
    let telling_rows = if lines_are_long {
        &[rows[0], last]
    } else {
        rows
    };
    let all_count = telling_rows
        .iter()
        .fold(last.exists, |all, row| all.and(is_valid(row.index)));
    kernel.when(all_count, || add(&cells));

    let tiling = work.tiling();
    let is_uniform = table.rows_per_line().is_multiple_of(tiling.batch_rows())
        && tiling.rows.is_multiple_of(tiling.batch_rows());
    if !is_uniform && cells.len() > 1 {
        kernel.when(all_count.negated(), || {
            // The cells are loaded again, one by one, which keeps this rare case short and out of the registers.
            let first = rows[0].index;
            let end = rows[0]
                .exists
                .select((first + tiling.batch_rows()).min(tiling.rows), first);
            kernel.repeat(first, end, tiling.threads_per_column, |index| {
                let index = index.assume_below(tiling.rows);
                kernel.when(is_valid(index), || add(&[load_cell(index)]));
            });
        });
    }
}

/// How many groups should share a compute unit. More of them keep more loads under way, but each has fewer registers.
fn groups_per_unit(program: &GpuProgram, reducer: &dyn Reducer, table: &Table) -> Result<usize> {
    // This kernel only serves to ask for the types of the fields.
    let kernel = StepKernel::new(program, USUAL_THREADS, 1)?;
    let registers_of =
        |field: &Value| REGISTERS_PER_FIELD + table.cell_results.len * field.kind().bytes() / 4;
    let needed = REGISTERS_FOR_CELLS
        + reducer
            .empty(&kernel)
            .iter()
            .map(registers_of)
            .sum::<usize>();
    let has_enough = |&groups: &usize| register_limit(USUAL_THREADS, groups) >= needed;
    Ok((1..=MOST_GROUPS_PER_UNIT).rfind(has_enough).unwrap_or(1))
}

/// Adds the kernel that joins the states of all slabs.
fn add_joining_kernel(
    program: &GpuProgram,
    reducer: &dyn Reducer,
    tiling: Tiling,
    of_slabs: &StateArrays,
    of_block: Option<&StateArrays>,
) -> Result<()> {
    let kernel = StepKernel::new(program, USUAL_THREADS, tiling.tiles())?;
    let work = TileWork::new(&kernel, reducer, tiling);
    let buffers = of_slabs.readable(&kernel);
    let empty = counted_empty(&kernel, reducer);
    work.for_each_batch(|rows| {
        for row in rows {
            let state = load_state(&buffers, row.index * tiling.columns + work.column(), &empty);
            let total = new_total(row.index, &either(row.exists, &state, &empty));
            work.add(&[total.fields], total.count);
        }
    });
    work.finish(|totals| finish_totals(&kernel, reducer, of_block, totals));
    program.add_kernel(kernel.finish("join slabs", register_limit(USUAL_THREADS, 1)));
    Ok(())
}

/// Joins the `totals` of this buffer to those of its block, if there are blocks, and writes the results.
fn finish_totals<'k>(
    kernel: &'k StepKernel<'k>,
    reducer: &'k dyn Reducer,
    of_block: Option<&StateArrays>,
    totals: &[Total<'k>],
) {
    let Some(of_block) = of_block else {
        return reducer.finish(kernel, totals);
    };
    let buffers = of_block.writable(kernel);
    let empty = counted_empty(kernel, reducer);
    let continues = kernel.int_argument(Argument::Continues).equals(1);
    let earlier: Vec<Vec<Value>> = totals
        .iter()
        .map(|total| load_state(&buffers, total.index, &empty))
        .collect();
    let mut joined = Vec::new();
    for (total, earlier) in totals.iter().zip(earlier) {
        let state = join_counted(
            reducer,
            &either(continues, &earlier, &empty),
            &counted(total),
        );
        store_state(&buffers, total.index, &state);
        joined.push(new_total(total.index, &state));
    }
    reducer.finish(kernel, &joined);
}

fn either<'k>(
    condition: Value<'k>,
    if_true: &[Value<'k>],
    if_false: &[Value<'k>],
) -> Vec<Value<'k>> {
    if_true
        .iter()
        .zip(if_false)
        .map(|(&a, &b)| condition.select(a, b))
        .collect()
}

/// The fields of a total, and then its count.
fn counted<'k>(total: &Total<'k>) -> Vec<Value<'k>> {
    let mut state = total.fields.clone();
    state.push(total.count);
    state
}

/// The fields of the empty state, and then its count.
fn counted_empty<'k>(kernel: &'k StepKernel<'k>, reducer: &dyn Reducer) -> Vec<Value<'k>> {
    let mut state = reducer.empty(kernel);
    state.push(kernel.constant(0.0, Type::I64));
    state
}

/// States in device memory. Each field, and the count, has an array of its own.
struct StateArrays(Vec<(OwnId, Type)>);

impl StateArrays {
    fn new<'k>(kernel: &'k StepKernel<'k>, reducer: &dyn Reducer, len: usize) -> StateArrays {
        let allocate = |field: Value| {
            (
                kernel.program().add_scratch(len * field.kind().bytes()),
                field.kind(),
            )
        };
        StateArrays(
            counted_empty(kernel, reducer)
                .into_iter()
                .map(allocate)
                .collect(),
        )
    }

    fn readable<'k>(&self, kernel: &'k StepKernel<'k>) -> Vec<Buffer<'k>> {
        self.0
            .iter()
            .map(|&(memory, kind)| kernel.read_own(memory, Item::Number(kind)))
            .collect()
    }

    fn writable<'k>(&self, kernel: &'k StepKernel<'k>) -> Vec<Buffer<'k>> {
        self.0
            .iter()
            .map(|&(memory, kind)| kernel.write_own(memory, Item::Number(kind)))
            .collect()
    }
}
