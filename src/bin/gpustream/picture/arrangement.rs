//! `Arrangement`: which axes of an array are drawn, and how. It depends on the array's shape alone.

use gpustream::internal::Shape;

use super::chart::MOST_TRACES;
use crate::axes::{CHANNEL, LINE, RECORD};

/// How an array is drawn. Each number is the position of an axis. Of every other axis, one element is shown.
#[derive(Clone, Copy)]
pub enum Arrangement {
    /// An image with a colour bar.
    Image { across: usize, down: usize },
    /// Traces `along` one axis. There is one for each element of the axis `each`, or only one.
    Traces { along: usize, each: Option<usize> },
}

impl Arrangement {
    /// Returns `None` if the array has only one number for each channel.
    pub fn choose(shape: &Shape) -> Option<Arrangement> {
        let length = |axis: usize| shape.axes[axis].len;
        let name = |axis: usize| shape.axes[axis].name.as_str();
        // An axis is long if it has too many elements for each to have a trace.
        let (long, short): (Vec<usize>, Vec<usize>) = (0..shape.axes.len())
            .filter(|&axis| length(axis) > 1)
            .partition(|&axis| length(axis) > MOST_TRACES);

        if let [.., slower, faster] = long[..] {
            return Some(image(shape, slower, faster));
        }
        let mut besides_channels = short.clone();
        besides_channels.retain(|&axis| name(axis) != CHANNEL);
        besides_channels.extend(&long);
        besides_channels.sort_unstable();
        // Lines and records are the two directions of a scan, so they make an image even if they are few.
        if let [slower, faster] = besides_channels[..]
            && (name(slower), name(faster)) == (LINE, RECORD)
        {
            return Some(image(shape, slower, faster));
        }

        let along = besides_channels
            .into_iter()
            .max_by_key(|&axis| length(axis))?;
        let mut others = short;
        others.retain(|&axis| axis != along);
        let channels = others.iter().find(|&&axis| name(axis) == CHANNEL);
        let each = channels.or(others.last()).copied();
        Some(Arrangement::Traces { along, each })
    }

    /// The axis that runs from left to right.
    pub fn first_axis(self) -> usize {
        match self {
            Arrangement::Image { across, .. } => across,
            Arrangement::Traces { along, .. } => along,
        }
    }

    /// The other axis that is drawn, if there is one.
    pub fn second_axis(self) -> Option<usize> {
        match self {
            Arrangement::Image { down, .. } => Some(down),
            Arrangement::Traces { each, .. } => each,
        }
    }
}

/// Lines are an image's rows. Without lines, the slower axis runs across, as the records of a B-scan do.
fn image(shape: &Shape, slower: usize, faster: usize) -> Arrangement {
    if shape.axes[slower].name == LINE {
        Arrangement::Image {
            across: faster,
            down: slower,
        }
    } else {
        Arrangement::Image {
            across: slower,
            down: faster,
        }
    }
}
