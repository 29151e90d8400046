//! What the active lanes of an operand hold, for a launch's coverage.

use multiversion::multiversion;

use crate::alu::rounding::Format;
use crate::coverage::Coverage;
use crate::lanes::{Lanes, Mask, first_lane, join, lanes_of};
use crate::types::Type;

#[derive(Clone, Copy)]
pub(super) struct Seen {
    /// The least value and the greatest.
    pub(super) range: [f64; 2],
    pub(super) has_non_finite: bool,
}

impl Seen {
    pub(super) const NOTHING: Self =
        Self { range: [f64::INFINITY, f64::NEG_INFINITY], has_non_finite: false };
}

/// Both operands, and how they stood to each other.
#[multiversion(targets("x86_64+avx2"))]
pub(super) fn compare_integers(a: &Lanes, b: &Lanes, active: Mask) -> ([Seen; 2], u8) {
    let (a, b) = (only_active(a, active), only_active(b, active));
    let (mut a_range, mut b_range) = ([i32::MAX, i32::MIN], [i32::MAX, i32::MIN]);
    let (mut less, mut equal, mut greater) = (0, 0, 0);
    for (&a, &b) in a.iter().zip(b.iter()) {
        let (a, b) = (a as i32, b as i32);
        a_range = [a_range[0].min(a), a_range[1].max(a)];
        b_range = [b_range[0].min(b), b_range[1].max(b)];
        less |= u32::from(a < b);
        equal |= u32::from(a == b);
        greater |= u32::from(a > b);
    }
    let seen = |[least, most]: [i32; 2]| Seen {
        range: [least.into(), most.into()],
        has_non_finite: false,
    };
    ([seen(a_range), seen(b_range)], sides(less != 0, equal != 0, greater != 0))
}

/// The same for floats, which leave a NaN out of their range.
#[multiversion(targets("x86_64+avx2"))]
pub(super) fn compare_floats(a: &Lanes, b: &Lanes, active: Mask) -> ([Seen; 2], u8) {
    let (a, b) = (only_active(a, active), only_active(b, active));
    let (mut less, mut equal, mut greater) = (0, 0, 0);
    for (&a, &b) in a.iter().zip(b.iter()) {
        let (a, b) = (f32::from_bits(a), f32::from_bits(b));
        less |= u32::from(a < b);
        equal |= u32::from(a == b);
        greater |= u32::from(a > b);
    }
    ([seen_floats(&a), seen_floats(&b)], sides(less != 0, equal != 0, greater != 0))
}

#[inline(always)]
fn seen_floats(values: &Lanes) -> Seen {
    // Integers in the order of the floats, since their minimum needs no branch. It is its own inverse.
    let ordered = |bits: i32| bits ^ (bits >> 31 & i32::MAX);
    let infinity = f32::INFINITY.to_bits() as i32;
    let (mut least, mut most, mut largest) = (infinity, ordered(infinity | i32::MIN), 0);
    for &bits in values.iter() {
        let (key, magnitude) = (ordered(bits as i32), bits as i32 & i32::MAX);
        least = least.min(if magnitude > infinity { i32::MAX } else { key });
        most = most.max(if magnitude > infinity { i32::MIN } else { key });
        largest = largest.max(magnitude);
    }
    let value = |key: i32| f64::from(f32::from_bits(ordered(key) as u32));
    Seen { range: [value(least), value(most)], has_non_finite: largest >= infinity }
}

/// The same for any type. Each operand is its low word and its high one.
pub(super) fn compare_numbers(
    ty: Type,
    operands: [[&Lanes; 2]; 2],
    active: Mask,
) -> ([Seen; 2], u8) {
    let format = Format::of(ty);
    let value = |[low, high]: [&Lanes; 2], lane: usize| match &format {
        _ if ty == Type::F64 => f64::from_bits(join(low[lane], high[lane])),
        Some((format, _)) => format.decode(ty.extend(join(low[lane], high[lane]))),
        None => ty.extend(join(low[lane], high[lane])) as i64 as f64,
    };
    let (mut seen, mut all_sides) = ([Seen::NOTHING; 2], 0);
    for lane in lanes_of(active) {
        let [a, b]: [f64; 2] = [value(operands[0], lane), value(operands[1], lane)];
        for (Seen { range: [least, most], has_non_finite }, value) in seen.iter_mut().zip([a, b]) {
            (*least, *most) = (least.min(value), most.max(value));
            *has_non_finite |= !value.is_finite();
        }
        all_sides |= sides(a < b, a == b, a > b);
    }
    (seen, all_sides)
}

/// Of signed 32-bit values.
#[multiversion(targets("x86_64+avx2"))]
pub(super) fn largest_magnitude(values: &Lanes, active: Mask) -> u32 {
    only_active(values, active).iter().fold(0, |most, &it| most.max((it as i32).unsigned_abs()))
}

/// The other lanes repeat the first active one.
#[inline(always)]
fn only_active(values: &Lanes, active: Mask) -> Lanes {
    let mut result = Lanes::splat(values[first_lane(active)]);
    result.assign(values, active);
    result
}

#[inline(always)]
fn sides(is_less: bool, is_equal: bool, is_greater: bool) -> u8 {
    (u8::from(is_less) * Coverage::LESS)
        | (u8::from(is_equal) * Coverage::EQUAL)
        | (u8::from(is_greater) * Coverage::GREATER)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn all_lanes_at_once_see_what_one_after_another_does(a in (-3..3_i32, -3..3_i32), b: [u32; 32], active in 1..=u32::MAX) {
            let (a, b) = (Lanes::from_fn(|lane| [a.0, a.1][lane % 2] as u32), Lanes(b.map(|it| (it as i32 % 4) as u32)));
            let (quick, quick_sides) = compare_integers(&a, &b, active);
            let (plain, plain_sides) = compare_numbers(Type::Signed(32), [[&a; 2], [&b; 2]], active);
            prop_assert_eq!((quick.map(|it| it.range), quick_sides), (plain.map(|it| it.range), plain_sides));
        }

        #[test]
        fn so_do_floats(a: [u8; 32], b: [u8; 32], active in 1..=u32::MAX) {
            let values = [f32::NAN, f32::INFINITY, -1.5, 0.0, 2.0, 2.0, 7.0];
            let [a, b] = [a, b].map(|it| Lanes(it.map(|at| values[usize::from(at) % 7].to_bits())));
            let facts = |(seen, sides): ([Seen; 2], u8)| (seen.map(|it| (it.range, it.has_non_finite)), sides);
            let plain = compare_numbers(Type::F32, [[&a; 2], [&b; 2]], active);
            prop_assert_eq!(facts(compare_floats(&a, &b, active)), facts(plain));
        }
    }
}
