//! Recipes that pass data through tiles of shared memory.

use super::independent::untangled_threads;
use super::tile_shapes::sizes;
use super::{Context, MULTIPROCESSORS};
use crate::Move;
use crate::builtin::Attempt;
use crate::builtin::ir::Kernel;
use crate::builtin::primitives::SHARED_BYTES;
use crate::builtin::primitives::axes::Threads;
use crate::builtin::primitives::tiles::Tiling;
use crate::builtin::primitives::transpose::Transposition;
use crate::builtin::study::listed;

/// Blocks of register tiles that are to share a multiprocessor.
pub(super) const RESIDENT_BLOCKS: i64 = 2;

pub(super) fn transpose(kernel: Kernel, context: &Context<'_>) -> Attempt<Kernel> {
    let mut plan = Transposition::of(untangled_threads(kernel, context)?)?;
    let sides =
        Vec::from_iter([32, 64].into_iter().filter(|&it| plan.shared_bytes(it) <= SHARED_BYTES));
    require!(!sides.is_empty(), "the tiles would not fit in shared memory");
    // Narrow elements take more of them in flight to keep memory busy.
    let is_narrow = plan.elements().map(|it| it.bytes).sum::<i64>() < 4 && sides.len() > 1;
    let (side, rows) = if is_narrow { (64, 4) } else { (32, 8) };
    let arrays = Vec::from_iter(plan.elements().map(|it| it.array.clone()));
    let side = plan.threads.kernel.constant("TILE", side, &sides, "rows and columns of a tile");
    let meaning = "rows of a tile that a block moves at once";
    let rows = plan.threads.kernel.constant("PASS_ROWS", rows, &[4, 8, 16], meaning);
    let mut kernel = plan.apply(&side, &rows)?;
    context.bound_launch(&mut kernel, None);
    kernel
        .record(Move::Tile, format!("transpose {} through a padded shared tile", listed(&arrays)));
    Ok(kernel)
}

pub(super) fn shared_tiles(kernel: Kernel, context: &Context<'_>) -> Attempt<Kernel> {
    in_shared_memory(&untangled_threads(kernel, context)?, context)
}

pub(super) fn register_tiles(kernel: Kernel, context: &Context<'_>) -> Attempt<Kernel> {
    in_registers(&untangled_threads(kernel, context)?, context)
}

/// Whether tiling applies, with enough rows and columns to fill its tiles.
pub(super) fn suits(threads: &Threads) -> bool {
    Tiling::of(threads).is_ok_and(|tiling| tiling.threads.axes.iter().all(|it| it.count >= 32))
}

pub(super) fn in_shared_memory(threads: &Threads, context: &Context<'_>) -> Attempt<Kernel> {
    let mut tiling = Tiling::of(threads)?;
    let bytes: i64 = tiling.operands.iter().map(|it| it.element.most_bytes).sum();
    let sides = Vec::from_iter(
        [16, 32].into_iter().filter(|side| bytes * side * (side + 1) <= SHARED_BYTES),
    );
    let fills_gpu = |&&side: &&i64| tiling.block_count([side, side]) >= MULTIPROCESSORS;
    let Some(&side) = sides.iter().rfind(fills_gpu).or(sides.first()) else {
        decline!("the tiles would not fit in shared memory")
    };
    let side = tiling.threads.kernel.constant(
        "TILE",
        side,
        &sides,
        "rows and columns of a block, and of its tiles",
    );
    let step = format!("tile the {} loop through shared memory", tiling.counted.counter.name);
    let mut kernel = tiling.in_shared_memory(&side)?;
    context.bound_launch(&mut kernel, None);
    kernel.record(Move::Tile, step);
    Ok(kernel)
}

pub(super) fn in_registers(threads: &Threads, context: &Context<'_>) -> Attempt<Kernel> {
    let mut tiling = Tiling::of(threads)?;
    require!(
        tiling.is_harmless(),
        "the loop also reads memory that is not shared along a row or column"
    );
    let sizes = sizes(&mut tiling, Move::Vectorize.is_allowed_by(context.only))?;
    let counter = &tiling.counted.counter.name;
    let step = format!(
        "tile the {counter} loop through shared memory, with a tile of outputs in each thread's registers"
    );
    tiling.threads.kernel.record(Move::Tile, step);
    let mut kernel = tiling.in_registers(&sizes)?;
    context.bound_launch(&mut kernel, Some(RESIDENT_BLOCKS));
    Ok(kernel)
}
