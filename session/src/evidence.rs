//! What a reviewer is shown beside the verdicts: the kernel before and after, as the tools see it.

use serde::{Deserialize, Serialize};
use warpsmith_bench::Estimate;
use warpsmith_prompts::Prompt;

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Evidence {
    #[doc(hidden)]
    pub roof: Option<Roof>,
    #[doc(hidden)]
    pub changes: Vec<ShownChange>,
    #[doc(hidden)]
    pub kernels: Vec<KernelEvidence>,
    #[doc(hidden)]
    pub exchanges: Vec<Exchange>,
}

/// The GPU's peaks.
#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub struct Roof {
    pub gb_per_s: f64,
    pub gflop_per_s: f64,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct ShownChange {
    pub path: String,
    pub before: String,
    pub after: String,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Exchange {
    pub request: usize,
    pub prompt: Option<Prompt>,
    pub reply: String,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct KernelEvidence {
    pub name: String,
    /// The original, and the winner if there is one.
    pub versions: Vec<AnnotatedVersion>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct AnnotatedVersion {
    /// In the order of their launches.
    pub kernels: Vec<AnnotatedKernel>,
    pub estimate: Option<Estimate>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct AnnotatedKernel {
    pub name: String,
    pub file: String,
    pub first_line: u32,
    pub code: String,
    /// One for each line of `code`.
    pub lines: Vec<AnnotatedLine>,
    pub warp: Vec<WarpAccess>,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct AnnotatedLine {
    pub notes: Vec<Note>,
    pub ptx: String,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Note {
    pub label: String,
    pub text: String,
}

/// One request of one warp.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct WarpAccess {
    pub line: u32,
    pub array: String,
    pub kind: String,
    pub space: String,
    /// For each lane.
    pub bytes: u64,
    /// Each active lane, and its address.
    pub lanes: Vec<(u32, u64)>,
}
