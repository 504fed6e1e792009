//! Describes the lost buffers and their causes.

use gpustream::internal::REPORTS;

use crate::readings::Readings;

/// What the counters of the causes begin with.
const CAUSE_PREFIX: &str = "lost_";

/// The counter of each cause of loss, in alphabetical order.
pub fn cause_counters() -> Vec<&'static str> {
    let mut names: Vec<&str> = REPORTS.iter().map(|report| report.name).collect();
    names.retain(|name| name.starts_with(CAUSE_PREFIX));
    names.sort_unstable();
    names
}

/// Such as "5 lost (2 late, 3 processing)". `readings` must have `buffers_lost` and the counters of the causes.
pub fn describe_losses(readings: &Readings) -> String {
    let mut causes = Vec::new();
    for name in cause_counters() {
        let count = readings.count(name);
        if count > 0 {
            let cause = name[CAUSE_PREFIX.len()..].replace('_', " ");
            causes.push(format!("{count} {cause}"));
        }
    }

    let mut text = format!("{} lost", readings.count("buffers_lost"));
    if !causes.is_empty() {
        text += &format!(" ({})", causes.join(", "));
    }
    text
}
