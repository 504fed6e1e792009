//! `Chart`: a plot with labelled axes, drawn in grey on white.
//!
//! Positions are in pixels from the plot's top left corner.

use embedded_graphics::pixelcolor::Gray8;
use embedded_graphics::prelude::*;
use embedded_graphics::text::Alignment;

use super::axis::Axis;
use super::canvas::Canvas;

pub const PLOT_WIDTH: i32 = 700;
pub const PLOT_HEIGHT: i32 = 400;

/// Traces are black and this grey in turn.
const TRACE_GREY: Gray8 = Gray8::new(150);
const LEGEND_ROW_HEIGHT: i32 = 16;

pub struct Chart {
    canvas: Canvas,
    x_axis: Axis,
    y_axis: Axis,
    /// How many traces have been drawn.
    traces: i32,
}

impl Chart {
    /// An empty plot with its frame, title and axes.
    pub fn new(title: &str, x_axis: Axis, y_axis: Axis) -> Chart {
        let mut canvas = Canvas::new();
        canvas.draw_frame(Point::new(-1, -1), Point::new(PLOT_WIDTH, PLOT_HEIGHT));
        canvas.draw_text(title, Point::new(PLOT_WIDTH / 2, -30), Alignment::Center);

        let mut chart = Chart {
            canvas,
            x_axis,
            y_axis,
            traces: 0,
        };
        chart.draw_x_axis();
        chart.draw_y_axis();
        chart
    }

    fn draw_x_axis(&mut self) {
        let canvas = &mut self.canvas;
        let label_position = Point::new(PLOT_WIDTH / 2, PLOT_HEIGHT + 38);
        canvas.draw_text(self.x_axis.label(), label_position, Alignment::Center);
        for tick in self.x_axis.ticks(PLOT_WIDTH) {
            let on_frame = Point::new(tick.pixel, PLOT_HEIGHT);
            canvas.draw_line(on_frame, on_frame + Point::new(0, 4), Gray8::BLACK);
            canvas.draw_text(&tick.label, on_frame + Point::new(0, 18), Alignment::Center);
        }
    }

    fn draw_y_axis(&mut self) {
        let canvas = &mut self.canvas;
        canvas.draw_text(self.y_axis.label(), Point::new(-60, -10), Alignment::Left);
        for tick in self.y_axis.ticks(PLOT_HEIGHT) {
            let on_frame = Point::new(-1, tick.pixel);
            canvas.draw_line(on_frame + Point::new(-4, 0), on_frame, Gray8::BLACK);
            canvas.draw_text(&tick.label, on_frame + Point::new(-7, 4), Alignment::Right);
        }
    }

    /// Draws `values` at x = 0, 1, 2 and so on, with a gap for each that is not finite, and adds `name` to the legend.
    pub fn draw_trace(&mut self, name: &str, values: &[f32]) {
        let colour = if self.traces % 2 == 0 {
            Gray8::BLACK
        } else {
            TRACE_GREY
        };
        for index in 0..values.len() {
            if let Some(from) = self.trace_point(values, index) {
                let to = self.trace_point(values, index + 1).unwrap_or(from);
                self.canvas.draw_line(from, to, colour);
            }
        }

        let legend = Point::new(PLOT_WIDTH + 8, 10 + LEGEND_ROW_HEIGHT * self.traces);
        self.canvas
            .draw_line(legend, legend + Point::new(14, 0), colour);
        self.canvas
            .draw_text(name, legend + Point::new(19, 4), Alignment::Left);
        self.traces += 1;
    }

    /// The position of `values[index]`, if there is such a value and it is finite.
    fn trace_point(&self, values: &[f32], index: usize) -> Option<Point> {
        let value = *values.get(index)?;
        if !value.is_finite() {
            return None;
        }
        let x = self.x_axis.pixel(index as f64, PLOT_WIDTH);
        let y = self.y_axis.pixel(value.into(), PLOT_HEIGHT);
        Some(Point::new(x, y))
    }

    /// Fills the plot with `values`, which has one value for each pixel, row by row. `scale` turns them into greys.
    pub fn draw_image(&mut self, values: &[f32], scale: Axis) {
        for y in 0..PLOT_HEIGHT {
            for x in 0..PLOT_WIDTH {
                let value = values[(y * PLOT_WIDTH + x) as usize];
                let colour = Gray8::new(scale.grey(value.into()));
                self.canvas.draw_pixel(Point::new(x, y), colour);
            }
        }
        self.draw_grey_scale(scale);
    }

    /// Draws a labelled bar beside the plot, from white at the top to black at the bottom.
    fn draw_grey_scale(&mut self, scale: Axis) {
        let canvas = &mut self.canvas;
        let left = PLOT_WIDTH + 12;
        let right = PLOT_WIDTH + 28;
        for y in 0..PLOT_HEIGHT {
            let grey = 255 - y * 255 / (PLOT_HEIGHT - 1);
            canvas.draw_line(
                Point::new(left, y),
                Point::new(right, y),
                Gray8::new(grey as u8),
            );
        }
        canvas.draw_text(scale.label(), Point::new(left, -10), Alignment::Left);
        for tick in scale.ticks(PLOT_HEIGHT) {
            let position = Point::new(right + 6, tick.pixel + 4);
            canvas.draw_text(&tick.label, position, Alignment::Left);
        }
    }

    pub fn to_png(&self) -> Result<Vec<u8>, png::EncodingError> {
        self.canvas.to_png()
    }
}
