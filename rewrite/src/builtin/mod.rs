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
mod coarsen;
mod emit;
mod grid;
mod swap;
mod tile;
mod transpose;
mod vectorize;
mod warp;

use warpsmith_extractor::facts::KernelFacts;
use warpsmith_extractor::syntax::{Kernel, TakenNames};
use warpsmith_extractor::{LaunchValues, Request};

use crate::Move;
use analysis::Analysis;
use emit::Draft;

/// A result, or why a transformation does not apply, as the end of a sentence.
type Attempt<T> = Result<T, String>;

type Transformation = for<'a> fn(Draft<'a>) -> Attempt<Proposal>;

/// Simplest first, each with what it would do and the move that it cannot do without.
const TRANSFORMATIONS: &[(&str, Move, Transformation)] = &[
    ("swap thread axes", Move::Interchange, swap::propose),
    ("keep an accumulator in a register", Move::Scalar, accumulate::propose),
    ("coarsen the threads", Move::Coarsen, coarsen::propose),
    ("vectorize", Move::Vectorize, vectorize::propose),
    ("transpose through shared memory", Move::Tile, transpose::propose),
    ("spread a reduction over several threads", Move::Interchange, warp::propose),
    ("move a loop onto the grid", Move::Interchange, grid::propose),
    ("move a loop onto the grid and tile", Move::Interchange, grid::propose_tiled),
    ("tile through shared memory", Move::Tile, tile::propose_shared),
    ("tile in registers", Move::Tile, tile::propose_registers),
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
    try_all(subject).unwrap_or_else(|why| Proposals {
        proposals: Vec::new(),
        declined: vec![format!("Cannot rewrite {}: {why}.", subject.facts.name)],
    })
}

fn try_all(subject: &Subject<'_>) -> Attempt<Proposals> {
    let Subject { request, facts, launch, only } = *subject;
    let mut kernel =
        Kernel::parse(request, &facts.name, &facts.symbol).map_err(|it| it.to_string())?;
    analysis::read_while_as_for(&mut kernel.body);
    let analysis = Analysis::new(&kernel, facts, launch)?;
    let unstrided = analysis.without_grid_stride();
    let unstrided = unstrided.as_ref().and_then(|it| it.analysis(facts));
    let taken = TakenNames::collect(request).map_err(|error| error.to_string())?;
    let mut outcome = Proposals::default();
    for &(action, main, transformation) in TRANSFORMATIONS {
        if !main.is_allowed_by(only) {
            continue;
        }
        let mut draft = Draft::new(&analysis, &taken, main, only);
        draft.unstrided = unstrided.as_ref();
        match transformation(draft) {
            Ok(proposal) => outcome.proposals.push(proposal),
            Err(why) => outcome.declined.push(format!("Cannot {action}: {why}.")),
        }
    }
    Ok(outcome)
}
