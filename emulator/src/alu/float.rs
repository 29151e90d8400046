//! Floating-point arithmetic in every format. Approximate instructions give the correctly rounded
//! result, which is within their error bounds.

use rustc_apfloat::ieee::Double;
use rustc_apfloat::{Float, Round};

use super::Scalar;
use super::rounding::{Format, Mode, double_sqrt, sticky_sum};
use crate::opcode::Opcode;
use crate::types::Type;

/// A function of up to three values that knows the mode its result will be rounded in.
type Function = fn([f64; 3], Mode) -> f64;

pub(super) fn decode(opcode: &mut Opcode, ty: Type) -> Option<Scalar> {
    let (format, is_packed) = Format::of(ty)?;
    let flushes = opcode.take("ftz");
    let flush = move |bits| if flushes { format.flush(bits) } else { bits };
    let sign = format.sign_bit();
    match opcode.name {
        "abs" => return Some(each_element(ty, 1, is_packed, move |[a, ..]| flush(a) & !sign)),
        "neg" => return Some(each_element(ty, 1, is_packed, move |[a, ..]| flush(a) ^ sign)),
        "copysign" => {
            return Some(each_element(ty, 2, is_packed, move |[a, b, _]| a & sign | b & !sign));
        }
        _ => {}
    }
    let mode = opcode.take_with(Mode::parse).unwrap_or(Mode::Nearest);
    let (saturates, rectifies) = (opcode.take("sat"), opcode.take("relu"));
    let (arity, function) = match format {
        Format::F64 if mode != Mode::Nearest => directed_double(opcode.name)?,
        _ => function(opcode, format, flushes)?,
    };
    Some(each_element(ty, arity, is_packed, move |inputs| {
        let value = function(inputs.map(|bits| format.decode(flush(bits))), mode);
        flush(format.encode(clamp(value, saturates, rectifies), mode))
    }))
}

/// Applies `.sat` and `.relu`.
pub(super) fn clamp(value: f64, saturates: bool, rectifies: bool) -> f64 {
    match value {
        _ if saturates && value > 0.0 => value.min(1.0),
        _ if saturates || rectifies && value <= 0.0 => 0.0,
        _ => value,
    }
}

fn each_element(
    ty: Type,
    arity: usize,
    is_packed: bool,
    element: impl Fn([u64; 3]) -> u64 + Send + Sync + 'static,
) -> Scalar {
    Scalar::new(ty, &[ty; 3][..arity], move |[a, b, c, _]| {
        let half =
            |shift: u32| (element([a, b, c].map(|bits| bits >> shift & 0xffff)) & 0xffff) << shift;
        if is_packed { half(0) | half(16) } else { element([a, b, c]) }
    })
}

fn function(opcode: &mut Opcode, format: Format, flushes: bool) -> Option<(usize, Function)> {
    let is_double = format == Format::F64;
    let is_approximate = opcode.take_any(&["approx", "full"]) == Some("approx");
    let keeps_nan = matches!(opcode.name, "min" | "max") && opcode.take("NaN");
    Some(match opcode.name {
        "add" if is_double => (2, |[a, b, _], _| a + b),
        "sub" if is_double => (2, |[a, b, _], _| a - b),
        "fma" | "mad" if is_double => (3, |[a, b, c], _| a.mul_add(b, c)),
        "add" => (2, |[a, b, _], mode| sticky_sum(a, b, mode)),
        "sub" => (2, |[a, b, _], mode| sticky_sum(a, -b, mode)),
        "fma" | "mad" => (3, |[a, b, c], mode| sticky_sum(a * b, c, mode)),
        "mul" => (2, |[a, b, _], _| a * b),
        "div" if is_approximate => (2, |[a, b, _], _| approximate_quotient(a, b)),
        "div" => (2, |[a, b, _], _| a / b),
        // These two read and write only the upper word.
        "rcp" if is_double && is_approximate => (1, |[a, ..], _| upper_word(upper_word(a).recip())),
        "rsqrt" if is_double && flushes => {
            (1, |[a, ..], _| upper_word(upper_word(a).sqrt().recip()))
        }
        "rcp" => (1, |[a, ..], _| a.recip()),
        "sqrt" => (1, |[a, ..], _| a.sqrt()),
        "rsqrt" => (1, |[a, ..], _| a.sqrt().recip()),
        "sin" => (1, |[a, ..], _| a.sin()),
        "cos" => (1, |[a, ..], _| a.cos()),
        "lg2" => (1, |[a, ..], _| a.log2()),
        "ex2" => (1, |[a, ..], _| a.exp2()),
        "tanh" => (1, |[a, ..], _| a.tanh()),
        "min" if keeps_nan => {
            (2, |[a, b, _], _| if a.is_nan() || b.is_nan() { f64::NAN } else { minimum(a, b) })
        }
        "max" if keeps_nan => {
            (2, |[a, b, _], _| if a.is_nan() || b.is_nan() { f64::NAN } else { maximum(a, b) })
        }
        "min" => (2, |[a, b, _], _| minimum(a, b)),
        "max" => (2, |[a, b, _], _| maximum(a, b)),
        _ => return None,
    })
}

fn directed_double(name: &str) -> Option<(usize, Function)> {
    fn soft(inputs: [f64; 3], mode: Mode, operation: fn([Double; 3], Round) -> Double) -> f64 {
        let round = match mode {
            Mode::Nearest => Round::NearestTiesToEven,
            Mode::NearestAway => Round::NearestTiesToAway,
            Mode::Zero => Round::TowardZero,
            Mode::Down => Round::TowardNegative,
            Mode::Up => Round::TowardPositive,
        };
        let result =
            operation(inputs.map(|value| Double::from_bits(value.to_bits().into())), round);
        f64::from_bits(result.to_bits() as u64)
    }
    Some(match name {
        "add" => (2, |inputs, mode| soft(inputs, mode, |[a, b, _], round| a.add_r(b, round).value)),
        "sub" => (2, |inputs, mode| soft(inputs, mode, |[a, b, _], round| a.sub_r(b, round).value)),
        "mul" => (2, |inputs, mode| soft(inputs, mode, |[a, b, _], round| a.mul_r(b, round).value)),
        "div" => (2, |inputs, mode| soft(inputs, mode, |[a, b, _], round| a.div_r(b, round).value)),
        "rcp" => (1, |[a, ..], mode| {
            soft([1.0, a, 0.0], mode, |[a, b, _], round| a.div_r(b, round).value)
        }),
        "fma" | "mad" => (3, |inputs, mode| {
            soft(inputs, mode, |[a, b, c], round| a.mul_add_r(b, c, round).value)
        }),
        "sqrt" => (1, |[a, ..], mode| double_sqrt(a, mode)),
        _ => return None,
    })
}

/// The reciprocal of a very large divisor is flushed to zero.
#[inline(always)]
pub(super) fn approximate_quotient(a: f64, b: f64) -> f64 {
    if b.abs() > 2f64.powi(126) { a * 0f64.copysign(b) } else { a / b }
}

fn upper_word(value: f64) -> f64 {
    if value.is_nan() { f64::NAN } else { f64::from_bits(value.to_bits() >> 32 << 32) }
}

/// Prefers a number to a NaN, and orders the zeros.
#[inline(always)]
pub(super) fn minimum(a: f64, b: f64) -> f64 {
    if a == b { f64::from_bits(a.to_bits() | b.to_bits()) } else { a.min(b) }
}

#[inline(always)]
pub(super) fn maximum(a: f64, b: f64) -> f64 {
    if a == b { f64::from_bits(a.to_bits() & b.to_bits()) } else { a.max(b) }
}
