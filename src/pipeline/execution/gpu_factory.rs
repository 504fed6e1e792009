//! Generates and compiles the kernels of each calibration, and allocates the memory that they need.

use std::collections::HashMap;
use std::sync::Arc;

use super::executor::{Executor, ExecutorFactory};
use super::gpu_executor::{GpuExecutor, GpuStep, Upload};
use super::launcher::{CompiledKernel, Launcher};
use super::step_memory::StepMemory;
use crate::codegen::{Dialect, KERNEL_NAME, KernelBody, to_c, to_ptx};
use crate::device::{Code, Device, Info, Language, Memory, MemoryKind, Pinned, Usage};
use crate::error::Result;
use crate::pipeline::gpu::{GeneratedKernel, GpuProgram, OwnMemory};
use crate::pipeline::plan::{Plan, Step, in_stage};
use crate::settings::ExecutorSettings;

/// The size of the memory that tables pass through.
const STAGING_BYTES: usize = 1 << 20;
/// Beyond so many compiled kernels, those that no calibration uses are unloaded.
const MOST_KEPT_KERNELS: usize = 256;
/// No allocation is smaller than this, so that the tables of a later calibration nearly always fit.
const LEAST_ALLOCATION: usize = 256;

/// Makes executors for CUDA and OpenCL.
pub struct GpuFactory {
    device: Arc<Device>,
    settings: ExecutorSettings,
    memory: Arc<StepMemory>,
    staging: Arc<Pinned>,
    /// Each step's own memory that has ever been allocated. None is freed while streaming, which would stall the GPU.
    own_memory: Vec<Vec<Arc<Memory>>>,
    kernels: HashMap<Code, Arc<CompiledKernel>>,
}

/// The generated kernels of a `step`, and the memory that they need.
pub fn generate(step: &Step, device: &Info) -> Result<(Vec<GeneratedKernel>, Vec<OwnMemory>)> {
    let program = GpuProgram::new(device.limits, &step.arrays);
    step.operation.on_gpu(&step.arrays, &program)?;
    Ok(program.finish())
}

/// A kernel as the text that the `device` compiles.
pub fn code_for(body: &KernelBody, device: &Info, nvrtc_library: Option<&str>) -> Code {
    let is_from_user = body.functions.is_some();
    let (language, text) = match device.kind {
        MemoryKind::Cuda if is_from_user => (
            Language::CudaC(nvrtc_library.map(String::from)),
            to_c(body, Dialect::Cuda),
        ),
        MemoryKind::Cuda => (Language::Ptx, to_ptx(body, device.limits.architecture)),
        _ => (Language::OpenClC, to_c(body, Dialect::OpenCl)),
    };
    Code {
        text,
        language,
        is_from_user,
        threads: body.threads,
        shared_bytes: body.shared_bytes,
        registers: body.register_limit,
    }
}

impl GpuFactory {
    /// A factory that has compiled nothing yet.
    pub fn new(
        device: &Arc<Device>,
        memory: StepMemory,
        settings: ExecutorSettings,
    ) -> Result<GpuFactory> {
        Ok(GpuFactory {
            device: device.clone(),
            settings,
            memory: Arc::new(memory),
            staging: Arc::new(device.pinned(STAGING_BYTES)?),
            own_memory: Vec::new(),
            kernels: HashMap::new(),
        })
    }

    fn prepare_step(
        &mut self,
        index: usize,
        step: &Step,
        uploads: &mut Vec<Upload>,
    ) -> Result<GpuStep> {
        let (kernels, needs) = generate(step, self.device.info())?;
        let mut own_memory = Vec::new();
        for need in needs {
            let memory = self.find_memory(index, need.bytes(), &own_memory)?;
            if let OwnMemory::Table(words) = need {
                uploads.push(Upload {
                    to: memory.clone(),
                    words,
                });
            }
            own_memory.push(memory);
        }
        let mut launchers = Vec::new();
        for generated in kernels {
            let compiled = self.compile(&generated.body)?;
            let resident_groups = compiled.kernel.facts().resident;
            launchers.push(Launcher {
                most_groups: if generated.takes_items_in_turn {
                    resident_groups
                } else {
                    generated.items
                },
                compiled,
                arguments: generated.arguments,
                items: generated.items,
            });
        }
        Ok(GpuStep {
            launchers,
            own_memory,
        })
    }

    /// The smallest memory of a `step` that has so many `bytes` and is not yet `taken`, or else new memory. A step
    /// whose needs have not changed therefore gets the same memory as before, and keeps its sums.
    fn find_memory(
        &mut self,
        step: usize,
        bytes: usize,
        taken: &[Arc<Memory>],
    ) -> Result<Arc<Memory>> {
        let bytes = bytes.max(LEAST_ALLOCATION);
        let is_free = |memory: &&Arc<Memory>| !taken.iter().any(|other| Arc::ptr_eq(other, memory));
        let fitting = self.own_memory[step]
            .iter()
            .filter(is_free)
            .filter(|memory| memory.bytes() >= bytes);
        if let Some(memory) = fitting.min_by_key(|memory| memory.bytes()) {
            return Ok(memory.clone());
        }
        self.device.check_room(bytes as u128)?;
        let memory = Arc::new(self.device.alloc(bytes, Usage::Plain, 0)?);
        self.own_memory[step].push(memory.clone());
        Ok(memory)
    }

    fn compile(&mut self, body: &KernelBody) -> Result<Arc<CompiledKernel>> {
        let code = code_for(
            body,
            self.device.info(),
            self.settings.nvrtc_library.as_deref(),
        );
        if let Some(compiled) = self.kernels.get(&code) {
            return Ok(compiled.clone());
        }
        if self.kernels.len() >= MOST_KEPT_KERNELS {
            self.kernels
                .retain(|_, compiled| Arc::strong_count(compiled) > 1);
        }
        let compiled = Arc::new(CompiledKernel {
            kernel: self.device.compile(&code, KERNEL_NAME)?,
            items_per_launch: 0.into(),
        });
        self.kernels.insert(code, compiled.clone());
        Ok(compiled)
    }
}

impl ExecutorFactory for GpuFactory {
    fn prepare(&mut self, plan: &Arc<Plan>) -> Result<Box<dyn Executor>> {
        self.own_memory.resize(plan.steps().len(), Vec::new());
        let mut uploads = Vec::new();
        let mut steps = Vec::new();
        for (index, step) in plan.steps().iter().enumerate() {
            let prepared = self.prepare_step(index, step, &mut uploads);
            steps.push(prepared.map_err(|cause| in_stage(step.name(), cause))?);
        }
        Ok(Box::new(GpuExecutor {
            plan: plan.clone(),
            steps,
            memory: self.memory.clone(),
            uploads,
            staging: self.staging.clone(),
            budget: self.settings.launch_budget,
        }))
    }
}
