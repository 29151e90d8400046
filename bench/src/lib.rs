//! The verdict on a candidate kernel: is it right, and how fast is it?
//!
//! A wrong candidate is a [`Verdict`]; an `Err` means that a tool failed.

mod case;
mod compare;
mod cost;
mod executors;
mod gpu;
mod judge;
mod model;
mod nsight;
mod oracle;
mod paired;
mod profile;
mod ranking;
mod speed;
mod target;
mod tolerance;
mod verdict;

pub use case::{Build, Call, Origin};
pub use cost::{Cache, Estimate, Occupancy};
pub use executors::{BudgetedExecutor, TracedFault, TracedLaunch, Tracer};
pub use gpu::{DeviceInfo, GpuCheck, Worker, serve_job};
pub use judge::{Contender, Depth, Judge};
pub use model::{GpuModel, Roofline};
pub use nsight::{Counter, Export};
pub use oracle::Oracle;
pub use paired::{PairedProgram, sample_odd_launches, start_alike};
pub use profile::Profile;
pub use ranking::{KernelCost, kernel_costs};
pub use target::{Backend, Target};
pub use verdict::{Judgement, Reason, ReasonKind, Source, Speedup, Verdict};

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
