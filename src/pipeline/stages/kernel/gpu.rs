//! A user's kernel on CUDA and OpenCL. Each thread calls the user's function for one element of the result.

use super::plan::UserKernel;
use super::source_text::{FUNCTION_NAME, functions};
use crate::codegen::{Buffer, Complex, Item, Type};
use crate::error::Result;
use crate::pipeline::arrays::{Element, LINE, StepArrays};
use crate::pipeline::gpu::{
    Argument, GpuOperation, GpuProgram, OwnId, Reader, StepKernel, USUAL_THREADS, Writer,
    dimensions_of, register_limit,
};

/// The threads in a group of a small result. Small groups spread its work over more compute units.
const FEW_THREADS: usize = 32;
/// The parameters are padded with NaN to this many, so that reading a little beyond them shows, and faults nothing.
const FEWEST_PARAMETERS: usize = 1024;

impl GpuOperation for UserKernel {
    fn on_gpu(&self, arrays: &StepArrays, program: &GpuProgram) -> Result<()> {
        for input in [Some(&arrays.input), arrays.second_input.as_ref()]
            .into_iter()
            .flatten()
        {
            Reader::check_type(input, program.limits().has_doubles)?;
        }
        let mut parameters = self.parameters.clone();
        parameters.resize(parameters.len().max(FEWEST_PARAMETERS), f32::NAN);
        let parameters = program.add_table(parameters.into_iter().map(f32::to_bits));

        let elements = arrays.output.shape.elements();
        let is_small = elements < USUAL_THREADS * program.limits().units;
        let threads = if is_small { FEW_THREADS } else { USUAL_THREADS };
        let kernel = StepKernel::new(program, threads, elements.div_ceil(threads))?;
        self.compute_element(&kernel, arrays, parameters);
        let mut generated = kernel.finish("user's kernel", register_limit(threads, 1));
        generated.body.functions = Some(functions(self, arrays));
        program.add_kernel(generated);
        Ok(())
    }
}

impl UserKernel {
    fn compute_element<'k>(
        &self,
        kernel: &'k StepKernel<'k>,
        arrays: &'k StepArrays,
        parameters: OwnId,
    ) {
        let shape = &arrays.output.shape;
        let index_type = kernel.program().index_type();
        let index =
            kernel.item().to(index_type) * kernel.threads() + kernel.thread().to(index_type);

        let mut buffers: Vec<Buffer> = Vec::new();
        for input in [Some(&arrays.input), arrays.second_input.as_ref()]
            .into_iter()
            .flatten()
        {
            let reader = Reader::new(kernel, input);
            // An input without flags needs some pointer in their place.
            buffers.extend([
                reader.elements(),
                reader.flags().unwrap_or(reader.elements()),
            ]);
        }
        buffers.push(kernel.read_own(parameters, Item::Number(Type::F32)));

        let mut indices = Vec::new();
        let mut rest = index.clamp_below(shape.elements());
        for axis in shape.axes.iter().rev() {
            let (outer, within) = rest.divide(axis.len);
            indices.insert(0, within.to(Type::I32));
            rest = outer;
        }
        let reader = Reader::new(kernel, &arrays.input);
        let mut place = reader.origin();
        if let Some((output_axis, input_axis)) = shape.find_axis(LINE).zip(arrays.input.line_axis())
        {
            place = place.moved(
                indices[output_axis],
                &[dimensions_of(&arrays.input)[input_axis]],
            );
        }
        let is_valid = if self.follows_lines {
            reader.is_valid(place)
        } else {
            kernel.always()
        };

        let is_complex = arrays.output.computed == Element::Complex;
        let writer = Writer::new(kernel, &arrays.output);
        let exists = index.is_below(shape.elements());
        // The user's code never sees an invalid line as its own, since a loop might not end on NaN.
        kernel.when(exists.and(is_valid), || {
            let mut values = vec![kernel.int_argument(Argument::FirstLineParity)];
            values.extend(indices);
            writer.store(
                index,
                kernel.call(FUNCTION_NAME, &buffers, &values, is_complex),
            );
        });
        kernel.when(exists.and(is_valid.negated()), || {
            let nan = kernel.float(f64::NAN);
            writer.store(index, Complex { re: nan, im: nan });
        });
    }
}
