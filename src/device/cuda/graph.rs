//! CUDA's shortcut for a chain: one graph of three kernels.
//!
//! Separate copies take longer, because each small copy goes through a copy engine, where it also waits behind the
//! application's downloads.

use std::ptr::{null, null_mut};

use super::check::call;
use super::context::CurrentContext;
use super::driver::{ExecutableHandle, GraphHandle, NodeHandle};
use super::kernels;
use super::step_arguments::StepArguments;
use crate::device::backend::Shortcut;
use crate::device::handle::{ContextHandle, KernelHandle, ProgramHandle, QueueHandle};
use crate::device::step::Step;
use crate::error::Result;
use crate::os::keeping_signals;

const PTX: &str = concat!(include_str!(concat!(env!("OUT_DIR"), "/step.ptx")), "\0");

/// One kernel of the graph, and the arguments that the driver has for it at present.
#[derive(Clone, Copy)]
struct Node {
    handle: NodeHandle,
    arguments: StepArguments,
}

/// A graph of three kernels that run one after another. Each handle is null until its object has been made.
pub struct Graph {
    context: ContextHandle,
    program: ProgramHandle,
    kernel: KernelHandle,
    graph: GraphHandle,
    executable: ExecutableHandle,
    nodes: [Node; 3],
}

impl Graph {
    /// Builds the graph. The error is of the kind `NoDevice` if the driver is too old for the kernel.
    pub fn new(context: ContextHandle) -> Result<Graph> {
        let empty_node = Node {
            handle: NodeHandle::NULL,
            arguments: StepArguments::default(),
        };
        let mut graph = Graph {
            context,
            program: ProgramHandle::NULL,
            kernel: KernelHandle::NULL,
            graph: GraphHandle::NULL,
            executable: ExecutableHandle::NULL,
            nodes: [empty_node; 3],
        };
        keeping_signals(|| graph.build())?;
        Ok(graph)
    }

    fn build(&mut self) -> Result<()> {
        let _current = CurrentContext::enter(self.context)?;
        self.program = kernels::load(PTX.as_bytes())?;
        self.kernel = kernels::look_up(self.program, c"chain_step")?;
        // SAFETY: the driver writes one handle to `self.graph`.
        unsafe { call!(cuGraphCreate(&mut self.graph, 0)) }?;
        let mut previous = None;
        for index in 0..self.nodes.len() {
            let node = self.add_node(previous)?;
            self.nodes[index].handle = node;
            previous = Some(node);
        }
        // SAFETY: the graph is complete, the driver writes one handle, and the failed node and the log are optional.
        unsafe {
            call!(cuGraphInstantiate_v2(
                &mut self.executable,
                self.graph,
                null_mut(),
                null_mut(),
                0
            ))
        }
    }

    /// Adds a kernel that runs after `previous`, and that does nothing until it is given arguments.
    fn add_node(&self, previous: Option<NodeHandle>) -> Result<NodeHandle> {
        let after = previous.as_ref().map_or(null(), std::ptr::from_ref);
        let count = previous.iter().len();
        let mut node = NodeHandle::NULL;
        StepArguments::default().with_launch(self.kernel, |launch| {
            // SAFETY: `after` points to `count` nodes of this graph, and the driver copies `launch` and its arguments.
            unsafe {
                call!(cuGraphAddKernelNode(
                    &mut node, self.graph, after, count, launch
                ))
            }
        })?;
        Ok(node)
    }
}

impl Shortcut for Graph {
    /// The kernels run at the priority of `queue`. The driver is told only of the steps that have changed.
    fn submit(&mut self, queue: QueueHandle, steps: &[Step; 3]) -> Result<()> {
        let _current = CurrentContext::enter(self.context)?;
        let wanted = steps.each_ref().map(StepArguments::new);
        for (node, arguments) in self.nodes.iter_mut().zip(wanted) {
            if node.arguments == arguments {
                continue;
            }
            arguments.with_launch(self.kernel, |launch| {
                // SAFETY: the node is one of this graph's, and the driver copies `launch` and its arguments.
                unsafe {
                    call!(cuGraphExecKernelNodeSetParams(
                        self.executable,
                        node.handle,
                        launch
                    ))
                }
            })?;
            node.arguments = arguments;
        }
        // SAFETY: every node now has the addresses of `steps`, whose memory is not freed while the queue has work.
        unsafe { call!(cuGraphLaunch(self.executable, queue)) }
    }
}

impl Drop for Graph {
    fn drop(&mut self) {
        let Ok(_current) = CurrentContext::enter(self.context) else {
            return;
        };
        if self.executable != ExecutableHandle::NULL {
            // SAFETY: `build` made the executable graph, and the chain has waited for its last launch.
            let _ = unsafe { call!(cuGraphExecDestroy(self.executable)) };
        }
        if self.graph != GraphHandle::NULL {
            // SAFETY: `build` made the graph, and neither it nor its nodes are used again.
            let _ = unsafe { call!(cuGraphDestroy(self.graph)) };
        }
        if self.program != ProgramHandle::NULL {
            kernels::unload(self.program);
        }
    }
}
