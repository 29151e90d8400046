//! What the store holds about one source file or one imported file.

use serde::{Deserialize, Serialize};

pub(crate) const HOST: &str = "host";

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Entry {
    /// Like every path here: from the project's root if it lies inside, and otherwise absolute.
    pub source: String,
    /// Empty for an import.
    pub command: Vec<String>,
    /// In seconds since 1970.
    pub started: f64,
    pub seconds: f64,
    pub remarks: Vec<Remark>,
    pub kernels: Vec<Kernel>,
    /// Why something is missing.
    pub note: Option<String>,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Remark {
    pub kind: Kind,
    pub pass: String,
    pub name: String,
    /// Empty, with line 0, if the compiler gave no place.
    pub file: String,
    pub line: u32,
    pub column: u32,
    /// As the compiler gives it, so usually mangled.
    pub function: String,
    /// `host`, or a device such as `sm_90`.
    pub target: String,
    pub message: String,
}

#[derive(
    Debug, Clone, Copy, Default, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize,
)]
#[serde(rename_all = "snake_case")]
pub enum Kind {
    /// An optimization that a pragma asked for was not made.
    Failure,
    Missed,
    #[default]
    Analysis,
    Passed,
    /// From a run of the program.
    Runtime,
}

/// What ptxas gives one kernel.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Kernel {
    pub function: String,
    pub arch: u32,
    pub registers: u32,
    pub shared_bytes: u32,
    pub stack_bytes: u32,
    pub spill_store_bytes: u32,
    pub spill_load_bytes: u32,
}

impl Entry {
    pub(crate) fn is_import(&self) -> bool {
        self.command.is_empty()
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

    pub(crate) fn is_missed(&self) -> bool {
        self.kind <= Kind::Missed
    }

    pub(crate) fn is_own(&self) -> bool {
        is_in_project(&self.file)
    }

    /// LLVM names no pass in the remarks that it always prints, as on a loop with a pragma.
    pub(crate) fn fill_in_names(&mut self) {
        if self.pass.is_empty() {
            let passes = [
                ("loop not vectorized", "loop-vectorize"),
                ("loop not interleaved", "loop-vectorize"),
                ("loop not distributed", "loop-distribute"),
            ];
            let known = passes.iter().find(|(start, _)| self.message.starts_with(start));
            self.pass = known.map_or("unnamed", |(_, pass)| pass).to_owned();
        }
        if self.name.is_empty() {
            self.name = "Unnamed".to_owned();
        }
    }
}

pub(crate) fn is_in_project(file: &str) -> bool {
    !file.is_empty() && !file.starts_with('/')
}
