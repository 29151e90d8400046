//! The `warpsmith` binary, used as a person or a script would use it.

mod agent;
mod analyze;
mod browser;
mod builds;
mod check;
mod corpus;
mod errors;
mod estimates;
mod gpu;
mod libraries;
mod long_runs;
mod optimize;
mod other_builds;
mod plans;
mod real_files;
mod recipes;
mod refused_code;
mod regrouped;
mod released;
mod remarks;
mod report;
mod review;
mod search;
mod specs;
mod support;
mod trace;
