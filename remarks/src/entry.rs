//! What the store holds about one source file or one imported file.

use std::sync::LazyLock;

use regex_lite::{Captures, Regex};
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

/// `text` with each C++ symbol in it spelled out.
pub(crate) fn demangled(text: &str) -> String {
    static SYMBOL: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"\b_Z\w+").expect("it is tested"));
    let spell = |found: &Captures<'_>| {
        let symbol = cpp_demangle::Symbol::new(&found[0]).ok();
        symbol.and_then(|symbol| symbol.demangle().ok()).unwrap_or_else(|| found[0].to_owned())
    };
    SYMBOL.replace_all(text, spell).into_owned()
}
