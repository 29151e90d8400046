//! A user's program, loaded and run: what `analyze`, `check`, `init` and the search share.

mod analysis;
mod annotation;
mod assumed;
mod brief_run;
mod built_on;
mod candidate;
mod chains;
mod check;
mod context;
mod device_only;
mod drafting;
mod formatting;
mod host;
mod kernels_alone;
#[cfg(not(feature = "llvm"))]
mod no_llvm;
mod original;
mod other_builds;
mod precision;
mod precondition;
mod project;
mod refused_code;
mod rerun;
mod selection;
mod shared_kernel;
mod spec_edit;
mod spec_launches;
mod spec_sources;
mod static_facts;
mod timed_launches;
mod unit_facts;

pub use analysis::{Analysis, AnalyzedKernel, Effort, Form, Subject, ThreadQuery};
pub use check::{Checked, CheckedKernel, Comparison};
pub use context::{Context, Progress};
pub use drafting::Draft;
pub use project::Project;
pub use selection::Selection;

#[doc(hidden)]
pub use {
    annotation::Annotator,
    candidate::CompiledCandidate,
    formatting::format_changed_lines,
    original::Original,
    other_builds::{CandidateCode, FullCheck, OtherBuilds},
    rerun::{Judged, rerun},
    selection::Skipped,
    shared_kernel::{SharedKernel, resolved},
    spec_edit::updated_spec,
    static_facts::{HostCode, Rewrite, Rewrites, StaticFacts, first_launch, typical_launch},
};
