//! The search for a faster kernel, and the evaluation of that search over a suite.

mod brief;
mod evaluation;
mod released;
mod search;

pub use evaluation::{Arm, ArmResult, Evaluated, Evaluation, Run, suite_files};
pub use released::*;
pub use search::{Asking, Briefing, Limits, Search, Seeds};
