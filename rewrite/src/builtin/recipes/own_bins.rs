//! Recipes for kernels that keep bins in shared memory, where each block pays for passing them on.

use super::{Context, RESIDENT_THREADS, loops};
use crate::Move;
use crate::builtin::Attempt;
use crate::builtin::ir::{Effects, Expr, Kernel, UNSIGNED};
use crate::builtin::primitives::dealt::Dealt;
use crate::builtin::primitives::own_bins::stride_over_elements;
use crate::builtin::study::Study;

/// Leaves about as many blocks as the GPU holds at once.
fn cap_blocks(kernel: &mut Kernel, context: &Context<'_>) -> Attempt<Option<Dealt>> {
    let study = Study::of(kernel);
    let (axis, dealt) = stride_over_elements(kernel, context.grids)?;
    let (grid, threads) = (study.grid(), study.block().iter().product::<i64>());
    let most = (RESIDENT_THREADS / threads / grid[..axis].iter().product::<i64>()).max(4);
    require!(grid[axis] > most / 2, "the blocks are few already");
    let meaning = "blocks at most, since each passes on all its bins";
    let most = kernel.constant("MOST_BLOCKS", most / 2, &[most / 4, most / 2, most], meaning);
    let sizes = vec![kernel.grid[axis].clone(), most.cast("unsigned", &UNSIGNED)];
    kernel.grid[axis] = Expr::call("min", Effects::empty(), sizes, &UNSIGNED);
    kernel.record(Move::Block, "fill each block's bins with more elements");
    Ok(dealt)
}

pub(super) fn fewer_blocks(mut kernel: Kernel, context: &Context<'_>) -> Attempt<Kernel> {
    cap_blocks(&mut kernel, context)?;
    Ok(kernel)
}

pub(super) fn with_vectors(mut kernel: Kernel, context: &Context<'_>) -> Attempt<Kernel> {
    let Some(dealt) = cap_blocks(&mut kernel, context)? else {
        decline!("neighbouring threads do not take neighbouring elements")
    };
    let count = loops::neighbours(&mut kernel);
    loops::load_vectors(&mut kernel, &dealt, &count)?;
    kernel.record(Move::Vectorize, "vectorize the loop over them");
    Ok(kernel)
}
