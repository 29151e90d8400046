//! Checks and times kernels on a GPU, in a child process: a fault poisons a CUDA context, and a hang
//! needs a kill.

mod calibration;
mod client;
mod code;
mod device;
mod hardware_check;
mod job;
mod stage;
mod timer;
mod worker;

pub use calibration::calibrate;
pub use client::Worker;
pub use hardware_check::GpuCheck;
pub use job::DeviceInfo;
pub(crate) use job::{Card, Job, Outcome, Purpose};
pub(crate) use timer::Timing;
pub use worker::serve_jobs;

pub(crate) const NO_DRIVER: &str = "NVIDIA's driver (libcuda.so) is not installed";
