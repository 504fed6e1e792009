//! Checks all that streaming needs: the SDK, the card, its link, the GPU, the IOMMU, gdrcopy, BAR1 and the firmware.

use std::sync::Arc;

use gpustream::internal::{
    Adq7Settings, Device, DeviceSettings, Kind, MemoryKind, Result, Settings, SourceContext,
    open_device, teledyne,
};

use super::iommu::Iommu;
use super::report::{Report, Step};
use super::trial_settings::{self, GEOMETRY, ValidFlags};

/// The multiple that record lengths are assumed to need.
pub const ASSUMED_RECORD_MULTIPLE: usize = 32;

/// A card and a GPU that it can stream to.
pub struct Hardware {
    pub card: Arc<teledyne::Card>,
    /// The GPU, with all else that a source is opened with.
    pub context: SourceContext,
    /// What the card needs record lengths to be a multiple of.
    pub record_multiple: usize,
}

/// Reports on each prerequisite that can be checked. Returns the hardware if it is able and safe to stream.
pub fn check(report: &mut Report, settings: &Settings, sysfs: &str) -> Option<Hardware> {
    // These steps do not depend on each other, so each is reported even if an earlier one has failed.
    let card = check_card(report, settings);
    let device = check_gpu(report, settings);
    let iommu = check_iommu(report, sysfs);

    let context = SourceContext {
        device: device?,
        wakeup: Arc::default(),
        heartbeat: Arc::default(),
        diagnostics: Arc::default(),
    };
    check_peer_access(report, settings, &context)?;

    let card = card?;
    let record_multiple = find_record_multiple(&card, settings, &context);
    let record_multiple = report.require(Step::Firmware, "firmware", record_multiple)?;
    report.ok("firmware", "peer-to-peer");

    // A card that writes through a translating IOMMU hits memory that is not ours, so nothing is tried behind one.
    if iommu == Iommu::Translating {
        return None;
    }
    Some(Hardware {
        card,
        context,
        record_multiple,
    })
}

/// Loads the SDK, opens the card, and checks its link. A card with a slow link is returned all the same.
fn check_card(report: &mut Report, settings: &Settings) -> Option<Arc<teledyne::Card>> {
    let sdk = teledyne::Sdk::load(&Adq7Settings::new(settings).library);
    let sdk = report.require(Step::Sdk, "SDK", sdk)?;
    report.ok("SDK", &sdk.file);

    let card = teledyne::Card::open(sdk, settings);
    let card = report.require(Step::Card, "card", card)?;
    report.ok("card", &format!("ADQ7 {}", card.serial()));

    check_link(report, &card);
    Some(card)
}

fn check_link(report: &mut Report, card: &teledyne::Card) {
    let (lanes, generation) = card.link();
    let link = format!("PCIe {generation} x{lanes}");
    if lanes >= 8 && generation >= 3 {
        report.ok("link", &link);
    } else {
        let text = format!(
            "{link} cannot carry 7 GB/s; move the card to a PCIe 3 slot with 8 lanes or more"
        );
        report.failed(Step::Link, "link", &text);
    }
}

/// Opens the device, and refuses one that a card cannot write to.
fn open_gpu(settings: &Settings) -> Result<Arc<Device>> {
    let device = open_device(&DeviceSettings::new(settings))?;
    teledyne::check_device(&device)?;
    Ok(device)
}

fn check_gpu(report: &mut Report, settings: &Settings) -> Option<Arc<Device>> {
    let device = report.require(Step::Gpu, "GPU", open_gpu(settings))?;
    let info = device.info();
    report.ok("GPU", &format!("{} ({})", info.name, info.model));
    Some(device)
}

fn check_iommu(report: &mut Report, sysfs: &str) -> Iommu {
    const CURE: &str = "boot with iommu=pt, or turn off VT-d or AMD-Vi in the firmware setup";
    let iommu = Iommu::detect(sysfs);
    match iommu {
        Iommu::Unknown => report.not_tried(
            "IOMMU",
            "this system does not show it; it must be off, or map 1:1",
        ),
        Iommu::Transparent => report.ok("IOMMU", "off, or 1:1"),
        Iommu::Translating => {
            let text = format!("it translates the card's addresses; {CURE}");
            report.failed(Step::Iommu, "IOMMU", &text);
        }
    }
    iommu
}

/// Checks that both slots can be given addresses on the bus. On an NVIDIA GPU, that takes gdrcopy.
fn check_peer_access(
    report: &mut Report,
    settings: &Settings,
    context: &SourceContext,
) -> Option<()> {
    let is_nvidia = context.device.info().kind == MemoryKind::Cuda;
    if is_nvidia {
        let gdrcopy = teledyne::Gdrcopy::open(&Adq7Settings::new(settings).peer.gdrcopy);
        let _gdrcopy = report.require(Step::Gdrcopy, "gdrcopy", gdrcopy)?;
        report.ok("gdrcopy", "the vendor's fork");
    }

    let topic = if is_nvidia { "BAR1" } else { "aperture" };
    let slot_bytes = teledyne::check_room(settings, context);
    let slot_bytes = report.require(Step::Bar1, topic, slot_bytes)?;
    report.ok(topic, &format!("room for two slots of {slot_bytes} bytes"));
    Some(())
}

/// Finds the least power of two, from 32 up, whose multiples the card's set-up takes as record lengths.
fn find_record_multiple(
    card: &Arc<teledyne::Card>,
    user: &Settings,
    context: &SourceContext,
) -> Result<usize> {
    let mut multiple = ASSUMED_RECORD_MULTIPLE;
    loop {
        // This is an odd multiple, so it is a multiple of no higher power of two.
        let record_len = (GEOMETRY.record_len - multiple).max(multiple);
        let settings = trial_settings::for_trial(user, record_len, ValidFlags::On)?;
        match teledyne::open(card.clone(), &settings, context) {
            Ok(_) => return Ok(multiple),
            Err(refusal) if refusal.kind == Kind::Card && multiple < GEOMETRY.record_len => {
                multiple *= 2
            }
            Err(failure) => return Err(failure),
        }
    }
}
