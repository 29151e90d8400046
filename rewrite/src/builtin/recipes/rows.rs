//! Recipes for kernels that give each row a warp. They are those for kernels that give it a block.

use super::{Context, RESIDENT_THREADS, Recipe, loops, prepare};
use crate::Move;
use crate::builtin::Attempt;
use crate::builtin::ir::{Kernel, Reader};
use crate::builtin::primitives::dealt::{Among, Dealt};
use crate::builtin::primitives::rows::{fit_grid_to_guard, unpack_warps};
use crate::builtin::primitives::{groups, tidy};
use crate::builtin::study::Study;

/// The kernel, prepared, with a block in the place of each warp.
pub(super) fn with_warps_as_blocks(
    mut kernel: Kernel,
    reader: &Reader<'_>,
    context: &Context<'_>,
) -> Attempt<Kernel> {
    groups::spell_out(&mut kernel);
    tidy::localize(&mut kernel);
    unpack_warps(&mut kernel)?;
    let mut kernel = prepare(kernel, reader, context);
    fit_grid_to_guard(&mut kernel, context.grids);
    Dealt::of(&mut kernel, Among::Block)?;
    Ok(kernel)
}

/// More threads for each row if the warps are few, and else wider loads.
pub(super) fn rechoose(
    kernel: Kernel,
    reader: &Reader<'_>,
    context: &Context<'_>,
) -> Attempt<Kernel> {
    let mut kernel = with_warps_as_blocks(kernel, reader, context)?;
    let warps: i64 = Study::of(&kernel).grid().iter().product();
    let are_few = 32 * warps < RESIDENT_THREADS / 4;
    kernel.steps = Vec::from_iter(are_few.then(|| "give each warp's row a block".to_owned()));
    let recipe: Recipe = if are_few { loops::resize_block } else { loops::warp_for_each_row };
    let kernel = recipe(kernel, context)?;
    require!(
        are_few || kernel.moves.contains(&Move::Vectorize),
        "the warps are many, and cannot load vectors"
    );
    Ok(kernel)
}
