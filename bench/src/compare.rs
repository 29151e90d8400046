//! Compares one buffer after the original and after a candidate.

use crate::tolerance::Tolerance;
use crate::{Reason, ReasonKind};

/// Equal stretches are skipped this many bytes at a time.
const STRETCH_BYTES: usize = 4096;

pub(crate) struct Comparison<'a> {
    pub(crate) name: &'a str,
    pub(crate) tolerance: &'a Tolerance,
    pub(crate) input: &'a [u8],
    pub(crate) expected: &'a [u8],
    pub(crate) found: &'a [u8],
    /// When only some blocks of each ran, only what both wrote can be compared.
    pub(crate) only_where_both_wrote: bool,
}

impl Comparison<'_> {
    pub(crate) fn mismatch(&self) -> Option<Reason> {
        let element = self.tolerance.element;
        let size = element.bytes();
        let (mut wrong, mut first, mut last) = (0_usize, None, 0);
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
                        && self.tolerance.accepts(element.read(expected), element.read(found))
                };
                let is_unknown = || {
                    self.only_where_both_wrote
                        && [expected, found].contains(&&self.input[at..at + found.len()])
                };
                if expected != found && !is_close() && !is_unknown() {
                    wrong += 1;
                    last = at;
                    first.get_or_insert(at);
                }
            }
        }
        let first = first?;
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
        let (name, total) = (self.name, self.expected.len() / size);
        let message = format!(
            "{name}[{}] is {} where the original gives {}{how}; {wrong} of {total} elements differ, the last at {}",
            first / size,
            show(found),
            show(expected),
            last / size,
        );
        if wrong as f64 <= (4.0 * self.tolerance.unstable_share * total as f64).ceil() {
            return Some(Reason::unsupported(format!(
                "{message}; rounding alone changes the original as much, so neither can be called wrong"
            )));
        }
        Some(Reason::new(ReasonKind::Mismatch, message))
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
                let comparison = Comparison { name: "a", tolerance, input: &input, expected: &expected, found: &found, only_where_both_wrote: false };
                let reason = comparison.mismatch().unwrap();
                prop_assert_eq!(reason.kind, ReasonKind::Mismatch);
                let start = format!("a[{}] is", place.index(length) / element.bytes());
                prop_assert!(reason.message.starts_with(&start));
            }
        }
    }
}
