//! Gives each iteration of a thread's parallel loop a thread of its own.
//!
//! The loop's counter becomes one more index of the frame, which any transformation that lays the
//! work over a new grid can then take up.

mod as_index;
mod legality;
mod plain;

use super::analysis::{Analysis, Frame, list};
use super::emit::{Code, Copier, Draft, index_type};
use super::patterns::Pattern;
use super::{Attempt, Proposal, tile, warp};
use crate::Move;
use legality::ParallelLoop;

pub(super) fn propose(draft: Draft<'_>) -> Attempt<Proposal> {
    let draft = draft.without_grid_stride();
    parallelize(&draft, &[warp::propose, plain::propose])
}

pub(super) fn propose_tiled(draft: Draft<'_>) -> Attempt<Proposal> {
    let draft = draft.without_grid_stride();
    require!(draft.allows(Move::Tile), "tiling is not among the moves allowed");
    draft.makes(Move::Tile);
    parallelize(&draft, &[tile::propose_registers, tile::propose_shared])
}

/// Parallelizes as many nested loops as it can, and ends with the first of `endings` that applies.
fn parallelize(draft: &Draft<'_>, endings: &[Pattern]) -> Attempt<Proposal> {
    let frame = Frame::for_new_launch(draft.analysis)?;
    let plan = legality::check(draft.analysis, &frame)?;
    let (kernel, launch) = as_index::with_counter_as_index(draft.analysis, &plan);
    let mut analysis = Analysis::new(&kernel, draft.analysis.facts, &launch, draft.analysis.grids)?;
    analysis.parallelized = [&draft.analysis.parallelized[..], &[plan.counted.counter]].concat();
    let (prologue, overlap) = (once(draft, &frame, &plan)?, draft.analysis.assume_no_overlap()?);
    let next = || {
        let next = draft.successor(&analysis);
        next.assume(overlap.clone().into_iter().chain(plan.assumptions.clone()));
        next.prologue(prologue.clone());
        next
    };
    if let Ok(deeper) = parallelize(&next(), endings) {
        return Ok(deeper);
    }
    let mut outcome = Err(String::new());
    for ending in endings {
        outcome = outcome.or_else(|_| ending(next()));
    }
    let counters: Vec<_> =
        analysis.parallelized.iter().map(|&id| kernel[id].name.clone()).collect();
    let loops = if counters.len() == 1 { "loop" } else { "loops" };
    let moved = format!("move the {} {loops} onto the grid", list(&counters));
    let proposal = outcome?;
    let title = match proposal.title.as_str() {
        "" => moved,
        rest => format!("{moved}, and {rest}"),
    };
    Ok(Proposal { title, ..proposal })
}

/// The stores that stand beside the loop, done in a way that suits a grid of any shape.
fn once<'a>(draft: &'a Draft<'a>, frame: &'a Frame<'a>, plan: &ParallelLoop<'a>) -> Attempt<Code> {
    let kernel = draft.analysis.kernel;
    let (mut code, mut steps) = (Code::default(), Code::default());
    if plan.once.is_empty() {
        return Ok(code);
    }
    let mut copier = Copier::of_frame(draft, frame);
    for step in &plan.once {
        steps.append(copier.statement(step)?);
    }
    let tests = frame.conditions.iter().map(|&condition| copier.condition(condition));
    let tests = tests.collect::<Attempt<Vec<_>>>()?.join(" && ");
    let within = match frame.indices.first() {
        Some(index) => {
            index.limit.map(|it| copier.within(&kernel[index.variable].name, it)).transpose()?
        }
        None => None,
    };
    let mut body = copier.declare(&[], |_| true)?;
    if tests.is_empty() {
        body.append(steps)
    } else {
        body.block(format!("if ({tests})"), steps)
    };

    let is_first_line = "blockIdx.y + blockIdx.z + threadIdx.y == 0";
    let counter = &kernel[plan.counted.counter].name;
    code.line(format!("// Done once, and not for each {counter}."));
    if let Some((index, within)) = frame.indices.first().zip(within) {
        let (ty, name) = (index_type(kernel, index.variable), &kernel[index.variable].name);
        let start = "blockIdx.x * blockDim.x + threadIdx.x";
        let mut each = Code::default();
        each.block(
            format!("for ({ty} {name} = {start}; {within}; {name} += gridDim.x * blockDim.x)"),
            body,
        );
        code.block(format!("if ({is_first_line})"), each);
    } else {
        code.block(format!("if (blockIdx.x + threadIdx.x + {is_first_line})"), body);
    }
    code.gap();
    Ok(code)
}
