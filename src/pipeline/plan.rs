//! Chooses the kind of processing that the settings ask for.

use std::sync::Arc;

use super::calibration::Tables;
use super::shape::Shape;
use super::stages::average;
use super::stages::levels::{self, LevelLimits};
use super::stages::spectrum::Transform;
use crate::error::Result;
use crate::protocol::{Geometry, KnownSamples};
use crate::settings::{
    AverageOver, AverageSettings, CalibrationSettings, LevelsSettings, ProcessKind, Settings,
    SpectrumSettings,
};

/// The work on each buffer.
#[derive(Clone, Debug)]
pub enum Plan {
    /// Levels, with these limits.
    Levels(LevelLimits),
    /// The mean record of each line.
    LineAverage,
    /// The mean record over blocks of so many buffers.
    Average(u64),
    /// Spectra, with their first calibration.
    Spectrum(Transform, Arc<Tables>),
}

impl Plan {
    /// The plan that `settings` ask for, if they ask for one. This fills in the keys that they leave open.
    pub fn new(settings: &mut Settings, samples: KnownSamples) -> Result<Option<Plan>> {
        // The limits are filled in for every kind, so that a recording keeps those of its source.
        let limits = LevelLimits::new(LevelsSettings::complete(settings, samples.range)?)?;
        let plan = match ProcessKind::new(settings) {
            ProcessKind::None => return Ok(None),
            ProcessKind::Levels => Plan::Levels(limits),
            ProcessKind::Average => Plan::average(AverageSettings::new(settings))?,
            ProcessKind::Spectrum => Plan::spectrum(settings, samples)?,
        };
        Ok(Some(plan))
    }

    fn average(settings: AverageSettings) -> Result<Plan> {
        average::check(settings)?;
        Ok(match settings.over {
            AverageOver::Line => Plan::LineAverage,
            AverageOver::Buffer => Plan::Average(settings.buffers),
        })
    }

    fn spectrum(settings: &mut Settings, samples: KnownSamples) -> Result<Plan> {
        let tables = Tables::new(CalibrationSettings::new(settings), samples, 0)?;
        let transform = Transform::new(SpectrumSettings::new(settings), tables.fft_len())?;
        SpectrumSettings::store_lengths(settings, transform.fft_len, transform.bins)?;
        Ok(Plan::Spectrum(transform, Arc::new(tables)))
    }

    /// The shape of the result for buffers of this geometry.
    pub fn shape(&self, geometry: Geometry) -> Shape {
        match self {
            Plan::Levels(_) => levels::shape(geometry),
            Plan::LineAverage => average::shape(geometry, AverageOver::Line),
            Plan::Average(_) => average::shape(geometry, AverageOver::Buffer),
            Plan::Spectrum(transform, _) => transform.shape(geometry),
        }
    }
}
