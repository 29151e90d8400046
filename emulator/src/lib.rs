//! Runs NVIDIA's PTX on the CPU, 32 lanes an instruction, finding faults and counting traffic.

mod address;
mod alu;
mod coverage;
mod environment;
mod fragment;
mod lanes;
mod launch;
mod listing;
mod lower;
mod machine;
mod module;
mod observe;
mod opcode;
mod operation;
mod outcome;
mod parameters;
mod program;
mod rounding_errors;
mod syntax;
mod texture;
mod trace;
mod types;

#[doc(hidden)]
pub use coverage::{Comparison, Coverage, Detail, RegionReach, Scalar, Source, Statement};
pub use environment::{Environment, Heap, WrittenWords};
pub use launch::{Launch, Options, Region, Rounding, Schedule};
pub use listing::{BlockRecord, Step, StepKind, Traffic};
pub use module::{Kernel, Module, Param, ParseError, Variable};
pub use observe::shared_array_name;
pub use outcome::{
    Counters, Culprit, End, Fault, FaultKind, Location, Outcome, RegionUse, ValueKinds,
};
pub use parameters::parameter_bytes_read;
#[doc(hidden)]
pub use rounding_errors::RoundingErrors;
pub use texture::{Addressing, ChannelKind, Texture};
pub use trace::{Position, TracedAccess, TracedKind, TracedSpace};

use machine::Extras;

/// Runs one launch of `kernel`, a kernel of `module`, over `memory`.
pub fn run(
    module: &Module,
    kernel: &Kernel,
    launch: &Launch,
    memory: &mut [Region<'_>],
    options: &Options,
) -> Outcome {
    machine::run(module, kernel, launch, memory, options, Extras::default()).0
}

/// Like [`run`], but leaves `memory` as it was.
#[doc(hidden)]
pub fn rehearse(
    module: &Module,
    kernel: &Kernel,
    launch: &Launch,
    memory: &mut [Region<'_>],
    options: &Options,
) -> Outcome {
    let options = &Options { check: true, ..options.clone() };
    let extras = Extras { is_rehearsal: true, ..Extras::default() };
    machine::run(module, kernel, launch, memory, options, extras).0
}

/// Like [`run`], and also says what the launch reached.
#[doc(hidden)]
pub fn cover(
    module: &Module,
    kernel: &Kernel,
    launch: &Launch,
    memory: &mut [Region<'_>],
    options: &Options,
    detail: Detail,
) -> (Outcome, Coverage) {
    let extras = Extras { detail: Some(detail), ..Extras::default() };
    let (outcome, gathered) = machine::run(module, kernel, launch, memory, options, extras);
    (outcome, gathered.coverage)
}

/// Like [`run`], but on one core and with [`Rounding::Exact`], and also says how far each float that it
/// stored is from what a much higher precision would have given.
#[doc(hidden)]
pub fn run_precisely(
    module: &Module,
    kernel: &Kernel,
    launch: &Launch,
    memory: &mut [Region<'_>],
    options: &Options,
) -> (Outcome, RoundingErrors) {
    let options = &Options { rounding: Rounding::Exact, ..options.clone() };
    let extras = Extras { is_precise: true, ..Extras::default() };
    let (outcome, gathered) = machine::run(module, kernel, launch, memory, options, extras);
    (outcome, gathered.rounding_errors)
}

/// Like [`run`], but on one core, and `on_access` hears each access as it happens.
pub fn trace(
    module: &Module,
    kernel: &Kernel,
    launch: &Launch,
    memory: &mut [Region<'_>],
    options: &Options,
    on_access: &mut (dyn FnMut(&TracedAccess) + Send),
) -> Outcome {
    let listener = observe::Listener::new(module.source_map(), on_access);
    let extras = Extras { listener: Some(&listener), ..Extras::default() };
    machine::run(module, kernel, launch, memory, options, extras).0
}
