//! Runs a program's own launches, and shows what they do.

mod access_log;
mod executors;
mod warp_requests;

pub use access_log::{AccessFilter, AccessLog};
pub use executors::{BudgetedExecutor, TracedFault, TracedLaunch, TracedLine, Tracer};
pub use warp_requests::WarpRequest;
