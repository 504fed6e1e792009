//! What Linux says of the machine.

use super::{Report, Step};

/// The PCI vendor number of Teledyne SP Devices.
const VENDOR: &str = "0x1b37";

/// Reports on the IOMMU, and says whether the card's addresses reach the bus as they are.
pub fn iommu(report: &mut Report, sysfs: &str) -> bool {
    let read = |path: std::path::PathBuf| {
        std::fs::read_to_string(path)
            .map(|text| text.trim().to_owned())
            .ok()
    };
    let entries = |folder: &str| {
        Some(
            std::fs::read_dir(format!("{sysfs}/{folder}"))
                .ok()?
                .flatten()
                .map(|entry| entry.path()),
        )
    };
    let Some(groups) = entries("kernel/iommu_groups") else {
        report.line(
            "not tried",
            "IOMMU",
            "this system does not show it; it must be off, or map 1:1",
        );
        return true;
    };
    let cards = entries("bus/pci/devices")
        .into_iter()
        .flatten()
        .filter(|device| read(device.join("vendor")).as_deref() == Some(VENDOR));
    let mut theirs: Vec<_> = cards.map(|card| card.join("iommu_group")).collect();
    if theirs.is_empty() {
        theirs = groups.collect();
    }
    let translates = theirs
        .into_iter()
        .filter_map(|group| read(group.join("type")))
        .any(|kind| kind.starts_with("DMA"));
    if translates {
        let cure = "it translates the card's addresses; boot with iommu=pt, or turn off VT-d or AMD-Vi in the firmware setup";
        report.fail(Step::Iommu, "IOMMU", cure);
    } else {
        report.line("ok", "IOMMU", "off, or 1:1");
    }
    !translates
}
