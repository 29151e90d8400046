//! The error of a float instruction's result.
//!
//! Each formula takes the result away from the leading part first, and adds what a double loses in a sum or
//! a product, which is itself exactly a double. So they serve for doubles as for narrower formats.

use super::term::{Element, Precise, Tracked};
use crate::operation::{Operation, Verb};
use crate::types::Type;

/// Gives `result` its terms.
pub(super) fn follow(operation: Operation, operands: &[Tracked; 4], result: &mut Tracked) {
    if operation.is_directed {
        return;
    }
    let is_packed = matches!(operation.result, Type::F16x2 | Type::Bf16x2);
    for (index, element) in Element::all(operation.result).enumerate() {
        let value = element.value(result.bits);
        let mut error = if operation.verb == Verb::Convert {
            // Of two floats, the first becomes the upper half.
            let operand = &operands[if is_packed { 1 - index } else { 0 }];
            let source = converted(operation.source, operand);
            (source.value - value) + source.error
        } else {
            let inputs = [0, 1, 2].map(|number| element.read(&operands[number]));
            if is_rounding_trick(operation, inputs) {
                continue;
            }
            error_of(operation.verb, inputs, value)
        };
        if error.is_finite() && (operation.saturates || operation.rectifies) {
            let most = if operation.saturates { 1.0 } else { f64::INFINITY };
            error = error.max(-value).min(most - value);
        }
        element.set_error(result, error);
    }
}

fn converted(ty: Type, operand: &Tracked) -> Precise {
    if let Some(element) = Element::all(ty).next() {
        return element.read(operand);
    }
    let integer = ty.integer(ty.extend(operand.bits));
    let value = integer as f64;
    Precise { value, error: (integer - value as i128) as f64 }
}

/// Adding 1.5 × 2^23 or 1.5 × 2^52 rounds to an integer on purpose. The constant is known by its value,
/// since it often comes in a register.
fn is_rounding_trick(operation: Operation, [a, b, c]: [Precise; 3]) -> bool {
    let constant = match operation.result {
        Type::F32 => 1.5 * f64::from(1 << 23),
        Type::F64 => 1.5 * (1u64 << 52) as f64,
        _ => return false,
    };
    // Its low bits may hold the bias of an exponent.
    let is_constant =
        |x: Precise| x.error == 0.0 && (0.0..4096.0).contains(&(x.value.abs() - constant));
    match operation.verb {
        Verb::Add | Verb::Subtract => is_constant(a) || is_constant(b),
        Verb::MultiplyAdd => is_constant(c),
        _ => false,
    }
}

fn error_of(verb: Verb, [a, b, c]: [Precise; 3], result: f64) -> f64 {
    const ONE: Precise = Precise { value: 1.0, error: 0.0 };
    let beyond_result = |x: Precise| (x.value - result) + x.error;
    match verb {
        Verb::Add => sum_error(a, b, result),
        Verb::Subtract => sum_error(a, negated(b), result),
        Verb::Multiply => beyond_result(product(a, b)),
        Verb::MultiplyAdd => sum_error(product(a, b), c, result),
        Verb::Divide => quotient_error(a, b, result),
        Verb::Reciprocal => quotient_error(ONE, a, result),
        Verb::SquareRoot => beyond_result(square_root(a)),
        Verb::ReciprocalSquareRoot => quotient_error(ONE, square_root(a), result),
        Verb::Minimum => beyond_result(a).min(beyond_result(b)),
        Verb::Maximum => beyond_result(a).max(beyond_result(b)),
        Verb::Negate => beyond_result(negated(a)),
        Verb::Absolute => beyond_result(absolute(a)),
        Verb::CopySign if a.value.is_sign_negative() => beyond_result(negated(absolute(b))),
        Verb::CopySign => beyond_result(absolute(b)),
        // No instruction computes these in double, so a double is precise enough.
        Verb::Exp2 => (a.value + a.error).exp2() - result,
        Verb::Log2 => (a.value + a.error).log2() - result,
        Verb::Sine => (a.value + a.error).sin() - result,
        Verb::Cosine => (a.value + a.error).cos() - result,
        Verb::Tanh => (a.value + a.error).tanh() - result,
        _ => 0.0,
    }
}

pub(super) fn sum_error(a: Precise, b: Precise, result: f64) -> f64 {
    let sum = a.value + b.value;
    let part_of_b = sum - a.value;
    let lost = (a.value - (sum - part_of_b)) + (b.value - part_of_b);
    (sum - result) + lost + (a.error + b.error)
}

fn product(a: Precise, b: Precise) -> Precise {
    let value = a.value * b.value;
    let lost = a.value.mul_add(b.value, -value);
    Precise { value, error: lost + a.value * b.error + a.error * (b.value + b.error) }
}

fn quotient_error(a: Precise, b: Precise, result: f64) -> f64 {
    let remainder = (-result).mul_add(b.value, a.value) + a.error - result * b.error;
    remainder / (b.value + b.error)
}

fn square_root(a: Precise) -> Precise {
    let value = a.value.sqrt();
    let remainder = (-value).mul_add(value, a.value) + a.error;
    Precise { value, error: remainder / (value + (a.value + a.error).sqrt()) }
}

fn negated(a: Precise) -> Precise {
    Precise { value: -a.value, error: -a.error }
}

fn absolute(a: Precise) -> Precise {
    if a.value + a.error < 0.0 { negated(a) } else { a }
}
