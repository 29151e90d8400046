//! The search for a faster kernel, and the loading of a user's file that every command shares.

mod analysis;
mod brief;
mod check;
mod contender;
mod endpoint;
mod host;
mod journal;
mod project;
mod search;
mod selection;
mod spec_edit;
mod static_facts;
mod stored;

use std::io;
use std::path::PathBuf;

pub use analysis::{Analysis, AnalyzedKernel, Form, Scope, Subject, ThreadQuery};
pub use check::{Checked, Comparison};
pub use endpoint::{Endpoint, EndpointError, MockServer};
pub use journal::{Attempt, KernelResult, Outcome, Proposer, Settings, Summary};
pub use project::{Context, Project};
pub use search::{Limits, Search, Seeds};
pub use selection::Selection;
pub use stored::StoredSession;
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
    #[error("{file} has no `main` to run; `warpsmith init {file}` drafts a spec that says how to launch its kernel", file = .0.display())]
    NeedsSpec(PathBuf),
    #[error("{cause}; `warpsmith init {file}` drafts a spec, which launches the kernel without the rest", file = file.display())]
    CannotLink { file: PathBuf, cause: warpsmith_workload::Error },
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
    fn inconclusive(why: String) -> Self {
        Self::Inconclusive(warpsmith_bench::Reason::new(
            warpsmith_bench::ReasonKind::Unsupported,
            why,
        ))
    }
}
