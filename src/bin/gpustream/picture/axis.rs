//! `Axis`: maps values to pixels, and chooses the values that are labelled.

/// The step between ticks is chosen so that an axis is at most this many steps long.
const MAX_STEPS: f64 = 8.0;
/// Bounds the ticks of an axis whose ends are too close or too far apart for a step to be found.
const MAX_TICKS: i32 = 12;

/// A labelled position on an axis.
pub struct Tick {
    /// The distance from the start of the axis.
    pub pixel: i32,
    pub label: String,
}

/// A named range of values.
#[derive(Clone, Copy)]
pub struct Axis {
    label: &'static str,
    /// The value at the left, or at the top.
    start: f64,
    /// The value at the right, or at the bottom.
    end: f64,
}

impl Axis {
    /// An axis from `start` at the left or the top, to `end` at the right or the bottom.
    pub fn new(label: &'static str, start: f64, end: f64) -> Axis {
        Axis { label, start, end }
    }

    /// A vertical axis with the highest finite one of `values` at the top, and the lowest at the bottom.
    pub fn spanning(label: &'static str, values: impl IntoIterator<Item = f32>) -> Axis {
        let mut lowest = f32::MAX;
        let mut highest = f32::MIN;
        for value in values {
            if value.is_finite() {
                lowest = lowest.min(value);
                highest = highest.max(value);
            }
        }
        if lowest < highest {
            return Axis::new(label, highest.into(), lowest.into());
        }
        // The values are all the same, or there are none. The cap keeps the two ends apart in the second case.
        let middle = f64::from(lowest.min(1e9));
        Axis::new(label, middle + 1.0, middle - 1.0)
    }

    pub fn label(&self) -> &'static str {
        self.label
    }

    /// The distance of `value` from the start, if the axis is `length` pixels long.
    pub fn pixel(&self, value: f64, length: i32) -> i32 {
        let fraction = (value - self.start) / (self.end - self.start);
        (fraction * f64::from(length - 1)).round() as i32
    }

    /// The grey of `value`, on a scale from white at the start to black at the end.
    pub fn grey(&self, value: f64) -> u8 {
        (255.0 * (value - self.end) / (self.start - self.end)) as u8
    }

    /// Ticks at round values, if the axis is `length` pixels long.
    pub fn ticks(&self, length: i32) -> Vec<Tick> {
        let lowest = self.start.min(self.end);
        let highest = self.start.max(self.end);
        let step = round_step(highest - lowest);
        let decimals = (-step.log10()).ceil().max(0.0) as usize;
        let first_multiple = (lowest / step).ceil();

        let mut ticks = Vec::new();
        for index in 0..MAX_TICKS {
            let value = (first_multiple + f64::from(index)) * step;
            if value <= highest {
                ticks.push(Tick {
                    pixel: self.pixel(value, length),
                    // Adding zero turns -0 into 0.
                    label: format!("{:.decimals$}", value + 0.0),
                });
            }
        }
        ticks
    }
}

/// The least of 1, 2 and 5 times a power of ten that covers `span` in `MAX_STEPS` steps.
fn round_step(span: f64) -> f64 {
    let decade = 10f64.powf((span / MAX_STEPS).log10().floor());
    for factor in [1.0, 2.0, 5.0, 10.0] {
        let step = factor * decade;
        if span / step <= MAX_STEPS {
            return step;
        }
    }
    decade
}
