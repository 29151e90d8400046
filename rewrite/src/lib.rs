//! Edits CUDA source: puts a new kernel and its launch into a file, and proposes new kernels.

#[cfg(feature = "llvm")]
pub mod builtin;
mod candidate;
mod host;
mod isolate;
mod launch_formulas;
mod leave_out;
mod patch;
mod program;
mod released;
mod respell;
mod source;
mod structs;

use std::collections::BTreeMap;
use std::path::PathBuf;

pub use candidate::probe::{PROBE_NAME, ProbeLayout};
pub use candidate::{
    AppendedArg, Candidate, DeclaredLaunch, Move, Tunable, new_fast_intrinsic, with_constant,
};
#[doc(hidden)]
pub use candidate::{Base, Plan, Scratch, Step, fused_kernels, probe::PlanLayout};
#[doc(hidden)]
pub use host::{ConsecutiveLaunches, consecutive_launches};
pub use isolate::isolate;
pub use launch_formulas::{Allocation, TypicalLaunch};
#[doc(hidden)]
pub use launch_formulas::{FittedLaunch, HostVariable, LaunchFormulas, OtherSize, Precondition};
pub use launch_formulas::{Followed, Geometry, SpelledLaunch};
pub use leave_out::{leave_out, with_nvcc_branches};
#[doc(hidden)]
pub use patch::{Beside, Mentions, lines_from, splice_beside};
#[doc(hidden)]
pub use patch::{
    ChangedLines, Twins, keep_trailing_spaces, left_behind, with_scoped_names, without_dead_code,
};
pub use patch::{Spliced, splice, splice_together, unified_diff};
#[doc(hidden)]
pub use program::{
    InstanceLaunch, SizeConstant, SizeConstants, kernel_and_launch_tokens,
    launched_template_arguments, stored_special_values, template_arguments, with_constants,
};
pub use released::{LiftedLaunches, PRUNED_MARK, without_host_code};
#[doc(hidden)]
pub use respell::{Respelled, respell};
pub use source::edit::replace_unique;
pub use source::items::definitions_used_by;
pub use source::kernel::{KernelSource, Parameter};
#[doc(hidden)]
pub use source::{branches::ActiveCode, reusable::reusable_helpers};
pub use structs::struct_fields;
#[doc(hidden)]
pub use structs::{DeclaredStruct, declared_struct};
#[doc(hidden)]
pub use warpsmith_syntax::tokens::mentions;

/// A program's source files. They stay bytes, so that an edit keeps every byte it does not change.
pub type Files = BTreeMap<PathBuf, Vec<u8>>;

/// Why a proposal cannot be used, in words for the model that must mend it.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct Refusal(pub String);

macro_rules! refuse {
    ($($message:tt)*) => { return Err($crate::Refusal(format!($($message)*))) };
}
pub(crate) use refuse;
