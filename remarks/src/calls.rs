//! Which device functions a kernel calls, so that their spills count as its own.

use std::collections::{BTreeSet, HashMap};

use serde::{Deserialize, Serialize};

use crate::Entry;

/// An entry, and what it takes to link its device code with that of other files.
#[derive(Debug, Default)]
#[non_exhaustive]
pub struct Unit {
    pub entry: Entry,
    /// Empty unless it was compiled with `-rdc=true`.
    pub(crate) functions: Vec<DeviceFunction>,
}

impl From<Entry> for Unit {
    fn from(entry: Entry) -> Self {
        Self { entry, functions: Vec::new() }
    }
}

/// A kernel or a `__device__` function, with only the spills of its own body.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct DeviceFunction {
    pub(crate) function: String,
    pub(crate) arch: u32,
    pub(crate) spill_store_bytes: u32,
    pub(crate) spill_load_bytes: u32,
    pub(crate) calls: BTreeSet<String>,
}

/// Adds to each kernel the spills of the functions that it reaches in other files.
pub(crate) fn add_spills_of_other_files(units: &mut [Unit]) {
    let (entries, functions): (Vec<&mut Entry>, Vec<&[DeviceFunction]>) =
        units.iter_mut().map(|unit| (&mut unit.entry, &unit.functions[..])).unzip();
    let definitions = Definitions::of(&functions);
    for (unit, entry) in entries.into_iter().enumerate() {
        for kernel in entry.kernels.iter_mut().filter(|_| !functions[unit].is_empty()) {
            let reached = definitions.reached_from(unit, &kernel.function, kernel.arch);
            for (_, callee) in reached.into_iter().filter(|(home, _)| *home != unit) {
                kernel.spill_store_bytes =
                    kernel.spill_store_bytes.saturating_add(callee.spill_store_bytes);
                kernel.spill_load_bytes =
                    kernel.spill_load_bytes.saturating_add(callee.spill_load_bytes);
            }
        }
    }
}

/// A function, after the position of the unit that defines it.
type Definition<'a> = (usize, &'a DeviceFunction);

/// By symbol and architecture.
pub(crate) struct Definitions<'a>(HashMap<(&'a str, u32), Vec<Definition<'a>>>);

impl<'a> Definitions<'a> {
    pub(crate) fn of(units: &[&'a [DeviceFunction]]) -> Self {
        let mut all: HashMap<_, Vec<_>> = HashMap::new();
        for (unit, functions) in units.iter().enumerate() {
            for it in *functions {
                all.entry((it.function.as_str(), it.arch)).or_default().push((unit, it));
            }
        }
        Self(all)
    }

    /// The function itself and all that it calls, directly or not, each once.
    pub(crate) fn reached_from(&self, unit: usize, symbol: &str, arch: u32) -> Vec<Definition<'a>> {
        let mut reached = Vec::new();
        let mut seen = BTreeSet::new();
        let mut waiting = Vec::from_iter(self.find(unit, symbol, arch));
        while let Some((home, function)) = waiting.pop() {
            if seen.insert((home, &function.function)) {
                reached.push((home, function));
                waiting.extend(function.calls.iter().filter_map(|it| self.find(home, it, arch)));
            }
        }
        reached
    }

    /// As the linker does, it prefers the caller's own file.
    fn find(&self, caller: usize, symbol: &str, arch: u32) -> Option<Definition<'a>> {
        let all = self.0.get(&(symbol, arch))?;
        all.iter().find(|(unit, _)| *unit == caller).or(all.first()).copied()
    }
}
