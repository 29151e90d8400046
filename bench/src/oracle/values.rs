//! Fresh floats, so that a kernel cannot be right only for the sample's data.

use warpsmith_workload::Element;

use crate::case::Inputs;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) enum Values {
    Signed,
    /// For kernels that take roots and logarithms.
    Positive,
    /// For kernels that give numbers on no other.
    Recorded,
    /// Past clamps, and past where `exp` or a narrow sum overflows.
    Large,
    Negative,
    /// A few whole numbers, after a long run of zeros.
    Tied,
    /// Far from zero and close together, where a careless formula cancels.
    Offset,
    /// A few far above the rest, which a maximum over only some of the values misses.
    Spiked,
    /// Where an epsilon matters.
    Small,
    /// Multiples of 1/64, which land halfway when they are rounded.
    Dyadic,
    /// They land on the edges of bins, with whole arguments whose reciprocals are not exact.
    Whole,
    /// As gates and decays are, with which what is far back still counts.
    NearOne,
    /// Each above the one before, so that every one is a new maximum.
    Rising,
    /// Each below the one before.
    Falling,
    /// All the same, so that their spread is zero.
    Level,
    /// Positive, and so small that a product of a few is zero.
    Improbable,
    /// Where a float has no room for a fraction's last digits, and an `int` none for a product.
    Millions,
    /// So close together that a square rounded to a float loses their spread.
    FarOffset,
    /// Where `exp` gives results too small to survive an addition.
    FarNegative,
    /// The first lies far from the rest, and so is a poor pivot.
    FarFirst,
    /// Their sums overflow.
    Extreme,
    /// Their squares overflow.
    Huge,
    /// Their squares are zero.
    Tiny,
    /// Their exponent's bits are zero, as those of 0 are.
    Subnormal,
}

impl Values {
    pub(crate) const ORDINARY: [Self; 3] = [Self::Signed, Self::Positive, Self::Recorded];
    pub(crate) const UNUSUAL: [Self; 13] = [
        Self::Positive,
        Self::Large,
        Self::Negative,
        Self::Tied,
        Self::Offset,
        Self::Spiked,
        Self::Small,
        Self::Dyadic,
        Self::Whole,
        Self::NearOne,
        Self::Rising,
        Self::Falling,
        Self::Level,
    ];

    /// Programs seldom meet these, so a difference is an assumption.
    pub(crate) const RARE: [Self; 9] = [
        Self::FarOffset,
        Self::Improbable,
        Self::Millions,
        Self::FarNegative,
        Self::FarFirst,
        Self::Extreme,
        Self::Huge,
        Self::Tiny,
        Self::Subnormal,
    ];

    /// Whether they were chosen to make another formula lose a little precision.
    pub(crate) fn is_awkward(self) -> bool {
        matches!(
            self,
            Self::Small
                | Self::Dyadic
                | Self::Whole
                | Self::NearOne
                | Self::Rising
                | Self::Falling
                | Self::Level
        )
    }

    pub(crate) fn label(self) -> &'static str {
        match self {
            Self::Signed => "fresh values",
            Self::Positive => "positive values",
            Self::Recorded => "the recorded floats",
            Self::Large => "large values",
            Self::Negative => "negative values",
            Self::Tied => "ties and zeros",
            Self::Offset => "values near 100",
            Self::Spiked => "a few outliers",
            Self::Small => "values near 0",
            Self::Dyadic => "multiples of 1/64",
            Self::Whole => "whole numbers",
            Self::NearOne => "values just below 1",
            Self::Rising => "rising values",
            Self::Falling => "falling values",
            Self::Level => "one value throughout",
            Self::Improbable => "values near a millionth",
            Self::Millions => "values in the millions",
            Self::FarOffset => "values near 1,000 that differ by a tenth",
            Self::FarNegative => "values from -30 to -10",
            Self::FarFirst => "rows whose first value dwarfs the rest",
            Self::Extreme => "values whose sums overflow",
            Self::Huge => "values whose squares overflow",
            Self::Tiny => "values whose squares underflow",
            Self::Subnormal => "subnormal values",
        }
    }

    pub(super) fn fill(self, element: Element, bytes: &mut [u8], seed: u64) {
        let (huge, largest) = match element {
            Element::F16 => (1e3, 65504.0),
            Element::F64 => (1e170, f64::MAX),
            _ => (1e24, 3.3e38),
        };
        let (low, high) = match self {
            Self::Recorded => return,
            Self::Signed | Self::Spiked | Self::FarFirst => (-1.0, 1.0),
            Self::Rising | Self::Falling => (0.0, 1.0),
            Self::Level => (0.75, 0.75),
            Self::Positive => (0.25, 1.75),
            Self::Large => (-120.0, 120.0),
            Self::Negative => (-2.0, -0.25),
            Self::Tied => (-1.0, 3.0),
            Self::Offset => (99.0, 101.0),
            Self::Small if element == Element::F16 => (-0.05, 0.05),
            Self::Small => (-1e-3, 1e-3),
            Self::Dyadic => (-256.0, 256.0),
            Self::Whole => (0.0, 500.0),
            Self::NearOne => (0.995, 0.9995),
            Self::Improbable if element == Element::F16 => (1e-4, 1e-3),
            Self::Improbable => (1e-7, 3e-6),
            Self::Millions if element == Element::F16 => {
                return Self::Large.fill(element, bytes, seed);
            }
            Self::Millions => (1e6, 9e6),
            Self::FarOffset => (999.9, 1000.1),
            Self::FarNegative => (-30.0, -10.0),
            Self::Extreme => (0.5 * largest, 0.95 * largest),
            Self::Huge => (-huge, huge),
            Self::Tiny => (-0.1 / huge, 0.1 / huge),
            Self::Subnormal => match element {
                Element::F32 => (-1.1e-38, 1.1e-38),
                Element::F64 => (-2.2e-308, 2.2e-308),
                // These have so few digits left there that any other order of a sum shows.
                _ => return Self::Tiny.fill(element, bytes, seed),
            },
        };
        element.fill_uniform(bytes, low, high, seed);
        let count = bytes.len() / element.bytes();
        for (position, bytes) in bytes.chunks_exact_mut(element.bytes()).enumerate() {
            let drawn = element.read(bytes);
            let along = (position as f64 + drawn) / count as f64;
            let value = match self {
                // One value in a hundred, from 100 to 10,000.
                Self::Spiked if drawn > 0.98 => 100.0 + 9900.0 * (drawn - 0.98) / 0.02,
                Self::Dyadic => drawn.floor() / 64.0,
                Self::FarFirst if position == 0 => 3000.7,
                Self::Tied if position < count / 4 => 0.0,
                Self::Whole | Self::Tied => drawn.floor(),
                Self::Rising => 40.0 * along - 10.0,
                Self::Falling => 30.0 - 40.0 * along,
                Self::Spiked | Self::FarFirst => continue,
                _ => return,
            };
            element.write(value, bytes);
        }
    }

    /// New values for a launch's float arguments. They are neither 0 nor 1, which hide a missing
    /// term or factor, and they keep their order, since two may be the ends of a range.
    pub(super) fn scalars(self, recorded: &[f64]) -> Vec<f64> {
        let fresh = |(position, &old): (usize, &f64)| {
            let is_below = |&(at, &other): &(usize, &f64)| (other, at) < (old, position);
            let rank = recorded.iter().enumerate().filter(is_below).count();
            let fraction = 0.3 + 0.6 * rank as f64 / recorded.len() as f64;
            match self {
                Self::Recorded
                | Self::Small
                | Self::Tiny
                | Self::Subnormal
                | Self::NearOne
                | Self::Improbable
                | Self::Millions
                | Self::FarOffset
                | Self::FarNegative
                | Self::Extreme => old,
                Self::Whole | Self::Dyadic if old == 0.0 => old,
                // A scale then keeps the values halfway.
                Self::Dyadic if old.abs() < 1e-3 => old,
                Self::Dyadic => old.abs().log2().round().max(-5.0).exp2().copysign(old),
                // An epsilon stays positive.
                _ if old > 0.0 && old < 1e-3 => fraction / 10.0,
                Self::Whole => {
                    [41.0, 47.0, 49.0, 55.0, 61.0][rank.min(4)] + 41.0 * (rank / 5) as f64
                }
                // A scale then brings the results back into range, if it comes early enough.
                Self::Huge => fraction / 100.0,
                Self::Signed => fraction - 1.11,
                _ => 1.0 + fraction,
            }
        };
        recorded.iter().enumerate().map(fresh).collect()
    }
}

/// Whether a word of a struct is of a size to be meant as a float.
pub(super) fn looks_like_float(element: Element, word: &[u8]) -> bool {
    (1e-9..1e9).contains(&element.read(word).abs())
}

/// Puts back each word of a buffer of structs that was a pointer, or no float.
pub(super) fn restore_other_fields(
    element: Element,
    bytes: &mut [u8],
    recorded: &[u8],
    inputs: &Inputs,
) {
    for (new_pair, old_pair) in bytes.chunks_mut(8).zip(recorded.chunks(8)) {
        let is_pointer = inputs.is_pointer(old_pair);
        for (new, old) in new_pair.chunks_mut(element.bytes()).zip(old_pair.chunks(element.bytes()))
        {
            if is_pointer || !looks_like_float(element, old) {
                new.copy_from_slice(old);
            }
        }
    }
}

/// `bytes` in stretches of whole elements, but for those that repeat the one before, as in a buffer of zeros.
pub(super) fn distinct_stretches(bytes: &[u8]) -> impl Iterator<Item = &[u8]> {
    let mut before = None;
    bytes.chunks(4096).filter(move |&stretch| before.replace(stretch) != Some(stretch))
}

/// The infinities and NaN among `bytes`, each once.
pub(super) fn special_values(element: Element, bytes: &[u8]) -> Vec<f64> {
    let mut found: Vec<f64> = Vec::new();
    for value in distinct_stretches(bytes).flat_map(|it| it.chunks_exact(element.bytes())) {
        let value = element.read(value);
        if !value.is_finite() && !found.iter().any(|&known| is_same_value(known, value)) {
            found.push(value);
        }
    }
    found
}

pub(super) fn is_same_value(a: f64, b: f64) -> bool {
    a.to_bits() == b.to_bits() || a.is_nan() && b.is_nan()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_ends_of_a_range_keep_their_order_and_an_epsilon_its_sign() {
        let fresh = Values::Signed.scalars(&[6.0, -6.0, 1e-5]);
        assert!(fresh[1] < fresh[0] && fresh[0] < 0.0 && fresh[2] > 0.0, "{fresh:?}");
    }
}
