//! Comparison and selection.

use std::cmp::Ordering;

use super::Scalar;
use super::rounding::{Format, Mode};
use crate::opcode::Opcode;
use crate::types::Type;

// A comparison is the set of outcomes for which it holds.
const LESS: u8 = 1;
const EQUAL: u8 = 2;
const GREATER: u8 = 4;
const UNORDERED: u8 = 8;

pub(super) fn decode(opcode: &mut Opcode) -> Option<Scalar> {
    let ty = opcode.take_scalar_type()?;
    match opcode.name {
        "selp" => {
            Some(Scalar::new(ty, &[ty, ty, Type::Pred], |[a, b, c, _]| if c != 0 { a } else { b }))
        }
        "slct" => {
            let (selector, flushes) = (opcode.take_scalar_type()?, opcode.take("ftz"));
            Some(Scalar::new(ty, &[ty, ty, selector], move |[a, b, c, _]| {
                if outcome(selector, flushes, c, 0) & (EQUAL | GREATER) != 0 { a } else { b }
            }))
        }
        "testp" => classify(opcode, ty),
        "setp" => compare(opcode, Type::Pred, ty),
        _ => {
            let source = opcode.take_scalar_type()?;
            compare(opcode, ty, source)
        }
    }
}

/// `set`, and the first result of `setp`.
fn compare(opcode: &mut Opcode, result: Type, source: Type) -> Option<Scalar> {
    let wanted = opcode.take_with(outcomes)?;
    let flushes = opcode.take("ftz");
    let logic = opcode.take_any(&["and", "or", "xor"]);
    let combine: fn(bool, bool) -> bool = match logic {
        Some("and") => |a, b| a & b,
        Some("or") => |a, b| a | b,
        _ => |a, b| a ^ b,
    };
    let is_packed = matches!(source, Type::F16x2 | Type::Bf16x2);
    let truth = match Format::of(result) {
        Some((format, _)) => format.encode(1.0, Mode::Nearest),
        None if is_packed => 0xffff,
        None => u64::MAX,
    };
    let sources = &[source, source, Type::Pred][..2 + usize::from(logic.is_some())];
    Some(Scalar::new(result, sources, move |[a, b, c, _]| {
        let test = |a, b| {
            if combine(outcome(source, flushes, a, b) & wanted != 0, c != 0) { truth } else { 0 }
        };
        if is_packed {
            test(a & 0xffff, b & 0xffff) | test(a >> 16, b >> 16) << 16
        } else {
            test(a, b)
        }
    }))
}

fn outcomes(comparison: &str) -> Option<u8> {
    let ordered = |name| match name {
        "eq" => Some(EQUAL),
        "ne" => Some(LESS | GREATER),
        "lt" | "lo" => Some(LESS),
        "le" | "ls" => Some(LESS | EQUAL),
        "gt" | "hi" => Some(GREATER),
        "ge" | "hs" => Some(GREATER | EQUAL),
        _ => None,
    };
    match comparison {
        "num" => Some(LESS | EQUAL | GREATER),
        "nan" => Some(UNORDERED),
        _ => ordered(comparison)
            .or_else(|| Some(ordered(comparison.strip_suffix('u')?)? | UNORDERED)),
    }
}

fn outcome(ty: Type, flushes: bool, a: u64, b: u64) -> u8 {
    let ordering = match Format::of(ty) {
        Some((format, _)) => {
            let value = |bits| format.decode(if flushes { format.flush(bits) } else { bits });
            value(a).partial_cmp(&value(b))
        }
        None => Some(ty.integer(a).cmp(&ty.integer(b))),
    };
    match ordering {
        Some(Ordering::Less) => LESS,
        Some(Ordering::Equal) => EQUAL,
        Some(Ordering::Greater) => GREATER,
        None => UNORDERED,
    }
}

fn classify(opcode: &mut Opcode, ty: Type) -> Option<Scalar> {
    let (format, _) = Format::of(ty)?;
    let test = opcode.take_with::<fn(f64, Format) -> bool>(|class| match class {
        "finite" => Some(|value, _| value.is_finite()),
        "infinite" => Some(|value, _| value.is_infinite()),
        "number" => Some(|value, _| !value.is_nan()),
        "notanumber" => Some(|value, _| value.is_nan()),
        // PTX counts the zeros as normal.
        "normal" => Some(|value, format| value.is_finite() && !format.is_subnormal(value)),
        "subnormal" => Some(|value, format| format.is_subnormal(value)),
        _ => None,
    })?;
    Some(Scalar::new(Type::Pred, &[ty], move |[a, ..]| test(format.decode(a), format).into()))
}
