//! Runs a program's own launches, and shows what they do.

mod access_log;
mod budgeted;
mod tracer;
mod warp_requests;

pub use access_log::{AccessFilter, AccessLog};
pub use budgeted::BudgetedExecutor;
pub use tracer::{TracedFault, TracedLaunch, TracedLine, Tracer};
pub use warp_requests::WarpRequest;
