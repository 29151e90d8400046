//! What the parts of a full check are given, and what each gives back.

use warpsmith_bench::Reason;
use warpsmith_rewrite::KernelSource;
use warpsmith_workload::{KernelName, Recording};

use crate::original::Original;
use crate::project::Project;

/// The candidate, in a form that can be built again.
#[derive(Clone, Copy)]
pub enum CandidateCode<'a> {
    /// Another version of the file, and its runs.
    Program(&'a Project, &'a [Recording]),
    /// The code of a proposal.
    Proposal(&'a str),
}

/// The kernel that is being checked.
pub(super) struct Subject<'a> {
    pub(super) original: Original<'a>,
    pub(super) source: KernelSource,
    pub(super) symbols: &'a [String],
    /// The kernels that the candidate replaces, if they are several. `source` is the first.
    pub(super) chain: &'a [String],
    pub(super) candidate_code: CandidateCode<'a>,
    /// The original's own, in the recorded run.
    pub(super) known_faults: Vec<Reason>,
    /// The names of the sizes whose ranges the check has stated.
    pub(super) stated_sizes: Vec<String>,
}

/// What one part of the check shows.
#[derive(Default)]
pub(super) struct Findings {
    pub(super) failure: Option<Reason>,
    pub(super) assumptions: Vec<String>,
    /// Empty unless the two agree in one of them.
    pub(super) coverage: Vec<String>,
}

impl Subject<'_> {
    pub(super) fn stage(&self, label: &str) {
        self.original.context.progress.stage(&format!("{}: checking {label}", self.source.name));
    }
}

/// The symbols that `source` compiles to.
pub(super) fn instantiations(project: &Project, source: &KernelSource) -> Vec<String> {
    let is_own = |symbol: &&String| {
        KernelName::of(symbol).plain == source.name
            && project.source_of(symbol).is_ok_and(|other| {
                (&other.file, other.first_line) == (&source.file, source.first_line)
            })
    };
    project.build.module.kernels().iter().map(|it| &it.symbol).filter(is_own).cloned().collect()
}

pub(super) fn is_launched(recordings: &[Recording], symbol: &str) -> bool {
    recordings.iter().flat_map(|it| &it.launches).any(|record| *record.symbol == *symbol)
}
