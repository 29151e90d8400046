//! Questions about a store. Each answer is the JSON of one route of `warpsmith serve`.

mod compare;
mod ids;
mod overview;
mod prompt;
mod search;

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};
use std::fs::{self, File};
use std::path::PathBuf;
use std::sync::OnceLock;
use std::time::UNIX_EPOCH;

use rayon::prelude::*;
use serde::Serialize;
use serde_json::{Value, json};

use crate::calls::{Unit, add_spills_of_other_files};
use crate::demangle::demangled;
use crate::entry::is_in_project;
use crate::guidance::advice;
use crate::{Entry, Error, Kernel, Remark, Store};
pub use search::{Filter, Within};

/// A store, loaded.
pub struct Remarks {
    pub store: Store,
    units: Vec<Unit>,
    /// Each file that an entry or a remark names, with when it was last compiled.
    files: BTreeMap<String, f64>,
    /// The sources whose entries were left out because they are gone.
    deleted: Vec<String>,
    /// Why each entry that could not be read was left out.
    damaged: Vec<String>,
    /// These two are in the order of `all`, and only some pages need them.
    ids: OnceLock<Vec<usize>>,
    searched_texts: OnceLock<Vec<String>>,
}

/// A remark as people read it.
#[derive(Debug, Clone, Serialize)]
pub struct Shown {
    /// The same for as long as the compiler says the same of the same place.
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

impl Remarks {
    /// Every entry that can be read. The overview names the others.
    pub fn load(store: Store) -> Result<Self, Error> {
        let (units, damaged) = store.readable_units();
        Ok(Self::new(store, units, Vec::new(), damaged))
    }

    /// The same, without the entries of sources that have been deleted or renamed.
    #[doc(hidden)]
    pub fn load_current(store: Store) -> Self {
        let (mut units, damaged) = store.readable_units();
        let is_gone = |it: &Entry| !it.is_import() && !store.root.join(&it.source).exists();
        // If no source is there, the store was brought from elsewhere, and is shown whole.
        let has_sources = units.iter().any(|it| !it.entry.is_import() && !is_gone(&it.entry));
        let gone = units.extract_if(.., |it| has_sources && is_gone(&it.entry));
        let deleted = gone.map(|it| it.entry.source).collect();
        Self::new(store, units, deleted, damaged)
    }

    fn new(store: Store, mut units: Vec<Unit>, deleted: Vec<String>, damaged: Vec<String>) -> Self {
        add_spills_of_other_files(&mut units);
        let mut files: BTreeMap<String, f64> = BTreeMap::new();
        for Unit { entry, .. } in &mut units {
            entry.remarks.iter_mut().for_each(Remark::fill_in_names);
            let own = (!entry.is_import()).then_some(&entry.source);
            let named: BTreeSet<&String> =
                entry.remarks.iter().map(|it| &it.file).chain(own).collect();
            for file in named {
                let started = files.entry(file.clone()).or_default();
                *started = started.max(entry.started);
            }
        }
        Self {
            store,
            units,
            files,
            deleted,
            damaged,
            ids: OnceLock::new(),
            searched_texts: OnceLock::new(),
        }
    }

    /// Whether a source has been deleted or brought back since [`Remarks::load_current`].
    #[doc(hidden)]
    pub fn have_sources_changed(&self) -> bool {
        let exists = |source: &String| self.store.root.join(source).exists();
        let (present, absent): (Vec<&Entry>, Vec<&Entry>) =
            self.entries().filter(|it| !it.is_import()).partition(|it| exists(&it.source));
        self.deleted.iter().any(exists) || (!present.is_empty() && !absent.is_empty())
    }

    /// `id` is that of a [`Shown`], or a position in the store.
    pub fn remark(&self, id: usize) -> Option<Shown> {
        let found = if ids::is_position(id) {
            self.with_ids().nth(id)
        } else {
            self.with_ids().find(|(own, _)| *own == id)
        };
        found.map(|(id, remark)| Shown::new(id, remark))
    }

    /// The files that [`Remarks::source`] may give.
    pub fn own_files(&self) -> impl Iterator<Item = &str> {
        self.files.keys().map(String::as_str).filter(|file| is_in_project(file))
    }

    /// The text of a file that the compiler named and that lies, links followed, inside the project.
    pub fn source(&self, file: &str) -> Option<String> {
        Some(String::from_utf8_lossy(&fs::read(self.source_path(file)?).ok()?).into_owned())
    }

    /// Whether the file is one of [`Remarks::own_files`], and [`Remarks::source`] gives it.
    #[doc(hidden)]
    pub fn has_source(&self, file: &str) -> bool {
        is_in_project(file) && self.source_path(file).is_some_and(|it| File::open(it).is_ok())
    }

    fn source_path(&self, file: &str) -> Option<PathBuf> {
        self.files.get(file)?;
        let path = self.store.root.join(file).canonicalize().ok()?;
        (path.starts_with(&self.store.root) && path.is_file()).then_some(path)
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
        for (id, it) in self.with_ids().filter(|(_, it)| it.file == file && it.is_notable()) {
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
        let rows = all.into_iter().map(|(file, kernel)| {
            let mut row = kernel_row((file, kernel));
            row["occupancy"] = json!(occupancy(kernel));
            row
        });
        json!({"kernels": Value::from_iter(rows)})
    }

    fn entries(&self) -> impl Iterator<Item = &Entry> {
        self.units.iter().map(|unit| &unit.entry)
    }

    fn all(&self) -> impl Iterator<Item = &Remark> {
        self.entries().flat_map(|entry| &entry.remarks)
    }

    fn ids(&self) -> &[usize] {
        self.ids.get_or_init(|| {
            self.units.par_iter().flat_map_iter(|it| ids::ids_of(&it.entry)).collect()
        })
    }

    fn with_ids(&self) -> impl Iterator<Item = (usize, &Remark)> {
        self.ids().iter().copied().zip(self.all())
    }

    fn all_kernels(&self) -> impl Iterator<Item = (&String, &Kernel)> {
        self.entries().flat_map(|entry| entry.kernels.iter().map(|kernel| (&entry.source, kernel)))
    }

    fn seconds(&self) -> f64 {
        self.entries().fold(0.0, |sum, entry| sum + entry.seconds)
    }
}

fn kernel_row((file, kernel): (&String, &Kernel)) -> Value {
    let mut row = json!(kernel);
    row["function"] = json!(demangled(&kernel.function));
    row["symbol"] = json!(kernel.function);
    row["file"] = json!(file);
    row
}
