//! The totals of a store, and its largest groups of missed optimizations.

use std::cmp::Reverse;
use std::collections::{BTreeMap, HashMap};
use std::hash::Hash;

use serde_json::{Value, json};

use super::Remarks;
use crate::demangle::demangled;
use crate::guidance::advice;
use crate::{Entry, Kind, Remark};

const TOP: usize = 15;

impl Remarks {
    pub fn overview(&self) -> Value {
        let (own, outside): (Vec<&Remark>, Vec<&Remark>) = self.all().partition(|it| it.is_own());
        let mut overview = totals(&Vec::from_iter(self.all()));
        overview["project"] = totals(&own);
        overview["outside"] = totals(&outside);
        overview["missed_by_file"] = by_file(&own);
        overview["missed_by_function"] = by_function(&own);
        overview["root"] = json!(self.store.root.to_string_lossy());
        overview["seconds"] = json!(self.seconds());
        overview["kernels"] = json!(self.all_kernels().count());
        overview["entries"] = self.slowest_first();
        overview["deleted"] = json!(self.deleted);
        overview["damaged"] = json!(self.damaged);
        overview
    }

    fn slowest_first(&self) -> Value {
        let mut entries: Vec<&Entry> = self.entries().collect();
        entries.sort_by(|a, b| b.seconds.total_cmp(&a.seconds));
        let row = |entry: &Entry| {
            json!({
                "source": entry.source,
                "seconds": entry.seconds,
                "remarks": entry.remarks.len(),
                "is_import": entry.is_import(),
                "note": entry.note,
            })
        };
        entries.into_iter().map(row).collect()
    }
}

fn totals(remarks: &[&Remark]) -> Value {
    let mut kinds: BTreeMap<Kind, usize> = BTreeMap::new();
    for remark in remarks {
        *kinds.entry(remark.kind).or_default() += 1;
    }
    let reasons = most_missed(remarks, |it| (&it.pass, &it.name)).map(|(it, count)| {
        json!({"pass": it.pass, "name": it.name, "count": count, "advice": advice(it)})
    });
    let passes = most_missed(remarks, |it| &it.pass)
        .map(|(it, count)| json!({"pass": it.pass, "count": count}));
    json!({
        "remarks": remarks.len(),
        "kinds": kinds,
        "missed_by_reason": Value::from_iter(reasons),
        "missed_by_pass": Value::from_iter(passes),
    })
}

fn by_file(remarks: &[&Remark]) -> Value {
    most_missed(remarks, |it| &it.file)
        .map(|(it, count)| json!({"file": it.file, "count": count}))
        .collect()
}

/// Two files may each have a `main`, or a `static` function of one name.
fn by_function(remarks: &[&Remark]) -> Value {
    let named = Vec::from_iter(remarks.iter().copied().filter(|it| !it.function.is_empty()));
    let row = |(it, count): (&Remark, usize)| {
        let function = demangled(&it.function);
        json!({"file": it.file, "function": function, "symbol": it.function, "count": count})
    };
    most_missed(&named, |it| (&it.file, &it.function)).map(row).collect()
}

/// The largest groups of missed optimizations, each as its first remark and its size.
fn most_missed<'a, K: Hash + Ord>(
    remarks: &[&'a Remark],
    key: impl Fn(&'a Remark) -> K,
) -> impl Iterator<Item = (&'a Remark, usize)> {
    let mut groups: HashMap<K, (&Remark, usize)> = HashMap::new();
    for remark in remarks.iter().filter(|it| it.is_missed()) {
        groups.entry(key(remark)).or_insert((remark, 0)).1 += 1;
    }
    let mut groups: Vec<_> = groups.into_values().collect();
    groups.sort_by_key(|&(remark, count)| (Reverse(count), key(remark)));
    groups.into_iter().take(TOP)
}
