//! `History`: keeps a few numbers from every buffer of a run, and draws them as traces.

use gpustream::internal::{Buffer, LEVELS, Result, Unit};

use super::chart::{Chart, Heading, MOST_TRACES, TracePoint};
use super::excerpt::Excerpt;
use super::scale::Scale;
use super::subject::Subject;
use super::units::{describe_element, describe_hidden_axes};
use crate::channels::level;

/// The most moments that are kept. At this number, the older half is dropped.
const MOST_MOMENTS: usize = 1 << 16;

/// The name and the position of each level that is drawn, in the order of the legend.
const DRAWN_LEVELS: [(&str, usize); 4] = [
    ("max", level::MAX),
    ("rms", level::RMS),
    ("mean", level::MEAN),
    ("min", level::MIN),
];

/// Elements of the array that are drawn in one colour, and have one entry in the legend.
struct Group {
    name: String,
    /// The index of each element in the array.
    elements: Vec<usize>,
}

/// The array at the last buffer that was read of one block.
struct Moment {
    sequence: u64,
    /// The value of each element of the array.
    values: Vec<f64>,
}

/// The levels or the scalars of a run, with one moment for each buffer, or for each block of buffers.
pub struct History {
    /// What the numbers are called on their scale.
    name: &'static str,
    unit: Unit,
    /// The axis whose elements the legend lists, if there is one.
    legend_axis: Option<usize>,
    groups: Vec<Group>,
    excerpt: Excerpt,
    /// The oldest comes first.
    moments: Vec<Moment>,
    has_seen_valid_line: bool,
}

impl History {
    /// The history of an array that has one number for each channel, or only one.
    pub fn of_scalars(subject: &Subject) -> Result<History> {
        let axes = &subject.shape.axes;
        let legend_axis = axes.iter().position(|axis| axis.len > 1);
        let mut groups = Vec::new();
        for index in 0..subject.shape.elements() {
            let name = legend_axis.map(|axis| describe_element(&axes[axis], index));
            groups.push(Group {
                name: name.unwrap_or_default(),
                elements: vec![index],
            });
        }
        Ok(History {
            name: subject.drawn_name(),
            unit: subject.drawn_unit(),
            legend_axis,
            groups,
            excerpt: Excerpt::new(subject)?,
            moments: Vec::new(),
            has_seen_valid_line: false,
        })
    }

    /// The history of a `levels` stage. If there are too many traces for the colours, each channel has one colour.
    pub fn of_levels(subject: &Subject) -> Result<History> {
        let channels = &subject.shape.axes[0];
        let has_colour_for_each_level = channels.len * DRAWN_LEVELS.len() <= MOST_TRACES;
        let mut groups = Vec::new();
        for channel in 0..channels.len {
            let name = describe_element(channels, channel);
            let levels = DRAWN_LEVELS.map(|(level_name, position)| Group {
                name: format!("{name} {level_name}"),
                elements: vec![channel * LEVELS + position],
            });
            if has_colour_for_each_level {
                groups.extend(levels);
            } else {
                let elements = levels.into_iter().flat_map(|level| level.elements);
                groups.push(Group {
                    name,
                    elements: elements.collect(),
                });
            }
        }
        Ok(History {
            name: "max, rms, mean and min",
            unit: Unit::Codes,
            legend_axis: Some(0),
            groups,
            excerpt: Excerpt::new(subject)?,
            moments: Vec::new(),
            has_seen_valid_line: false,
        })
    }

    /// Adds the array of `buffer`, unless it is torn. It replaces that of an earlier buffer of the same block.
    pub fn update(&mut self, subject: &Subject, buffer: &Buffer) -> Result<()> {
        if !self.excerpt.read(subject, buffer)? {
            return Ok(());
        }
        let metadata = &buffer.delivery().metadata;
        let lines = buffer.stream().facts().geometry.lines;
        self.has_seen_valid_line |= (metadata.invalid_lines as usize) < lines;

        let block_number = metadata.sequence / subject.block;
        self.moments
            .pop_if(|last| last.sequence / subject.block == block_number);
        if self.moments.len() == MOST_MOMENTS {
            self.moments.drain(..MOST_MOMENTS / 2);
        }
        let values = (0..subject.shape.elements()).map(|index| self.excerpt.value(index));
        self.moments.push(Moment {
            sequence: metadata.sequence,
            values: values.collect(),
        });
        Ok(())
    }

    /// The moments that are drawn. A block that the run's end cut short is left out, unless it is the only one.
    fn drawn_moments(&self, block: u64) -> &[Moment] {
        match self.moments.split_last() {
            Some((last, earlier))
                if !earlier.is_empty() && !(last.sequence + 1).is_multiple_of(block) =>
            {
                earlier
            }
            _ => &self.moments,
        }
    }

    /// Returns `None` if no buffer has had a valid line.
    pub fn draw(&self, subject: &Subject) -> Option<Chart> {
        if !self.has_seen_valid_line {
            return None;
        }
        let moments = self.drawn_moments(subject.block);
        let first = moments.first()?.sequence;
        let last = moments.last()?.sequence;

        let mut drawn_values = Vec::new();
        for &element in self.groups.iter().flat_map(|group| &group.elements) {
            drawn_values.extend(moments.iter().map(|moment| moment.values[element]));
        }
        let x_scale = Scale::of_counts("buffer", first, last);
        let y_scale = Scale::around_values(self.name, self.unit, drawn_values);
        let mut chart = Chart::new(self.heading(subject, last), x_scale, y_scale);
        for (colour, group) in self.groups.iter().enumerate() {
            for &element in &group.elements {
                chart.draw_trace(colour, trace_points(moments, element, subject.block));
            }
        }
        if let Some(axis) = self.legend_axis {
            let names = self.groups.iter().map(|group| group.name.clone());
            chart.draw_legend(&subject.shape.axes[axis].name, names);
        }
        Some(chart)
    }

    fn heading(&self, subject: &Subject, last_sequence: u64) -> Heading {
        let mut title = format!("{} up to buffer {last_sequence}", subject.name);
        if subject.block > 1 {
            title += &format!(", in blocks of {} buffers", subject.block);
        }
        let is_drawn = |axis| subject.is_levels || self.legend_axis == Some(axis);
        Heading {
            title,
            details: describe_hidden_axes(&subject.shape, is_drawn, 0),
        }
    }
}

/// The trace of one `element`. It is broken where a buffer is missing, or a whole `block` of them.
fn trace_points(moments: &[Moment], element: usize, block: u64) -> Vec<TracePoint> {
    let mut points = Vec::new();
    let mut next_block_number = 0;
    for moment in moments {
        let block_number = moment.sequence / block;
        points.push(TracePoint {
            x: moment.sequence as f64,
            y: moment.values[element],
            follows_gap: block_number != next_block_number,
        });
        next_block_number = block_number + 1;
    }
    points
}
