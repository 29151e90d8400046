//! Executes a launch: the grid across cores, a block warp by warp, a warp 32 lanes at a time.

mod access;
mod async_copy;
mod atomic;
mod barrier;
mod block;
mod bounds;
mod call;
mod collective;
mod definedness;
mod grid;
mod interpret;
mod matrix;
mod memory;
mod printf;
mod rounding;
mod validate;
mod warp;

pub(crate) use grid::Grid;
pub(crate) use memory::GlobalMemory;

use crate::observe::Listen;
use crate::{
    Counters, End, Fault, FaultKind, Kernel, Launch, Module, Options, Outcome, Region, RegionUse,
};
use memory::Words;

/// Why a block ended before its threads did.
#[derive(Debug, Clone)]
enum Stop {
    Fault {
        kind: FaultKind,
        location: Option<u32>,
        message: String,
    },
    Unsupported {
        what: String,
        location: Option<u32>,
    },
    OutOfTime,
    /// An earlier block has stopped the launch.
    Abandoned,
}

/// Boxed, to keep the interpreter's results in registers.
type Step<T = ()> = Result<T, Box<Stop>>;

pub(crate) fn run(
    module: &Module,
    kernel: &Kernel,
    launch: &Launch,
    regions: &mut [Region<'_>],
    options: &Options,
    listener: Option<&dyn Listen>,
) -> Outcome {
    let program =
        module.program(kernel).ok_or_else(|| format!("`{}` is not in this module", kernel.symbol));
    match program
        .and_then(|program| validate::check(program, kernel, launch, options).map(|()| program))
    {
        Ok(program) => {
            let memory = GlobalMemory::new(module, kernel, program, launch, regions);
            let run_on =
                |cores| Grid::new(program, launch, options, &memory, listener, cores).run();
            run_on(if listener.is_some() { 1 } else { rayon::current_num_threads() })
                .or_else(|| run_on(1))
                .expect("a run on one core is never given up")
        }
        Err(message) => Outcome {
            end: End::Faulted,
            faults: vec![Fault {
                kind: FaultKind::Launch,
                location: kernel.location.clone(),
                message,
            }],
            warp_instructions: 0,
            counters: Counters::default(),
            lines: Vec::new(),
            records: Vec::new(),
            regions: vec![RegionUse::default(); regions.len()],
            printed: String::new(),
        },
    }
}
