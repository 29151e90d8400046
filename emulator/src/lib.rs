//! Runs NVIDIA's PTX on the CPU, 32 lanes an instruction, finding faults and counting traffic.

mod launch;
mod module;
mod outcome;

pub use launch::{Launch, Options, Region, Rounding, Schedule};
pub use module::{Kernel, Module, Param, ParseError, Variable};
pub use outcome::{Counters, End, Fault, FaultKind, Location, Outcome, RegionUse, ValueKinds};

/// Runs one launch of `kernel`, a kernel of `module`, over `memory`.
pub fn run(
    _module: &Module,
    _kernel: &Kernel,
    _launch: &Launch,
    _memory: &mut [Region<'_>],
    _options: &Options,
) -> Outcome {
    unimplemented!()
}
