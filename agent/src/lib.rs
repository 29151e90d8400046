//! The search for a faster kernel, and the evaluation of that search over a suite.
//!
//! The loop is in `search/kernel_search.rs`.

mod beam;
mod evaluation;
mod judge;
mod limits;
mod memory;
mod proposers;
mod recipes;
mod released;
mod search;
mod trial;

pub use evaluation::{Arm, ArmResult, Evaluated, Evaluation, Run, suite_files};
pub use limits::Limits;
pub use proposers::{Asking, Briefing};
pub use released::*;
#[doc(hidden)]
pub use search::Extras;
pub use search::{Search, Seeds};
