//! Checks and times kernels on a GPU, in a child process: a fault poisons a CUDA context, and a hang
//! needs a kill.

mod client;
mod device;
mod hardware_check;
mod job;
mod stage;
mod timer;
mod worker;

pub use client::Worker;
pub use hardware_check::GpuCheck;
pub use job::DeviceInfo;
pub(crate) use job::{Job, Outcome, Purpose};
pub(crate) use timer::Timing;
pub use worker::serve_jobs;
