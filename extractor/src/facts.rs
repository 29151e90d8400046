//! The facts about one kernel, as `analyze --json` prints them. Lines and columns count from 1.

use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct KernelFacts {
    /// As written in the source, without namespace or template arguments.
    pub name: String,
    /// The mangled name.
    pub symbol: String,
    pub file: String,
    pub line: u32,
    pub loops: Vec<Loop>,
    pub accesses: Vec<Access>,
    pub dependences: Vec<Dependence>,
    pub hints: Vec<Hint>,
    /// What the facts take for granted, such as "A, B and C do not overlap".
    pub assumptions: Vec<String>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Loop {
    pub line: u32,
    pub column: u32,
    /// 1 for an outermost source loop.
    pub depth: u32,
    pub var: Option<String>,
    pub lower: Option<String>,
    /// Exclusive.
    pub upper: Option<String>,
    pub step: Option<String>,
    pub trip_count: Option<u64>,
    pub affine: bool,
    pub carries: Carries,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Carries {
    None,
    Reduction,
    Dependence,
    Unknown,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Access {
    pub line: u32,
    pub column: u32,
    pub array: String,
    pub kind: AccessKind,
    pub space: Space,
    /// In elements, with the user's variable names.
    pub index: Option<String>,
    pub element_bytes: u32,
    /// Positions in [`KernelFacts::loops`] of the loops around it, outermost first.
    pub loops: Vec<usize>,
    /// Whether grid, block, thread and arguments fix the address.
    pub static_address: bool,
    /// Elements between neighbouring lanes.
    pub lane_stride: Option<i64>,
    /// Elements between neighbouring threads along x, y and z.
    pub thread_strides: [Option<i64>; 3],
    /// Elements between successive iterations of each of `loops`.
    pub loop_strides: Vec<Option<i64>>,
    pub sectors_per_request: Option<u32>,
    pub sectors_per_request_ideal: Option<u32>,
    pub bank_ways: Option<u32>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum AccessKind {
    Load,
    Store,
    Atomic,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Space {
    Global,
    Shared,
    Local,
    Constant,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Dependence {
    pub kind: DependenceKind,
    pub array: String,
    pub from_line: u32,
    pub to_line: u32,
    /// Iterations of the loops around both ends, outermost first; `None` where it varies.
    pub distance: Vec<Option<i64>>,
    /// Whether the two ends run in different threads.
    pub between_threads: bool,
    pub certain: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "UPPERCASE")]
pub enum DependenceKind {
    Raw,
    War,
    Waw,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Hint {
    pub kind: HintKind,
    pub line: u32,
    pub why: String,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum HintKind {
    Tile,
    Interchange,
    Vectorize,
    Fuse,
    Unroll,
    Pad,
    Restrict,
    /// Keep a value that a loop updates in memory in a register.
    Accumulate,
}
