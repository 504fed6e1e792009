//! Checks all that streaming needs: the SDK, the card and its link, and for peer-to-peer the GPU, the IOMMU, gdrcopy and
//! BAR1.

use std::sync::Arc;

use gpustream::internal::teledyne::{self, Card, Gdrcopy, Iommu, Sdk, adq7};
use gpustream::internal::{
    CardFamily, CardRoute, CardSettings, Device, DeviceSettings, MemoryKind, Result, Settings,
    SourceContext, open_device,
};

use super::hardware::Hardware;
use super::report::{Report, Step};

/// Loads the SDK, opens the card, and checks its link. A card with a slow link is returned all the same.
pub fn check_card(report: &mut Report, settings: &Settings) -> Option<Arc<Card>> {
    let card_settings = CardSettings::new(settings);
    let sdk = report.require(Step::Sdk, "SDK", Sdk::load(&card_settings))?;
    let is_peer = CardRoute::of_stream(settings) == Some(CardRoute::Peer);
    if is_peer && card_settings.family == CardFamily::Adq7 {
        report.require(Step::Sdk, "SDK", adq7::check_peer_functions(&sdk))?;
    }
    report.ok("SDK", &sdk.file);

    let card = report.require(Step::Card, "card", Card::open(sdk, &card_settings))?;
    report.ok("card", &format!("{} {}", card.product(), card.serial()));

    let (lanes, generation) = report.require(Step::Link, "link", card.link())?;
    let link = format!("PCIe {generation} x{lanes}");
    if lanes >= 8 && generation >= 3 {
        report.ok("link", &link);
    } else {
        let text = format!(
            "{link} cannot carry 7 GB/s; move the card to a PCIe 3 slot with 8 lanes or more"
        );
        report.failed(Step::Link, "link", &text);
    }
    Some(card)
}

fn context_on(device: Arc<Device>) -> SourceContext {
    SourceContext {
        device,
        wakeup: Arc::default(),
        heartbeat: Arc::default(),
        diagnostics: Arc::default(),
    }
}

/// Why the `card` cannot take the peer-to-peer route, if it cannot. This is how `adq_route=auto` chooses.
pub fn obstacle_to_peer(card: &Arc<Card>, settings: &Settings, iommu: Iommu) -> Option<String> {
    let try_peer = || {
        iommu.refuse_translating()?;
        let settings = CardRoute::Peer.applied_to(settings)?;
        let hardware = Hardware {
            card: card.clone(),
            context: context_on(open_device(&DeviceSettings::new(&settings))?),
        };
        hardware.open_source(&settings).map(drop)
    };
    try_peer().err().map(|cause| cause.text)
}

/// Checks the device for the route that `settings` have chosen. Returns it if the card can safely write to it.
pub fn check_device(
    report: &mut Report,
    settings: &Settings,
    iommu: Iommu,
) -> Option<SourceContext> {
    if CardRoute::of_stream(settings) == Some(CardRoute::Host) {
        let device = open_device(&DeviceSettings::new(settings));
        return report_device(report, "device", device).map(context_on);
    }
    // The IOMMU does not depend on the GPU, so it is reported even if the GPU has failed.
    let gpu = report_device(report, "GPU", open_gpu(settings));
    report_iommu(report, iommu);
    let context = context_on(gpu?);
    check_peer_access(report, settings, &context)?;
    // A card that writes through a translating IOMMU hits memory that is not ours, so nothing is tried behind one.
    (iommu != Iommu::Translating).then_some(context)
}

/// Opens the device, and refuses one that the card cannot write to.
fn open_gpu(settings: &Settings) -> Result<Arc<Device>> {
    let device = open_device(&DeviceSettings::new(settings))?;
    teledyne::check_peer_device(CardSettings::new(settings).family, &device)?;
    Ok(device)
}

fn report_device(
    report: &mut Report,
    topic: &str,
    opened: Result<Arc<Device>>,
) -> Option<Arc<Device>> {
    let device = report.require(Step::Gpu, topic, opened)?;
    let info = device.info();
    report.ok(topic, &format!("{} ({})", info.name, info.model));
    Some(device)
}

fn report_iommu(report: &mut Report, iommu: Iommu) {
    if iommu == Iommu::Unknown {
        let text = "this system does not show it; it must be off, or map 1:1";
        report.not_tried("IOMMU", text);
    } else if report
        .require(Step::Iommu, "IOMMU", iommu.refuse_translating())
        .is_some()
    {
        report.ok("IOMMU", "off, or 1:1");
    }
}

/// Checks that GPU memory can be given addresses on the bus. On an NVIDIA GPU, that takes gdrcopy.
fn check_peer_access(
    report: &mut Report,
    settings: &Settings,
    context: &SourceContext,
) -> Option<()> {
    let card_settings = CardSettings::new(settings);
    let is_nvidia = context.device.info().kind == MemoryKind::Cuda;
    if is_nvidia {
        let gdrcopy = Gdrcopy::open(&card_settings.gdrcopy);
        let _gdrcopy = report.require(Step::Gdrcopy, "gdrcopy", gdrcopy)?;
        report.ok("gdrcopy", "the vendor's fork");
    }
    // The memory of the ADQ3 series depends on the card's parameters, so it is tried with the geometry.
    if card_settings.family == CardFamily::Adq7 {
        let topic = if is_nvidia { "BAR1" } else { "aperture" };
        let slot_bytes = report.require(Step::Bar1, topic, adq7::check_room(settings, context))?;
        report.ok(topic, &format!("room for two slots of {slot_bytes} bytes"));
    }
    Some(())
}
