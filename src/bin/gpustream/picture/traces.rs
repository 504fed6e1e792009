//! Charts of traces: one record, or the levels over a run.

use gpustream::internal::LEVELS;

use super::axis::Axis;
use super::chart::Chart;
use crate::channels::{CHANNEL_NAMES, level};

/// The name and the position of each level that is drawn, in the order of the legend.
const DRAWN_LEVELS: [(&str, usize); 4] = [
    ("max", level::MAX),
    ("rms", level::RMS),
    ("mean", level::MEAN),
    ("min", level::MIN),
];

struct Trace {
    name: String,
    values: Vec<f32>,
}

/// Draws traces that have the same length. There must be at least one.
fn draw(title: &str, x_label: &'static str, traces: &[Trace]) -> Chart {
    let last_index = traces[0].values.len().max(2) - 1;
    let x_axis = Axis::new(x_label, 0.0, last_index as f64);
    let all_values = traces.iter().flat_map(|trace| &trace.values);
    let y_axis = Axis::spanning("code", all_values.copied());

    let mut chart = Chart::new(title, x_axis, y_axis);
    for trace in traces {
        chart.draw_trace(&trace.name, &trace.values);
    }
    chart
}

/// Draws each channel of a record in which the channels alternate.
pub fn draw_record(title: &str, record: &[f32], channels: usize) -> Chart {
    let mut traces = Vec::new();
    for (channel, &name) in CHANNEL_NAMES[..channels].iter().enumerate() {
        let samples = record.iter().skip(channel).step_by(channels);
        traces.push(Trace {
            name: name.into(),
            values: samples.copied().collect(),
        });
    }
    draw(title, "sample", &traces)
}

/// Draws each channel's levels over time. `history` has the result of each buffer, the oldest first.
pub fn draw_levels(title: &str, history: &[Vec<f32>], channels: usize) -> Chart {
    let mut traces = Vec::new();
    for (level_name, position) in DRAWN_LEVELS {
        for (channel, channel_name) in CHANNEL_NAMES[..channels].iter().enumerate() {
            let index = channel * LEVELS + position;
            traces.push(Trace {
                name: format!("{channel_name} {level_name}"),
                values: history.iter().map(|result| result[index]).collect(),
            });
        }
    }
    draw(title, "buffer taken", &traces)
}
