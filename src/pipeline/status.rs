//! What a stream's processing shares with the application's threads: its calibrations, and its
//! count of launches.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use super::calibration::Tables;
use super::plan::Plan;
use crate::os::Mutex;

/// The state of a stream's processing that any thread may use.
pub struct PipelineStatus {
    /// The latest calibration that the application has given, if the stream makes spectra.
    latest_calibration: Mutex<Option<Arc<Tables>>>,
    /// For each ring entry, the calibration that its result was made with. The recorder needs it.
    calibration_by_entry: Vec<Mutex<Option<Arc<Tables>>>>,
    launches: AtomicUsize,
}

impl PipelineStatus {
    /// The status of a stream with this `plan`, if it has one, and with so many ring entries.
    pub fn new(plan: Option<&Plan>, entries: usize) -> PipelineStatus {
        let calibration = match plan {
            Some(Plan::Spectrum(_, tables)) => Some(tables.clone()),
            _ => None,
        };
        PipelineStatus {
            latest_calibration: Mutex::new(calibration),
            calibration_by_entry: (0..entries).map(|_| Mutex::default()).collect(),
            launches: AtomicUsize::new(0),
        }
    }

    /// The latest calibration that the application has given, if the stream makes spectra.
    pub fn latest_calibration(&self) -> Option<Arc<Tables>> {
        self.latest_calibration.lock().clone()
    }

    /// Sets the calibration that applies from one of the next buffers on.
    pub fn set_latest_calibration(&self, tables: Arc<Tables>) {
        *self.latest_calibration.lock() = Some(tables);
    }

    /// The calibration that the result in a ring entry was made with.
    pub fn calibration_of(&self, entry: usize) -> Option<Arc<Tables>> {
        self.calibration_by_entry[entry].lock().clone()
    }

    pub(super) fn set_calibration_of(&self, entry: usize, tables: Option<Arc<Tables>>) {
        *self.calibration_by_entry[entry].lock() = tables;
    }

    /// The most kernel launches that a result is split into.
    pub fn launches(&self) -> usize {
        self.launches.load(Ordering::Relaxed)
    }

    pub(super) fn set_launches(&self, launches: usize) {
        self.launches.store(launches, Ordering::Relaxed);
    }
}
