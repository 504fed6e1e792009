//! NVIDIA GPUs through the CUDA driver: the primary context, or the application's own.

mod driver;
mod graph;

use cust::device::Device;
use driver::{call, within};

use super::{
    Arg, Backend, Block, Code, HostSpan, Info, KernelFacts, Listing, MAX_ARGS, MemoryKind, Op,
    PEER_PAGE, Shortcut, Signal, Span, Usage,
};
use crate::error::{Error, Result, bail, error};
use crate::os::{DriverOwner, keeping_signals};

const STREAM_NON_BLOCKING: u32 = 1;
const EVENT_DISABLE_TIMING: u32 = 2;
const POINTER_SYNC_MEMOPS: u32 = 6;
const FUNCTION_LOCAL_BYTES: u32 = 3;
const FUNCTION_REGISTERS: u32 = 4;
const ATTRIBUTE_MULTIPROCESSORS: u32 = 16;
const ATTRIBUTE_UNIFIED_ADDRESSING: u32 = 41;
const ATTRIBUTE_FLUSH_OPTIONS: u32 = 117;
const ATTRIBUTE_WRITES_ORDERING: u32 = 118;
/// Peer writes are ordered for the GPU that owns the memory.
const SCOPE_OWNER: u32 = 100;

/// One GPU in one context.
pub struct Cuda {
    info: Info,
    orders_peer_writes: bool,
    can_flush: bool,
    /// Whether kernels reach pinned memory at its own address.
    unified: bool,
    write_value: Option<driver::WriteValue>,
    _primary: Option<Primary>,
}

/// A reference to this GPU's primary context.
struct Primary(i32);

impl Drop for Primary {
    fn drop(&mut self) {
        let _ = call!(cuDevicePrimaryCtxRelease_v2(self.0));
    }
}

fn unusable(cause: cust::error::CudaError) -> Error {
    error!(
        NoDevice,
        "the CUDA driver failed ({cause}); see whether nvidia-smi works, or use another device"
    )
}

/// The GPUs that the driver shows.
pub fn list() -> Result<Vec<Listing>> {
    static OWNER: DriverOwner = DriverOwner::new("CUDA");
    OWNER.claim()?;
    // SAFETY: it takes no pointers.
    let code = keeping_signals(|| unsafe { driver::cuInit(0) });
    if code != 0 {
        bail!(
            NoDevice,
            "cuInit gave {}; see whether nvidia-smi works, or use another device",
            driver::code_name(code)
        );
    }
    let describe = |ordinal: u32| {
        let device = Device::get_device(ordinal)?;
        let (model, bytes) = (device.name()?, device.total_memory()? as u64);
        Ok(Listing {
            name: format!("cuda:{ordinal}"),
            model,
            bytes,
            gpu: true,
            direct_gma: false,
        })
    };
    (0..Device::num_devices().map_err(unusable)?)
        .map(|ordinal| describe(ordinal).map_err(unusable))
        .collect()
}

impl Cuda {
    /// Opens a GPU that [`list`] has shown, in its primary context.
    pub fn primary(ordinal: usize) -> Result<Cuda> {
        let (device, mut context) = (
            Device::get_device(ordinal as u32)
                .map_err(unusable)?
                .as_raw(),
            0,
        );
        keeping_signals(|| call!(cuDevicePrimaryCtxRetain(&mut context, device)))?;
        Ok(Cuda {
            _primary: Some(Primary(device)),
            ..Cuda::within(context)?
        })
    }

    /// Works in `context`, which must outlive it.
    pub fn within(context: u64) -> Result<Cuda> {
        let mut ordinal = 0;
        within(context, || call!(cuCtxGetDevice(&mut ordinal)))?;
        let attribute = |attribute: u32| {
            let mut value = 0;
            call!(cuDeviceGetAttribute(&mut value, attribute, ordinal))
                .map(|()| value.unsigned_abs())
        };
        let orders_peer_writes = attribute(ATTRIBUTE_WRITES_ORDERING)? >= SCOPE_OWNER;
        let can_flush = attribute(ATTRIBUTE_FLUSH_OPTIONS)? & 1 != 0;
        let unified = attribute(ATTRIBUTE_UNIFIED_ADDRESSING)? != 0;
        let model = Device::get_device(ordinal.unsigned_abs())
            .and_then(Device::name)
            .map_err(unusable)?;
        let (name, units) = (
            format!("cuda:{ordinal}"),
            attribute(ATTRIBUTE_MULTIPROCESSORS)? as usize,
        );
        let info = Info {
            kind: MemoryKind::Cuda,
            name,
            model,
            alignment: 256,
            context,
            id: ordinal as u64,
            units,
        };
        Ok(Cuda {
            info,
            orders_peer_writes,
            can_flush,
            unified,
            write_value: driver::write_value(),
            _primary: None,
        })
    }

    /// A copy of four bytes stalls the link for 9 µs, and a write by the stream itself for 1.
    fn write_word(&self, to: Span, from: HostSpan, queue: u64) -> Result<()> {
        // SAFETY: the stream is live, and both spans are one live word.
        let write = |write: driver::WriteValue| unsafe {
            write(queue, to.address(), *(from.address as *const u32), 0)
        };
        match self.write_value.map(write) {
            None | Some(driver::NOT_SUPPORTED) => {
                call!(cuMemcpyHtoDAsync_v2(to.address(), from.address, 4, queue))
            }
            Some(code) => driver::check("cuStreamWriteValue32_v2", code),
        }
    }

    fn enter<T>(&self, work: impl FnOnce() -> Result<T>) -> Result<T> {
        within(self.info.context, work)
    }

    /// Runs a call that has one result.
    fn make(&self, work: impl FnOnce(&mut u64) -> Result<()>) -> Result<u64> {
        let mut made = 0;
        self.enter(|| work(&mut made)).map(|()| made)
    }
}

impl Backend for Cuda {
    fn info(&self) -> &Info {
        &self.info
    }

    fn free_memory(&self) -> Option<u64> {
        let mut free = 0;
        self.enter(|| call!(cuMemGetInfo_v2(&mut free, &mut 0)))
            .ok()
            .map(|()| free as u64)
    }

    fn alloc(&self, bytes: usize, usage: Usage) -> Result<Block> {
        if usage == Usage::Plain {
            return self
                .make(|made| call!(cuMemAlloc_v2(made, bytes)))
                .map(|start| Block {
                    token: start,
                    start,
                });
        }
        // The allocator does not align to the pages that are pinned, so take one more.
        let token = self.make(|made| {
            call!(cuMemAlloc_v2(
                made,
                bytes.next_multiple_of(PEER_PAGE) + PEER_PAGE
            ))
        })?;
        let block = Block {
            token,
            start: token.next_multiple_of(PEER_PAGE as u64),
        };
        let on = 1u32;
        let set = self.enter(|| {
            call!(cuPointerSetAttribute(
                (&raw const on).cast(),
                POINTER_SYNC_MEMOPS,
                block.start
            ))
        });
        set.inspect_err(|_| self.free(block, bytes)).map(|()| block)
    }

    fn free(&self, block: Block, _: usize) {
        let _ = self.enter(|| call!(cuMemFree_v2(block.token)));
    }

    fn alloc_pinned(&self, bytes: usize) -> Result<Block> {
        self.make(|made| call!(cuMemHostAlloc(made, bytes, 0)))
            .map(|start| Block {
                token: start,
                start,
            })
    }

    fn free_pinned(&self, block: Block, _: usize) {
        let _ = self.enter(|| call!(cuMemFreeHost(block.token)));
    }

    fn orders_peer_writes(&self) -> bool {
        self.orders_peer_writes
    }

    fn flush_peer_writes(&self) -> Result<()> {
        if self.can_flush && !self.orders_peer_writes {
            self.enter(|| call!(cuFlushGPUDirectRDMAWrites(0, SCOPE_OWNER)))
        } else {
            Ok(())
        }
    }

    fn new_queue(&self, urgent: bool) -> Result<u64> {
        self.make(|made| {
            let (mut least, mut greatest) = (0, 0);
            call!(cuCtxGetStreamPriorityRange(&mut least, &mut greatest))?;
            call!(cuStreamCreateWithPriority(
                made,
                STREAM_NON_BLOCKING,
                if urgent { greatest } else { least }
            ))
        })
    }

    fn free_queue(&self, queue: u64) {
        let _ = self.enter(|| call!(cuStreamDestroy_v2(queue)));
    }

    fn check_queue(&self, queue: u64) -> Result<()> {
        if self.make(|context| call!(cuStreamGetCtx(queue, context)))? != self.info.context {
            bail!(
                Argument,
                "that CUDA stream is of another context; hand yours in with gpustream_config_set_cuda_context"
            );
        }
        Ok(())
    }

    fn submit(&self, queue: u64, ops: &[Op], signal: &mut Signal) -> Result<()> {
        self.enter(|| {
            ops.iter().try_for_each(|op| match *op {
                Op::Upload(to, from) => call!(cuMemcpyHtoDAsync_v2(
                    to.address(),
                    from.address,
                    to.bytes,
                    queue
                )),
                Op::Word(to, from) => self.write_word(to, from, queue),
                Op::Download(to, from) => call!(cuMemcpyDtoHAsync_v2(
                    to.address,
                    from.address(),
                    to.bytes,
                    queue
                )),
                Op::Copy(to, from) => call!(cuMemcpyDtoDAsync_v2(
                    to.address(),
                    from.address(),
                    to.bytes,
                    queue
                )),
                Op::Fill(to, word) => {
                    call!(cuMemsetD32Async(to.address(), word, to.bytes / 4, queue))
                }
            })?;
            call!(cuEventRecord(signal[0], queue))
        })
    }

    fn check_marking(&self, queue: u64) -> Result<()> {
        let mut capturing = 0;
        self.enter(|| call!(cuStreamIsCapturing(queue, &mut capturing)))?;
        if capturing != 0 {
            bail!(
                Argument,
                "that CUDA stream is capturing a graph; release the buffer after you launch the graph"
            );
        }
        Ok(())
    }

    fn new_shortcut(&self) -> Result<Option<Box<dyn Shortcut>>> {
        let graph = if self.unified {
            graph::Graph::new(self.info.context)?
        } else {
            None
        };
        Ok(graph.map(|graph| Box::new(graph) as _))
    }

    fn load(&self, code: &Code) -> Result<u64> {
        assert!(code.ptx.ends_with('\0'));
        keeping_signals(|| self.make(|made| call!(cuModuleLoadData(made, code.ptx.as_ptr()))))
    }

    fn kernel(
        &self,
        program: u64,
        name: &std::ffi::CStr,
        threads: usize,
    ) -> Result<Option<(u64, KernelFacts)>> {
        let (mut kernel, mut registers, mut scratch, mut each) = (0, 0, 0, 0);
        self.enter(|| {
            call!(cuModuleGetFunction(&mut kernel, program, name.as_ptr()))?;
            call!(cuFuncGetAttribute(
                &mut registers,
                FUNCTION_REGISTERS,
                kernel
            ))?;
            call!(cuFuncGetAttribute(
                &mut scratch,
                FUNCTION_LOCAL_BYTES,
                kernel
            ))?;
            call!(cuOccupancyMaxActiveBlocksPerMultiprocessor(
                &mut each,
                kernel,
                threads as i32,
                0
            ))
        })?;
        let (registers, resident) = (
            Some(registers.unsigned_abs()),
            each as usize * self.info.units,
        );
        Ok((each > 0).then_some((
            kernel,
            KernelFacts {
                registers,
                scratch: scratch as u64,
                resident,
            },
        )))
    }

    fn unload(&self, program: u64, _: &[u64]) {
        let _ = self.enter(|| call!(cuModuleUnload(program)));
    }

    fn launch(
        &self,
        queue: u64,
        kernel: u64,
        grid: [usize; 2],
        args: &[Arg],
        _: &mut Signal,
    ) -> Result<()> {
        let values: [_; MAX_ARGS] =
            std::array::from_fn(|at| args.get(at).map_or(std::ptr::null(), |arg| arg.raw().0));
        let [groups, threads] = grid.map(|count| count as u32);
        self.enter(|| {
            call!(cuLaunchKernel(
                kernel,
                groups,
                1,
                1,
                threads,
                1,
                1,
                0,
                queue,
                values.as_ptr(),
                std::ptr::null()
            ))
        })
    }

    fn prepare(&self, signal: &mut Signal) -> Result<()> {
        if signal.is_empty() {
            signal.push(self.make(|made| call!(cuEventCreate(made, EVENT_DISABLE_TIMING)))?);
        }
        Ok(())
    }

    fn retire(&self, signal: &mut Signal) {
        let _ = signal
            .drain(..)
            .try_for_each(|event| self.enter(|| call!(cuEventDestroy_v2(event))));
    }

    fn finished(&self, signal: &Signal) -> Result<bool> {
        // SAFETY: `prepare` made the event.
        self.enter(|| match unsafe { driver::cuEventQuery(signal[0]) } {
            driver::NOT_READY => Ok(false),
            code => driver::check("cuEventQuery", code).map(|()| true),
        })
    }

    /// A CUDA event cannot be retained, so a stream of ours waits for it and records one of ours.
    fn adopt(
        &self,
        event: u64,
        helper: &dyn Fn() -> Result<u64>,
        signal: &mut Signal,
    ) -> Result<()> {
        let queue = helper()?;
        self.enter(|| call!(cuStreamWaitEvent(queue, event, 0)))?;
        self.submit(queue, &[], signal)
    }

    fn export(&self, signal: &Signal) -> Result<u64> {
        Ok(signal[0])
    }
}
