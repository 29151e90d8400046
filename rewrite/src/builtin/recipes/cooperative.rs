//! Recipes for kernels whose threads work together, through barriers, shuffles or shared memory.

use warpsmith_extractor::facts::Space;

use super::independent::vector_width;
use super::{Context, RESIDENT_THREADS, SECTOR_ELEMENTS};
use crate::Move;
use crate::builtin::Attempt;
use crate::builtin::ir::{Body, Builtin, Effects, Expr, Kernel, Kind, Op};
use crate::builtin::primitives::blocks::{
    exchange_thread_axes, pack_warps, split_blocks, split_threads,
};
use crate::builtin::primitives::interleave::interleave;
use crate::builtin::primitives::jam::Jam;
use crate::builtin::primitives::{SHARED_BYTES, memory, tables};
use crate::builtin::study::{Mode, Study, listed};

/// Each lane then has up to eight loads in flight.
const LONGEST_ROW_OF_A_WARP: i64 = 256;

fn require_cooperation(kernel: &Kernel) -> Attempt<()> {
    let study = Study::of(kernel);
    let whole = study.footprint(&kernel.body);
    require!(
        whole.has(Effects::BARRIER | Effects::WARP) || whole.uses_shared(),
        "the threads do not work together"
    );
    Ok(())
}

fn pad_conflicts(kernel: &mut Kernel, context: &Context<'_>) -> Attempt<()> {
    let shared = context.facts.accesses.iter().filter(|it| it.space == Space::Shared);
    let conflicted: Vec<&str> =
        shared.filter(|it| it.bank_ways > Some(1)).map(|it| &*it.array).collect();
    let arrays = memory::pad(kernel, |name| conflicted.contains(&name))?;
    kernel.record(Move::Tile, format!("pad {}", listed(&arrays)));
    Ok(())
}

/// Pads where that helps and is allowed, as the start of another recipe.
fn padded(mut kernel: Kernel, context: &Context<'_>) -> Kernel {
    let mut next = kernel.clone();
    if Move::Tile.is_allowed_by(context.only) && pad_conflicts(&mut next, context).is_ok() {
        kernel = next;
    }
    kernel
}

pub(super) fn pad(mut kernel: Kernel, context: &Context<'_>) -> Attempt<Kernel> {
    pad_conflicts(&mut kernel, context)?;
    Ok(kernel)
}

pub(super) fn share_local_arrays(mut kernel: Kernel, _: &Context<'_>) -> Attempt<Kernel> {
    let arrays = memory::share_local_arrays(&mut kernel)?;
    kernel.record(Move::Tile, format!("move {} to shared memory", listed(&arrays)));
    Ok(kernel)
}

pub(super) fn share_tables(mut kernel: Kernel, context: &Context<'_>) -> Attempt<Kernel> {
    let is_by_data =
        |name: &str| context.facts.accesses.iter().any(|it| it.array == name && !it.static_address);
    let tables = tables::share_tables(&mut kernel, is_by_data)?;
    kernel.record(Move::Tile, format!("copy {} to shared memory", listed(&tables)));
    Ok(kernel)
}

pub(super) fn swap_block_axes(mut kernel: Kernel, _: &Context<'_>) -> Attempt<Kernel> {
    require_cooperation(&kernel)?;
    let study = Study::of(&kernel);
    require!(study.block()[1] >= 8, "the block has few rows");
    let whole = study.footprint(&kernel.body);
    let scatter = |axis: usize| -> i64 {
        let (here, mut next) = (study.typical(), study.typical());
        next.thread[axis] += 1;
        let steps = whole.accesses.iter().filter_map(|it| study.distance(it.place?, &here, &next));
        steps.map(|it| it.abs().min(SECTOR_ELEMENTS)).sum()
    };
    require!(4 * scatter(1) < 3 * scatter(0), "y walks memory no more closely than x");
    exchange_thread_axes(&mut kernel)?;
    kernel.record(Move::Interchange, "swap the axes of the block");
    Ok(kernel)
}

/// How a thread gets at its several elements.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Loads {
    /// All at once where all are in range, and else one by one.
    Together,
    /// As they were written, for half the code. The compiler can make them early if they only feed a reduction.
    AsWritten,
}

/// Threads take neighbouring elements if those can then move as vectors, or else a block's width apart.
fn shrink_block(
    kernel: &Kernel,
    axis: usize,
    threads: &Expr,
    loads: Loads,
    context: &Context<'_>,
) -> Attempt<Kernel> {
    if loads == Loads::AsWritten {
        require!(reduces(kernel), "the block reduces nothing");
        let mut kernel = kernel.clone();
        let (id, turns) = split_threads(&mut kernel, axis, threads, false)?;
        interleave(&mut kernel, id, turns)?;
        return Ok(kernel);
    }
    let attempt = |uses_vectors: bool| {
        let mut kernel = kernel.clone();
        let (id, turns) = split_threads(&mut kernel, axis, threads, uses_vectors)?;
        let jammed = Jam { turns, uses_vectors }.apply(&mut kernel, id)?;
        require!(!uses_vectors || jammed.vectors > 0, "no vectors");
        kernel.makes(if uses_vectors { Move::Vectorize } else { Move::Coarsen });
        Ok(kernel)
    };
    let is_conflict_free = !Study::of(kernel)
        .footprint(&kernel.body)
        .accesses
        .iter()
        .any(|it| it.root.shared().is_some_and(|it| it.ty.is_array()));
    let may_vectorize =
        axis == 0 && is_conflict_free && Move::Vectorize.is_allowed_by(context.only);
    may_vectorize.then(|| attempt(true).ok()).flatten().map_or_else(|| attempt(false), Ok)
}

fn reduces(kernel: &Kernel) -> bool {
    kernel.body.all().iter().any(|it| matches!(it.kind, Kind::Reduce { .. }))
}

pub(super) fn fewer_threads(kernel: Kernel, context: &Context<'_>) -> Attempt<Kernel> {
    with_fewer_threads(kernel, Loads::Together, context)
}

pub(super) fn warp_for_each_block(kernel: Kernel, context: &Context<'_>) -> Attempt<Kernel> {
    with_one_warp(kernel, Loads::Together, context)
}

/// The short form of those two, for a reduction.
pub(super) fn longer_sums(kernel: Kernel, context: &Context<'_>) -> Attempt<Kernel> {
    require!(!kernel.body.all().iter().any(|it| it.is_loop()), "the threads have loops already");
    let is_short_row = (33..=LONGEST_ROW_OF_A_WARP).contains(&Study::of(&kernel).block()[0]);
    let as_warps =
        is_short_row.then(|| with_one_warp(kernel.clone(), Loads::AsWritten, context).ok());
    let mut kernel = match as_warps.flatten() {
        Some(kernel) => kernel,
        None => with_fewer_threads(kernel, Loads::AsWritten, context)?,
    };
    kernel.steps.pop();
    kernel.record(Move::Coarsen, "add up several elements in each thread first");
    Ok(kernel)
}

fn with_fewer_threads(kernel: Kernel, loads: Loads, context: &Context<'_>) -> Attempt<Kernel> {
    require_cooperation(&kernel)?;
    let mut kernel = padded(kernel, context);
    let study = Study::of(&kernel);
    let (block, blocks) = (study.block(), study.grid().iter().product::<i64>());
    let (axis, size) = (usize::from(block[1] > 1), block.iter().product::<i64>());
    require!(
        blocks * size >= RESIDENT_THREADS / 2,
        "too few threads would be left to occupy the GPU"
    );
    let fits = |factor: &i64| block[axis] % factor == 0 && size / factor % 32 == 0;
    let choices: Vec<i64> =
        [8, 4, 2].into_iter().filter(fits).map(|factor| block[axis] / factor).collect();
    let is_large =
        |threads: &&i64| size / block[axis] * **threads >= 64 && **threads * 4 >= block[axis];
    let Some(&first) = choices.iter().find(is_large).or(choices.last()) else {
        decline!("the block is one warp already")
    };
    kernel.fix_block();
    let threads = kernel.constant(
        ["BLOCK_THREADS", "BLOCK_ROWS"][axis],
        first,
        &choices,
        ["threads per block", "rows of threads per block"][axis],
    );
    let width = vector_width(&kernel);
    let mut kernel = shrink_block(&kernel, axis, &threads, loads, context)?;
    if let Some(threads) = threads.as_var().filter(|_| !kernel.runs.is_empty()) {
        // Less than a whole vector for each thread gains little, and would need a type of our own.
        kernel.narrow_choices(threads, |threads| block[axis] / threads >= width);
    }
    kernel.launch_bounds =
        Some(kernel.threads().to_string()).filter(|_| kernel.setting.has_launch_bounds());
    kernel.record(Move::Coarsen, "give each thread of a block several elements");
    Ok(kernel)
}

fn with_one_warp(mut kernel: Kernel, loads: Loads, context: &Context<'_>) -> Attempt<Kernel> {
    require_cooperation(&kernel)?;
    let study = Study::of(&kernel);
    let ([width, height, depth], blocks) = (study.block(), study.grid().iter().product::<i64>());
    require!(height * depth == 1 && width % 32 == 0, "the block is not a line of whole warps");
    require!(
        width <= if reduces(&kernel) { 1024 } else { 128 } && blocks >= 2048,
        "the blocks are too large or too few"
    );
    kernel.fix_block();
    if width > 32 {
        kernel = shrink_block(&kernel, 0, &32.into(), loads, context)?;
    }
    let room = SHARED_BYTES / (context.facts.summary.static_shared_bytes as i64).max(1);
    let has_arrays = Study::of(&kernel).footprint(&kernel.body).uses_shared();
    require!(room >= 4 || !has_arrays, "a block's shared memory does not fit four times");
    let warps = kernel.constant("WARPS", 4, &[2, 4, 8], "warps per block, one for each segment");
    pack_warps(&mut kernel, &warps)?;
    kernel.record(Move::Coarsen, "give each block's work to a warp");
    Ok(kernel)
}

/// The axis of the grid along which neighbouring blocks make the most loads, in loops, that differ from
/// thread to thread but not from block to block.
fn axis_of_most_sharing(kernel: &Kernel) -> Option<usize> {
    let study = Study::of(kernel);
    let loops = kernel.body.all().into_iter().filter(|it| it.is_loop());
    let accesses = loops
        .flat_map(|it| study.footprint(it.alone()).accesses)
        .filter(|it| it.root.shared().is_none());
    let loads: Vec<_> = accesses
        .filter(|it| it.mode == Mode::Read)
        .filter_map(|it| Some(study.sources(it.place?)))
        .collect();
    let shared = |&axis: &usize| {
        let is_shared = |sources: &&Vec<&Expr>| {
            sources.iter().any(|it| matches!(it.op, Op::Builtin(Builtin::ThreadIdx, _)))
                && sources.iter().all(|it| it.op != Op::Builtin(Builtin::BlockIdx, axis))
        };
        loads.iter().filter(is_shared).count()
    };
    (0..3).filter(|&axis| study.grid()[axis] > 1).max_by_key(shared).filter(|axis| shared(axis) > 0)
}

/// In a grid of rows and columns, a tile that neighbours share is loaded once, and each thread's several
/// outputs form a tile in registers.
pub(super) fn join_blocks(kernel: Kernel, context: &Context<'_>) -> Attempt<Kernel> {
    let sharing = axis_of_most_sharing(&kernel);
    // Where the threads along an axis differ too, coarsening them does the same more simply.
    let is_by_block_alone = sharing.is_some_and(|axis| !kernel.reads(Builtin::BlockDim, axis));
    if !is_by_block_alone {
        require_cooperation(&kernel)?;
    }
    let mut kernel = padded(kernel, context);
    let study = Study::of(&kernel);
    let (grid, size) = (study.grid(), study.block().iter().product::<i64>());
    let spare = (grid.iter().product::<i64>() * size / (RESIDENT_THREADS / 8))
        .min(grid.iter().product::<i64>() / 128);
    let room = SHARED_BYTES / (context.facts.summary.static_shared_bytes as i64).max(1);
    require!(spare >= 2, "too few blocks would be left to occupy the GPU");
    require!(room >= 2, "a block's shared memory does not fit twice");
    let has_long_loop = context
        .facts
        .loops
        .iter()
        .any(|it| it.has_barrier && it.trip_count.is_none_or(|trips| trips >= 8));
    let is_tiled = require_cooperation(&kernel).is_ok()
        && grid[0] >= 2
        && grid[1] >= 2
        && spare >= 4
        && room >= 4
        && study.block()[1] > 1;
    let longest = usize::from(grid[1] > grid[0]);
    let axes = if is_tiled { vec![0, 1] } else { vec![sharing.unwrap_or(longest)] };
    let count =
        if is_tiled { spare.isqrt().min(if has_long_loop { 8 } else { 2 }) } else { spare.min(4) };
    for axis in axes {
        let name = ["BLOCKS_X", "BLOCKS_Y", "BLOCKS_Z"][axis];
        let choices: Vec<i64> =
            [1, 2, 4, 8].into_iter().filter(|&it| it <= room && (it > 1 || is_tiled)).collect();
        let count =
            kernel.constant(name, 1 << count.min(room).ilog2(), &choices, "tiles per block");
        let (id, turns) = split_blocks(&mut kernel, axis, &count)?;
        let uses_vectors = !is_tiled && Move::Vectorize.is_allowed_by(context.only);
        Jam { turns, uses_vectors }.apply(&mut kernel, id)?;
    }
    if Move::Block.is_allowed_by(context.only) && size > 256 {
        // Or else the compiler may take more registers than so many threads can have.
        kernel.fix_block();
        kernel.launch_bounds = Some(size.to_string());
    }
    if let Some(assumption) = study.no_overlap() {
        kernel.assume(assumption);
    }
    kernel.record(Move::Coarsen, "join neighbouring blocks");
    Ok(kernel)
}
