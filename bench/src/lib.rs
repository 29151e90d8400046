//! The verdict on a candidate kernel: is it right, and how fast is it?
//!
//! A wrong candidate is a [`Verdict`]; an `Err` means that a tool failed.

mod case;
mod compare;
mod cost;
mod explore;
mod gpu;
mod judge;
mod nsight;
mod oracle;
mod paired;
mod plan;
mod profile;
mod released;
mod speed;
mod speedup;
mod target;
mod trace;
mod verdict;

pub use case::{Build, Call, Origin};
pub use compare::{Rules, Unordered};
pub use cost::{Bottleneck, Estimate, Occupancy};
pub use cost::{GpuModel, Roofline};
#[doc(hidden)]
pub use explore::listed;
#[doc(hidden)]
pub use gpu::calibrate;
pub use gpu::{DeviceInfo, GpuCheck, Worker, serve_jobs};
pub use judge::{CandidateBuild, Depth, Judge};
#[doc(hidden)]
pub use judge::{EveryLaunch, Examination};
pub use nsight::{Counter, Export};
#[doc(hidden)]
pub use oracle::host::{
    Demand, HostVariable, OtherSize, Promise, Site, SiteFacts, StructLayout, Variation,
};
pub use oracle::host::{Followed, Host};
pub use oracle::{Oracle, OracleRequest};
pub use paired::first_drift;
pub use paired::{PairedProgram, sample_odd_launches, start_alike};
#[doc(hidden)]
pub use plan::{Chain, HostReads, LaunchPlan, PlannedLaunch};
pub use profile::Profile;
pub use released::{Contender, Scope};
pub use speed::Forecast;
pub use speed::kernel_costs::{KernelCost, explained_kernel_costs, kernel_costs};
pub use speedup::Speedup;
#[doc(hidden)]
pub use speedup::two_digits;
pub use target::{Backend, Target};
pub use trace::{
    AccessFilter, AccessLog, BudgetedExecutor, TracedFault, TracedLaunch, TracedLine, Tracer,
    WarpRequest,
};
pub use verdict::{Judgement, L2, Reason, ReasonKind, Source, Verdict};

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
