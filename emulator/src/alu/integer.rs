//! Integer arithmetic.

use super::Scalar;
use crate::opcode::Opcode;
use crate::types::Type;

pub(super) fn decode(opcode: &mut Opcode, ty: Type) -> Option<Scalar> {
    let value = move |bits| ty.integer(bits);
    let saturates = matches!(opcode.name, "add" | "sub") && opcode.take("sat");
    let floor =
        if matches!(opcode.name, "min" | "max") && opcode.take("relu") { 0 } else { i128::MIN };
    let pair = &[ty, ty];
    Some(match opcode.name {
        "add" if saturates => {
            Scalar::new(ty, pair, move |[a, b, ..]| ty.saturate(value(a) + value(b)))
        }
        "sub" if saturates => {
            Scalar::new(ty, pair, move |[a, b, ..]| ty.saturate(value(a) - value(b)))
        }
        "add" => Scalar::new(ty, pair, |[a, b, ..]| a.wrapping_add(b)),
        "sub" => Scalar::new(ty, pair, |[a, b, ..]| a.wrapping_sub(b)),
        "mul" | "mad" | "mul24" | "mad24" => multiply(opcode, ty)?,
        // PTX leaves division by zero to the machine, which gives all ones.
        "div" => Scalar::new(ty, pair, move |[a, b, ..]| {
            value(a).checked_div(value(b)).unwrap_or(-1) as u64
        }),
        "rem" => Scalar::new(ty, pair, move |[a, b, ..]| {
            value(a).checked_rem(value(b)).unwrap_or(-1) as u64
        }),
        "abs" => Scalar::new(ty, &[ty], move |[a, ..]| value(a).unsigned_abs() as u64),
        "neg" => Scalar::new(ty, &[ty], |[a, ..]| a.wrapping_neg()),
        "min" => Scalar::new(ty, pair, move |[a, b, ..]| value(a).min(value(b)).max(floor) as u64),
        "max" => Scalar::new(ty, pair, move |[a, b, ..]| value(a).max(value(b)).max(floor) as u64),
        "sad" => Scalar::new(ty, &[ty; 3], move |[a, b, c, _]| {
            c.wrapping_add(value(a).abs_diff(value(b)) as u64)
        }),
        "dp4a" | "dp2a" => dot_product(opcode, ty)?,
        _ => return None,
    })
}

fn multiply(opcode: &mut Opcode, ty: Type) -> Option<Scalar> {
    let part = opcode.take_any(&["lo", "hi", "wide"])?;
    let is_24_bit = opcode.name.ends_with("24");
    let with_width = |bits| if ty.is_signed() { Type::Signed(bits) } else { Type::Unsigned(bits) };
    let factor = if is_24_bit { with_width(24) } else { ty };
    let (result, shift) = match part {
        "lo" => (ty, 0),
        "hi" => (ty, if is_24_bit { 16 } else { ty.bits() }),
        _ if ty.bits() <= 32 => (with_width(ty.bits() * 2), 0),
        _ => return None,
    };
    let saturates = part == "hi" && opcode.take("sat");
    let sources = &[factor, factor, result][..if opcode.name.starts_with("mad") { 3 } else { 2 }];
    Some(Scalar::new(result, sources, move |[a, b, c, _]| {
        let sum = (ty.integer(a).wrapping_mul(ty.integer(b)) >> shift).wrapping_add(ty.integer(c));
        if saturates { ty.saturate(sum) } else { sum as u64 }
    }))
}

fn dot_product(opcode: &mut Opcode, left: Type) -> Option<Scalar> {
    let right = opcode.take_scalar_type()?;
    let (terms, first_byte) = match opcode.name {
        "dp4a" => (4, 0),
        _ => (2, if opcode.take_any(&["lo", "hi"])? == "hi" { 2 } else { 0 }),
    };
    let field = |ty: Type, word: u64, bits: u32, index: u32| {
        if ty.is_signed() { Type::Signed(bits) } else { Type::Unsigned(bits) }
            .extend(word >> (bits * index))
    };
    Some(Scalar::new(Type::U32, &[Type::U32; 3], move |[a, b, c, _]| {
        (0..terms)
            .map(|term| {
                field(left, a, 32 / terms, term).wrapping_mul(field(right, b, 8, first_byte + term))
            })
            .fold(c, u64::wrapping_add)
    }))
}

/// The sum and the carry out of `add.cc` and its kin. Both take the carry in as their last source.
pub(crate) fn with_carry(opcode: &mut Opcode) -> Option<[Scalar; 2]> {
    let ty = opcode.take_scalar_type().filter(|ty| !ty.is_float())?;
    let (multiplies, subtracts) = (opcode.name.starts_with("mad"), opcode.name.starts_with("sub"));
    let shift = if multiplies && opcode.take_any(&["lo", "hi"])? == "hi" { ty.bits() } else { 0 };
    let unsigned = move |value: u64| i128::from(Type::Unsigned(ty.bits()).extend(value));
    let exact = move |[a, b, c, d]: [u64; 4]| {
        if multiplies {
            let product = ty.integer(a).wrapping_mul(ty.integer(b)) >> shift;
            unsigned(product as u64) + unsigned(c) + i128::from(d)
        } else if subtracts {
            unsigned(a) - unsigned(b) - i128::from(c)
        } else {
            unsigned(a) + unsigned(b) + i128::from(c)
        }
    };
    let sources = &[ty, ty, ty, Type::Pred][usize::from(!multiplies)..];
    Some([
        Scalar::new(ty, sources, move |inputs| exact(inputs) as u64),
        Scalar::new(Type::Pred, sources, move |inputs| (exact(inputs) >> ty.bits() != 0).into()),
    ])
}
