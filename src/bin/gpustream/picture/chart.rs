//! A chart with labelled axes, drawn in grey on white, as a PNG.

use std::convert::Infallible;

use embedded_graphics::mono_font::{MonoTextStyle, ascii::FONT_7X13};
use embedded_graphics::pixelcolor::Gray8;
use embedded_graphics::prelude::*;
use embedded_graphics::primitives::{Line, PrimitiveStyle, Rectangle};
use embedded_graphics::text::{Alignment, Text};

const WIDTH: i32 = 860;
const HEIGHT: i32 = 500;
/// The plot's corner and size.
const CORNER: Point = Point::new(70, 50);
pub const PLOT: Point = Point::new(700, 400);

/// A label, and the values at the left and right, or the top and bottom.
pub struct Axis(pub String, pub f64, pub f64);

impl Axis {
    fn pixel(&self, value: f64, length: i32) -> i32 {
        ((value - self.1) / (self.2 - self.1) * f64::from(length - 1)).round() as i32
    }

    /// Round values, with their places.
    fn ticks(&self, length: i32) -> Vec<(i32, String)> {
        let (low, high) = (self.1.min(self.2), self.1.max(self.2));
        let decade = 10f64.powf(((high - low) / 8.0).log10().floor());
        let step = [1.0, 2.0, 5.0, 10.0]
            .map(|factor| factor * decade)
            .into_iter()
            .find(|step| (high - low) / step <= 8.0)
            .unwrap_or(decade);
        let values = (0..12)
            .map(|at| ((low / step).ceil() + f64::from(at)) * step)
            .filter(|&value| value <= high);
        values
            .map(|value| {
                (
                    self.pixel(value, length),
                    format!(
                        "{:.*}",
                        (-step.log10()).ceil().max(0.0) as usize,
                        value + 0.0
                    ),
                )
            })
            .collect()
    }
}

pub struct Chart {
    pixels: Vec<u8>,
    across: Axis,
    down: Axis,
}

impl OriginDimensions for Chart {
    fn size(&self) -> Size {
        Size::new(WIDTH as u32, HEIGHT as u32)
    }
}

impl DrawTarget for Chart {
    type Color = Gray8;
    type Error = Infallible;

    fn draw_iter<I: IntoIterator<Item = Pixel<Gray8>>>(
        &mut self,
        pixels: I,
    ) -> Result<(), Infallible> {
        for Pixel(at, grey) in pixels
            .into_iter()
            .filter(|pixel| (0..WIDTH).contains(&pixel.0.x) && (0..HEIGHT).contains(&pixel.0.y))
        {
            self.pixels[(at.y * WIDTH + at.x) as usize] = grey.luma();
        }
        Ok(())
    }
}

impl Chart {
    pub fn new(title: &str, across: Axis, down: Axis) -> Chart {
        let (ticks, labels) = (
            [across.ticks(PLOT.x), down.ticks(PLOT.y)],
            [across.0.clone(), down.0.clone()],
        );
        let mut chart = Chart {
            pixels: vec![255; (WIDTH * HEIGHT) as usize],
            across,
            down,
        };
        let frame = Rectangle::with_corners(CORNER - Point::new(1, 1), CORNER + PLOT);
        let Ok(()) = frame
            .into_styled(PrimitiveStyle::with_stroke(Gray8::BLACK, 1))
            .draw(&mut chart);
        chart.write(title, Point::new(PLOT.x / 2, -30), Alignment::Center);
        chart.write(
            &labels[0],
            Point::new(PLOT.x / 2, PLOT.y + 38),
            Alignment::Center,
        );
        chart.write(&labels[1], Point::new(-60, -10), Alignment::Left);
        for (x, text) in &ticks[0] {
            chart.line(Point::new(*x, PLOT.y), Point::new(*x, PLOT.y + 4), 0);
            chart.write(text, Point::new(*x, PLOT.y + 18), Alignment::Center);
        }
        for (y, text) in &ticks[1] {
            chart.line(Point::new(-5, *y), Point::new(-1, *y), 0);
            chart.write(text, Point::new(-8, y + 4), Alignment::Right);
        }
        chart
    }

    fn write(&mut self, text: &str, at: Point, alignment: Alignment) {
        let Ok(_) = Text::with_alignment(
            text,
            CORNER + at,
            MonoTextStyle::new(&FONT_7X13, Gray8::BLACK),
            alignment,
        )
        .draw(self);
    }

    fn line(&mut self, from: Point, to: Point, grey: u8) {
        let Ok(()) = Line::new(CORNER + from, CORNER + to)
            .into_styled(PrimitiveStyle::with_stroke(Gray8::new(grey), 1))
            .draw(self);
    }

    /// Draws `values` at 0, 1, ..., with gaps for NaN. `place` is its place in the legend.
    pub fn trace(&mut self, name: &str, place: i32, values: &[f32]) {
        let grey = if place % 2 == 0 { 0 } else { 150 };
        let point = |(at, value): (usize, &f32)| {
            value.is_finite().then(|| {
                Point::new(
                    self.across.pixel(at as f64, PLOT.x),
                    self.down.pixel((*value).into(), PLOT.y),
                )
            })
        };
        let points: Vec<Option<Point>> = values.iter().enumerate().map(point).collect();
        for (at, from) in points
            .iter()
            .enumerate()
            .filter_map(|(at, point)| Some((at, (*point)?)))
        {
            self.line(
                from,
                points.get(at + 1).copied().flatten().unwrap_or(from),
                grey,
            );
        }
        self.line(
            Point::new(PLOT.x + 8, 10 + 16 * place),
            Point::new(PLOT.x + 22, 10 + 16 * place),
            grey,
        );
        self.write(
            name,
            Point::new(PLOT.x + 27, 14 + 16 * place),
            Alignment::Left,
        );
    }

    /// Fills the plot with `value(x, y)`, with a scale from white at the top to black.
    pub fn shade(&mut self, scale: Axis, value: impl Fn(i32, i32) -> f32) {
        for y in 0..PLOT.y {
            let grey =
                |value: f32| (255.0 * (f64::from(value) - scale.2) / (scale.1 - scale.2)) as u8;
            let Ok(()) = self.draw_iter(
                (0..PLOT.x)
                    .map(|x| Pixel(CORNER + Point::new(x, y), Gray8::new(grey(value(x, y))))),
            );
            self.line(
                Point::new(PLOT.x + 12, y),
                Point::new(PLOT.x + 28, y),
                (255 - y * 255 / (PLOT.y - 1)) as u8,
            );
        }
        self.write(&scale.0, Point::new(PLOT.x + 12, -10), Alignment::Left);
        scale.ticks(PLOT.y).iter().for_each(|(y, text)| {
            self.write(text, Point::new(PLOT.x + 34, y + 4), Alignment::Left)
        });
    }

    pub fn png(&self) -> Result<Vec<u8>, png::EncodingError> {
        let mut bytes = Vec::new();
        png::Encoder::new(&mut bytes, WIDTH as u32, HEIGHT as u32)
            .write_header()?
            .write_image_data(&self.pixels)?;
        Ok(bytes)
    }
}
