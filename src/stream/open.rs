//! Opens a stream: checks its settings, allocates everything, and starts its acquisition thread.
//!
//! What needs no device is checked first, so that a wrong setting gives a quick error.

use std::sync::Arc;

use super::acquisition_thread::AcquisitionThread;
use super::disk_calls::DiskTimeout;
use super::exit_handler;
use super::readback::Readback;
use super::recorder::{recording_layout, supply_from_recording};
use super::resources_used_by_calls::Resources;
use super::stream_facts::StreamFacts;
use super::stream_object::Stream;
use crate::acquisition::{
    Components, EntryReclaimer, HealthReporter, PollTiming, Publisher, RunLoop, SlotCopier,
};
use crate::device::{self, Priority, Queue, Usage};
use crate::error::Result;
use crate::os::{Clock, Monotonic};
use crate::pipeline::{self, Job, PipelineRunner, PipelineStatus, Plan, Processor};
use crate::protocol::Rules;
use crate::ring::{ReaderMode, RingMemory, RingState, Shared, stock_shared_events};
use crate::settings::{
    AcquisitionSettings, DeviceSettings, RecordingSettings, RingSettings, Settings, name_device,
    source_name, supply_recording_ring, unused_keys,
};
use crate::source::{Diagnostics, Ports, Prepared, Source, SourceContext};

/// So many events are made at open for each ring entry, so that none is made while streaming.
const EVENTS_PER_ENTRY: usize = 3;
/// So many events are made at open besides those.
const SPARE_EVENTS: usize = 64;

/// Allocates and checks everything that a stream needs. The card is not armed yet.
pub fn open(settings: Settings) -> Result<Arc<Stream>> {
    let diagnostics = Arc::new(Diagnostics::default());
    let disk = DiskTimeout::new(AcquisitionSettings::new(&settings).watchdog);
    let CheckedSettings {
        mut settings,
        source,
        plan,
    } = check_settings(settings, &diagnostics, disk)?;
    let geometry = settings.geometry()?;
    let source_length = source.length(&settings);
    if let Some(warning) = unused_keys(&settings) {
        diagnostics.add_warning(warning);
    }
    supply_recording_ring(&mut settings)?;

    let device = device::open(&DeviceSettings::new(&settings))?;
    let result_bytes = plan.as_ref().map_or(0, |plan| plan.shape(geometry).bytes());
    device.check_room(RingMemory::bytes_needed(
        RingSettings::new(&settings),
        geometry,
        result_bytes,
    ))?;

    let context = SourceContext {
        device,
        wakeup: Arc::default(),
        heartbeat: Arc::default(),
        diagnostics,
    };
    let (source, ports) = source.open(&settings, &context)?;
    let (stream, run_loop) = assemble(Assembly {
        settings,
        plan,
        context,
        source,
        ports,
        source_length,
        rules: Rules::ALL,
        clock: Arc::new(Monotonic),
    })?;
    start_acquisition_thread(&stream, run_loop)?;

    let facts = stream.facts();
    if let Some(path) = RecordingSettings::new(&facts.settings).path {
        let layout = recording_layout(&path, facts)?;
        disk.run("the recording", move || layout.check())?;
    }
    let drivers = format!("{} {}", source_name(&facts.settings), facts.device.name);
    let stream = Arc::new(stream);
    exit_handler::register(Arc::<Stream>::downgrade(&stream), drivers);
    Ok(stream)
}

/// Settings that are complete and sound, with what was opened to check them.
struct CheckedSettings {
    settings: Settings,
    source: Prepared,
    plan: Option<Plan>,
}

/// Reads the files that the settings name, and fills in the settings that follow from them.
fn check_settings(
    settings: Settings,
    diagnostics: &Arc<Diagnostics>,
    disk: DiskTimeout,
) -> Result<CheckedSettings> {
    let mut settings = disk.run("settings_from", move || supply_from_recording(settings))?;

    let replays_file = RecordingSettings::new(&settings).replayed_file.is_some();
    let source_diagnostics = diagnostics.clone();
    let prepare_source = move || {
        let source = Prepared::new(&mut settings, &source_diagnostics)?;
        Ok((source, settings))
    };
    let (source, mut settings) = if replays_file {
        disk.run("the file", prepare_source)?
    } else {
        prepare_source()?
    };

    let samples = source.known_samples(&settings);
    let (plan, settings) = disk.run("a calibration file", move || {
        let plan = Plan::new(&mut settings, samples)?;
        Ok((plan, settings))
    })?;
    if let Some(Plan::Spectrum(_, tables)) = &plan {
        for warning in tables.warnings() {
            diagnostics.add_warning(warning.clone());
        }
    }
    Ok(CheckedSettings {
        settings,
        source,
        plan,
    })
}

/// What a stream is put together from. Tests hand in a source, a clock and rules of their own.
pub(super) struct Assembly {
    pub settings: Settings,
    pub plan: Option<Plan>,
    pub context: SourceContext,
    pub source: Box<dyn Source>,
    pub ports: Ports,
    /// How many buffers the source has, if it ends.
    pub source_length: Option<u64>,
    pub rules: Rules,
    pub clock: Arc<dyn Clock>,
}

/// Allocates a stream and its run loop, which no thread steps yet.
pub(super) fn assemble(assembly: Assembly) -> Result<(Stream, RunLoop)> {
    let Assembly {
        mut settings,
        plan,
        context,
        source,
        ports,
        source_length,
        rules,
        clock,
    } = assembly;
    let SourceContext {
        device,
        wakeup,
        heartbeat,
        diagnostics,
    } = context;
    name_device(&mut settings, &device.info().name)?;
    let geometry = settings.geometry()?;
    let ring_settings = RingSettings::new(&settings);
    let acquisition_settings = AcquisitionSettings::new(&settings);
    let capabilities = source.capabilities();
    let result_shape = plan
        .as_ref()
        .map(|plan| plan.shape(geometry))
        .unwrap_or_default();

    // The ring.
    let sizes = RingMemory::sizes(ring_settings, capabilities.backlog);
    let memory = Arc::new(RingMemory::new(
        &device,
        geometry,
        sizes,
        ring_settings.is_direct(),
        result_shape.bytes(),
    )?);
    let own_mode = if ring_settings.is_direct() || ring_settings.newest_only {
        ReaderMode::Newest
    } else {
        ReaderMode::InOrder
    };
    // This is longer than the acquisition thread's own timeouts, which name a better cause.
    let hang_timeout = device.timeout() * 3 / 2 + capabilities.quiet;
    let shared = Arc::new(Shared::new(
        RingState::new(sizes, own_mode),
        wakeup.clone(),
        heartbeat,
        hang_timeout,
    ));

    // The acquisition thread's side.
    let pipeline_status = Arc::new(PipelineStatus::new(plan.as_ref(), sizes.total()));
    let copier = SlotCopier::new(&device, geometry.lines, capabilities.flags)?;
    let publisher = new_publisher(&shared, &memory, plan.as_ref(), &settings, &pipeline_status)?;
    let components = Components {
        source,
        capabilities,
        rules,
        shared: shared.clone(),
        memory: memory.clone(),
        clock,
        copier,
        publisher,
        reclaimer: EntryReclaimer::new(shared.clone(), sizes.total()),
        timing: PollTiming::new(acquisition_settings.wait, wakeup),
        health: HealthReporter::new(shared.clone()),
        diagnostics: diagnostics.clone(),
    };
    let run_loop = RunLoop::new(components, acquisition_settings);

    // The application's side.
    let readback = Readback::new(&device, geometry.bytes().max(result_shape.bytes()))?;
    let events = sizes.total() * EVENTS_PER_ENTRY + SPARE_EVENTS;
    device.stock_events(events)?;
    stock_shared_events(events);
    let known_lengths = [source_length, acquisition_settings.buffer_limit];
    let facts = StreamFacts {
        settings,
        geometry,
        device: device.info().clone(),
        run_length: known_lengths.into_iter().flatten().min(),
        result_shape,
        rules,
    };
    let resources = Resources::new(memory, readback, ports);
    Ok((
        Stream::new(facts, shared, diagnostics, pipeline_status, resources),
        run_loop,
    ))
}

/// Allocates the publisher, with the processing if the stream has a `plan`.
fn new_publisher(
    shared: &Arc<Shared>,
    memory: &Arc<RingMemory>,
    plan: Option<&Plan>,
    settings: &Settings,
    status: &Arc<PipelineStatus>,
) -> Result<Publisher> {
    let Some(plan) = plan else {
        let queue = memory.device().queue(Priority::Urgent)?;
        return Ok(Publisher::new(shared.clone(), memory.clone(), queue, None));
    };
    // Kernels must not hold up the copy of the next slot, so their queue is not urgent.
    let queue = memory.device().queue(Priority::Normal)?;
    let processor = open_processor(plan, memory, settings, &queue)?;
    let runner = PipelineRunner::new(plan, processor, status.clone());
    Ok(Publisher::new(
        shared.clone(),
        memory.clone(),
        queue,
        Some(runner),
    ))
}

/// Allocates the processing. It times itself on the ring's first entry.
fn open_processor(
    plan: &Plan,
    memory: &RingMemory,
    settings: &Settings,
    queue: &Queue,
) -> Result<Box<dyn Processor>> {
    let stand_in;
    let samples = match memory.copied_samples(0) {
        Some(samples) => samples,
        None => {
            // In direct delivery an entry has no samples of its own.
            stand_in = memory
                .device()
                .alloc(memory.geometry().bytes(), Usage::Plain, 0)?;
            stand_in.span()
        }
    };
    let trial = Job {
        samples,
        valid: memory.valid_flags(0),
        result: memory
            .result(0)
            .expect("a stream with a plan has memory for results"),
        records: 0,
        continues: false,
    };
    pipeline::open(plan, memory.device(), settings, queue, trial)
}

fn start_acquisition_thread(stream: &Stream, run_loop: RunLoop) -> Result<()> {
    let settings = AcquisitionSettings::new(&stream.facts().settings);
    let thread = AcquisitionThread::spawn(
        run_loop,
        stream.shared().clone(),
        stream.resources()?,
        settings,
    )?;
    let tuned = thread.wait_until_tuned();
    // After an error too, so that dropping the stream ends the thread.
    stream.set_thread(thread);
    tuned
}
