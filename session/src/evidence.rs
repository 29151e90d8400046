//! What a reviewer is shown beside the verdicts: the kernel before and after, as the tools see it.

use std::collections::BTreeMap;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};
use warpsmith_bench::{Estimate, Source};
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
    /// What the patch makes dead or false, and does not remove.
    #[doc(hidden)]
    pub left_behind: Vec<String>,
    #[doc(hidden)]
    pub request: Request,
    #[doc(hidden)]
    #[serde(skip)]
    pub pick: Option<Pick>,
}

/// What the session was asked to do.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Request {
    /// From the folder that the command ran in.
    pub file: PathBuf,
    /// The program's arguments in the run that is timed.
    pub run: Vec<String>,
    pub gpu: String,
    pub has_model: bool,
    pub can_resume: bool,
}

/// The user's choice, in place of the search's.
#[derive(Debug, Clone)]
pub struct Pick {
    /// The candidates that the search chose.
    pub winners: Vec<usize>,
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
    /// The launches that its times are for, as in "1 launch with n = 512".
    #[serde(default)]
    pub timed: Option<String>,
    /// Where the original's time comes from, if it was timed on its own.
    #[serde(default)]
    pub time_source: Option<Source>,
    /// Whether an endpoint's error or an interruption ended its search.
    #[serde(default)]
    pub is_cut_short: bool,
    /// By candidate, the limits that a full check found.
    #[serde(default)]
    pub limits: BTreeMap<usize, Vec<String>>,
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
    /// In sectors of global memory, or in wavefronts of shared memory.
    #[serde(default)]
    pub cost: u32,
    #[serde(default)]
    pub ideal_cost: u32,
}

impl Evidence {
    #[doc(hidden)]
    pub fn of_kernel(&self, name: &str) -> Option<&KernelEvidence> {
        self.kernels.iter().find(|kernel| kernel.name == name)
    }
}

impl KernelEvidence {
    /// The kernel, and any others that its winner replaces.
    pub fn originals(&self) -> &[AnnotatedKernel] {
        self.versions.first().map_or(&[], |version| &version.kernels)
    }
}

impl WarpAccess {
    /// A run of bytes that starts within a sector takes one more, at no real cost.
    pub fn is_wasteful(&self) -> bool {
        self.cost > self.ideal_cost + u32::from(self.space != "shared")
    }
}
