//! Source transformations driven by the extractor's facts.
//!
//! `analysis` answers questions about the kernel, and `emit` prints code in its author's style.
//! Each transformation has a `legality` test, which yields a plan or a reason, and code that prints
//! the plan.

/// Ends an [`Attempt`] with a reason.
macro_rules! decline {
    ($($why:tt)+) => { return Err(format!($($why)+)) };
}

macro_rules! require {
    ($condition:expr, $($why:tt)+) => {
        let holds: bool = $condition;
        if !holds {
            decline!($($why)+);
        }
    };
}

mod accumulate;
mod analysis;
mod chain;
mod coarsen;
mod emit;
mod exchange;
mod fuse;
mod grid;
mod ir;
mod primitives;
mod recipes;
mod study;
mod serial;
mod swap;
mod tile;
mod touch_up;
mod transpose;
mod vectorize;
mod warp;

use warpsmith_extractor::facts::KernelFacts;
use warpsmith_extractor::syntax::{Definition, Kernel, Preprocessed, TakenNames};
use warpsmith_extractor::{Callees, LaunchValues, Program, Request};

use crate::program::HostGrids;
use crate::{Files, KernelSource, Move};
use analysis::Analysis;
use emit::Draft;

/// A result, or why a transformation does not apply, as the end of a sentence.
type Attempt<T> = Result<T, String>;

type Transformation = for<'a> fn(Draft<'a>) -> Attempt<Proposal>;

/// Simplest first, each with what it would do and the move that it cannot do without.
const TRANSFORMATIONS: &[(&str, Move, Transformation)] = &[
    ("swap thread axes", Move::Interchange, swap::propose),
    ("keep an accumulator in a register", Move::Scalar, accumulate::propose),
    ("exchange two loops", Move::Interchange, exchange::propose),
    ("fuse two loops", Move::Fuse, fuse::propose),
    ("read ahead of a serial loop", Move::Scalar, serial::propose_ahead),
    ("stage the rows of a serial loop", Move::Tile, serial::propose_staged),
    ("coarsen the threads", Move::Coarsen, coarsen::propose),
    ("vectorize", Move::Vectorize, vectorize::propose),
    ("transpose through shared memory", Move::Tile, transpose::propose),
    ("spread a reduction over several threads", Move::Interchange, warp::propose),
    ("move a loop onto the grid", Move::Interchange, grid::propose),
    ("move a loop onto the grid and tile", Move::Interchange, grid::propose_tiled),
    ("tile through shared memory", Move::Tile, tile::propose_shared),
    ("tile in registers", Move::Tile, tile::propose_registers),
];

/// Tried where nothing above applies, and where the user names their move.
const TOUCH_UPS: &[(&str, Move, Transformation)] = &[
    ("mark pointers __restrict__", Move::Restrict, touch_up::restrict::propose),
    ("unroll", Move::Unroll, touch_up::unroll::propose),
    ("reshape the blocks", Move::Block, touch_up::block::propose),
];

/// The kernel to transform.
pub struct Subject<'a> {
    pub request: &'a Request,
    /// The facts at `launch`.
    pub facts: &'a KernelFacts,
    pub launch: &'a LaunchValues,
    /// The moves that proposals may be made of. Empty allows all.
    pub only: &'a [Move],
}

/// One rewritten kernel.
#[derive(Debug, Clone)]
pub struct Proposal {
    /// What was done, in a few words: "tile the k loop through shared memory".
    pub title: String,
    /// The kinds of change that it makes, the main one first.
    pub moves: Vec<Move>,
    /// What a model would put in its fenced block: launch comments, constants, helpers, the kernel.
    pub code: String,
    /// What the rewrite takes for granted, in the user's names.
    pub assumptions: Vec<String>,
}

#[derive(Debug, Clone, Default)]
pub struct Proposals {
    /// Simplest first. Each is a rewrite of the original and stands alone.
    pub proposals: Vec<Proposal>,
    /// For each transformation that does not apply, one sentence that says why.
    pub declined: Vec<String>,
}

pub fn propose(subject: &Subject<'_>) -> Proposals {
    let found = match Program::compile(subject.request) {
        Ok(program) => propose_in(subject, &program, None),
        Err(error) => Found::none(subject, &error.to_string()),
    };
    let proposals = found.proposals.into_iter().map(|(proposal, _)| proposal).collect();
    Proposals { proposals, declined: found.declined }
}

/// The program that launches the kernel.
#[doc(hidden)]
#[derive(Clone, Copy)]
pub struct Host<'a> {
    pub files: &'a Files,
    pub kernel: &'a KernelSource,
    /// Whether its code can be made to choose between two kernels.
    pub takes_plans: bool,
}

#[doc(hidden)]
#[derive(Debug, Clone, Default)]
pub struct Found {
    /// Each with those that build on it, which are worth trying only if it turns out best.
    pub proposals: Vec<(Proposal, Vec<Proposal>)>,
    pub declined: Vec<String>,
}

impl Found {
    fn none(subject: &Subject<'_>, why: &str) -> Self {
        let declined = vec![format!("Cannot rewrite {}: {why}.", subject.facts.name)];
        Self { proposals: Vec::new(), declined }
    }
}

/// The same for a kernel of `program`. Where the `host`'s grid may stop short of the kernel's guard, the
/// new kernel stops there too.
#[doc(hidden)]
pub fn propose_in(subject: &Subject<'_>, program: &Program, host: Option<Host<'_>>) -> Found {
    try_all(subject, program, host).unwrap_or_else(|why| Found::none(subject, &why))
}

fn try_all(subject: &Subject<'_>, program: &Program, host: Option<Host<'_>>) -> Attempt<Found> {
    let Subject { request, facts, launch, only } = *subject;
    let callees = program.callees(&facts.symbol).map_err(|error| error.to_string())?;
    let definition = read(subject, &callees)?;
    let mut preprocessed = Preprocessed::read(request).map_err(|error| error.to_string())?;
    // clang may have been shown only the device code.
    for text in host.iter().flat_map(|host| host.files.values()) {
        let code = warpsmith_syntax::tokens::code(text);
        preprocessed.names.identifiers.extend(warpsmith_syntax::tokens::words(&code).map(str::to_owned));
    }
    let grids = &host.map(|host| HostGrids::of(host.files, host.kernel)).unwrap_or_default();
    let reader = ir::Reader::new(request, facts, &callees, &preprocessed);
    let takes_plans = host.is_some_and(|host| host.takes_plans);
    let kernel = reader.kernel(&definition, launch, grids.always_has_block(launch.block), takes_plans)?;
    let (rewritten, declined) = recipes::apply_all(kernel, &reader, &recipes::Context { facts, grids, only });
    let printed = |it: &recipes::Rewritten| (it.kernel.proposal(), it.follow_ups.iter().map(ir::Kernel::proposal).collect());
    let mut found = Found { proposals: rewritten.iter().map(printed).collect(), declined };

    let tree = with_counted_loops(definition);
    match Analysis::new(&tree, facts, launch, grids) {
        Ok(analysis) => {
            let taken = &preprocessed.names;
            let mut outcome = transform(subject, &analysis, taken);
            for chained in chain::propose(subject, &analysis, taken) {
                if outcome.proposals.iter().all(|known| known.code != chained.code) {
                    outcome.proposals.push(chained);
                }
            }
            found.proposals.extend(outcome.proposals.into_iter().map(|it| (it, Vec::new())));
            found.declined.extend(outcome.declined);
        }
        Err(why) => found.declined.push(format!("Cannot tile, or rearrange loops: {why}.")),
    }
    Ok(found)
}

fn read(&Subject { request, facts, .. }: &Subject<'_>, callees: &Callees) -> Attempt<Definition> {
    Definition::read(request, &facts.name, &facts.symbol, callees).map_err(|it| it.to_string())
}

fn with_counted_loops(definition: Definition) -> Kernel {
    let mut kernel = definition.function;
    analysis::read_while_as_for(&mut kernel.body);
    kernel
}

fn transform(subject: &Subject<'_>, analysis: &Analysis<'_>, taken: &TakenNames) -> Proposals {
    let only = subject.only;
    let unstrided = analysis.without_grid_stride();
    let unstrided = unstrided.as_ref().and_then(|it| it.analysis(analysis));
    let mut outcome = Proposals::default();
    let run = |outcome: &mut Proposals,
               &(action, main, transformation): &(&str, Move, Transformation)| {
        let mut draft = Draft::new(analysis, taken, main, only);
        draft.unstrided = unstrided.as_ref();
        match transformation(draft) {
            Ok(proposal) => outcome.proposals.push(proposal),
            Err(why) => outcome.declined.push(format!("Cannot {action}: {why}.")),
        }
    };
    for entry in TRANSFORMATIONS.iter().filter(|(_, main, _)| main.is_allowed_by(only)) {
        run(&mut outcome, entry);
    }
    let is_last_resort = only.is_empty() && outcome.proposals.is_empty();
    for entry in TOUCH_UPS.iter().filter(|(_, main, _)| is_last_resort || only.contains(main)) {
        run(&mut outcome, entry);
    }
    outcome
}
