//! Machine arithmetic as polynomials.
//!
//! A polynomial stands for a value read as a signed number. Sums and products of 32 bits or more are
//! taken not to overflow, unless their constants make it plain that they do, as in a hash.

use super::{Cond, Kind, Operation, Poly, Range, Variation};
use crate::ir::{Binary, Predicate};

/// Stands for a size or an iteration count when only a sign is in question.
const ORDINARY: Range = Range { low: 0, high: 1 << 20 };

pub(super) fn binary(operator: Binary, a: Poly, b: Poly, bits: u32) -> Poly {
    let read =
        |poly: &Poly, signed| if signed { as_signed(poly, bits) } else { as_unsigned(poly, bits) };
    let both = |operation, signed| apply(operation, read(&a, signed), read(&b, signed));
    let result = match operator {
        Binary::Add => a + b,
        Binary::Sub => a - b,
        Binary::Mul => a * b,
        Binary::Shl => a * apply(Operation::Shift, 1.into(), b),
        Binary::Div { signed: true } => both(Operation::Quotient, true),
        Binary::Div { signed: false } => both(Operation::Floor, false),
        Binary::Rem { signed: true } => both(Operation::Remainder, true),
        Binary::Rem { signed: false } => both(Operation::Modulo, false),
        Binary::Shr { signed } => {
            apply(Operation::Floor, read(&a, signed), apply(Operation::Shift, 1.into(), b))
        }
        Binary::Min { signed } => both(Operation::Min, signed),
        Binary::Max { signed } => both(Operation::Max, signed),
        Binary::And | Binary::Or | Binary::Xor if bits == 1 => {
            let (a, b) = (Cond::non_zero(a), Cond::non_zero(b));
            let only = |a: &Cond, b: &Cond| Cond::all([a.clone(), !b.clone()]);
            return match operator {
                Binary::And => Cond::all([a, b]).flag(),
                Binary::Or => Cond::any([a, b]).flag(),
                _ => Cond::any([only(&a, &b), only(&b, &a)]).flag(),
            };
        }
        Binary::And => and(a, b),
        Binary::Or => a.clone() + &b - and(a, b),
        Binary::Xor => a.clone() + &b - and(a, b) * 2,
    };
    if bits < 32 || result.as_constant().is_some() { wrap(result, bits) } else { result }
}

/// `first_iteration` is set for a loop's exit test, whose variable leaves before it wraps.
pub(super) fn compare(
    predicate: Predicate,
    a: &Poly,
    b: &Poly,
    bits: u32,
    first_iteration: Variation,
) -> Cond {
    let (a, b) = (as_signed(a, bits), as_signed(b, bits));
    let (gap, signed) = match predicate {
        Predicate::Equal => return !Cond::non_zero(a - b),
        Predicate::NotEqual => return Cond::non_zero(a - b),
        Predicate::Less { signed } => (1, signed),
        Predicate::LessOrEqual { signed } => (0, signed),
    };
    let ordered = Cond::non_negative(b.clone() - &a - gap);
    if signed || [&a, &b].iter().all(|poly| !may_be_negative(poly, first_iteration)) {
        return ordered;
    }
    // Read without sign, a negative number is above all the others.
    let (a_small, b_large) = (Cond::non_negative(a), !Cond::non_negative(b));
    Cond::any([
        Cond::all([a_small.clone(), b_large.clone()]),
        Cond::all([ordered, Cond::any([a_small, b_large])]),
    ])
}

pub(super) fn select(cond: Cond, a: Poly, b: Poly) -> Poly {
    let difference = a.clone() - &b;
    let is_flag = |poly: &Poly| poly.range().within(Range::new(0, 1));
    match &cond {
        _ if cond == Cond::TRUE || a == b => a,
        _ if cond == Cond::FALSE => b,
        _ if is_flag(&a) && is_flag(&b) => {
            let (a, b) = (Cond::non_zero(a), Cond::non_zero(b));
            Cond::any([Cond::all([cond.clone(), a]), Cond::all([!cond, b])]).flag()
        }
        Cond::NonNegative(test)
            if matches!((difference.clone() - test).as_constant(), Some(0 | 1)) =>
        {
            apply(Operation::Max, a, b)
        }
        Cond::NonNegative(test) if matches!((-difference - test).as_constant(), Some(0 | 1)) => {
            apply(Operation::Min, a, b)
        }
        _ => {
            // What both sides share stays outside, where strides can see it.
            let (shared, _) = a.partition(|term, factor| b.terms().any(|it| it == (term, factor)));
            shared.clone() + Kind::Select(cond, a - &shared, b - &shared)
        }
    }
}

/// The value of the low `bits` bits, read as a signed number; a single bit reads as 0 or 1.
pub(super) fn wrap(poly: Poly, bits: u32) -> Poly {
    let range = Range::signed(bits);
    if poly.range().within(range) {
        return poly;
    }
    apply(Operation::Modulo, poly - range.low, (range.high - range.low + 1).into()) + range.low
}

pub(super) fn zero_extend(poly: Poly, bits: u32) -> Poly {
    // A wide index that wraps below zero would be far out of bounds, so it can stay affine.
    match bits < 32 || poly.as_constant().is_some() || overflows(&poly, bits) {
        true => apply(Operation::Modulo, poly, (1 << bits).into()),
        false => poly,
    }
}

pub(crate) fn apply(operation: Operation, a: Poly, b: Poly) -> Poly {
    let (a_range, b_range) = (a.range(), b.range());
    if let (Some(a), Some(b)) = (a.as_constant(), b.as_constant())
        && let Some(result) = operation.apply(a, b)
    {
        return result.into();
    }
    let natural = a_range.low >= 0 && b_range.low >= 0;
    let gap = || (a.clone() - &b).range();
    match (operation, b.as_constant()) {
        (Operation::Quotient, Some(divisor)) if let Some(exact) = a.divided_exactly(divisor) => {
            exact
        }
        (Operation::Quotient, _) if natural => apply(Operation::Floor, a, b),
        (Operation::Remainder, _) if natural => apply(Operation::Modulo, a, b),
        (Operation::Floor | Operation::Modulo, Some(divisor @ 1..)) => {
            divide(operation, &a, divisor)
        }
        (Operation::Min, _) if gap().high <= 0 => a,
        (Operation::Min, _) if gap().low >= 0 => b,
        (Operation::Max, _) if gap().high <= 0 => b,
        (Operation::Max, _) if gap().low >= 0 => a,
        _ => Kind::Operation(operation, a, b).into(),
    }
}

/// Recognises `(i/n)*n + i%n` as `i`.
pub(crate) fn rejoin_quotients(poly: Poly) -> Poly {
    let expanded = poly.substitute(|atom| {
        let (quotient, a, b) = match atom.kind() {
            Kind::Operation(Operation::Modulo, a, b) => (Operation::Floor, a, b),
            Kind::Operation(Operation::Remainder, a, b) => (Operation::Quotient, a, b),
            _ => return None,
        };
        Some(a.clone() - apply(quotient, a.clone(), b.clone()) * b)
    });
    let divisions =
        |poly: &Poly| poly.atoms().filter(|it| matches!(it.kind(), Kind::Operation(..))).count();
    if divisions(&expanded) < divisions(&poly) && !expanded.is_unwieldy() { expanded } else { poly }
}

fn divide(operation: Operation, dividend: &Poly, divisor: i128) -> Poly {
    let (multiple, rest) = dividend.partition(|_, coefficient| coefficient % divisor == 0);
    let whole = multiple.divided_exactly(divisor).unwrap_or_default();
    let range = rest.range();
    let carry =
        Some(range.low.div_euclid(divisor)).filter(|&it| it == range.high.div_euclid(divisor));
    match (operation, carry, rest.as_atom().map(|atom| atom.kind())) {
        (Operation::Floor, Some(carry), _) => whole + carry,
        (Operation::Floor, None, _) => whole + Kind::Operation(operation, rest, divisor.into()),
        (_, Some(carry), _) => rest - carry * divisor,
        (_, None, Some(Kind::Operation(Operation::Modulo, inner, modulus)))
            if modulus.as_constant().is_some_and(|modulus| modulus % divisor == 0) =>
        {
            divide(operation, inner, divisor)
        }
        _ => Kind::Operation(operation, rest, divisor.into()).into(),
    }
}

/// A mask that is one run of bits is a difference of remainders, which isl understands.
fn and(a: Poly, b: Poly) -> Poly {
    let (a, b) = if a.as_constant().is_some() { (b, a) } else { (a, b) };
    let low_bits = |count: u32| apply(Operation::Modulo, a.clone(), (1 << count).into());
    let disjoint = |low: &Poly, high: &Poly| {
        let free_bits = high.content().trailing_zeros().min(64);
        low.range().within(Range::new(0, (1 << free_bits) - 1))
    };
    match b.as_constant().and_then(|mask| i64::try_from(mask).ok()) {
        _ if disjoint(&a, &b) || disjoint(&b, &a) => 0.into(),
        Some(mask @ ..=-1) if mask >> mask.trailing_zeros() == -1 => {
            a.clone() - low_bits(mask.trailing_zeros())
        }
        Some(mask @ 1..)
            if mask.leading_zeros() + mask.count_ones() + mask.trailing_zeros() == 64 =>
        {
            low_bits(64 - mask.leading_zeros()) - low_bits(mask.trailing_zeros())
        }
        _ => apply(Operation::And, a, b),
    }
}

fn as_signed(poly: &Poly, bits: u32) -> Poly {
    if overflows(poly, bits) { wrap(poly.clone(), bits) } else { poly.clone() }
}

fn as_unsigned(poly: &Poly, bits: u32) -> Poly {
    match bits < 32 || may_be_negative(poly, Variation::default()) || overflows(poly, bits) {
        true => apply(Operation::Modulo, poly.clone(), (1 << bits).into()),
        false => poly.clone(),
    }
}

/// Whether small arguments and a few iterations are enough to overflow.
fn overflows(poly: &Poly, bits: u32) -> bool {
    let small = |kind: &Kind| match kind {
        Kind::Index { extent, .. } => Some(Range::new(0, (extent - 1).min(1023))),
        Kind::Iteration(_) => Some(Range::new(0, 15)),
        Kind::Operation(Operation::Shift, ..) => Some(Range::only(1)),
        Kind::Operation(..) | Kind::Select(..) | Kind::Flag(_) => None,
        _ => Some(Range::new(0, 2)),
    };
    !poly.range_given(&small).within(Range::signed(bits))
}

/// Arguments that are read without sign are sizes, and sizes are not negative.
fn may_be_negative(poly: &Poly, first_iteration: Variation) -> bool {
    let variation = poly.variation();
    if variation.is_uniform() && variation.meets(Variation::SYMBOLS) {
        return false;
    }
    let in_exit_test = first_iteration != Variation::default();
    let ordinary = |kind: &Kind| match kind {
        Kind::Iteration(of) if of.variation().meets(first_iteration) => Some(Range::only(0)),
        Kind::Argument { .. } => Some(Range::new(1, ORDINARY.high)),
        Kind::Loaded { .. } | Kind::Opaque { .. } if in_exit_test => Some(ORDINARY),
        _ => None,
    };
    poly.range_given(&ordinary).low < 0
}
