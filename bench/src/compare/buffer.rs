//! Compares one buffer after the original and after a candidate.

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::num::Wrapping;

use super::{Excerpt, Mismatch, Precise, STRETCH_BYTES, Tolerance, pattern};
use crate::{Reason, ReasonKind};

/// With more wrong elements than this, no pattern is looked for.
const MOST_LISTED: usize = 1 << 22;
/// A larger tolerance would accept nearly anything, and is not suggested.
const LARGEST_SUGGESTED_TOLERANCE: f64 = 0.05;

impl Reason {
    /// The `--tolerance` that its message says would accept a mismatch.
    #[doc(hidden)]
    pub fn suggested_tolerance(&self) -> Option<f64> {
        let (_, rest) = self.message.split_once(", and `--tolerance ")?;
        rest.split_once('`')?.0.parse().ok()
    }
}

pub(super) struct Comparison<'a> {
    pub(super) name: &'a str,
    pub(super) tolerance: &'a Tolerance,
    pub(super) widths: &'a [usize],
    pub(super) input: &'a [u8],
    pub(super) expected: &'a [u8],
    pub(super) found: &'a [u8],
    /// If those three are only parts of the buffer.
    pub(super) excerpt: Option<&'a Excerpt>,
    pub(super) only_where_both_wrote: bool,
    /// With this buffer's position.
    pub(super) precise: Option<(&'a Precise, usize)>,
}

impl Comparison<'_> {
    pub(super) fn mismatch(&self) -> Option<Mismatch> {
        let element = self.tolerance.element;
        let size = element.bytes();
        let (mut wrong, mut listed, mut needed) = (0_usize, Vec::new(), 0.0_f64);
        let stretches =
            self.expected.chunks(STRETCH_BYTES).zip(self.found.chunks(STRETCH_BYTES)).enumerate();
        for (stretch, (expected, found)) in
            stretches.filter(|(_, (expected, found))| expected != found)
        {
            for (position, (expected, found)) in
                expected.chunks(size).zip(found.chunks(size)).enumerate()
            {
                let at = stretch * STRETCH_BYTES + position * size;
                let is_close = || {
                    element.is_float()
                        && expected.len() == size
                        && self.accepts(at, element.read(expected), element.read(found))
                };
                let is_unknown = || {
                    self.only_where_both_wrote
                        && [expected, found].contains(&&self.input[at..at + found.len()])
                };
                if expected != found && !is_close() && !is_unknown() {
                    wrong += 1;
                    needed = needed
                        .max(self.tolerance.needed(element.read(expected), element.read(found)));
                    if wrong <= MOST_LISTED {
                        listed.push(at / size);
                    }
                }
            }
        }
        let first = listed.first()? * size;
        let [before, expected, found] =
            [self.input, self.expected, self.found].map(|bytes| element.read(&bytes[first..]));
        let show = |value: f64| {
            if size == 8 || !element.is_float() {
                format!("{value}")
            } else {
                format!("{:?}", value as f32)
            }
        };
        let how = if found.to_bits() == before.to_bits() {
            ", so it was not written"
        } else if expected.to_bits() == before.to_bits() {
            ", by not writing it"
        } else {
            ""
        };
        let (name, total) =
            (self.name, self.excerpt.map_or(self.expected.len(), |it| it.whole_bytes) / size);
        let place = pattern::describe(&listed, total, self.widths)
            .filter(|_| {
                wrong <= MOST_LISTED && !self.only_where_both_wrote && self.excerpt.is_none()
            })
            .map_or(String::new(), |place| format!(": {place}"));
        let message = format!(
            "{name}[{}] is {} where the original gives {}{how}; {wrong} of {total} elements differ{place}",
            self.excerpt.map_or(first, |it| it.place(first)) / size,
            show(found),
            show(expected),
        );
        let reason = if self.tolerance.may_be_rounding([wrong, total], needed) {
            Reason::unsupported(format!(
                "{message}; rounding alone changes the original as much, so neither can be called wrong"
            ))
        } else {
            Reason::new(ReasonKind::Mismatch, message + &self.advice([expected, found], needed))
        };
        let is_not_finite = !(expected.is_finite() && found.is_finite());
        Some(Mismatch { reason, needed_tolerance: needed, is_not_finite })
    }

    fn accepts(&self, at: usize, expected: f64, found: f64) -> bool {
        let is_precise = |(precise, buffer): (&Precise, usize)| {
            precise.accepts((buffer, at), self.tolerance, found)
        };
        self.tolerance.accepts(expected, found) || self.precise.is_some_and(is_precise)
    }

    /// What was allowed, and the option that would allow more.
    fn advice(&self, [expected, found]: [f64; 2], needed: f64) -> String {
        let element = self.tolerance.element;
        let allowed = match self.tolerance.allowed(expected) {
            _ if !expected.is_finite() || !found.is_finite() => {
                "; NaN and infinities equal only themselves".to_owned()
            }
            allowed if allowed > 0.0 && element.is_float() => {
                format!("; the tolerance there is {allowed:.1e}")
            }
            _ => "; they must match exactly".to_owned(),
        };
        if needed <= LARGEST_SUGGESTED_TOLERANCE {
            let digit = 10_f64.powf(needed.log10().floor());
            format!(
                "{allowed}, and `--tolerance {:.0e}` would accept these",
                (needed / digit).floor() * digit + digit
            )
        } else if self.is_reordered() {
            format!(
                "{allowed}. The same values are there in another order, which `--unordered {}` would accept",
                self.name
            )
        } else {
            allowed
        }
    }

    /// A sum of hashes does not depend on the order, and takes one pass.
    fn is_reordered(&self) -> bool {
        let (size, hasher) =
            (self.tolerance.element.bytes(), BuildHasherDefault::<DefaultHasher>::new());
        let pairs = self.expected.chunks(size).zip(self.found.chunks(size));
        let changes = pairs.filter(|(expected, found)| expected != found);
        let sums = changes.map(|(expected, found)| {
            Wrapping(hasher.hash_one(expected)) - Wrapping(hasher.hash_one(found))
        });
        self.expected.len() <= MOST_LISTED / 4 && sums.sum::<Wrapping<u64>>().0 == 0
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;
    use warpsmith_workload::Element;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn one_changed_bit_is_found_wherever_it_is(length in 1usize..10_000, place: prop::sample::Index, bit in 0..8_u8) {
            let (input, expected) = (vec![0; length], vec![0x3C; length]);
            let mut found = expected.clone();
            found[place.index(length)] ^= 1 << bit;
            for element in [Element::F32, Element::I64, Element::U8] {
                let tolerance = &Tolerance::exact(element);
                let comparison = Comparison { name: "a", tolerance, widths: &[7], input: &input, expected: &expected, found: &found, excerpt: None, only_where_both_wrote: false, precise: None };
                let reason = comparison.mismatch().unwrap().reason;
                prop_assert_eq!(reason.kind, ReasonKind::Mismatch);
                let start = format!("a[{}] is", place.index(length) / element.bytes());
                prop_assert!(reason.message.starts_with(&start));
            }
        }
    }
}
