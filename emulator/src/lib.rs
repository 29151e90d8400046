//! Runs NVIDIA's PTX on the CPU, 32 lanes an instruction, finding faults and counting traffic.

mod address;
mod alu;
mod fragment;
mod lanes;
mod launch;
mod lower;
mod machine;
mod module;
mod observe;
mod opcode;
mod outcome;
mod program;
mod syntax;
mod types;

pub use launch::{Launch, Options, Region, Rounding, Schedule};
pub use module::{Kernel, Module, Param, ParseError, Variable};
pub use outcome::{Counters, End, Fault, FaultKind, Location, Outcome, RegionUse, ValueKinds};

/// Runs one launch of `kernel`, a kernel of `module`, over `memory`.
pub fn run(
    module: &Module,
    kernel: &Kernel,
    launch: &Launch,
    memory: &mut [Region<'_>],
    options: &Options,
) -> Outcome {
    machine::run(module, kernel, launch, memory, options)
}
