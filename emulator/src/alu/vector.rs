//! 32-lane forms of the instructions that inner loops are made of.

use multiversion::multiversion;

use super::Compute;
use super::float::{approximate_quotient, maximum, minimum};
use super::rounding::{Mode, sticky_sum};
use crate::lanes::{Lanes, Mask, WARP_SIZE, join};
use crate::program::Row;

pub(super) fn find(opcode: &str) -> Option<Compute> {
    match opcode.strip_prefix("setp.") {
        Some(comparison) => compare(comparison),
        None => integer(opcode)
            .or_else(|| float(opcode))
            .or_else(|| fast_math(opcode))
            .or_else(|| convert(opcode)),
    }
}

fn integer(opcode: &str) -> Option<Compute> {
    Some(match opcode {
        "add.s32" | "add.u32" => binary(u32::wrapping_add),
        "sub.s32" | "sub.u32" => binary(u32::wrapping_sub),
        "add.s64" | "add.u64" => binary(|a: Halves, b: Halves| {
            let low = a.0.wrapping_add(b.0);
            Halves(low, a.1.wrapping_add(b.1).wrapping_add(u32::from(low < a.0)))
        }),
        "sub.s64" | "sub.u64" => binary(u64::wrapping_sub),
        "mul.lo.s32" | "mul.lo.u32" => binary(u32::wrapping_mul),
        "mul.lo.s64" | "mul.lo.u64" => binary(u64::wrapping_mul),
        "mul.hi.s32" => binary(|a: i32, b: i32| ((i64::from(a) * i64::from(b)) >> 32) as i32),
        "mul.hi.u32" => binary(|a: u32, b: u32| ((u64::from(a) * u64::from(b)) >> 32) as u32),
        "mul.wide.s32" => binary(|a: i32, b: i32| i64::from(a) * i64::from(b)),
        "mul.wide.u32" => binary(|a: u32, b: u32| u64::from(a) * u64::from(b)),
        "mad.lo.s32" | "mad.lo.u32" => {
            ternary(|a: u32, b: u32, c: u32| a.wrapping_mul(b).wrapping_add(c))
        }
        "div.s32" => binary(|a: i32, b: i32| if b == 0 { -1 } else { a.wrapping_div(b) }),
        "rem.s32" => binary(|a: i32, b: i32| if b == 0 { -1 } else { a.wrapping_rem(b) }),
        "div.u32" => binary(|a: u32, b: u32| a.checked_div(b).unwrap_or(u32::MAX)),
        "rem.u32" => binary(|a: u32, b: u32| a.checked_rem(b).unwrap_or(u32::MAX)),
        "neg.s32" => unary(i32::wrapping_neg),
        "abs.s32" => unary(i32::wrapping_abs),
        "min.s32" => binary(i32::min),
        "max.s32" => binary(i32::max),
        "min.u32" => binary(u32::min),
        "max.u32" => binary(u32::max),
        "and.b32" | "and.b16" | "and.pred" => binary(|a: u32, b: u32| a & b),
        "or.b32" | "or.b16" | "or.pred" => binary(|a: u32, b: u32| a | b),
        "xor.b32" | "xor.b16" | "xor.pred" => binary(|a: u32, b: u32| a ^ b),
        "not.b32" | "not.b16" | "not.pred" => unary(|a: u32| !a),
        "and.b64" => binary(|a: Halves, b: Halves| Halves(a.0 & b.0, a.1 & b.1)),
        "not.b64" => unary(|a: Halves| Halves(!a.0, !a.1)),
        "min.s64" => binary(i64::min),
        "max.s64" => binary(i64::max),
        "mul.hi.u64" => binary(|a: u64, b: u64| ((u128::from(a) * u128::from(b)) >> 64) as u64),
        "mad.wide.u32" => {
            ternary(|a: u32, b: u32, c: u64| (u64::from(a) * u64::from(b)).wrapping_add(c))
        }
        "add.s16" | "add.u16" => binary(|a: u32, b: u32| a.wrapping_add(b) & 0xffff),
        "shl.b16" => binary(|a: u32, b: u32| a.unbounded_shl(b) & 0xffff),
        "shr.u16" => binary(|a: u32, b: u32| (a & 0xffff).unbounded_shr(b)),
        "shf.l.wrap.b32" => {
            ternary(|a: u32, b: u32, by: u32| (join(a, b) << (by % 32) >> 32) as u32)
        }
        "shf.r.wrap.b32" => ternary(|a: u32, b: u32, by: u32| (join(a, b) >> (by % 32)) as u32),
        "or.b64" => binary(|a: Halves, b: Halves| Halves(a.0 | b.0, a.1 | b.1)),
        "xor.b64" => binary(|a: Halves, b: Halves| Halves(a.0 ^ b.0, a.1 ^ b.1)),
        "shl.b32" => binary(u32::unbounded_shl),
        "shl.b64" => binary(u64::unbounded_shl),
        "shr.u32" => binary(u32::unbounded_shr),
        "shr.u64" => binary(u64::unbounded_shr),
        "shr.s32" => binary(i32::unbounded_shr),
        "shr.s64" => binary(i64::unbounded_shr),
        "selp.b32" | "selp.u32" | "selp.s32" | "selp.f32" | "selp.b16" | "selp.u16" => {
            ternary(|a: u32, b: u32, first: bool| if first { a } else { b })
        }
        "selp.b64" | "selp.u64" | "selp.s64" | "selp.f64" => {
            ternary(|a: Halves, b: Halves, first: bool| if first { a } else { b })
        }
        _ => return None,
    })
}

fn float(opcode: &str) -> Option<Compute> {
    Some(match opcode {
        "add.f32" | "add.rn.f32" => binary(|a: f32, b: f32| a + b),
        "sub.f32" | "sub.rn.f32" => binary(|a: f32, b: f32| a - b),
        "mul.f32" | "mul.rn.f32" => binary(|a: f32, b: f32| a * b),
        "div.rn.f32" => binary(|a: f32, b: f32| a / b),
        "fma.rn.f32" => ternary(f32::mul_add),
        // Every `expf` has one.
        "fma.rm.f32" => ternary(|a: f32, b: f32, c: f32| {
            let sum = sticky_sum(f64::from(a) * f64::from(b), c.into(), Mode::Down);
            if f64::from(sum as f32) > sum { (sum as f32).next_down() } else { sum as f32 }
        }),
        "rcp.rn.f32" => unary(f32::recip),
        "sqrt.rn.f32" => unary(f32::sqrt),
        "neg.f32" => unary(|a: u32| a ^ 1 << 31),
        "abs.f32" => unary(|a: u32| a & !(1 << 31)),
        "min.f32" => binary(|a: f32, b: f32| minimum(a.into(), b.into()) as f32),
        "max.f32" => binary(|a: f32, b: f32| maximum(a.into(), b.into()) as f32),
        "add.f64" | "add.rn.f64" => binary(|a: f64, b: f64| a + b),
        "sub.f64" | "sub.rn.f64" => binary(|a: f64, b: f64| a - b),
        "mul.f64" | "mul.rn.f64" => binary(|a: f64, b: f64| a * b),
        "div.rn.f64" => binary(|a: f64, b: f64| a / b),
        "fma.rn.f64" => ternary(f64::mul_add),
        "sqrt.rn.f64" => unary(f64::sqrt),
        "neg.f64" => unary(|a: Halves| Halves(a.0, a.1 ^ 1 << 31)),
        "abs.f64" => unary(|a: Halves| Halves(a.0, a.1 & !(1 << 31))),
        _ => return None,
    })
}

/// What the math library and `--use_fast_math` are made of.
fn fast_math(opcode: &str) -> Option<Compute> {
    fn rounded(function: impl Fn(f64) -> f64 + Copy + Send + Sync + 'static) -> Compute {
        unary(move |a: Flushed| Flushed(function(a.0.into()) as f32))
    }
    Some(match opcode {
        "add.ftz.f32" => binary(|a: Flushed, b: Flushed| Flushed(a.0 + b.0)),
        "sub.ftz.f32" => binary(|a: Flushed, b: Flushed| Flushed(a.0 - b.0)),
        "mul.ftz.f32" => binary(|a: Flushed, b: Flushed| Flushed(a.0 * b.0)),
        "fma.rn.ftz.f32" => {
            ternary(|a: Flushed, b: Flushed, c: Flushed| Flushed(a.0.mul_add(b.0, c.0)))
        }
        "div.approx.ftz.f32" => binary(|a: Flushed, b: Flushed| {
            Flushed(approximate_quotient(a.0.into(), b.0.into()) as f32)
        }),
        "div.approx.f32" => {
            binary(|a: f32, b: f32| approximate_quotient(a.into(), b.into()) as f32)
        }
        "rcp.approx.ftz.f32" => rounded(f64::recip),
        "sqrt.approx.ftz.f32" => rounded(f64::sqrt),
        "rsqrt.approx.ftz.f32" => rounded(|a| a.sqrt().recip()),
        "ex2.approx.ftz.f32" => rounded(f64::exp2),
        "lg2.approx.ftz.f32" => rounded(f64::log2),
        "sin.approx.ftz.f32" => rounded(f64::sin),
        "cos.approx.ftz.f32" => rounded(f64::cos),
        "rsqrt.approx.f32" => unary(|a: f32| f64::from(a).sqrt().recip() as f32),
        "ex2.approx.f32" => unary(|a: f32| f64::from(a).exp2() as f32),
        "lg2.approx.f32" => unary(|a: f32| f64::from(a).log2() as f32),
        "sin.approx.f32" => unary(|a: f32| f64::from(a).sin() as f32),
        "cos.approx.f32" => unary(|a: f32| f64::from(a).cos() as f32),
        _ => return None,
    })
}

fn convert(opcode: &str) -> Option<Compute> {
    Some(match opcode {
        "cvt.s64.s32" => unary(|a: i32| Halves(a as u32, (a >> 31) as u32)),
        "cvt.u64.u32" => unary(|a: u32| Halves(a, 0)),
        "cvt.u32.u64" => unary(|a: Halves| a.0),
        "cvt.u32.u16" | "cvt.u16.u32" => unary(|a: u32| a & 0xffff),
        "cvt.rn.f32.s32" => unary(|a: i32| a as f32),
        "cvt.rn.f32.u32" => unary(|a: u32| a as f32),
        "cvt.rn.f64.s32" => unary(|a: i32| f64::from(a)),
        "cvt.rni.f32.f32" => unary(f32::round_ties_even),
        "cvt.rni.s32.f32" => unary(|a: f32| a.round_ties_even() as i32),
        "cvt.rzi.u32.f32" => unary(|a: f32| a as u32),
        "cvt.rzi.s32.f32" => unary(|a: f32| a as i32),
        "cvt.f64.f32" => unary(|a: f32| f64::from(a)),
        "cvt.rn.f32.f64" => unary(|a: f64| a as f32),
        "cvt.sat.f32.f32" => unary(|a: f32| if a > 0.0 { a.min(1.0) } else { 0.0 }),
        _ => return None,
    })
}

fn compare(comparison: &str) -> Option<Compute> {
    fn ordered<T: Value + PartialOrd>(test: &str) -> Option<Compute> {
        Some(match test {
            "eq" => binary(|a: T, b: T| a == b),
            "neu" => binary(|a: T, b: T| a != b),
            "lt" => binary(|a: T, b: T| a < b),
            "le" => binary(|a: T, b: T| a <= b),
            "gt" => binary(|a: T, b: T| a > b),
            "ge" => binary(|a: T, b: T| a >= b),
            _ => return None,
        })
    }
    let (test, ty) = comparison.split_once('.')?;
    let integer_test = if test == "ne" { "neu" } else { test };
    match (test, ty) {
        (_, "s32") => ordered::<i32>(integer_test),
        (_, "u32" | "b32") => ordered::<u32>(integer_test),
        ("eq", "s16" | "u16" | "b16") => Some(binary(|a: u32, b: u32| (a ^ b) & 0xffff == 0)),
        ("ne", "s16" | "u16" | "b16") => Some(binary(|a: u32, b: u32| (a ^ b) & 0xffff != 0)),
        (_, "s64") => ordered::<i64>(integer_test),
        (_, "u64" | "b64") => ordered::<u64>(integer_test),
        ("ltu", "f32") => Some(binary(|a: f32, b: f32| a < b || a.is_nan() || b.is_nan())),
        ("leu", "f32") => Some(binary(|a: f32, b: f32| a <= b || a.is_nan() || b.is_nan())),
        ("gtu", "f32") => Some(binary(|a: f32, b: f32| a > b || a.is_nan() || b.is_nan())),
        ("geu", "f32") => Some(binary(|a: f32, b: f32| a >= b || a.is_nan() || b.is_nan())),
        (_, "f32") => ordered::<f32>(test),
        (_, "ftz.f32") => ordered::<Flushed>(test),
        (_, "f64") => ordered::<f64>(test),
        _ => None,
    }
}

/// A Rust type that lives in one or two register rows.
trait Value: Copy + 'static {
    const ROWS: usize;
    fn from_words(low: u32, high: u32) -> Self;
    fn into_words(self) -> (u32, u32);
}

/// A 64-bit value left as its low and high word, for operations that are faster so.
#[derive(Clone, Copy)]
struct Halves(u32, u32);

/// A float that is zero where it would be subnormal.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
struct Flushed(f32);

#[inline(always)]
fn flush(bits: u32) -> u32 {
    if bits & 0x7f80_0000 == 0 { bits & 1 << 31 } else { bits }
}

macro_rules! values {
    ($($ty:ty, $rows:literal, |$low:pat_param, $high:pat_param| $from:expr, |$value:ident| $into:expr;)*) => {$(
        impl Value for $ty {
            const ROWS: usize = $rows;

            #[inline(always)]
            fn from_words($low: u32, $high: u32) -> Self {
                $from
            }

            #[inline(always)]
            fn into_words(self) -> (u32, u32) {
                let $value = self;
                $into
            }
        }
    )*};
}

values! {
    (), 0, |_, _| (), |_nothing| (0, 0);
    bool, 1, |low, _| low & 1 != 0, |value| (value.into(), 0);
    u32, 1, |low, _| low, |value| (value, 0);
    i32, 1, |low, _| low as i32, |value| (value as u32, 0);
    f32, 1, |low, _| f32::from_bits(low), |value| (if value.is_nan() { 0x7fff_ffff } else { value.to_bits() }, 0);
    Flushed, 1, |low, _| Flushed(f32::from_bits(flush(low))), |value| (flush(value.0.into_words().0), 0);
    Halves, 2, |low, high| Halves(low, high), |value| (value.0, value.1);
    u64, 2, |low, high| join(low, high), |value| (value as u32, (value >> 32) as u32);
    i64, 2, |low, high| join(low, high) as i64, |value| (value as u64).into_words();
    f64, 2, |low, high| f64::from_bits(join(low, high)), |value| value.to_bits().into_words();
}

fn unary<A: Value, D: Value>(function: impl Fn(A) -> D + Copy + Send + Sync + 'static) -> Compute {
    ternary(move |a, (), ()| function(a))
}

fn binary<A: Value, B: Value, D: Value>(
    function: impl Fn(A, B) -> D + Copy + Send + Sync + 'static,
) -> Compute {
    ternary(move |a, b, ()| function(a, b))
}

fn ternary<A: Value, B: Value, C: Value, D: Value>(
    function: impl Fn(A, B, C) -> D + Copy + Send + Sync + 'static,
) -> Compute {
    Box::new(move |rows, defs, uses, mask| apply(rows, defs, uses, mask, function))
}

#[multiversion(targets("x86_64+avx2+fma"))]
fn apply<A: Value, B: Value, C: Value, D: Value, F: Fn(A, B, C) -> D>(
    rows: &mut [Lanes],
    defs: &[Row],
    uses: &[Row],
    mask: Mask,
    function: F,
) {
    let a = source::<A>(rows, uses, 0);
    let b = source::<B>(rows, uses, A::ROWS);
    let c = source::<C>(rows, uses, A::ROWS + B::ROWS);
    let (mut low, mut high) = (Lanes::default(), Lanes::default());
    for lane in 0..WARP_SIZE {
        (low[lane], high[lane]) = function(
            A::from_words(a.0[lane], a.1[lane]),
            B::from_words(b.0[lane], b.1[lane]),
            C::from_words(c.0[lane], c.1[lane]),
        )
        .into_words();
    }
    rows[defs[0].index()].assign(&low, mask);
    if D::ROWS == 2 {
        rows[defs[1].index()].assign(&high, mask);
    }
}

#[inline(always)]
fn source<'a, T: Value>(rows: &'a [Lanes], uses: &[Row], first: usize) -> (&'a Lanes, &'a Lanes) {
    const UNUSED: &Lanes = &Lanes([0; WARP_SIZE]);
    let row = |word: usize| if word < T::ROWS { &rows[uses[first + word].index()] } else { UNUSED };
    (row(0), row(1))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::Rng;
    use proptest::test_runner::{RngAlgorithm, TestRng};

    use super::*;
    use crate::alu::Scalar;
    use crate::types::Type;

    const EDGES: [u32; 10] =
        [0, 1, 31, 32, 64, u32::MAX, 1 << 31, 0x7f80_0000, 0x3f80_0000, 0x7ff0_0000];

    #[test]
    fn each_vector_form_agrees_with_its_scalar_definition() {
        let mut random = TestRng::deterministic_rng(RngAlgorithm::ChaCha);
        // The opcodes are the string literals of this file, and the comparisons that it builds.
        let literals = include_str!("vector.rs").split('"').skip(1).step_by(2);
        let comparisons = literals.clone().flat_map(|test| {
            ["s16", "s32", "u32", "s64", "u64", "f32", "ftz.f32", "f64"]
                .map(|ty| format!("setp.{test}.{ty}"))
        });
        let opcodes: Vec<_> = literals
            .map(String::from)
            .chain(comparisons)
            .filter(|text| find(text).is_some())
            .collect();
        assert!(opcodes.len() > 130);
        for opcode in opcodes {
            let scalar = Scalar::decode(&opcode).expect(&opcode);
            let result = scalar.result;
            let uses: Vec<_> =
                (2..).map(Row).take(scalar.sources.iter().map(|ty| ty.words()).sum()).collect();
            let forms = [find(&opcode).unwrap(), scalar.lane_by_lane()];
            for _ in 0..100 {
                let mut word = |_| {
                    EDGES
                        .get(random.next_u32() as usize % 20)
                        .copied()
                        .unwrap_or_else(|| random.next_u32())
                };
                let (rows, mask) = ([(); 8].map(|()| Lanes::from_fn(&mut word)), word(0));
                let [vector, scalar] = forms.each_ref().map(|form| {
                    let mut rows = rows;
                    form(&mut rows, &[Row(0), Row(1)][..result.words()], &uses, mask);
                    let values = (0..WARP_SIZE)
                        .map(|lane| result.extend(join(rows[0][lane], rows[1][lane])));
                    let is_nan = |bits| result == Type::F64 && f64::from_bits(bits).is_nan();
                    values.map(|bits| (!is_nan(bits)).then_some(bits)).collect::<Vec<_>>()
                });
                assert_eq!(vector, scalar, "{opcode}");
            }
        }
    }
}
