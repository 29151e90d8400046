//! What version 0.1 exported from this crate, and warpsmith itself no longer uses.

mod without_host_code;

pub use crate::launch_formulas::LaunchFormulas as LiftedLaunches;
pub use without_host_code::{PRUNED_MARK, without_host_code};
