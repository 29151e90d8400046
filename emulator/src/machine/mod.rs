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
mod heap;
mod interpret;
mod matrix;
mod memory;
mod operands;
mod phased_barrier;
mod precise;
mod printf;
mod probe;
mod rounding;
mod texture;
mod validate;
mod warp;

pub(crate) use grid::Grid;
pub(crate) use memory::GlobalMemory;

use crate::observe::{Listen, Report};
use crate::{
    Counters, Coverage, Culprit, Detail, End, Fault, FaultKind, Kernel, Launch, Module, Options,
    Outcome, Region, RegionUse, RoundingErrors, Schedule,
};
use memory::Words;

/// Why a block ended before its threads did.
#[derive(Debug, Clone)]
enum Stop {
    Fault {
        kind: FaultKind,
        location: Option<u32>,
        report: Report,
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

/// What a caller wants of a launch beyond its [`Outcome`].
#[derive(Clone, Copy, Default)]
pub(crate) struct Extras<'a> {
    pub(crate) listener: Option<&'a dyn Listen>,
    pub(crate) detail: Option<Detail>,
    /// Whether to follow rounding errors. Not together with `detail`.
    pub(crate) is_precise: bool,
    /// Whether to undo its writes, which takes `check`.
    pub(crate) is_rehearsal: bool,
}

/// The answers to [`Extras`].
#[derive(Default)]
pub(crate) struct Gathered {
    pub(crate) coverage: Coverage,
    pub(crate) rounding_errors: RoundingErrors,
}

pub(crate) fn run(
    module: &Module,
    kernel: &Kernel,
    launch: &Launch,
    regions: &mut [Region<'_>],
    options: &Options,
    extras: Extras<'_>,
) -> (Outcome, Gathered) {
    let listener = extras.listener;
    let region_count = regions.len();
    let never_started = |end, faults| {
        (
            Outcome {
                end,
                faults,
                warp_instructions: 0,
                counters: Counters::default(),
                lines: Vec::new(),
                records: Vec::new(),
                regions: vec![RegionUse::default(); region_count],
                printed: String::new(),
            },
            Gathered::default(),
        )
    };
    let program =
        module.program(kernel).ok_or_else(|| format!("`{}` is not in this module", kernel.symbol));
    let program = match program
        .and_then(|program| validate::check(program, kernel, launch, options).map(|()| program))
    {
        Ok(program) => program,
        Err(message) => {
            let (location, culprit) = (kernel.location.clone(), Culprit::default());
            let fault = Fault { kind: FaultKind::Launch, location, message, culprit };
            return never_started(End::Faulted, vec![fault]);
        }
    };
    // Even if no block that runs here would reach it: a GPU may be given the rest.
    if let Some((what, location)) = program.needs.filter(|_| options.environment.is_none()) {
        let what = format!("{what} outside the program's own run");
        let location = location.map(|index| program.locations[index as usize].clone());
        return never_started(End::Unsupported { what, location }, Vec::new());
    }

    let memory = GlobalMemory::new(module, kernel, program, launch, regions, options);
    let attempt = |options: &Options, listener: Option<&dyn Listen>, undo_if: Undo<'_>| {
        let run_on = |cores| {
            Grid::new(
                program,
                launch,
                options,
                &memory,
                Extras { listener, ..extras },
                cores,
                undo_if.is_some(),
            )
            .run(undo_if)
        };
        let needs_one_core = listener.is_some() || extras.is_precise;
        run_on(if needs_one_core { 1 } else { rayon::current_num_threads() })
            .or_else(|| run_on(1))
            .expect("a run on one core is never given up")
    };
    if extras.is_rehearsal {
        return attempt(options, None, Some(&|_| true));
    }
    if !(options.check && options.replays_races) {
        return attempt(options, listener, None);
    }
    // A listener must hear only the run that counts.
    let is_rehearsal = |outcome: &Outcome| listener.is_some() || deserves_replay(outcome);
    let (first, gathered) = attempt(options, None, Some(&is_rehearsal));
    if !is_rehearsal(&first) {
        return (first, gathered);
    }
    let schedule = if deserves_replay(&first) { Schedule::Lockstep } else { options.schedule };
    let (replay, gathered) = attempt(&Options { schedule, ..options.clone() }, listener, None);
    (with_races_of(first, replay), gathered)
}

/// Says of a finished run whether its writes are to be undone.
type Undo<'a> = Option<&'a dyn Fn(&Outcome) -> bool>;

fn deserves_replay(outcome: &Outcome) -> bool {
    let has = |kind| outcome.faults.iter().any(|fault| fault.kind == kind);
    has(FaultKind::Race) && !has(FaultKind::Timeout)
}

/// A race shows at its later access, so a replay would name many of them again at the other line.
fn with_races_of(first: Outcome, mut replay: Outcome) -> Outcome {
    if deserves_replay(&first) {
        let stop = replay.faults.pop_if(|_| replay.end == End::Faulted);
        replay.faults.retain(|fault| fault.kind != FaultKind::Race);
        replay
            .faults
            .extend(first.faults.into_iter().filter(|fault| fault.kind == FaultKind::Race));
        replay.faults.sort_by(|a, b| (&a.location, a.kind).cmp(&(&b.location, b.kind)));
        replay.faults.extend(stop);
    }
    replay
}
