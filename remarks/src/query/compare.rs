//! What differs between two builds.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::{Remarks, kernel_row};
use crate::Kernel;
use crate::demangle::{demangled, without_parameters};

const MOST_CHANGES: usize = 500;

/// A kernel, after its file.
type Placed<'a> = (&'a String, &'a Kernel);

impl Remarks {
    /// Remarks are matched without their lines, which any edit moves.
    pub fn compare(&self, baseline: &Self) -> Value {
        let (total, changes) = self.changed_remarks(baseline);
        let kernels = Pairing::of(baseline, self);
        json!({
            "before": baseline.totals(),
            "after": self.totals(),
            "total": total,
            "changes": changes,
            "kernels": Value::from_iter(kernels.pairs.into_iter().filter_map(changed_kernel)),
            "added_kernels": Value::from_iter(kernels.after.into_iter().map(kernel_row)),
            "removed_kernels": Value::from_iter(kernels.before.into_iter().map(kernel_row)),
        })
    }

    fn totals(&self) -> Value {
        json!({
            "missed": self.all().filter(|it| it.is_missed()).count(),
            "remarks": self.all().count(),
            "seconds": self.seconds(),
            "damaged": self.damaged,
        })
    }

    /// How many counts differ, and the first of them: the project's own, and the largest.
    fn changed_remarks(&self, baseline: &Self) -> (usize, Vec<Value>) {
        let mut counts: BTreeMap<_, [usize; 2]> = BTreeMap::new();
        for (side, remarks) in [baseline, self].into_iter().enumerate() {
            for it in remarks.all().filter(|it| it.is_notable()) {
                let key = (!it.is_own(), it.kind, &it.file, &it.function, &it.pass, &it.name);
                counts.entry(key).or_default()[side] += 1;
            }
        }
        let mut changed: Vec<_> =
            counts.into_iter().filter(|(_, [before, after])| before != after).collect();
        changed.sort_by_key(|&((is_outside, ..), [before, after])| {
            (is_outside, Reverse(before.abs_diff(after)))
        });
        let rows = changed.iter().map(|((_, kind, file, symbol, pass, name), [before, after])| {
            json!({
                "kind": kind, "pass": pass, "name": name,
                "file": file, "function": demangled(symbol), "symbol": symbol,
                "before": before, "after": after,
            })
        });
        (changed.len(), rows.take(MOST_CHANGES).collect())
    }
}

/// The kernels of two builds: those that are in both, and those that only one has.
struct Pairing<'a> {
    pairs: Vec<[Placed<'a>; 2]>,
    before: Vec<Placed<'a>>,
    after: Vec<Placed<'a>>,
}

impl<'a> Pairing<'a> {
    fn of(baseline: &'a Remarks, build: &'a Remarks) -> Self {
        let mut pairing = Self {
            pairs: Vec::new(),
            before: baseline.all_kernels().collect(),
            after: build.all_kernels().collect(),
        };
        pairing.pair_by(|(file, it)| (file, &it.function));
        // nvcc's symbol for a kernel in an unnamed namespace holds a hash, which can change.
        pairing.pair_by(|(file, it)| (file, demangled(&it.function)));
        pairing.pair_by(|(file, it)| (file, without_parameters(&it.function)));
        pairing.pair_by(|(_, it)| demangled(&it.function));
        pairing
    }

    /// Pairs the kernels of which each build has just one with that key and architecture.
    fn pair_by<K: Ord>(&mut self, key: impl Fn(Placed<'a>) -> K) {
        let mut groups: BTreeMap<_, [Vec<Placed<'a>>; 2]> = BTreeMap::new();
        for (side, kernels) in [&mut self.before, &mut self.after].into_iter().enumerate() {
            for placed @ (_, kernel) in kernels.drain(..) {
                groups.entry((key(placed), kernel.arch)).or_default()[side].push(placed);
            }
        }
        for [before, after] in groups.into_values() {
            if let ([before], [after]) = (&before[..], &after[..]) {
                self.pairs.push([*before, *after]);
            } else {
                self.before.extend(before);
                self.after.extend(after);
            }
        }
    }
}

fn changed_kernel([(old_file, before), (file, after)]: [Placed<'_>; 2]) -> Option<Value> {
    let (old_function, function) = (demangled(&before.function), demangled(&after.function));
    let change = if old_function != function {
        "signature"
    } else if old_file != file {
        "moved"
    } else if *before != (Kernel { function: before.function.clone(), ..after.clone() }) {
        "resources"
    } else {
        return None;
    };
    Some(json!({
        "change": change,
        "file": file, "function": function,
        "old_file": old_file, "old_function": old_function,
        "before": before, "after": after,
    }))
}
