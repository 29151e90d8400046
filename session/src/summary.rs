//! `summary.json`: the result of a session.

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use warpsmith_bench::{Estimate, Speedup};
use warpsmith_error::Error;

use crate::attempt::Attempt;
use crate::evidence::Evidence;
use crate::files::{JOURNAL, SUMMARY, read_versioned};
use crate::replies::Spending;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Outcome {
    Improved,
    Unchanged,
}

/// The result of a session.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Summary {
    pub outcome: Outcome,
    pub kernel: String,
    pub speedup: Option<Speedup>,
    pub patch: Option<PathBuf>,
    /// The folder that the patch applies from, if that is not the one that the command ran in.
    pub patch_root: Option<PathBuf>,
    pub assumptions: Vec<String>,
    pub coverage: Vec<String>,
    /// The number of the winning candidate.
    pub best: Option<usize>,
    pub stop_reason: String,
    /// Why built-in rewrites did not apply.
    pub declined: Vec<String>,
    pub session: PathBuf,
    pub candidates: Vec<Attempt>,
    /// The costliest first.
    pub kernels: Vec<KernelResult>,
    pub spent: Spending,
    pub seconds: f64,
    #[serde(skip)]
    pub is_key_refused: bool,
    #[serde(skip)]
    pub evidence: Evidence,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct KernelResult {
    pub name: String,
    pub outcome: Outcome,
    /// Over all of its launches, from the same source as the session's speedup.
    pub original_us: Option<f64>,
    /// The cost model's view of the original's costliest launch.
    pub estimate: Option<Estimate>,
    pub speedup: Option<Speedup>,
    pub best: Option<usize>,
    pub stop_reason: String,
}

impl Summary {
    pub fn read(folder: &Path) -> Result<Self, Error> {
        if folder.join(JOURNAL).exists() && !folder.join(SUMMARY).exists() {
            return Err(Error::Usage(format!(
                "the session has not ended; if it is not running, `warpsmith resume {}` finishes it",
                folder.display()
            )));
        }
        read_versioned(&folder.join(SUMMARY))
    }

    #[doc(hidden)]
    pub fn candidate(&self, number: usize) -> Option<&Attempt> {
        self.candidates.iter().find(|it| it.number == number)
    }

    /// The candidates that the patch is made of.
    #[doc(hidden)]
    pub fn winners(&self) -> Vec<usize> {
        self.kernels.iter().filter_map(|kernel| kernel.best).collect()
    }
}
