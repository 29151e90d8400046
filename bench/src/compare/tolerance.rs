//! How far a candidate's floats may be from the original's: a small multiple of what disturbed
//! rounding does to the original itself.

use std::cmp::Ordering;

use serde::{Deserialize, Serialize};
use warpsmith_workload::Element;

use super::STRETCH_BYTES;

/// Rounding is never allowed to explain more than this share of a typical value.
const LARGEST_ROUNDING_ERROR: f64 = 1e-3;
/// A result that rounding changes by this share has crossed a threshold, and another may jump by any amount.
const LEAST_JUMP: f64 = 0.05;
/// Results may differ by this many times what random rounding changes.
const MARGIN: f64 = 4.0;
/// Results that only drift may differ by this many times the drift.
const UNSTABLE_MARGIN: f64 = 16.0;

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub(crate) struct Tolerance {
    pub(crate) element: Element,
    /// Whether integers and pointers lie among the floats.
    pub(crate) is_mixed: bool,
    /// Holds for values up to `largest`, and grows in proportion beyond.
    absolute: f64,
    largest: f64,
    /// A second limit, where the original shows no cancellation. It keeps small values checked.
    relative: Option<f64>,
    /// A relative difference that is always allowed.
    floor: f64,
    /// The share of results that rounding alone changes by more than the tolerance, as at a threshold.
    pub(super) unstable_share: f64,
    /// The largest of those changes, as a share of the result or of a typical one.
    #[serde(default)]
    largest_unstable_change: f64,
    /// The mean size of the results; zero for what is only moved.
    #[serde(default)]
    pub(super) typical: f64,
}

/// One buffer before a launch of the original, and after it under each rounding.
pub(crate) struct Evidence<'a> {
    pub(crate) input: &'a [u8],
    pub(crate) exact: &'a [u8],
    pub(crate) jittered: &'a [u8],
    pub(crate) inflated: &'a [u8],
    /// With its atomic sums in another order. The same as `exact` if it has none.
    pub(crate) reordered: &'a [u8],
}

impl Tolerance {
    pub(crate) fn exact(element: Element) -> Self {
        Self {
            element,
            is_mixed: false,
            absolute: 0.0,
            largest: 0.0,
            relative: None,
            floor: 0.0,
            unstable_share: 0.0,
            largest_unstable_change: 0.0,
            typical: 0.0,
        }
    }

    pub(crate) fn mixed(self, is_mixed: bool) -> Self {
        Self { is_mixed, ..self }
    }

    pub(crate) fn approximate(error: f64) -> Self {
        Self { absolute: error, largest: 1.0, ..Self::exact(Element::F32) }
    }

    /// For a buffer that a kernel with float arithmetic writes.
    /// `allowed` is the user's relative error, which overrides the evidence.
    pub(crate) fn derive(element: Element, evidence: &Evidence<'_>, allowed: Option<f64>) -> Self {
        let size = element.bytes();
        let all = [evidence.exact, evidence.jittered, evidence.inflated, evidence.reordered];
        let is_written = |at: &usize| {
            all.iter().any(|after| after[*at..at + size] != evidence.input[*at..at + size])
        };
        let end = evidence.input.len() / size * size;
        let stretches =
            (0..end).step_by(STRETCH_BYTES).map(|start| start..end.min(start + STRETCH_BYTES));
        let offsets = stretches
            .filter(|range| {
                all.iter().any(|after| after[range.clone()] != evidence.input[range.clone()])
            })
            .flat_map(|range| range.step_by(size))
            .filter(is_written);
        let results = offsets.map(|at| all.map(|after| element.read(&after[at..])));
        let results: Vec<[f64; 4]> = results.filter(|[exact, ..]| exact.is_finite()).collect();
        let count = results.len().max(1) as f64;
        let typical = results.iter().map(|[exact, ..]| exact.abs()).sum::<f64>() / count;
        if let Some(error) = allowed.filter(|_| element.is_float()) {
            return Self {
                absolute: error * typical,
                floor: error,
                typical,
                ..Self::exact(element)
            };
        }
        // A few samples of the noise can all be small by chance.
        let margin = if results.len() < 32 { 4.0 * MARGIN } else { MARGIN };
        let cap = largest_share(element);

        let mut tolerance =
            Self { floor: 2.0 * element.epsilon(), typical, ..Self::exact(element) };
        let (mut relative_sum, mut relative_max) = (0.0, 0.0_f64);
        for [exact, jittered, inflated, reordered] in results {
            let limit = tolerance.cap(exact.abs());
            let jitter = (jittered - exact).abs();
            let errors = [margin * jitter, MARGIN * jitter, (inflated - exact).abs()];
            // Past the limit, another order is no longer a matter of rounding, and excuses nothing.
            let by_order = [margin, MARGIN].map(|times| times * (reordered - exact).abs());
            let noises = errors.into_iter().chain(by_order).filter(|&error| error <= limit);
            let noise = noises.fold(0.0, f64::max);
            if !errors.iter().all(|&error| error <= limit) {
                tolerance.unstable_share += 1.0 / count;
                let changes = [jittered, inflated].map(|it| tolerance.needed(exact, it).min(1.0));
                tolerance.largest_unstable_change =
                    changes.into_iter().fold(tolerance.largest_unstable_change, f64::max);
            }
            tolerance.absolute = tolerance.absolute.max(noise);
            tolerance.largest = tolerance.largest.max(exact.abs());
            let relative = if noise == 0.0 { 0.0 } else { noise / exact.abs() };
            relative_sum += relative;
            relative_max = relative_max.max(relative);
        }
        let has_no_cancellation =
            count >= 256.0 && relative_max < cap && relative_max <= 16.0 * relative_sum / count;
        Self { relative: has_no_cancellation.then_some(2.0 * relative_max), ..tolerance }
    }

    /// Whether rounding alone could spoil `wrong` of `total` results so that they need this tolerance.
    pub(super) fn may_be_rounding(&self, [wrong, total]: [usize; 2], needed: f64) -> bool {
        let has_jumps =
            self.largest_unstable_change >= LEAST_JUMP || self.largest_unstable_change == 0.0;
        wrong as f64 <= (4.0 * self.unstable_share * total as f64).ceil()
            && (has_jumps || needed <= UNSTABLE_MARGIN * self.largest_unstable_change)
    }

    /// The most that rounding may explain in a result of this size.
    pub(super) fn cap(&self, size: f64) -> f64 {
        largest_share(self.element) * size.max(self.typical)
    }

    pub(super) fn widened(self, by: f64) -> Self {
        if by == 0.0 { self } else { Self { absolute: self.absolute + by, relative: None, ..self } }
    }

    /// The least `--tolerance` that accepts `found`; infinite if none does.
    pub(super) fn needed(&self, expected: f64, found: f64) -> f64 {
        let needed = (expected - found).abs() / expected.abs().max(self.typical);
        if self.element.is_float() && self.typical > 0.0 && needed.is_finite() {
            needed
        } else {
            f64::INFINITY
        }
    }

    /// An order of entries in which floats that are close stay close.
    pub(super) fn order(&self, a: &[u8], b: &[u8]) -> Ordering {
        if !self.element.is_float() || self.is_mixed {
            return a.cmp(b);
        }
        let pairs = a.chunks_exact(self.element.bytes()).zip(b.chunks_exact(self.element.bytes()));
        let mut orders = pairs.map(|(a, b)| self.element.read(a).total_cmp(&self.element.read(b)));
        orders.find(|order| order.is_ne()).unwrap_or(Ordering::Equal)
    }

    /// Whether two floats whose bits differ count as the same result.
    #[inline]
    pub(crate) fn accepts(&self, expected: f64, found: f64) -> bool {
        // Read as floats, integers are NaN or all but zero.
        let may_be_integer = |value: f64| value.is_nan() || (value != 0.0 && value.abs() < 1e-20);
        if self.is_mixed && (may_be_integer(expected) || may_be_integer(found)) {
            return false;
        }
        if !expected.is_finite() || !found.is_finite() {
            return expected.is_nan() && found.is_nan();
        }
        (expected - found).abs() <= self.allowed(expected)
    }

    pub(crate) fn allowed(&self, expected: f64) -> f64 {
        let size = expected.abs();
        let absolute = if size > self.largest && self.largest > 0.0 {
            self.absolute * size / self.largest
        } else {
            self.absolute
        };
        // Below the normal range, relative precision runs out.
        let relative = self
            .relative
            .map_or(f64::INFINITY, |share| share * size + f64::from(f32::MIN_POSITIVE));
        absolute.min(relative).max(self.floor * size)
    }
}

fn largest_share(element: Element) -> f64 {
    if element.is_float() { LARGEST_ROUNDING_ERROR.max(8.0 * element.epsilon()) } else { 0.0 }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn derive(exact: &[f32], disturbed: &[f32]) -> Tolerance {
        derive_with_order(exact, disturbed, exact)
    }

    fn derive_with_order(exact: &[f32], disturbed: &[f32], reordered: &[f32]) -> Tolerance {
        let bytes =
            |values: &[f32]| values.iter().flat_map(|v| v.to_le_bytes()).collect::<Vec<u8>>();
        let [exact, disturbed, reordered] = &[exact, disturbed, reordered].map(bytes);
        let input = &vec![0xAB; exact.len()];
        let evidence =
            Evidence { input, exact, jittered: disturbed, inflated: disturbed, reordered };
        Tolerance::derive(Element::F32, &evidence, None)
    }

    #[test]
    fn another_order_of_a_sum_is_noise_even_if_the_disturbed_runs_show_none() {
        let tolerance = derive_with_order(&[353.367], &[353.367], &[353.374]);
        assert!(tolerance.accepts(353.367, 353.39) && !tolerance.accepts(353.367, 353.5));
    }

    #[test]
    fn another_order_that_gives_another_result_excuses_nothing() {
        let tolerance = derive_with_order(&[1.0], &[1.0], &[1.5]);
        assert!(!tolerance.accepts(1.0, 1.0001) && !tolerance.may_be_rounding([1, 1], 0.5));
    }

    #[test]
    fn small_values_of_a_long_softmax_are_not_zero() {
        let exact: Vec<f32> = (0..1000).map(|i| (-(i as f32) / 20.0).exp()).collect();
        let tolerance = derive(&exact, &exact.iter().map(|v| v * 1.000001).collect::<Vec<_>>());
        assert!(tolerance.accepts(1e-20, 1.000002e-20));
        assert!(!tolerance.accepts(1e-20, 0.0) && !tolerance.accepts(1.0, 1.001));
    }

    #[test]
    fn a_lone_sum_keeps_the_usual_margin_where_the_wider_one_is_too_much() {
        let tolerance = derive(&[2000.0], &[2000.25]);
        assert!(tolerance.accepts(2000.0, 2000.9) && !tolerance.accepts(2000.0, 2001.1));
    }

    #[test]
    fn a_flipped_threshold_does_not_widen_the_tolerance() {
        let exact = vec![1.0; 100];
        let mut flipped = exact.clone();
        flipped[7] = 0.0;
        let tolerance = derive(&exact, &flipped);
        assert!(!tolerance.accepts(1.0, 0.999));
        assert!((tolerance.unstable_share - 0.01).abs() < 1e-9);
    }

    #[test]
    fn results_that_drift_with_rounding_excuse_no_gross_difference() {
        let drifting = derive(&[1.0; 100], &[1.002; 100]);
        assert!(drifting.may_be_rounding([100, 100], 0.01));
        assert!(!drifting.may_be_rounding([100, 100], 7.0));
        assert!(derive(&[1.0; 100], &[0.0; 100]).may_be_rounding([100, 100], 7.0));
    }

    #[test]
    fn nan_and_infinity_equal_only_themselves() {
        let tolerance = derive(&[1.0], &[1.00001]);
        assert!(tolerance.accepts(f64::NAN, f64::NAN));
        for (expected, found) in [
            (f64::NAN, 1.0),
            (1.0, f64::NAN),
            (f64::INFINITY, 1.0),
            (f64::INFINITY, f64::NEG_INFINITY),
        ] {
            assert!(!tolerance.accepts(expected, found));
        }
    }
}
