//! Recipes for a flat index that the kernel takes apart with divisions.

use super::independent::{self, coarsen_columns, independent_threads, swap_axes};
use super::{Context, Recipe};
use crate::Move;
use crate::builtin::Attempt;
use crate::builtin::ir::Kernel;
use crate::builtin::primitives::unflatten;
use crate::program::HostGrids;

pub(super) fn unflattened(kernel: &Kernel, context: &Context<'_>) -> Attempt<Kernel> {
    let mut kernel = unflatten::unflatten(independent_threads(kernel, context)?)?;
    kernel.record(Move::Block, "give each part of the flat index an axis");
    Ok(kernel)
}

/// The new grid is written from the guard, whatever the host's was.
fn then(kernel: Kernel, context: &Context<'_>, recipe: Recipe) -> Attempt<Kernel> {
    recipe(kernel, &Context { grids: &HostGrids::default(), ..*context })
}

pub(super) fn unflatten(kernel: Kernel, context: &Context<'_>) -> Attempt<Kernel> {
    let kernel = unflattened(&kernel, context)?;
    then(kernel.clone(), context, swap_axes).or(Ok(kernel))
}

pub(super) fn coarsen_rows(kernel: Kernel, context: &Context<'_>) -> Attempt<Kernel> {
    then(unflattened(&kernel, context)?, context, coarsen_columns)
}

pub(super) fn coarsen_planes(kernel: Kernel, context: &Context<'_>) -> Attempt<Kernel> {
    then(unflattened(&kernel, context)?, context, independent::coarsen_planes)
}
