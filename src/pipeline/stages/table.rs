//! The table of the kinds of stage.

use super::{
    average, convert, demodulate, doppler, fft, filter, histogram, kclock, kernel, levels, psd,
    pulses, reduce, select, spectrum,
};
use crate::pipeline::operation::StageKind;

/// Every kind of stage.
pub static KINDS: &[StageKind] = &[
    levels::KIND,
    average::KIND,
    spectrum::KIND,
    select::KIND,
    fft::KIND,
    convert::KIND,
    reduce::KIND,
    kernel::KIND,
    kclock::KIND,
    doppler::KIND,
    pulses::KIND,
    histogram::KIND,
    filter::KIND,
    demodulate::KIND,
    psd::KIND,
];
