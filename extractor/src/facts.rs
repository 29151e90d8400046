//! The facts about one kernel, as `analyze --json` prints them. Lines and columns count from 1.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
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
    /// The block and thread indices: the parallel loops around the whole kernel, outermost first.
    pub axes: Vec<Axis>,
    pub thread_safety: ThreadSafety,
    pub summary: Summary,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Axis {
    /// Such as `blockIdx.x`.
    pub name: String,
    pub extent: Option<u64>,
    /// The variable that the kernel makes of it, as in `row = blockIdx.y*blockDim.y + threadIdx.y`.
    pub var: Option<String>,
    /// Whether the kernel reads the index. Threads that differ in an unread one do the same work.
    pub used: bool,
}

/// Whether two threads can touch one address, one of them writing, with nothing to order them.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum ThreadSafety {
    Safe,
    Race,
    #[default]
    Unknown,
}

/// Totals are for the whole launch. They are estimates where a branch or a loop's length differs
/// between threads, and a branch on data counts as taken.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Summary {
    /// How many of the accesses have a static address.
    pub static_addresses: u32,
    pub static_shared_bytes: u64,
    pub uses_dynamic_shared: bool,
    /// Of arrays that are indexed by a variable. Unrolling may yet move them to registers.
    pub local_bytes: u64,
    /// The lines of the barriers that the whole block waits at.
    pub barriers: Vec<u32>,
    /// Whether lanes exchange values or wait for each other, by shuffle, vote or `__syncwarp`.
    pub uses_warp_exchange: bool,
    /// Each floating-point operation or math function counts once.
    pub flops: Option<u64>,
    /// What threads load from and store to global memory, before any cache.
    pub global_bytes: Option<u64>,
    /// The same, with each address counted once for reading and once for writing.
    pub footprint_bytes: Option<u64>,
    /// `flops` over `global_bytes`.
    pub arithmetic_intensity: Option<f64>,
    /// `flops` over `footprint_bytes`: the most that caching or tiling can reach.
    pub peak_arithmetic_intensity: Option<f64>,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Loop {
    pub line: u32,
    pub column: u32,
    /// 1 for an outermost source loop.
    pub depth: u32,
    pub var: Option<String>,
    /// The first value, even if the loop counts down.
    pub lower: Option<String>,
    /// Exclusive.
    pub upper: Option<String>,
    /// What each iteration adds; `*2` or `/2` for a geometric loop.
    pub step: Option<String>,
    /// Only if it is the same every time that the loop runs.
    pub trip_count: Option<u64>,
    /// Whether every exit tests a sum of thread, block and loop indices, with factors that the
    /// launch fixes.
    pub affine: bool,
    pub carries: Carries,
    /// The position in [`KernelFacts::loops`] of the loop around it.
    pub parent: Option<usize>,
    /// The line of the kernel's own body that leads here, if the loop is in a device function.
    pub call_line: Option<u32>,
    pub shape: LoopShape,
    /// Whether a `break`, a `return` or a second test may end it before `upper`.
    pub early_exit: bool,
    pub trip_count_max: Option<u64>,
    /// The variables and arrays behind `carries`.
    pub carried: Vec<String>,
    pub has_barrier: bool,
    /// Whether its iterations could go to threads of their own.
    pub parallel: bool,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum LoopShape {
    /// A fixed step between bounds that no other loop moves.
    Counted,
    /// A bound follows an outer loop or a thread's index.
    Triangular,
    /// Starts at the thread's index, and steps by the number of threads in the grid.
    GridStride,
    /// The same within a block or a warp.
    BlockStride,
    /// Halves or doubles.
    Geometric,
    #[default]
    Irregular,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Carries {
    None,
    Reduction,
    Dependence,
    #[default]
    Unknown,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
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
    /// In the worst warp and iteration that was listed; 1 means no conflict.
    pub bank_ways: Option<u32>,
    /// The line of the kernel's own body that leads here, if the access is in a device function.
    pub call_line: Option<u32>,
    /// Whether the address is a sum of thread, block and loop indices with factors that the launch
    /// fixes. Division, remainder, minimum and choice by such values are allowed.
    pub affine: bool,
    /// Why the address is not static.
    pub dynamic_because: Option<String>,
    /// `index` by dimension, outermost first: `i*n + j` gives `i` and `j`.
    pub subscripts: Vec<String>,
    /// The length of each dimension but the first.
    pub row_lengths: Vec<String>,
    /// `thread_strides[0]` as a formula, which needs no launch.
    pub lane_stride_formula: Option<String>,
    /// Elements between neighbouring blocks along x, y and z.
    pub block_strides: [Option<i64>; 3],
    /// The largest power of two, up to 256, that divides the address in every thread and iteration.
    pub alignment_bytes: u32,
    /// How many times one thread touches each address, through loops that the index ignores.
    pub reuse_in_thread: Option<u64>,
    /// How many threads of a block touch each address, through axes that the index ignores.
    pub reuse_in_block: Option<u64>,
    /// How often it runs in the whole launch, estimated like [`Summary`]'s totals.
    pub executions: Option<u64>,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum AccessKind {
    #[default]
    Load,
    Store,
    Atomic,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Space {
    #[default]
    Global,
    Shared,
    Local,
    Constant,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Dependence {
    pub kind: DependenceKind,
    pub array: String,
    pub from_line: u32,
    pub to_line: u32,
    /// Iterations of the loops around both ends, outermost first; `None` where it varies.
    pub distance: Vec<Option<i64>>,
    /// Whether the two ends run in different threads.
    pub between_threads: bool,
    /// False if it could merely not be ruled out.
    pub certain: bool,
    /// Why it is not certain.
    pub cause: Option<String>,
    /// Positions in [`KernelFacts::accesses`].
    pub from_access: usize,
    pub to_access: usize,
    /// The sign of each entry of `distance`.
    pub direction: Vec<Direction>,
    pub ordered_by: Order,
    /// Whether both ends belong to one accumulation, such as `c[i] += x`.
    pub reduction: bool,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Direction {
    Zero,
    Positive,
    Negative,
    NonNegative,
    NonPositive,
    #[default]
    Any,
}

/// What puts one end of a dependence before the other.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Order {
    /// One thread runs both.
    Program,
    Barrier,
    /// Both are atomic, so either order is safe.
    Atomic,
    /// A race, if the dependence is real.
    Nothing,
    /// A fence, a barrier that some paths skip, or lanes waiting for each other may.
    #[default]
    Unknown,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "UPPERCASE")]
pub enum DependenceKind {
    #[default]
    Raw,
    War,
    Waw,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Hint {
    pub kind: HintKind,
    pub line: u32,
    /// The evidence, and what to do.
    pub why: String,
    /// `None` if it could be neither proved nor refuted.
    pub legal: Option<bool>,
    /// The reason for `legal`.
    pub legality: String,
    /// The traffic that it should save in the whole launch, in sectors and wavefronts moved.
    pub saves_bytes: Option<u64>,
}

/// One access that one thread makes.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Touch {
    /// A position in [`KernelFacts::accesses`].
    pub access: usize,
    /// Of the loops around the access, outermost first, counting from 0.
    pub iterations: Vec<u64>,
    /// From where the array's pointer points; `None` if the address is not static.
    pub offset_bytes: Option<i64>,
    /// False if data decides whether it happens. A loop of unknown length is listed once.
    pub certain: bool,
}

/// One thread's accesses, in the order that it makes them.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct ThreadAddresses {
    pub touches: Vec<Touch>,
    /// Whether the list stops before the thread does.
    pub truncated: bool,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum HintKind {
    #[default]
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
