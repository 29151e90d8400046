//! Questions about a store. Each answer is the JSON of one route of `warpsmith serve`.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::fs;
use std::hash::Hash;
use std::ops::RangeInclusive;
use std::path::Path;
use std::time::UNIX_EPOCH;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::entry::{HOST, demangled};
use crate::guidance::advice;
use crate::{Entry, Error, Kernel, Kind, Remark, Store};

const TOP: usize = 15;
const PAGE: usize = 100;
const MOST_CHANGES: usize = 500;
const MOST_PROMPT_LINES: usize = 10;
const MOST_PROMPT_CHARS: usize = 300;

/// A store, loaded.
pub struct Remarks {
    pub store: Store,
    entries: Vec<Entry>,
    /// Each file that an entry or a remark names, with when it was last compiled.
    files: BTreeMap<String, f64>,
}

/// What is left empty lets everything pass.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Filter {
    /// Words, all of which the message, function, file, pass or name must hold.
    pub q: String,
    pub kind: String,
    pub pass: String,
    pub name: String,
    pub file: String,
    pub function: String,
    pub target: String,
    /// From 0.
    pub page: usize,
}

/// A remark as people read it.
#[derive(Debug, Clone, Serialize)]
pub struct Shown {
    /// Its position in the store as it is now.
    pub id: usize,
    #[serde(flatten)]
    pub remark: Remark,
    pub symbol: String,
    pub advice: Option<&'static str>,
    /// How many equal remarks it stands for.
    pub count: usize,
}

impl Shown {
    pub fn new(id: usize, remark: &Remark) -> Self {
        let [function, message] = [&remark.function, &remark.message].map(|text| demangled(text));
        let (symbol, advice) = (remark.function.clone(), advice(remark));
        Self {
            id,
            remark: Remark { function, message, ..remark.clone() },
            symbol,
            advice,
            count: 1,
        }
    }
}

impl Remark {
    /// Whether it tells of an optimization, and not of the compiler's own bookkeeping.
    pub fn is_notable(&self) -> bool {
        let routine = [
            "asm-printer",
            "size-info",
            "prologepilog",
            "stack-frame-layout",
            "annotation-remarks",
            "TTI",
            "kernel-info",
        ];
        !routine.contains(&&*self.pass)
    }

    fn is_missed(&self) -> bool {
        self.kind <= Kind::Missed
    }
}

impl Remarks {
    pub fn load(store: Store) -> Result<Self, Error> {
        let entries = store.entries()?;
        let mut files: BTreeMap<String, f64> = BTreeMap::new();
        for entry in &entries {
            let own = (!entry.command.is_empty()).then_some(&entry.source);
            let named: BTreeSet<&String> =
                entry.remarks.iter().map(|it| &it.file).chain(own).collect();
            for file in named {
                let started = files.entry(file.clone()).or_default();
                *started = started.max(entry.started);
            }
        }
        Ok(Self { store, entries, files })
    }

    pub fn overview(&self) -> Value {
        let missed = || self.all().filter(|it| it.is_missed());
        let reasons = top(missed(), |it| (&it.pass, &it.name)).into_iter().map(|(it, count)| {
            json!({"pass": it.pass, "name": it.name, "count": count, "advice": advice(it)})
        });
        let by_pass = top(missed(), |it| &it.pass)
            .into_iter()
            .map(|(it, count)| json!({"pass": it.pass, "count": count}));
        let place = |(it, count): (&Remark, usize)| json!({"file": it.file, "function": demangled(&it.function), "symbol": it.function, "count": count});
        let own = || missed().filter(|it| is_own(&it.file));
        let mut kinds: BTreeMap<Kind, usize> = BTreeMap::new();
        self.all().for_each(|it| *kinds.entry(it.kind).or_default() += 1);
        let mut slowest: Vec<&Entry> = self.entries.iter().collect();
        slowest.sort_by(|a, b| b.seconds.total_cmp(&a.seconds));
        let entries = slowest.iter().map(|it| {
            json!({"source": it.source, "seconds": it.seconds, "remarks": it.remarks.len(), "is_import": it.command.is_empty(), "note": it.note})
        });
        json!({
            "root": self.store.root.to_string_lossy(),
            "remarks": self.all().count(),
            "kinds": kinds,
            "seconds": self.seconds(),
            "missed_by_reason": Vec::from_iter(reasons),
            "missed_by_pass": Vec::from_iter(by_pass),
            "missed_by_file": Vec::from_iter(top(own(), |it| &it.file).into_iter().map(|(it, count)| json!({"file": it.file, "count": count}))),
            "missed_by_function": Vec::from_iter(top(own(), |it| &it.function).into_iter().map(place)),
            "entries": Vec::from_iter(entries),
        })
    }

    pub fn search(&self, filter: &Filter) -> Value {
        let words: Vec<String> =
            filter.q.split([' ', ':']).filter(|it| !it.is_empty()).map(str::to_lowercase).collect();
        let kind: Option<Kind> = serde_json::from_value(json!(filter.kind)).ok();
        let passes = |it: &Remark| {
            let exact = [
                (&filter.pass, &it.pass),
                (&filter.name, &it.name),
                (&filter.file, &it.file),
                (&filter.function, &it.function),
                (&filter.target, &it.target),
            ];
            let fields = [&it.message, &it.function, &it.file, &it.pass, &it.name];
            (filter.kind.is_empty() || kind == Some(it.kind))
                && exact.iter().all(|(wanted, own)| wanted.is_empty() || wanted == own)
                && words
                    .iter()
                    .all(|word| fields.iter().any(|field| field.to_lowercase().contains(word)))
        };
        let mut found: Vec<(usize, &Remark)> =
            self.all().enumerate().filter(|(_, it)| passes(it)).collect();
        found.sort_by_key(|(_, it)| (!is_own(&it.file), it.kind));
        let page = found.chunks(PAGE).nth(filter.page).unwrap_or_default();
        let distinct = |field: fn(&Remark) -> &String| BTreeSet::from_iter(self.all().map(field));
        json!({
            "filter": filter,
            "total": found.len(),
            "pages": found.len().div_ceil(PAGE),
            "remarks": Vec::from_iter(page.iter().map(|&(id, it)| Shown::new(id, it))),
            "passes": distinct(|it| &it.pass),
            "targets": distinct(|it| &it.target),
        })
    }

    pub fn remark(&self, id: usize) -> Option<Shown> {
        self.all().nth(id).map(|remark| Shown::new(id, remark))
    }

    /// The files that [`Remarks::source`] may give.
    pub fn own_files(&self) -> impl Iterator<Item = &str> {
        self.files.keys().map(String::as_str).filter(|file| is_own(file))
    }

    /// The text of a file that the compiler named and that lies, links followed, inside the project.
    pub fn source(&self, file: &str) -> Option<String> {
        self.files.get(file)?;
        let path = self
            .store
            .root
            .join(file)
            .canonicalize()
            .ok()
            .filter(|it| it.starts_with(&self.store.root) && it.is_file())?;
        Some(String::from_utf8_lossy(&fs::read(path).ok()?).into_owned())
    }

    /// Whether the file was saved after its last compile, so that lines may have moved.
    pub fn is_stale(&self, file: &str) -> bool {
        let modified = fs::metadata(self.store.root.join(file)).and_then(|it| it.modified());
        let saved = modified.ok().and_then(|time| time.duration_since(UNIX_EPOCH).ok());
        saved
            .zip(self.files.get(file))
            .is_none_or(|(saved, &compiled)| saved.as_secs_f64() > compiled)
    }

    /// By line, with equal ones folded.
    pub fn in_file(&self, file: &str) -> Vec<Shown> {
        let mut folded: BTreeMap<_, Shown> = BTreeMap::new();
        for (id, it) in self.all().enumerate().filter(|(_, it)| it.file == file && it.is_notable())
        {
            let key = (it.line, it.kind, &it.target, &it.pass, &it.message);
            folded
                .entry(key)
                .and_modify(|shown| shown.count += 1)
                .or_insert_with(|| Shown::new(id, it));
        }
        folded.into_values().collect()
    }

    /// Those that spill come first.
    pub fn kernels(&self, occupancy: impl Fn(&Kernel) -> Option<f64>) -> Value {
        let mut all: Vec<_> = self.all_kernels().collect();
        all.sort_by_key(|(_, it)| Reverse((it.spill_store_bytes, it.registers)));
        let row = |(source, kernel): (&String, &Kernel)| {
            let mut row = json!(kernel);
            (row["function"], row["symbol"]) =
                (demangled(&kernel.function).into(), json!(kernel.function));
            (row["file"], row["occupancy"]) = (json!(source), json!(occupancy(kernel)));
            row
        };
        json!({"kernels": Vec::from_iter(all.into_iter().map(row))})
    }

    /// Remarks are matched without their lines, which any edit moves.
    pub fn compare(&self, baseline: &Self) -> Value {
        let mut counts: BTreeMap<_, [usize; 2]> = BTreeMap::new();
        for (side, remarks) in [baseline, self].into_iter().enumerate() {
            for it in remarks.all().filter(|it| it.is_notable()) {
                counts
                    .entry((!is_own(&it.file), it.kind, &it.file, &it.function, &it.pass, &it.name))
                    .or_default()[side] += 1;
            }
        }
        let mut changed: Vec<_> =
            counts.into_iter().filter(|(_, [before, after])| before != after).collect();
        changed.sort_by_key(|&(key, [before, after])| (key.0, Reverse(before.abs_diff(after))));
        let changes = changed.iter().take(MOST_CHANGES).map(|((_, kind, file, function, pass, name), [before, after])| {
            json!({"kind": kind, "file": file, "function": demangled(function), "pass": pass, "name": name, "before": before, "after": after})
        });
        let earlier: HashMap<_, _> =
            baseline.all_kernels().map(|(file, it)| ((file, &it.function, it.arch), it)).collect();
        let kernels = self.all_kernels().filter_map(|(file, after)| {
            let before = earlier.get(&(file, &after.function, after.arch)).filter(|before| **before != after)?;
            Some(json!({"file": file, "function": demangled(&after.function), "before": before, "after": after}))
        });
        let totals = |it: &Self| json!({"missed": it.all().filter(|it| it.is_missed()).count(), "remarks": it.all().count(), "seconds": it.seconds()});
        json!({"before": totals(baseline), "after": totals(self), "total": changed.len(), "changes": Vec::from_iter(changes), "kernels": Vec::from_iter(kernels)})
    }

    /// For a prompt: what the build and the profiler said of the kernel with these symbols and lines.
    pub fn about_kernel(
        &self,
        name: &str,
        symbols: &[String],
        file: &Path,
        lines: RangeInclusive<u32>,
    ) -> Vec<String> {
        let file = self.store.name_of(file);
        if self.is_stale(&file) {
            return Vec::new();
        }
        let spills = self
            .all_kernels()
            .filter(|(_, it)| symbols.contains(&it.function) && it.spill_store_bytes > 0);
        let spills = spills.map(|(_, it)| {
            format!(
                "ptxas, sm_{}: {} registers, and {} bytes spilled",
                it.arch, it.registers, it.spill_store_bytes
            )
        });
        let is_named = |it: &&Remark| {
            it.pass == "nsight"
                && it
                    .function
                    .split(|c: char| !c.is_alphanumeric() && c != '_')
                    .any(|word| word == name)
        };
        let measured =
            self.all().filter(is_named).take(1).map(|it| format!("Nsight Compute: {}", it.message));
        let bears = |it: &Remark| {
            it.is_missed() && it.target != HOST && it.pass != "inline" && lines.contains(&it.line)
        };
        let missed = self.in_file(&file).into_iter().map(|it| it.remark).filter(bears);
        let missed =
            missed.map(|it| format!("clang {}, line {}: {}", it.pass, it.line, it.message));
        let short =
            |line: String| line.replace('\n', " ").chars().take(MOST_PROMPT_CHARS).collect();
        spills.chain(measured).chain(missed).take(MOST_PROMPT_LINES).map(short).collect()
    }

    fn all(&self) -> impl Iterator<Item = &Remark> {
        self.entries.iter().flat_map(|entry| &entry.remarks)
    }

    fn all_kernels(&self) -> impl Iterator<Item = (&String, &Kernel)> {
        self.entries
            .iter()
            .flat_map(|entry| entry.kernels.iter().map(|kernel| (&entry.source, kernel)))
    }

    fn seconds(&self) -> f64 {
        self.entries.iter().fold(0.0, |sum, entry| sum + entry.seconds)
    }
}

fn is_own(file: &str) -> bool {
    !file.is_empty() && !file.starts_with('/')
}

/// The largest groups, each as its first remark and its size.
fn top<'a, K: Hash + Ord>(
    remarks: impl Iterator<Item = &'a Remark>,
    key: impl Fn(&'a Remark) -> K,
) -> Vec<(&'a Remark, usize)> {
    let mut groups: HashMap<K, (&Remark, usize)> = HashMap::new();
    remarks.for_each(|remark| groups.entry(key(remark)).or_insert((remark, 0)).1 += 1);
    let mut groups: Vec<_> = groups.into_values().collect();
    groups.sort_by_key(|&(remark, count)| (Reverse(count), key(remark)));
    groups.truncate(TOP);
    groups
}
