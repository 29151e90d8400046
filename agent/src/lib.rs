//! The search for a faster kernel, and the loading of a user's file that every command shares.

mod analysis;
mod assumed;
mod brief;
mod changes;
mod check;
mod contender;
mod drafting;
mod endpoint;
mod evaluation;
mod evidence;
mod host;
mod journal;
mod lifting;
mod other_builds;
mod project;
mod search;
mod selection;
mod shared_kernel;
mod spec_edit;
mod static_facts;
mod stored;

use std::io;
use std::path::PathBuf;

pub use analysis::{Analysis, AnalyzedKernel, Form, Scope, Subject, ThreadQuery};
pub use changes::{Changes, choice, choose, picked_session};
pub use check::{Checked, Comparison};
pub use drafting::Draft;
pub use endpoint::{
    Answers, Connection, Endpoint, EndpointError, Fault, MockServer, Price, Spending,
};
pub use evaluation::{Arm, ArmResult, Evaluated, Evaluation, Run, suite_files};
pub use evidence::Evidence;
pub use journal::{
    Attempt, KernelResult, Lineage, Outcome, Proposer, Settings, Summary, write_whole,
};
pub use project::{Context, Project};
pub use search::{Asking, Briefing, Limits, Search, Seeds};
pub use selection::Selection;
pub use stored::{StoredSession, stored_options};
pub use warpsmith_prompts::Templates;
pub use warpsmith_rewrite::Move;

/// Hears how the work is going.
pub trait Progress: Sync {
    /// What is being done now.
    fn stage(&self, what: &str);
    /// Something that the user should know.
    fn note(&self, text: &str);
    fn attempt(&self, attempt: &Attempt);
}

#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The user can mend it.
    #[error("{0}")]
    Usage(String),
    /// Nothing can be said either way about this kernel.
    #[error("{}", .0.message)]
    Inconclusive(warpsmith_bench::Reason),
    #[error("{file} has no `main` to run; `--link FILE` adds the file that has, or `warpsmith init {file}` drafts a spec that says how to launch its kernel", file = .0.display())]
    NeedsSpec(PathBuf),
    #[error("{cause}; `warpsmith init {file}` drafts a spec, which launches the kernel without the rest", file = file.display())]
    CannotLink { file: PathBuf, cause: String },
    #[error(
        "{cause}, and the kernel does not compile alone; `-I DIR` adds a folder of headers:\n{why}"
    )]
    NeedsHeaders { cause: String, why: warpsmith_workload::Diagnostics },
    #[error("interrupted before there was a result")]
    Interrupted,
    #[error("cannot write {}: {cause}", path.display())]
    Write { path: PathBuf, cause: io::Error },
    #[error(transparent)]
    Workload(#[from] warpsmith_workload::Error),
    #[error(transparent)]
    Bench(#[from] warpsmith_bench::Error),
    #[error(transparent)]
    Endpoint(#[from] EndpointError),
    #[error(transparent)]
    Prompt(#[from] warpsmith_prompts::RenderError),
}

impl Error {
    fn is_overflow(&self) -> bool {
        matches!(self, Self::Endpoint(EndpointError::Overflow(_)))
    }

    fn inconclusive(why: String) -> Self {
        Self::Inconclusive(warpsmith_bench::Reason::new(
            warpsmith_bench::ReasonKind::Unsupported,
            why,
        ))
    }
}
