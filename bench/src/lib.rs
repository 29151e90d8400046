//! The verdict on a candidate kernel: is it right, and how fast is it?
//!
//! A wrong candidate is a [`Verdict`]; an `Err` means that a tool failed.

mod access_log;
mod case;
mod compare;
mod cost;
mod drift;
mod executors;
mod explore;
mod gpu;
mod host;
mod judge;
mod leftovers;
mod model;
mod nsight;
mod oracle;
mod paired;
mod plan;
mod profile;
mod ranking;
mod rules;
mod scratch;
mod speed;
mod target;
mod verdict;
mod warp_requests;

pub use access_log::{AccessFilter, AccessLog};
pub use case::{Build, Call, Origin};
pub use cost::{Bottleneck, Estimate, Occupancy};
pub use drift::first_drift;
pub use executors::{BudgetedExecutor, TracedFault, TracedLaunch, TracedLine, Tracer};
#[doc(hidden)]
pub use explore::listed;
pub use gpu::{DeviceInfo, GpuCheck, Worker, serve_jobs};
#[doc(hidden)]
pub use host::{
    Demand, HostVariable, OtherSize, Promise, Site, SiteFacts, StructLayout, Variation,
};
pub use host::{Followed, Host};
pub use judge::{Contender, Depth, Judge};
#[doc(hidden)]
pub use judge::{EveryLaunch, Examination};
pub use model::{GpuModel, Roofline};
pub use nsight::{Counter, Export};
pub use oracle::{Oracle, Scope};
pub use paired::{PairedProgram, sample_odd_launches, start_alike};
#[doc(hidden)]
pub use plan::{Chain, HostReads, LaunchPlan, PlannedLaunch};
pub use profile::Profile;
pub use ranking::{KernelCost, kernel_costs};
pub use rules::{Rules, Unordered};
pub use speed::Forecast;
pub use target::{Backend, Target};
pub use verdict::{Judgement, L2, Reason, ReasonKind, Source, Speedup, Verdict};
pub use warp_requests::WarpRequest;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("unknown GPU `{0}`; the choices are {1}, or a .toml file that describes one")]
    UnknownGpu(String, String),
    #[error("cannot use the GPU file {0}: {1}")]
    GpuFile(String, String),
    #[error("no GPU can be used: {0}")]
    NoGpu(String),
    #[error("the GPU worker failed: {0}")]
    Worker(String),
    #[error("cannot read the profile {0}")]
    Profile(String),
    #[error(transparent)]
    Workload(#[from] warpsmith_workload::Error),
}
