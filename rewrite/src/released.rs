//! The names by which earlier releases knew what has since been renamed.

pub use crate::launch_formulas::LaunchFormulas as LiftedLaunches;
