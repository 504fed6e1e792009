//! CUDA's shortcut for a chain: one graph of three kernels.
//!
//! Separate copies take longer, because each small copy goes through a copy engine, where it also waits behind the
//! application's downloads.

use std::ffi::c_void;
use std::ptr::{null, null_mut};

use super::check::call;
use super::context::CurrentContext;
use super::driver::{ExecutableHandle, GraphHandle, KernelNode, NodeHandle};
use super::kernels;
use crate::device::backend::Shortcut;
use crate::device::handle::{ContextHandle, KernelHandle, ProgramHandle, QueueHandle};
use crate::device::op::Step;
use crate::error::{Kind, Result};
use crate::log::log;
use crate::os::keeping_signals;

const PTX: &str = concat!(include_str!(concat!(env!("OUT_DIR"), "/step.ptx")), "\0");

/// The threads in each group of the kernel.
const THREADS: u64 = 256;

/// The bytes that each thread of the kernel copies.
const BYTES_PER_THREAD: u64 = 16;

/// The arguments of the kernel `chain_step` in `step.cu`. With the default, which is all zeros, it does nothing.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
struct StepArguments {
    copy_to: u64,
    copy_from: u64,
    copy_bytes: u64,
    download_to: u64,
    download_from: u64,
    download_words: u64,
    /// 1 if the downloaded words are then set to `refill_value`, and otherwise 0.
    refills: u64,
    refill_value: u64,
}

impl StepArguments {
    fn new(step: &Step) -> StepArguments {
        let mut arguments = StepArguments::default();
        if let Some((to, from)) = step.copy {
            arguments.copy_to = to.address();
            arguments.copy_from = from.address();
            arguments.copy_bytes = to.bytes() as u64;
        }
        if let Some((to, from)) = step.download {
            arguments.download_to = to.pointer() as u64;
            arguments.download_from = from.address();
            arguments.download_words = from.bytes() as u64 / 4;
        }
        if let Some(value) = step.refill {
            arguments.refills = 1;
            arguments.refill_value = value.into();
        }
        assert!(arguments.are_aligned(), "a step that is not aligned");
        arguments
    }

    fn are_aligned(&self) -> bool {
        self.copy_to.is_multiple_of(BYTES_PER_THREAD)
            && self.copy_from.is_multiple_of(BYTES_PER_THREAD)
            && self.copy_bytes.is_multiple_of(2)
            && self.download_to.is_multiple_of(4)
            && self.download_from.is_multiple_of(4)
    }

    /// Calls `work` with the driver's description of a launch of `kernel` with these arguments.
    fn with_launch(
        &self,
        kernel: KernelHandle,
        work: impl FnOnce(&KernelNode) -> Result<()>,
    ) -> Result<()> {
        let in_order = [
            &self.copy_to,
            &self.copy_from,
            &self.copy_bytes,
            &self.download_to,
            &self.download_from,
            &self.download_words,
            &self.refills,
            &self.refill_value,
        ];
        let pointers = in_order.map(|value| std::ptr::from_ref(value).cast::<c_void>());
        let threads = (self.copy_bytes / BYTES_PER_THREAD).max(self.download_words);
        let groups = threads.div_ceil(THREADS).max(1);
        work(&KernelNode {
            function: kernel,
            grid: [groups as u32, 1, 1],
            block: [THREADS as u32, 1, 1],
            shared_bytes: 0,
            arguments: pointers.as_ptr(),
            extra: null(),
        })
    }
}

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
    /// Builds the graph. Gives `None` if the driver is too old for the kernel.
    pub fn new(context: ContextHandle) -> Result<Option<Graph>> {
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
        match keeping_signals(|| graph.build()) {
            Ok(()) => Ok(Some(graph)),
            Err(cause) if cause.kind == Kind::NoDevice => {
                log!(Info, "buffers take longer to verify, since {cause}");
                Ok(None)
            }
            Err(failure) => Err(failure),
        }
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
