//! The table of the kinds of stage.

use super::{average, convert, fft, kernel, levels, reduce, select, spectrum};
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
];
