//! CUDA's shortcut for a chain: one graph of three kernels. Separate copies take longer, since each small one
//! goes through a copy engine, where it also waits behind the application's downloads.

use std::ffi::c_void;
use std::ptr::null;

use super::driver::{self, KernelNode, call, within};
use crate::device::{Shortcut, Step};
use crate::error::{Kind, Result};
use crate::log::log;

const PTX: &str = concat!(include_str!(concat!(env!("OUT_DIR"), "/step.ptx")), "\0");
const THREADS: u64 = 256;

/// The arguments of `chain_step`.
type Arguments = [u64; 8];

fn arguments(step: &Step) -> Arguments {
    let [to, from, bytes] = step.copy.map_or([0; 3], |(to, from)| {
        [to.address(), from.address(), to.bytes as u64]
    });
    let [host, words, count] = step.download.map_or([0; 3], |(to, from)| {
        [to.address, from.address(), from.bytes as u64 / 4]
    });
    assert!(
        (to | from) % 16 == 0 && bytes % 2 == 0 && (host | words) % 4 == 0,
        "a step that is not aligned"
    );
    [
        to,
        from,
        bytes,
        host,
        words,
        count,
        step.refill.is_some().into(),
        step.refill.unwrap_or(0).into(),
    ]
}

/// Gives `work` the driver's description of a launch.
fn describe(
    function: u64,
    values: &Arguments,
    work: impl FnOnce(&KernelNode) -> Result<()>,
) -> Result<()> {
    let pointers = values
        .each_ref()
        .map(|value| std::ptr::from_ref(value).cast::<c_void>());
    let groups = (values[2] / 16).max(values[5]).div_ceil(THREADS).max(1);
    let (grid, block) = ([groups as u32, 1, 1], [THREADS as u32, 1, 1]);
    work(&KernelNode {
        function,
        grid,
        block,
        shared: 0,
        arguments: pointers.as_ptr(),
        extra: null(),
    })
}

/// The graph. A handle is 0 until it has been made.
pub struct Graph {
    context: u64,
    module: u64,
    function: u64,
    graph: u64,
    runnable: u64,
    /// Each node, and the arguments that it has.
    nodes: [(u64, Arguments); 3],
}

impl Graph {
    /// `None` if the driver is too old for the kernel.
    pub fn new(context: u64) -> Result<Option<Graph>> {
        let mut made = Graph {
            context,
            module: 0,
            function: 0,
            graph: 0,
            runnable: 0,
            nodes: Default::default(),
        };
        match crate::os::keeping_signals(|| within(context, || made.build())) {
            Err(unfit) if unfit.kind == Kind::NoDevice => {
                log!(Info, "buffers take longer to verify, since {unfit}");
                Ok(None)
            }
            built => built.map(|()| Some(made)),
        }
    }

    fn build(&mut self) -> Result<()> {
        call!(cuModuleLoadData(&mut self.module, PTX.as_ptr()))?;
        call!(cuModuleGetFunction(
            &mut self.function,
            self.module,
            c"chain_step".as_ptr()
        ))?;
        call!(cuGraphCreate(&mut self.graph, 0))?;
        let mut last = 0;
        for (node, values) in &mut self.nodes {
            let (after, count) = if last == 0 {
                (null(), 0)
            } else {
                (&raw const last, 1)
            };
            describe(self.function, values, |launch| {
                call!(cuGraphAddKernelNode(node, self.graph, after, count, launch))
            })?;
            last = *node;
        }
        call!(cuGraphInstantiate_v2(
            &mut self.runnable,
            self.graph,
            std::ptr::null_mut(),
            std::ptr::null_mut(),
            0
        ))
    }
}

impl Shortcut for Graph {
    /// The kernels run at the priority of `queue`.
    fn submit(&mut self, queue: u64, steps: &[Step; 3]) -> Result<()> {
        within(self.context, || {
            for ((node, old), new) in self.nodes.iter_mut().zip(steps.each_ref().map(arguments)) {
                if *old != new {
                    describe(self.function, &new, |launch| {
                        call!(cuGraphExecKernelNodeSetParams(self.runnable, *node, launch))
                    })?;
                    *old = new;
                }
            }
            call!(cuGraphLaunch(self.runnable, queue))
        })
    }
}

impl Drop for Graph {
    fn drop(&mut self) {
        type Free = unsafe extern "C" fn(u64) -> u32;
        let all: [(Free, u64); 3] = [
            (driver::cuGraphExecDestroy, self.runnable),
            (driver::cuGraphDestroy, self.graph),
            (driver::cuModuleUnload, self.module),
        ];
        let _ = within(self.context, || {
            for (free, handle) in all.into_iter().filter(|made| made.1 != 0) {
                // SAFETY: `build` made the handle, and the chain has waited for its queue.
                unsafe { free(handle) };
            }
            Ok(())
        });
    }
}
