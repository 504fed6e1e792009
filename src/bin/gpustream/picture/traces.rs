//! Draws a plane as traces.

use super::chart::{Chart, Heading, TracePoint};
use super::plane::Plane;
use super::scale::Scale;
use super::subject::Subject;
use super::units::describe_element;
use crate::axes::position;

/// Draws `plane` `along` one axis of the `subject`, with a trace for each element of the axis `each`.
pub fn draw(
    heading: Heading,
    subject: &Subject,
    plane: &Plane,
    along: usize,
    each: Option<usize>,
) -> Chart {
    let along = &subject.shape.axes[along];
    let each = each.map(|axis| &subject.shape.axes[axis]);
    let y_scale = Scale::around_values(subject.drawn_name(), subject.drawn_unit(), plane.values());
    let mut chart = Chart::new(heading, Scale::of_axis(along), y_scale);

    for trace in 0..each.map_or(1, |axis| axis.len) {
        let points = (0..along.len).map(|index| TracePoint {
            x: position(along, index),
            y: plane.value(index, trace),
            follows_gap: false,
        });
        chart.draw_trace(trace, points);
    }

    if let Some(each) = each {
        let names = (0..each.len).map(|trace| {
            let name = describe_element(each, trace);
            if (0..along.len).any(|index| plane.value(index, trace).is_finite()) {
                name
            } else {
                format!("{name}: NaN")
            }
        });
        chart.draw_legend(&each.name, names);
    }
    chart
}
