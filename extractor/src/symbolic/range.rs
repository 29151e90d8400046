//! Intervals of integers.

use std::ops::{Add, Mul};

/// Stands for no bound. It is far beyond 64 bits, and far from overflow when added to itself.
const UNBOUNDED: i128 = 1 << 120;

/// Both ends are included.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Range {
    pub low: i128,
    pub high: i128,
}

impl Range {
    pub(crate) const ANY: Self = Self { low: -UNBOUNDED, high: UNBOUNDED };

    pub(crate) fn new(low: i128, high: i128) -> Self {
        Self { low: low.clamp(-UNBOUNDED, UNBOUNDED), high: high.clamp(-UNBOUNDED, UNBOUNDED) }
    }

    pub(crate) fn only(value: i128) -> Self {
        Self::new(value, value)
    }

    pub(crate) fn signed(bits: u32) -> Self {
        match bits {
            1 => Self::new(0, 1),
            2..=64 => Self::new(-(1 << (bits - 1)), (1 << (bits - 1)) - 1),
            _ => Self::ANY,
        }
    }

    pub(crate) fn single(self) -> Option<i128> {
        (self.low == self.high && self.low.abs() < UNBOUNDED).then_some(self.low)
    }

    pub(crate) fn within(self, other: Self) -> bool {
        other.low <= self.low && self.high <= other.high
    }

    pub(crate) fn meets(self, other: Self) -> bool {
        self.low <= other.high && other.low <= self.high
    }

    pub(crate) fn hull(self, other: Self) -> Self {
        Self::new(self.low.min(other.low), self.high.max(other.high))
    }

    /// The range of an operation that is monotone in each operand.
    pub(crate) fn corners(self, other: Self, operation: impl Fn(i128, i128) -> i128) -> Self {
        let corners =
            [self.low, self.high].map(|a| [other.low, other.high].map(|b| operation(a, b)));
        corners
            .as_flattened()
            .iter()
            .map(|&it| Self::only(it))
            .fold(Self::only(corners[0][0]), Self::hull)
    }
}

impl Add for Range {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self::new(self.low + other.low, self.high + other.high)
    }
}

impl Mul for Range {
    type Output = Self;

    fn mul(self, other: Self) -> Self {
        self.corners(other, i128::saturating_mul)
    }
}
