//! `Chart`: a plot with a heading and labelled scales, which holds traces or an image.
//!
//! Positions are in pixels from the plot's top left corner.

use embedded_graphics::pixelcolor::Rgb888;
use embedded_graphics::prelude::*;
use embedded_graphics::text::Alignment;

use super::canvas::Canvas;
use super::scale::Scale;

pub const PLOT_WIDTH: i32 = 700;
pub const PLOT_HEIGHT: i32 = 400;

/// So many traces have colours of their own.
pub const MOST_TRACES: usize = 8;
/// These are Okabe and Ito's colours, which most colour-blind people can tell apart, with grey in place of yellow.
const TRACE_COLOURS: [Rgb888; MOST_TRACES] = [
    Rgb888::new(0, 0, 0),
    Rgb888::new(0, 114, 178),
    Rgb888::new(230, 159, 0),
    Rgb888::new(0, 158, 115),
    Rgb888::new(213, 94, 0),
    Rgb888::new(86, 180, 233),
    Rgb888::new(204, 121, 167),
    Rgb888::new(150, 150, 150),
];
/// The colour of what is invalid or not finite.
const INVALID_COLOUR: Rgb888 = Rgb888::MAGENTA;
/// The height of the strip, along the bottom of the plot, that marks where a trace is invalid.
const INVALID_STRIP_HEIGHT: i32 = 6;

const LEGEND_ROW_HEIGHT: i32 = 16;
/// Where the labels at the right of the plot end.
const RIGHT_EDGE: i32 = PLOT_WIDTH + 86;
/// The baseline of the labels of the vertical scales.
const ABOVE_PLOT: i32 = -8;
/// The baseline of the label of the horizontal scale.
const BELOW_TICKS: i32 = PLOT_HEIGHT + 38;

/// The two lines above a plot.
pub struct Heading {
    pub title: String,
    /// These make the second line, with commas between them.
    pub details: Vec<String>,
}

/// A point of a trace, in the values of the chart's scales.
pub struct TracePoint {
    pub x: f64,
    pub y: f64,
    /// Whether something is missing before this point, so that no line leads to it.
    pub follows_gap: bool,
}

pub struct Chart {
    canvas: Canvas,
    x_scale: Scale,
    y_scale: Scale,
    /// Every text but the ticks. The PNG file has them as its description, so that programs can read them.
    texts: Vec<String>,
    explains_invalid_colour: bool,
}

impl Chart {
    /// An empty plot with its frame, heading and scales.
    pub fn new(heading: Heading, x_scale: Scale, y_scale: Scale) -> Chart {
        let mut canvas = Canvas::new();
        canvas.draw_frame(Point::new(-1, -1), Point::new(PLOT_WIDTH, PLOT_HEIGHT));
        let mut chart = Chart {
            canvas,
            x_scale,
            y_scale,
            texts: Vec::new(),
            explains_invalid_colour: false,
        };
        let middle = PLOT_WIDTH / 2;
        let details = heading.details.join(", ");
        chart.draw_label(heading.title, Point::new(middle, -36), Alignment::Center);
        chart.draw_label(details, Point::new(middle, -21), Alignment::Center);
        chart.draw_x_scale();
        chart.draw_y_scale();
        chart
    }

    fn draw_label(&mut self, text: String, position: Point, alignment: Alignment) {
        self.canvas.draw_text(&text, position, alignment);
        self.texts.push(text);
    }

    fn draw_x_scale(&mut self) {
        let position = Point::new(PLOT_WIDTH / 2, BELOW_TICKS);
        self.draw_label(self.x_scale.label(), position, Alignment::Center);
        let canvas = &mut self.canvas;
        for tick in self.x_scale.ticks(PLOT_WIDTH) {
            let on_frame = Point::new(tick.pixel, PLOT_HEIGHT);
            canvas.draw_line(on_frame, on_frame + Point::new(0, 4), Rgb888::BLACK);
            canvas.draw_text(&tick.label, on_frame + Point::new(0, 18), Alignment::Center);
        }
    }

    fn draw_y_scale(&mut self) {
        let position = Point::new(-64, ABOVE_PLOT);
        self.draw_label(self.y_scale.label(), position, Alignment::Left);
        let canvas = &mut self.canvas;
        for tick in self.y_scale.ticks(PLOT_HEIGHT) {
            let on_frame = Point::new(-1, tick.pixel);
            canvas.draw_line(on_frame + Point::new(-4, 0), on_frame, Rgb888::BLACK);
            canvas.draw_text(&tick.label, on_frame + Point::new(-7, 4), Alignment::Right);
        }
    }

    /// Draws a trace in the colour with this number. A point that is not finite breaks it, and is marked below it.
    pub fn draw_trace(&mut self, colour: usize, points: impl IntoIterator<Item = TracePoint>) {
        let colour = TRACE_COLOURS[colour % MOST_TRACES];
        let mut previous: Option<Point> = None;
        // The rows that the trace has already filled in the column of `previous`.
        let mut filled = 0..0;
        // The column of the previous point, if that was not finite.
        let mut previous_invalid: Option<i32> = None;
        for point in points {
            let x = self.x_scale.pixel(point.x, PLOT_WIDTH);
            if !point.y.is_finite() {
                self.mark_invalid_columns(previous_invalid.unwrap_or(x), x);
                previous_invalid = Some(x);
                previous = None;
                continue;
            }
            previous_invalid = None;
            let here = Point::new(x, self.y_scale.pixel(point.y, PLOT_HEIGHT));
            match previous {
                Some(from) if from.x == x && !point.follows_gap => {
                    // A trace may have millions of points, and most of them add nothing to their column.
                    if !filled.contains(&here.y) {
                        self.canvas.draw_line(from, here, colour);
                        filled = filled.start.min(here.y)..filled.end.max(here.y + 1);
                    }
                }
                Some(from) if !point.follows_gap => {
                    self.canvas.draw_line(from, here, colour);
                    filled = here.y..here.y + 1;
                }
                _ => {
                    // The start of a trace is a dot, so that a lone point can be seen.
                    let radius = Point::new(1, 1);
                    self.canvas.fill(here - radius, here + radius, colour);
                    filled = here.y..here.y + 1;
                }
            }
            previous = Some(here);
        }
    }

    fn mark_invalid_columns(&mut self, first: i32, last: i32) {
        let top_left = Point::new((first - 1).max(0), PLOT_HEIGHT - INVALID_STRIP_HEIGHT);
        let bottom_right = Point::new((last + 1).min(PLOT_WIDTH - 1), PLOT_HEIGHT - 1);
        self.canvas.fill(top_left, bottom_right, INVALID_COLOUR);
        self.explain_invalid_colour();
    }

    fn explain_invalid_colour(&mut self) {
        if self.explains_invalid_colour {
            return;
        }
        self.explains_invalid_colour = true;
        let corner = Point::new(PLOT_WIDTH - 160, BELOW_TICKS);
        self.canvas
            .fill(corner, corner + Point::new(14, -8), INVALID_COLOUR);
        let position = corner + Point::new(20, 0);
        self.draw_label("invalid or not finite".into(), position, Alignment::Left);
    }

    /// Lists the `names` of the traces beside the plot, in the order of their colours, under a `title`.
    pub fn draw_legend(&mut self, title: &str, names: impl IntoIterator<Item = String>) {
        let mut row = Point::new(PLOT_WIDTH + 6, 10);
        self.draw_label(title.into(), row, Alignment::Left);
        for (name, colour) in names.into_iter().zip(TRACE_COLOURS) {
            row.y += LEGEND_ROW_HEIGHT;
            self.canvas
                .fill(row + Point::new(0, -5), row + Point::new(7, -3), colour);
            self.draw_label(name, row + Point::new(12, 0), Alignment::Left);
        }
    }

    /// Fills the plot with `values`, which has one value for each pixel, row by row. `scale` turns them into greys.
    pub fn draw_image(&mut self, values: &[f64], scale: &Scale) {
        self.draw_colour_bar(scale);
        for y in 0..PLOT_HEIGHT {
            for x in 0..PLOT_WIDTH {
                let value = values[(y * PLOT_WIDTH + x) as usize];
                let colour = if value.is_finite() {
                    grey(scale.grey(value))
                } else {
                    self.explain_invalid_colour();
                    INVALID_COLOUR
                };
                self.canvas.draw_pixel(Point::new(x, y), colour);
            }
        }
    }

    /// Draws a labelled bar beside the plot, from white at the top to black at the bottom.
    fn draw_colour_bar(&mut self, scale: &Scale) {
        let position = Point::new(RIGHT_EDGE, ABOVE_PLOT);
        self.draw_label(scale.label(), position, Alignment::Right);
        let canvas = &mut self.canvas;
        let left = PLOT_WIDTH + 10;
        let right = PLOT_WIDTH + 24;
        for y in 0..PLOT_HEIGHT {
            let brightness = 255 - y * 255 / (PLOT_HEIGHT - 1);
            let colour = grey(brightness as u8);
            canvas.draw_line(Point::new(left, y), Point::new(right, y), colour);
        }
        canvas.draw_frame(Point::new(left - 1, -1), Point::new(right + 1, PLOT_HEIGHT));
        for tick in scale.ticks(PLOT_HEIGHT) {
            let on_frame = Point::new(right + 1, tick.pixel);
            canvas.draw_line(on_frame, on_frame + Point::new(3, 0), Rgb888::BLACK);
            canvas.draw_text(&tick.label, on_frame + Point::new(6, 4), Alignment::Left);
        }
    }

    pub fn to_png(&self) -> Result<Vec<u8>, png::EncodingError> {
        self.canvas.to_png(self.texts.join("\n"))
    }
}

fn grey(brightness: u8) -> Rgb888 {
    Rgb888::new(brightness, brightness, brightness)
}
