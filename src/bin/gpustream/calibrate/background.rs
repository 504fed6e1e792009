//! `Background`: the pedestal and the fixed patterns, which are subtracted from a block's records.

use super::least_squares::dot;
use super::numbers::mean;
use super::records::Record;

pub struct Background {
    pub samples: Vec<f64>,
    /// How many records it was averaged from.
    pub records: usize,
}

impl Background {
    /// The background of the records `own`, from `others` that do not have their mirror.
    /// It may hold the mirrors of other depths, but those are filtered out later.
    pub fn new(own: &[Record], others: &[&Record]) -> Background {
        let own_mean = mean_record(&own.iter().collect::<Vec<_>>());
        let others_mean = mean_record(others);
        let others_level = mean(&others_mean);
        let pattern: Vec<f64> = others_mean
            .iter()
            .map(|value| value - others_level)
            .collect();

        // Dark records among the others weaken the pattern, so it is scaled up to match.
        let scale = (dot(&own_mean, &pattern) / dot(&pattern, &pattern)).max(1.0);
        let level = mean(&own_mean);
        Background {
            samples: pattern.iter().map(|value| level + scale * value).collect(),
            records: others.len(),
        }
    }
}

fn mean_record(records: &[&Record]) -> Vec<f64> {
    let mut sums = vec![0.0; records[0].samples.len()];
    for record in records {
        for (sum, &sample) in sums.iter_mut().zip(&record.samples) {
            *sum += f64::from(sample);
        }
    }
    sums.into_iter()
        .map(|sum| sum / records.len() as f64)
        .collect()
}
