//! Float formats and IEEE rounding.
//!
//! Formats narrower than double are computed in double, exactly or rounded to odd, and then rounded
//! once by [`Format::encode`].

use half::{bf16, f16};

use crate::types::Type;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Mode {
    Nearest,
    NearestAway,
    Zero,
    Down,
    Up,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Format {
    F16,
    Bf16,
    Tf32,
    F32,
    F64,
}

impl Mode {
    pub(crate) fn parse(name: &str) -> Option<Self> {
        Some(match name {
            "rn" => Self::Nearest,
            "rna" => Self::NearestAway,
            "rz" => Self::Zero,
            "rm" => Self::Down,
            "rp" => Self::Up,
            _ => return None,
        })
    }

    pub(crate) fn to_integer(self, value: f64) -> f64 {
        match self {
            Self::Nearest => value.round_ties_even(),
            Self::NearestAway => value.round(),
            Self::Zero => value.trunc(),
            Self::Down => value.floor(),
            Self::Up => value.ceil(),
        }
    }

    /// Whether an inexact value of this sign always moves toward zero.
    fn shrinks(self, negative: bool) -> bool {
        self == Self::Zero || self == if negative { Self::Up } else { Self::Down }
    }
}

impl Format {
    /// The format of a float type's elements, and whether it packs two of them.
    pub(crate) fn of(ty: Type) -> Option<(Self, bool)> {
        Some(match ty {
            Type::F16 | Type::F16x2 => (Self::F16, ty == Type::F16x2),
            Type::Bf16 | Type::Bf16x2 => (Self::Bf16, ty == Type::Bf16x2),
            Type::Tf32 => (Self::Tf32, false),
            Type::F32 => (Self::F32, false),
            Type::F64 => (Self::F64, false),
            _ => return None,
        })
    }

    pub(crate) fn sign_bit(self) -> u64 {
        match self {
            Self::F16 | Self::Bf16 => 1 << 15,
            Self::Tf32 | Self::F32 => 1 << 31,
            Self::F64 => 1 << 63,
        }
    }

    /// The bits of the fraction, and the exponent of the least normal number.
    fn shape(self) -> (i32, i32) {
        match self {
            Self::F16 => (10, -14),
            Self::Bf16 => (7, -126),
            Self::Tf32 => (10, -126),
            Self::F32 => (23, -126),
            Self::F64 => (52, -1022),
        }
    }

    pub(crate) fn is_subnormal(self, value: f64) -> bool {
        value != 0.0 && value.abs() < power_of_two(self.shape().1)
    }

    /// Replaces a subnormal number by a zero of its sign.
    pub(crate) fn flush(self, bits: u64) -> u64 {
        if self.is_subnormal(self.decode(bits)) { bits & self.sign_bit() } else { bits }
    }

    pub(crate) fn decode(self, bits: u64) -> f64 {
        match self {
            Self::F16 => f16::from_bits(bits as u16).to_f64(),
            Self::Bf16 => bf16::from_bits(bits as u16).to_f64(),
            Self::Tf32 => f32::from_bits(bits as u32 & !0x1fff).into(),
            Self::F32 => f32::from_bits(bits as u32).into(),
            Self::F64 => f64::from_bits(bits),
        }
    }

    pub(crate) fn encode(self, value: f64, mode: Mode) -> u64 {
        match self {
            Self::F64 => return value.to_bits(),
            _ if value.is_nan() => return self.sign_bit() - 1,
            Self::F32 if mode == Mode::Nearest => return (value as f32).to_bits().into(),
            _ => {}
        }
        let (fraction_bits, least) = self.shape();
        let infinity = ((3 - 2 * least) as u64) << fraction_bits;
        let exponent = ((value.to_bits() >> 52 & 0x7ff) as i32 - 1023).clamp(least, 2 - least);
        let significand =
            mode.to_integer(value * power_of_two(fraction_bits - exponent)).abs() as u64;
        let magnitude = (((exponent - least) as u64) << fraction_bits).saturating_add(significand);
        let stays_finite = value.is_finite() && mode.shrinks(value < 0.0);
        let magnitude = magnitude.min(infinity - u64::from(stays_finite));
        let sign = if value.is_sign_negative() { self.sign_bit() } else { 0 };
        sign | magnitude << if self == Self::Tf32 { 13 } else { 0 }
    }
}

fn power_of_two(exponent: i32) -> f64 {
    f64::from_bits(((exponent + 1023) as u64) << 52)
}

/// `a + b` rounded to odd, which a later rounding to a narrower format in `mode` leaves correct.
#[inline(always)]
pub(crate) fn sticky_sum(a: f64, b: f64, mode: Mode) -> f64 {
    let sum = a + b;
    if sum == 0.0 && mode == Mode::Down {
        return -(-a - b);
    }
    let b_part = sum - a;
    let error = (a - (sum - b_part)) + (b - b_part);
    if !sum.is_finite() || error == 0.0 {
        return sum;
    }
    let overshot = (error < 0.0) != (sum < 0.0);
    f64::from_bits((sum.to_bits() - u64::from(overshot)) | 1)
}

/// An integer of at most 64 bits as a float.
pub(crate) fn from_integer(value: i128, format: Format, mode: Mode) -> u64 {
    if value == 0 {
        return 0;
    }
    if format != Format::F64 {
        let (high, low) = ((value >> 32) as i64 as f64 * power_of_two(32), f64::from(value as u32));
        return format.encode(sticky_sum(high, low, mode), mode);
    }
    let nearest = value as f64;
    redirect(nearest, (value - nearest as i128) as f64, mode).to_bits()
}

pub(crate) fn double_sqrt(value: f64, mode: Mode) -> f64 {
    // Scaled so that the residual cannot underflow.
    let scale = power_of_two(if value < 1.0 { 200 } else { 0 });
    let nearest = value.sqrt();
    let residual = (-nearest * scale).mul_add(nearest * scale, value * scale * scale);
    redirect(nearest, residual, mode)
}

/// Turns a result rounded to nearest into one rounded in `mode`, given the sign of what it lacks.
fn redirect(nearest: f64, shortfall: f64, mode: Mode) -> f64 {
    let shrinks = mode == Mode::Zero;
    if shortfall > 0.0 && (mode == Mode::Up || shrinks && nearest < 0.0) {
        nearest.next_up()
    } else if shortfall < 0.0 && (mode == Mode::Down || shrinks && nearest > 0.0) {
        nearest.next_down()
    } else {
        nearest
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::Rng;
    use proptest::test_runner::{RngAlgorithm, TestRng};
    use rustc_apfloat::ieee::{BFloat, Half, Single};
    use rustc_apfloat::{Float, Round};

    use super::*;

    fn agrees_with_soft_float<F: Float>(format: Format) {
        let mut random = TestRng::deterministic_rng(RngAlgorithm::ChaCha);
        let modes = [
            (Mode::Nearest, Round::NearestTiesToEven),
            (Mode::Zero, Round::TowardZero),
            (Mode::Down, Round::TowardNegative),
            (Mode::Up, Round::TowardPositive),
        ];
        for (mode, round) in modes.into_iter().cycle().take(100_000) {
            let bits = [(); 3].map(|()| random.next_u64() % (2 * format.sign_bit()));
            let ([a, b, c], [x, y, z]) =
                (bits.map(|bits| format.decode(bits)), bits.map(|bits| F::from_bits(bits.into())));
            let expected = x.mul_add_r(y, z, round).value;
            if !expected.is_nan() {
                assert_eq!(
                    format.encode(sticky_sum(a * b, c, mode), mode),
                    expected.to_bits() as u64,
                    "{bits:x?} {mode:?}"
                );
            }
            let integer = i128::from(random.next_u64() as i64 >> (bits[0] % 64));
            assert_eq!(
                from_integer(integer, format, mode),
                F::from_i128_r(integer, round).value.to_bits() as u64
            );
        }
    }

    #[test]
    fn narrow_formats_round_once_in_every_mode() {
        agrees_with_soft_float::<Half>(Format::F16);
        agrees_with_soft_float::<BFloat>(Format::Bf16);
        agrees_with_soft_float::<Single>(Format::F32);
    }
}
