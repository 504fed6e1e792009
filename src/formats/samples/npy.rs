//! NumPy's .npy files as samples.

use std::path::Path;

use super::description::{Description, Order, Structure};
use super::encoding::Encoding;
use crate::error::{Error, Result, bail, error};
use crate::formats::npy::Header;
use crate::settings::SampleFileSettings;

/// Describes a .npy file of `length` bytes.
pub fn describe(
    path: &Path,
    header: Header,
    length: u64,
    settings: &SampleFileSettings,
) -> Result<Description> {
    let name = path.display();
    if settings.changes_layout() {
        bail!(
            Value,
            "\"{name}\" is a .npy file, which describes itself; leave out file_offset, file_trailer, file_record_header \
             and file_planar"
        );
    }
    let descr = &header.descr;
    if header.is_of_a_recording() && descr != "<i2" {
        bail!(
            File,
            "\"{name}\" holds a recording's results ({descr}), not its samples; name its other .npy file"
        );
    }
    let Some(number) = header.number_type() else {
        bail!(
            File,
            "\"{name}\" holds {descr}, and samples are integers or floats; for complex numbers, save \
             numpy.stack([x.real, x.imag], -1), which plays as two channels"
        );
    };
    let encoding = Encoding::of(number, settings.scale);
    let promised = header.elements();
    let present = encoding.samples_in(length - header.data);
    if promised == 0 || present == 0 {
        return Err(no_samples(path, &header, present));
    }

    let structure = Structure::Array(header.shape.clone());
    let mut description = Description::new(header.data, promised.min(present), encoding, structure);
    description.is_a_recording = header.is_of_a_recording() && header.shape.len() == 5;
    let long_axes = header.long_axes();
    if header.fortran && long_axes.len() > 1 {
        if present < promised {
            bail!(
                File,
                "\"{name}\" is cut short, and in Fortran order that leaves no record whole; copy it again"
            );
        }
        description.order = Order::Fortran(long_axes);
    }
    if present < promised {
        description.warnings.push(format!(
            "\"{name}\" is truncated: it has {present} of the {promised} samples that its header promises, and those \
             are played"
        ));
    }
    Ok(description)
}

/// The error for a file whose header counts no samples, or that has none. So many are `present` after the header.
fn no_samples(path: &Path, header: &Header, present: u64) -> Error {
    let name = path.display();
    if present == 0 {
        return error!(
            File,
            "\"{name}\" holds no samples; check that it was saved or copied whole"
        );
    }
    let cause = format!(
        "\"{name}\" was never closed by its writer: its header counts 0 samples, and {present} follow"
    );
    if header.is_of_a_recording() {
        return error!(File, "{cause}; run `gpustream recover` on it");
    }
    let Header { descr, data, .. } = header;
    error!(
        File,
        "{cause}; read them with numpy.fromfile(path, \"{descr}\", offset={data}), and save them again"
    )
}
