//! Integer data: indices, row offsets, lengths and flags, in other shapes than were recorded.

use rand::rngs::SmallRng;
use rand::seq::SliceRandom;
use rand::{RngExt, SeedableRng};
use warpsmith_workload::Element;

use super::recipe::{Shape, stride};
use super::values::distinct_stretches;

/// How many of the recorded row lengths are repeated at other sizes.
const KEPT_STEPS: usize = 4096;
/// Rows up to this long come several together.
const LONGEST_REPEATED_ROW: usize = 300;
/// About how many rows are long, in a graph with hubs.
const HUBS: usize = 24;
/// Values are made as 64 bits each, which for bytes is eight times their buffer.
const MOST_MADE_AT_ONCE: usize = 1 << 22;
const MOST_SEARCHED_FOR_DUPLICATES: i64 = 1 << 26;

pub(crate) struct Integers {
    element: Element,
    pub(crate) order: Order,
    pub(crate) low: i64,
    pub(crate) high: i64,
    /// What the first elements add to the one before, if they ascend.
    steps: Vec<i64>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Order {
    /// Where each row starts in other buffers.
    Offsets,
    Sorted,
    /// No two are equal, as in a permutation.
    Distinct,
    Any,
}

impl Integers {
    /// `None` if they are too large to count with.
    pub(super) fn of(element: Element, bytes: &[u8]) -> Option<Self> {
        let all = || bytes.chunks_exact(element.bytes()).map(|value| element.read(value) as i64);
        let [low, high] = range_of(element, bytes)?;
        if low < -(1 << 52) || high > 1 << 52 {
            return None;
        }
        let (count, span) = (all().len() as i64, high - low + 1);
        let is_distinct = || {
            let mut seen = vec![false; span as usize];
            all().all(|value| !std::mem::replace(&mut seen[(value - low) as usize], true))
        };
        let is_dense =
            count >= 8 && (count..=(64 * count).min(MOST_SEARCHED_FOR_DUPLICATES)).contains(&span);
        let order = if is_dense && span == count && is_distinct() {
            Order::Distinct
        } else if low < high && count > 2 && all().is_sorted() {
            Order::Sorted
        } else if is_dense && is_distinct() {
            Order::Distinct
        } else {
            Order::Any
        };
        let steps = all().zip(all().skip(1)).map(|(a, b)| b - a).take(KEPT_STEPS).collect();
        Some(Self { element, order, low, high, steps })
    }

    pub(crate) fn is_flags(&self) -> bool {
        self.element.bytes() == 1 && self.low >= 0 && self.high <= 1
    }

    /// The least and the greatest of `bytes`.
    pub(crate) fn range_in(&self, bytes: &[u8]) -> Option<[i64; 2]> {
        range_of(self.element, bytes)
    }

    pub(crate) fn is_signed(&self) -> bool {
        matches!(self.element, Element::I8 | Element::I16 | Element::I32 | Element::I64)
    }

    /// nvcc tests unsigned numbers for equality as signed ones, so 0xffffffff shows as -1.
    pub(crate) fn as_stored(&self, compared: f64) -> f64 {
        let wraps = compared < 0.0 && !self.is_signed();
        compared + if wraps { (8.0 * self.element.bytes() as f64).exp2() } else { 0.0 }
    }

    pub(crate) fn largest_storable(&self) -> i64 {
        (1 << (8 * self.element.bytes() - usize::from(self.is_signed())).min(61)) - 1
    }

    /// The greatest value that leaves the upper half of an element's bits clear.
    pub(crate) fn largest_of_half_width(&self) -> i64 {
        (1 << (4 * self.element.bytes())) - 1
    }

    /// `count` offsets, with the recorded row lengths unless `shape` says otherwise.
    pub(super) fn offsets(&self, count: usize, shape: Option<Shape>) -> impl Iterator<Item = i64> {
        let rows = count.saturating_sub(1);
        let length = move |row: usize| match shape {
            Some(Shape::Runs(longest)) if row == rows / 3 => longest as i64,
            Some(Shape::Runs(longest))
                if longest <= LONGEST_REPEATED_ROW
                    && (rows / 3..rows / 3 + 9).contains(&row)
                    && row + 1 < rows =>
            {
                longest as i64
            }
            Some(Shape::Hubs(length)) if row % (rows / HUBS).max(4) == 1 => length as i64,
            Some(Shape::Few) => {
                if row < 3 {
                    2
                } else {
                    0
                }
            }
            Some(Shape::Runs(_)) if row.is_multiple_of(5) || row % 7 == 1 || row + 1 == rows => 0,
            Some(Shape::Runs(_)) => (row * 7 % 11) as i64,
            Some(Shape::AllEqual) => 1,
            Some(Shape::UpTo(length)) => length,
            Some(Shape::NearlyEven) if row == 1 => 12,
            Some(Shape::NearlyEven) if row == 2 => 4,
            Some(Shape::NearlyEven) => 8,
            Some(Shape::About(length)) => {
                length + SmallRng::seed_from_u64(row as u64).random_range(-1..=1)
            }
            _ => self.steps[row % self.steps.len()],
        };
        let ends = (0..rows).scan(self.low, move |end, row| {
            *end += length(row);
            Some(*end)
        });
        std::iter::once(self.low).chain(ends)
    }

    /// `bytes` hold the recorded values, repeated; with no `shape` they stay, but for those over `most`.
    pub(super) fn fill(&self, bytes: &mut [u8], shape: Option<Shape>, most: i64, seed: u64) {
        let (element, size) = (self.element, self.element.bytes());
        let (count, mut random) = (bytes.len() / size, SmallRng::seed_from_u64(seed));
        if self.order == Order::Any && count > MOST_MADE_AT_ONCE {
            for piece in bytes.chunks_mut(MOST_MADE_AT_ONCE * size) {
                self.fill(piece, shape, most, random.random());
            }
            return;
        }
        let (low, high) = match shape {
            _ if self.is_flags() => (0, 1),
            Some(Shape::UpTo(most) | Shape::Strided { most, .. }) => (0, most),
            Some(Shape::Near(top)) => (top - top / 32, top),
            Some(Shape::Signs) => (-1, 1),
            Some(Shape::AnyValue | Shape::Extremes | Shape::Greatest) => {
                let half_range = 1 << (8 * size - 1).min(61);
                if self.is_signed() {
                    (-half_range, half_range - 1)
                } else {
                    (0, 2 * half_range - 1)
                }
            }
            // A buffer of one small value may be a count or a sum that starts there.
            _ if self.low == self.high && self.low.abs() < 100 => {
                (self.low.min(0), (self.low.max(0) + 3).min(most.max(0)))
            }
            _ => (self.low.min(most), self.high.min(most)),
        };
        let mut any = |low: i64| random.random_range(low.min(high)..=high);
        let mut values: Vec<i64> = match (self.order, shape) {
            (Order::Offsets, _) => self.offsets(count, shape).collect(),
            (_, Some(Shape::AllEqual | Shape::Greatest)) => vec![high; count],
            (_, Some(Shape::Extremes)) => {
                let values = [low, high, self.low, self.high];
                (0..count).map(|_| values[any(low).rem_euclid(4) as usize]).collect()
            }
            (_, Some(Shape::Alternating)) => {
                [high, (high - 1).max(low)].into_iter().cycle().take(count).collect()
            }
            (_, Some(Shape::Strided { keys, most })) => {
                (0..count).map(|_| any(low) / stride(keys, most) * stride(keys, most)).collect()
            }
            (_, Some(Shape::Chains(length))) => {
                (0..count).map(|at| (at - usize::from(at % length != 0)) as i64).collect()
            }
            (_, Some(Shape::Few)) => (0..count).map(|_| any((high - 2).max(low))).collect(),
            (_, Some(Shape::Runs(longest))) => {
                let lengths = [1, longest, 2, longest.div_ceil(2), 3].into_iter().cycle();
                lengths
                    .flat_map(|length| std::iter::repeat_n(any(low), length))
                    .take(count)
                    .collect()
            }
            (Order::Distinct, Some(Shape::Random) | None)
                if shape.is_some() || high != self.high || count as i64 > high - low =>
            {
                let is_permutation = self.steps.len() == KEPT_STEPS
                    || self.high - self.low == self.steps.len() as i64;
                let last = (low + count as i64 - 1).max(if is_permutation { low } else { high });
                let mut all: Vec<i64> = (low..=last).collect();
                if shape.is_some() {
                    all.shuffle(&mut random);
                }
                all
            }
            (_, None | Some(Shape::Swapped)) => {
                let within = |value: i64| {
                    if value > high {
                        low + (value - low).rem_euclid(high - low + 1)
                    } else {
                        value
                    }
                };
                bytes.chunks_exact(size).map(|value| within(element.read(value) as i64)).collect()
            }
            (_, Some(_)) => (0..count).map(|_| any(low)).collect(),
        };
        if let (Some(Shape::UpTo(_)), [first, middle @ .., last]) = (shape, &mut values[..])
            && self.order != Order::Offsets
        {
            (*first, *last) = (high, high);
            middle.iter_mut().step_by(9).for_each(|value| *value = 0);
        }
        if shape == Some(Shape::Swapped) {
            (2..count).step_by(7).for_each(|at| values.swap(at - 1, at));
        }
        bytes.chunks_exact_mut(size).zip(values).for_each(|(bytes, value)| match size {
            // A float has too few digits.
            8 => bytes.copy_from_slice(&value.to_le_bytes()),
            _ => element.write(value as f64, bytes),
        });
    }
}

fn range_of(element: Element, bytes: &[u8]) -> Option<[i64; 2]> {
    let values = distinct_stretches(bytes).flat_map(|it| it.chunks_exact(element.bytes()));
    let values = values.map(|it| element.read(it) as i64);
    values.map(|it| [it; 2]).reduce(|[low, high], [it, _]| [low.min(it), high.max(it)])
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    fn bytes_of(values: impl IntoIterator<Item = i32>) -> Vec<u8> {
        values.into_iter().flat_map(i32::to_le_bytes).collect()
    }

    fn refilled(integers: &Integers, count: usize, shape: Shape, most: i64) -> Vec<i64> {
        let mut bytes = vec![0; 4 * count];
        integers.fill(&mut bytes, Some(shape), most, 1);
        bytes.chunks(4).map(|value| Element::I32.read(value) as i64).collect()
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn a_permutation_stays_one_at_any_length(count in 1usize..300) {
            let integers = Integers::of(Element::I32, &bytes_of((0..64).map(|at| at * 5 % 64))).unwrap();
            let mut values = refilled(&integers, count, Shape::Random, i64::MAX);
            values.sort_unstable();
            prop_assert!(values.into_iter().eq(0..count as i64));
        }

        #[test]
        fn runs_stay_in_range(count in 1usize..300, longest in 1usize..99, most in 0i64..40) {
            let integers = Integers::of(Element::I32, &bytes_of((0..90).map(|at| at / 3))).unwrap();
            let values = refilled(&integers, count, Shape::Runs(longest), most);
            prop_assert!(values.iter().all(|value| (0..=most.min(29)).contains(value)));
        }

        #[test]
        fn offsets_get_empty_rows_and_a_long_one(rows in 4usize..300, longest in 11usize..5000) {
            let mut integers = Integers::of(Element::I32, &bytes_of([0, 3, 5, 9])).unwrap();
            integers.order = Order::Offsets;
            let offsets = refilled(&integers, rows + 1, Shape::Runs(longest), i64::MAX);
            let lengths = || offsets.windows(2).map(|pair| pair[1] - pair[0]);
            prop_assert_eq!((offsets[0], lengths().min(), lengths().max()), (0, Some(0), Some(longest as i64)));
        }
    }
}
