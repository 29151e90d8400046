//! Edits CUDA source: puts a new kernel and its launch into a file, and proposes new kernels.

mod beside;
#[cfg(feature = "llvm")]
pub mod builtin;
mod candidate;
mod context;
mod edit;
mod host;
mod isolate;
mod kernel;
mod lift;
mod moves;
mod patch;
mod precision;
mod probe;
mod program;
mod released;
mod special_values;
mod splice;
mod together;
mod tokens;

use std::collections::BTreeMap;
use std::path::PathBuf;

#[doc(hidden)]
pub use beside::{Beside, Mentions, splice_beside};
pub use candidate::{AppendedArg, Candidate, DeclaredLaunch, Tunable, with_constant};
pub use context::definitions_used_by;
pub use edit::replace_unique;
pub use isolate::{isolate, struct_fields};
pub use kernel::{KernelSource, Parameter};
#[doc(hidden)]
pub use lift::{FittedLaunch, HostVariable, OtherSize, Precondition};
pub use lift::{Followed, Geometry, LiftedLaunches, SpelledLaunch};
pub use moves::Move;
pub use patch::unified_diff;
pub use precision::new_fast_intrinsic;
pub use probe::{PROBE_NAME, ProbeLayout};
#[doc(hidden)]
pub use program::{
    InstanceLaunch, SizeConstant, SizeConstants, kernel_and_launch_tokens,
    launched_template_arguments, template_arguments, with_constants,
};
pub use released::{PRUNED_MARK, without_host_code};
#[doc(hidden)]
pub use special_values::stored_special_values;
pub use splice::{Spliced, splice};
pub use together::splice_together;
pub use tokens::mentions;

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
