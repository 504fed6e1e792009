//! Finds out from Linux's sysfs whether an IOMMU translates the card's addresses.

use std::fs;
use std::path::{Path, PathBuf};

use crate::error::{Result, bail};

/// The PCI vendor number of Teledyne SP Devices.
const TELEDYNE_VENDOR: &str = "0x1b37";

/// What becomes of the addresses that the card writes to.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Iommu {
    /// The system does not show it.
    Unknown,
    /// The addresses reach the bus as they are, because the IOMMU is off or maps them 1:1.
    Transparent,
    /// The IOMMU translates the addresses.
    Translating,
}

impl Iommu {
    /// Where Linux mounts sysfs.
    pub const SYSFS: &str = "/sys";

    /// Refuses an IOMMU that translates. The card's writes would hit memory that is not ours, and no call would fail.
    pub fn refuse_translating(self) -> Result<()> {
        if self == Iommu::Translating {
            bail!(
                NoDevice,
                "the IOMMU translates the card's addresses; boot with iommu=pt, or turn off VT-d or AMD-Vi in the \
                 firmware setup"
            );
        }
        Ok(())
    }

    /// Reads the state from the sysfs that is mounted at `sysfs`.
    pub fn detect(sysfs: &str) -> Iommu {
        let Some(all_groups) = list_folder(&format!("{sysfs}/kernel/iommu_groups")) else {
            return Iommu::Unknown;
        };
        let mut groups = groups_of_cards(sysfs);
        // If no card is listed, any group might be the card's.
        if groups.is_empty() {
            groups = all_groups;
        }
        if groups.iter().any(|group| translates(group)) {
            Iommu::Translating
        } else {
            Iommu::Transparent
        }
    }
}

/// The folders of the IOMMU groups that Teledyne's cards are in.
fn groups_of_cards(sysfs: &str) -> Vec<PathBuf> {
    let devices = list_folder(&format!("{sysfs}/bus/pci/devices")).unwrap_or_default();
    let mut groups = Vec::new();
    for device in devices {
        if read_attribute(&device, "vendor") == TELEDYNE_VENDOR {
            groups.push(device.join("iommu_group"));
        }
    }
    groups
}

fn translates(group: &Path) -> bool {
    read_attribute(group, "type").starts_with("DMA")
}

fn list_folder(folder: &str) -> Option<Vec<PathBuf>> {
    let entries = fs::read_dir(folder).ok()?;
    Some(entries.flatten().map(|entry| entry.path()).collect())
}

/// The text of the file `name` in `folder`. It is empty if the file cannot be read.
fn read_attribute(folder: &Path, name: &str) -> String {
    let text = fs::read_to_string(folder.join(name)).unwrap_or_default();
    text.trim().to_owned()
}
