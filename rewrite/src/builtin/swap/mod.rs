//! Swaps two thread axes, so that neighbouring lanes touch neighbouring elements.

mod legality;

use warpsmith_extractor::syntax::ExpressionKind as Kind;

use super::analysis::{Form, Frame, Index};
use super::emit::{AXES, Copier, Draft, MAX_GRID_YZ, blocks, extent_by_guard};
use super::{Attempt, Proposal};
use crate::Move;
use legality::Swap;

const MAX_BLOCK_Z: u32 = 64;

pub(super) fn propose(draft: Draft<'_>) -> Attempt<Proposal> {
    let mut copier = Copier::in_place(&draft);
    let title = apply(&draft, &mut copier)?;
    Ok(draft.with_edits(title, copier.edits(&draft.analysis.kernel.body)?))
}

/// Declares the new launch, makes `copier` swap the axes, and returns a title. On failure, does
/// neither.
pub(super) fn apply<'a>(draft: &'a Draft<'a>, copier: &mut Copier<'a>) -> Attempt<String> {
    require!(draft.allows(Move::Interchange), "interchange is not among the moves allowed");
    let swap = legality::check(draft.analysis)?;
    require!(swap.builtins.iter().all(|node| node.is_exact), "a macro holds the thread's indices");
    if keep_block_shape(draft, &swap).is_none() {
        exchange_launch(draft, &swap)?;
    }
    for &node in &swap.builtins {
        if let Kind::Builtin(builtin, axis) = node.kind {
            copier.replace(&[node], &format!("{}.{}", builtin.name(), AXES[swap.axis - axis]));
        }
    }
    draft.makes(Move::Interchange);
    let other = AXES[swap.axis];
    draft.assume([format!(
        "the old x axis needs at most {MAX_GRID_YZ} blocks, the limit along {other}"
    )]);
    Ok(format!("swap the x and {other} axes for coalescing"))
}

/// A block that is wider than high should stay so, which takes a guard to size the grid by.
fn keep_block_shape(draft: &Draft<'_>, swap: &Swap<'_>) -> Option<()> {
    let analysis = draft.analysis;
    let block = analysis.launch.block;
    let frame = Frame::of(analysis).ok().filter(|_| block[0] > block[swap.axis])?;
    let is_plain = |index: &&Index| matches!(index.form, Form::Global { width: None });
    let on_axis = |axis| frame.indices.iter().filter(is_plain).find(|index| index.axis == axis);
    let (old_x, new_x) = (on_axis(0)?, on_axis(swap.axis)?);
    if analysis.active_count(old_x) > MAX_GRID_YZ * i64::from(block[swap.axis]) {
        return None;
    }
    let (mut grid, sizes) = (old("grid"), old("block"));
    grid[0] = blocks(&extent_by_guard(analysis, new_x)?, &sizes[0]);
    grid[swap.axis] = blocks(&extent_by_guard(analysis, old_x)?, &sizes[swap.axis]);
    declare(draft, &grid, &sizes);
    let [first, second] = [old_x, new_x].map(|index| &analysis.kernel[index.variable].name);
    draft.assume([format!(
        "every launch has threads for all {first} and {second} that the guard allows"
    )]);
    Some(())
}

fn exchange_launch(draft: &Draft<'_>, swap: &Swap<'_>) -> Attempt<()> {
    let launch = draft.analysis.launch;
    require!(
        i64::from(launch.grid[0]) <= MAX_GRID_YZ
            && (swap.axis == 1 || launch.block[0] <= MAX_BLOCK_Z),
        "the launch is too large along x to move to {}",
        AXES[swap.axis]
    );
    let [mut grid, mut block] = ["grid", "block"].map(old);
    grid.swap(0, swap.axis);
    block.swap(0, swap.axis);
    declare(draft, &grid, &block);
    Ok(())
}

/// Leaves out a `z` that neither the kernel nor the recorded launch uses.
fn declare(draft: &Draft<'_>, grid: &[String; 3], block: &[String; 3]) {
    let (kernel, launch) = (draft.analysis.kernel, draft.analysis.launch);
    let reads_z =
        kernel.body.expressions().iter().any(|node| matches!(node.kind, Kind::Builtin(_, 2)));
    let axes = if reads_z || launch.grid[2] > 1 || launch.block[2] > 1 { 3 } else { 2 };
    draft.launch(&grid[..axes], &block[..axes]);
}

fn old(what: &str) -> [String; 3] {
    AXES.map(|axis| format!("old_{what}.{axis}"))
}
