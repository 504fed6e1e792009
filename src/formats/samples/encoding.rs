//! How a file stores each sample, and how that becomes an int16 code.

use crate::formats::number_type::NumberType;
use crate::protocol::CodeRange;

/// The way in which samples are stored.
#[derive(Clone, Copy, Debug)]
pub enum Encoding {
    /// Integers of 8 or 16 bits. Unsigned ones lose their midpoint.
    Codes(NumberType),
    /// Two samples of 12 bits in three bytes. Unsigned ones lose their midpoint.
    Packed12 { unsigned: bool, big_endian: bool },
    /// Wider integers, or floats. Without a `scale`, each must be whole and fit in an int16.
    Wide {
        number: NumberType,
        scale: Option<f64>,
    },
}

/// A stored number that makes no int16 code.
#[derive(Clone, Copy, Debug)]
pub struct Unfit(pub f64);

impl Encoding {
    /// The encoding of numbers of this type. Only the wide types use the `scale`.
    pub fn of(number: NumberType, scale: Option<f64>) -> Encoding {
        if number.is_a_code() {
            Encoding::Codes(number)
        } else {
            Encoding::Wide { number, scale }
        }
    }

    /// The bits of one sample.
    pub fn bits(self) -> u64 {
        match self {
            Encoding::Codes(number) | Encoding::Wide { number, .. } => 8 * number.bytes() as u64,
            Encoding::Packed12 { .. } => 12,
        }
    }

    /// The bytes of so many samples.
    pub fn bytes_of(self, samples: u64) -> u64 {
        (u128::from(samples) * u128::from(self.bits())).div_ceil(8) as u64
    }

    /// The whole samples in so many bytes.
    pub fn samples_in(self, bytes: u64) -> u64 {
        (u128::from(bytes) * 8 / u128::from(self.bits())) as u64
    }

    /// The last sample up to `sample` that begins with a whole byte.
    pub fn byte_aligned(self, sample: u64) -> u64 {
        if matches!(self, Encoding::Packed12 { .. }) {
            sample - sample % 2
        } else {
            sample
        }
    }

    /// The codes that it can give.
    pub fn code_range(self) -> CodeRange {
        match self {
            Encoding::Codes(number) => CodeRange::of_bits(self.bits() as u32, number.is_unsigned()),
            Encoding::Packed12 { unsigned, .. } => CodeRange::of_bits(12, unsigned),
            Encoding::Wide { .. } => CodeRange::INT16,
        }
    }

    /// Turns samples of 16 bits, which were read into `codes` as they are stored, into codes.
    pub fn convert_in_place(number: NumberType, codes: &mut [i16]) {
        if number.is_big_endian() != cfg!(target_endian = "big") {
            for code in codes.iter_mut() {
                *code = code.swap_bytes();
            }
        }
        if number.is_unsigned() {
            for code in codes {
                *code ^= i16::MIN;
            }
        }
    }

    /// Fills `codes` from the stored `bytes`, leaving out their first `skipped` samples.
    pub fn decode(self, bytes: &[u8], skipped: usize, codes: &mut [i16]) -> Result<(), Unfit> {
        let midpoint = self.code_range().midpoint;
        match self {
            Encoding::Codes(number) if number.bytes() == 1 => {
                let flipped_bit = midpoint as u8;
                for (code, byte) in codes.iter_mut().zip(&bytes[skipped..]) {
                    *code = (byte ^ flipped_bit).cast_signed().into();
                }
            }
            Encoding::Codes(number) => {
                bytemuck::cast_slice_mut(codes).copy_from_slice(&bytes[2 * skipped..]);
                Encoding::convert_in_place(number, codes);
            }
            Encoding::Packed12 { big_endian, .. } => {
                for (code, index) in codes.iter_mut().zip(skipped..) {
                    let twos_complement =
                        unpack_12_bits(bytes, index, big_endian) ^ midpoint as u16;
                    // The shifts extend the sign.
                    *code = (twos_complement << 4).cast_signed() >> 4;
                }
            }
            Encoding::Wide { number, scale } => {
                for (code, index) in codes.iter_mut().zip(skipped..) {
                    *code = to_code(number.read(bytes, index), scale)?;
                }
            }
        }
        Ok(())
    }
}

/// Little-endian packing fills each byte from its lowest bit, and big-endian packing from its highest.
fn unpack_12_bits(bytes: &[u8], index: usize, big_endian: bool) -> u16 {
    let first_byte = index * 3 / 2;
    let pair = [bytes[first_byte], bytes[first_byte + 1]];
    let begins_a_byte = index.is_multiple_of(2);
    match (big_endian, begins_a_byte) {
        (false, true) => u16::from_le_bytes(pair) & 0xfff,
        (false, false) => u16::from_le_bytes(pair) >> 4,
        (true, true) => u16::from_be_bytes(pair) >> 4,
        (true, false) => u16::from_be_bytes(pair) & 0xfff,
    }
}

/// The code of a wide number.
pub fn to_code(value: f64, scale: Option<f64>) -> Result<i16, Unfit> {
    let whole = match scale {
        Some(scale) => (value * scale).round_ties_even(),
        None => value,
    };
    let code = whole as i16;
    if f64::from(code) == whole {
        Ok(code)
    } else {
        Err(Unfit(value))
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    /// Packs codes as a string of bits, which shares nothing with the way in which they are unpacked.
    fn pack(codes: &[i16], unsigned: bool, big_endian: bool) -> Vec<u8> {
        let mut bytes = vec![0u8; (codes.len() * 12).div_ceil(8)];
        for (index, &code) in codes.iter().enumerate() {
            let stored = if unsigned { code + 2048 } else { code };
            for bit in (0..12).filter(|bit| stored >> bit & 1 == 1) {
                let position = index * 12 + if big_endian { 11 - bit } else { bit };
                bytes[position / 8] |= if big_endian {
                    0x80 >> (position % 8)
                } else {
                    1 << (position % 8)
                };
            }
        }
        bytes
    }

    proptest! {
        #![proptest_config(crate::seeded::config(256))]

        #[test]
        fn packed_samples_read_back_from_any_place(
            codes in prop::collection::vec(-2048..2048i16, 2..40),
            unsigned: bool,
            big_endian: bool,
            skipped in 0..2usize,
        ) {
            let mut read = vec![0; codes.len() - skipped];
            let encoding = Encoding::Packed12 { unsigned, big_endian };
            encoding.decode(&pack(&codes, unsigned, big_endian), skipped, &mut read).unwrap();
            prop_assert_eq!(read, &codes[skipped..]);
        }

        #[test]
        fn a_wide_number_gives_exactly_its_value_or_is_unfit(value in prop_oneof![any::<f64>(), (-4e4..4e4f64).prop_map(f64::round)]) {
            let fits = value.fract() == 0.0 && (-32768.0..=32767.0).contains(&value);
            prop_assert_eq!(to_code(value, None).ok().map(f64::from), fits.then_some(value));
        }
    }
}
