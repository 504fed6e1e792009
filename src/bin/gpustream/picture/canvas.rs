//! `Canvas`: an image that lines and text are drawn on.

use std::convert::Infallible;

use embedded_graphics::mono_font::MonoTextStyle;
use embedded_graphics::mono_font::iso_8859_1::FONT_7X13;
use embedded_graphics::pixelcolor::Rgb888;
use embedded_graphics::prelude::*;
use embedded_graphics::primitives::{Line, PrimitiveStyle, Rectangle, StyledDrawable};
use embedded_graphics::text::{Alignment, Text};

const WIDTH: i32 = 860;
const HEIGHT: i32 = 500;
/// Where the point (0, 0) is in the image. The margins above it and to its left are for labels.
const ORIGIN: Point = Point::new(70, 50);

/// An image that is white at first. Whatever is drawn beyond its edges is left out.
pub struct Canvas {
    /// The red, green and blue of each pixel, row by row.
    pixels: Vec<[u8; 3]>,
}

impl Canvas {
    pub fn new() -> Canvas {
        Canvas {
            pixels: vec![[u8::MAX; 3]; (WIDTH * HEIGHT) as usize],
        }
    }

    pub fn draw_pixel(&mut self, position: Point, colour: Rgb888) {
        let Point { x, y } = ORIGIN + position;
        if (0..WIDTH).contains(&x) && (0..HEIGHT).contains(&y) {
            self.pixels[(y * WIDTH + x) as usize] = [colour.r(), colour.g(), colour.b()];
        }
    }

    pub fn draw_line(&mut self, from: Point, to: Point, colour: Rgb888) {
        let style = PrimitiveStyle::with_stroke(colour, 1);
        let Ok(()) = Line::new(from, to).draw_styled(&style, self);
    }

    /// Fills the rectangle that has these two opposite corners.
    pub fn fill(&mut self, corner: Point, opposite: Point, colour: Rgb888) {
        let Ok(()) = self.fill_solid(&Rectangle::with_corners(corner, opposite), colour);
    }

    pub fn draw_frame(&mut self, top_left: Point, bottom_right: Point) {
        let style = PrimitiveStyle::with_stroke(Rgb888::BLACK, 1);
        let Ok(()) = Rectangle::with_corners(top_left, bottom_right).draw_styled(&style, self);
    }

    pub fn draw_text(&mut self, text: &str, position: Point, alignment: Alignment) {
        let style = MonoTextStyle::new(&FONT_7X13, Rgb888::BLACK);
        let Ok(_) = Text::with_alignment(text, position, style, alignment).draw(self);
    }

    /// The image as a PNG file, which also holds the text of a `description`.
    pub fn to_png(&self, description: String) -> Result<Vec<u8>, png::EncodingError> {
        let mut bytes = Vec::new();
        let mut encoder = png::Encoder::new(&mut bytes, WIDTH as u32, HEIGHT as u32);
        encoder.set_color(png::ColorType::Rgb);
        // Charts have few colours, and so compress best as they are.
        encoder.set_filter(png::Filter::NoFilter);
        encoder.add_text_chunk("Description".into(), description)?;
        let mut writer = encoder.write_header()?;
        writer.write_image_data(self.pixels.as_flattened())?;
        writer.finish()?;
        Ok(bytes)
    }
}

impl Dimensions for Canvas {
    fn bounding_box(&self) -> Rectangle {
        Rectangle::new(-ORIGIN, Size::new(WIDTH as u32, HEIGHT as u32))
    }
}

impl DrawTarget for Canvas {
    type Color = Rgb888;
    type Error = Infallible;

    fn draw_iter<I: IntoIterator<Item = Pixel<Rgb888>>>(
        &mut self,
        pixels: I,
    ) -> Result<(), Infallible> {
        for Pixel(position, colour) in pixels {
            self.draw_pixel(position, colour);
        }
        Ok(())
    }
}
