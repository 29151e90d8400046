//! The rewrites that each print a new kernel for one shape of loop nest, from clang's tree.
//!
//! `analysis` answers their questions, and `emit` prints code in the author's style. Each has a `legality`
//! test, which yields a plan or a reason.

use warpsmith_extractor::syntax::Kernel;

use super::analysis::{Analysis, read_while_as_for};
use super::chain::Rearranged;
use super::emit::Draft;
use super::{
    Attempt, Found, Named, Proposal, Subject, Surroundings, exchange, fuse, grid, serial, tile,
    transpose, warp,
};
use crate::Move;

pub(super) type Pattern = for<'a> fn(Draft<'a>) -> Attempt<Proposal>;

/// These edit the body in place, and leave the launch alone.
const REARRANGEMENTS: &[(&str, &str, Move, Pattern)] = &[
    ("exchange-loops", "exchange two loops", Move::Interchange, exchange::propose),
    ("fuse-loops", "fuse two loops", Move::Fuse, fuse::propose),
];

/// Simplest first, each with its name, what it would do, and the move that it cannot do without.
const PATTERNS: &[(&str, &str, Move, Pattern)] = &[
    ("read-ahead", "read ahead of a serial loop", Move::Scalar, serial::propose_ahead),
    ("stage-rows", "stage the rows of a serial loop", Move::Tile, serial::propose_staged),
    ("transpose", "transpose through shared memory", Move::Tile, transpose::propose),
    (
        "spread-reduction",
        "spread a reduction over several threads",
        Move::Interchange,
        warp::propose,
    ),
    ("loop-to-grid", "move a loop onto the grid", Move::Interchange, grid::propose),
    ("loop-to-tiles", "move a loop onto the grid and tile", Move::Interchange, grid::propose_tiled),
    ("shared-tiles", "tile through shared memory", Move::Tile, tile::propose_shared),
    ("register-tiles", "tile in registers", Move::Tile, tile::propose_registers),
];

/// Adds to `found`, and gives the first rearrangement that applies.
pub(super) fn apply_all(
    subject: &Subject<'_>,
    mut kernel: Kernel,
    surroundings: &Surroundings<'_>,
    found: &mut Found,
) -> Option<Rearranged> {
    read_while_as_for(&mut kernel.body);
    let analysis = Analysis::new(&kernel, subject.facts, subject.launch, surroundings.grids);
    let analysis = analysis
        .map_err(|why| found.declined.push(format!("Cannot tile, or rearrange loops: {why}.")))
        .ok()?;
    let unstrided = analysis.without_grid_stride();
    let unstrided = unstrided.as_ref().and_then(|it| it.analysis(&analysis));
    let mut rearranged = None;
    for (position, &(name, action, main, pattern)) in
        REARRANGEMENTS.iter().chain(PATTERNS).enumerate()
    {
        if !main.is_allowed_by(subject.only) {
            continue;
        }
        let mut draft = Draft::new(&analysis, &surroundings.preprocessed.names, main, subject.only);
        draft.unstrided = unstrided.as_ref();
        match pattern(draft) {
            Ok(proposal) => {
                let proposal = Named::new(name, proposal);
                if position < REARRANGEMENTS.len() {
                    rearranged
                        .get_or_insert_with(|| Rearranged::of(subject.request, &kernel, &proposal));
                }
                found.proposals.push(proposal);
            }
            Err(why) => found.declined.push(format!("Cannot {action}: {why}.")),
        }
    }
    rearranged
}
