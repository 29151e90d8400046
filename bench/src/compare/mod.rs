//! Compares the memory after the original with the memory after a candidate.

mod buffer;
mod pattern;
mod precise;
mod rules;
mod tolerance;

use std::cmp::Ordering;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::{Reason, ReasonKind};
use buffer::Comparison;
pub(crate) use pattern::gcd;
pub(crate) use precise::Precise;
pub use rules::{Rules, Unordered};
pub(crate) use tolerance::{Evidence, Tolerance};

/// Equal stretches are skipped this many bytes at a time.
pub(crate) const STRETCH_BYTES: usize = 512;

pub(crate) type Memory = [Arc<Vec<u8>>];

/// How the buffers of one case are compared, on the emulator and on a GPU alike.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub(crate) struct Yardstick {
    pub(crate) buffers: Vec<Rule>,
    /// Buffers whose entries are sorted together first, each with the bytes of one entry.
    pub(crate) unordered: Vec<Vec<(usize, usize)>>,
    /// The launch's integers. One of them may be the length of a buffer's rows.
    pub(crate) widths: Vec<usize>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct Rule {
    pub(crate) name: String,
    pub(crate) tolerance: Tolerance,
    pub(crate) is_ignored: bool,
    /// The parts of it that the emulator's runs give back, unless that is all. A GPU compares it whole.
    #[serde(skip)]
    pub(crate) excerpt: Option<Excerpt>,
}

/// Some stretches of a buffer.
#[derive(Debug, Clone)]
pub(crate) struct Excerpt {
    /// Their numbers, ascending.
    pub(crate) stretches: Vec<usize>,
    pub(crate) whole_bytes: usize,
}

impl Excerpt {
    pub(crate) fn of(&self, whole: &[u8]) -> Vec<u8> {
        let stretch = |&number: &usize| whole.chunks(STRETCH_BYTES).nth(number);
        Vec::from_iter(self.stretches.iter().filter_map(stretch)).concat()
    }

    /// Where its byte at `offset` lies in the whole buffer.
    fn place(&self, offset: usize) -> usize {
        self.stretches[offset / STRETCH_BYTES] * STRETCH_BYTES + offset % STRETCH_BYTES
    }
}

pub(crate) struct Mismatch {
    /// Its kind is `Unsupported` if rounding alone changes the original as much.
    pub(crate) reason: Reason,
    /// The least `--tolerance` that would accept it; infinite if none would.
    pub(crate) needed_tolerance: f64,
    /// Whether either kernel gives NaN or an infinity at the first element that differs.
    pub(crate) is_not_finite: bool,
}

impl Yardstick {
    /// `memory` with each unordered group sorted. Entries that were not written are sorted too, so
    /// that an append in the wrong place still shows.
    pub(crate) fn arranged(&self, memory: &Memory) -> Vec<Arc<Vec<u8>>> {
        let mut arranged = memory.to_vec();
        for group in &self.unordered {
            let entry =
                |(at, size): (usize, usize), index: usize| &memory[at][index * size..][..size];
            let mut keys = group.clone();
            // Integers first: rounding cannot change their order.
            keys.sort_by_key(|&(at, _)| self.buffers[at].tolerance.element.is_float());
            let compare = |a: &usize, b: &usize| {
                let mut orders = keys.iter().map(|&key| {
                    self.buffers[key.0].tolerance.order(entry(key, *a), entry(key, *b))
                });
                orders.find(|order| order.is_ne()).unwrap_or(Ordering::Equal)
            };
            let count = group.iter().map(|&(at, size)| memory[at].len() / size).min();
            let mut order: Vec<usize> = (0..count.unwrap_or(0)).collect();
            order.sort_unstable_by(compare);
            for &(at, size) in group {
                let mut bytes = memory[at].to_vec();
                for (place, &index) in bytes.chunks_exact_mut(size).zip(&order) {
                    place.copy_from_slice(entry((at, size), index));
                }
                arranged[at] = Arc::new(bytes);
            }
        }
        arranged
    }

    /// The first buffer of `found` that differs from `expected`. When only some blocks of each ran,
    /// only what both wrote can be compared.
    pub(crate) fn mismatch(
        &self,
        memories: [&Memory; 3],
        only_where_both_wrote: bool,
    ) -> Option<Reason> {
        self.compare(memories, only_where_both_wrote, None).map(|mismatch| mismatch.reason)
    }

    pub(crate) fn compare(
        &self,
        [input, expected, found]: [&Memory; 3],
        only_where_both_wrote: bool,
        precise: Option<&Precise>,
    ) -> Option<Mismatch> {
        let [expected, found] = [expected, found].map(|memory| self.arranged(memory));
        let mismatch = |(at, rule): (usize, &Rule)| {
            let is_sorted = self.unordered.iter().flatten().any(|(sorted, _)| *sorted == at);
            let is_skipped = rule.is_ignored || (is_sorted && only_where_both_wrote);
            if is_skipped || Arc::ptr_eq(&found[at], &expected[at]) {
                return None;
            }
            let comparison = Comparison {
                name: &if is_sorted { format!("sorted {}", rule.name) } else { rule.name.clone() },
                tolerance: &rule.tolerance,
                widths: if is_sorted { &[] } else { &self.widths },
                input: &input[at],
                expected: &expected[at],
                found: &found[at],
                excerpt: rule.excerpt.as_ref(),
                only_where_both_wrote,
                precise: precise.filter(|_| !is_sorted).map(|precise| (precise, at)),
            };
            comparison.mismatch()
        };
        let mismatches = self.buffers.iter().enumerate().filter_map(mismatch);
        mismatches.min_by_key(|mismatch| mismatch.reason.kind == ReasonKind::Unsupported)
    }
}

#[cfg(test)]
mod tests {
    use warpsmith_workload::Element;

    use super::*;

    #[test]
    fn entries_may_move_only_together() {
        let rule = |name: &str| Rule {
            name: name.into(),
            tolerance: Tolerance::exact(Element::U8),
            is_ignored: false,
            excerpt: None,
        };
        let yardstick = Yardstick {
            buffers: vec![rule("keys"), rule("values")],
            unordered: vec![vec![(0, 1), (1, 2)]],
            widths: Vec::new(),
        };
        let memory =
            |keys: [u8; 2], values: [u8; 4]| [Arc::new(keys.to_vec()), Arc::new(values.to_vec())];
        let (input, expected) = (memory([0; 2], [0; 4]), memory([1, 2], [3, 4, 5, 6]));
        let differs =
            |found: [_; 2]| yardstick.mismatch([&input, &expected, &found], false).is_some();
        assert!(!differs(memory([2, 1], [5, 6, 3, 4])));
        assert!(differs(memory([2, 1], [3, 4, 5, 6])));
        assert!(differs(memory([1, 2], [4, 3, 5, 6])));
    }
}
