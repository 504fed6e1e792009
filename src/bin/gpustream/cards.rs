//! The part of `gpustream devices` that lists Teledyne's cards, and the routes that each could take.

use std::sync::Arc;

use gpustream::internal::teledyne::{self, Gdrcopy, Iommu};
use gpustream::internal::{CardFamily, CardSettings, Device, MemoryKind, Result, Settings};

use crate::output::print_line;

/// Prints each card that the SDK lists, and whether it could write to each of the `gpus`. No card is opened.
pub fn print_cards(settings: &Settings, gpus: &[Arc<Device>]) {
    let products = match teledyne::list_products(&CardSettings::of_unknown_family(settings)) {
        Ok(products) => products,
        Err(why) => return print_line(&format!("{:<10}none: {why}", "cards")),
    };
    for (position, product) in (1..).zip(products) {
        let name = format!("card {position}");
        let Some(family) = product.family() else {
            print_line(&format!(
                "{name:<10}{product}, which gpustream cannot drive; use source=external"
            ));
            continue;
        };
        let source = family.source_name();
        print_line(&format!(
            "{name:<10}{product}: source={source} {source}_card={position}"
        ));
        print_line("  adq_route=host: to any device");
        for gpu in gpus {
            let verdict = match check_peer_route(settings, family, gpu) {
                Ok(()) => "perhaps; `gpustream check` tries it".into(),
                Err(cause) => format!("no: {cause}"),
            };
            print_line(&format!(
                "  adq_route=peer to {}: {verdict}",
                gpu.info().name
            ));
        }
    }
}

/// Refuses a `gpu` that a card of this `family` cannot write to, as far as that shows without the card.
fn check_peer_route(settings: &Settings, family: CardFamily, gpu: &Device) -> Result<()> {
    teledyne::check_peer_device(family, gpu)?;
    if gpu.info().kind == MemoryKind::Cuda {
        Gdrcopy::open(&CardSettings::of_family(family, settings).gdrcopy)?;
    }
    Iommu::detect(Iommu::SYSFS).refuse_translating()
}
