//! Recipes for kernels whose threads loop over their elements.

use super::independent::vector_width;
use super::{Context, MULTIPROCESSORS, RESIDENT_THREADS, plain_loops};
use crate::Move;
use crate::builtin::Attempt;
use crate::builtin::ir::{Body, Effects, Expr, Kernel, NodeId, Stmt};
use crate::builtin::polish;
use crate::builtin::primitives::blocks::pack_warps;
use crate::builtin::primitives::dealt::{Among, Dealt, group_turns};
use crate::builtin::primitives::jam::{Jam, Turns};
use crate::builtin::primitives::second_pass::split_in_two;
use crate::builtin::study::{Mode, Study};

const MAX_LOOPS: usize = 4;
/// Less does not pay for a second launch.
const LEAST_PARTS: i64 = 4;
const LEAST_TRIPS_OF_A_PART: i64 = 4;
const LARGEST_BLOCK: i64 = 1024;

fn dealt(kernel: &mut Kernel) -> Attempt<Dealt> {
    Dealt::of(kernel, Among::Grid).or_else(|of_grid| {
        Dealt::of(kernel, Among::Block)
            .map_err(|of_block| if of_block.starts_with("no loop") { of_grid } else { of_block })
    })
}

fn launched_threads(kernel: &Kernel) -> i64 {
    let study = Study::of(kernel);
    study.grid().iter().chain(&study.block()).fold(1, |count, size| count.saturating_mul(*size))
}

fn long_innermost_loops(kernel: &Kernel) -> Vec<NodeId> {
    let study = Study::of(kernel);
    let is_long = |stmt: &&Stmt| {
        let is_innermost = |body: &[_]| !Body::all(body).iter().any(|it| it.is_loop());
        study.counted(stmt).is_some_and(|it| {
            is_innermost(&it.body)
                && study.trips(&it, &study.typical()).is_none_or(|trips| trips >= 8)
        })
    };
    kernel.body.all().into_iter().filter(is_long).map(|it| it.id).take(MAX_LOOPS).collect()
}

/// The short form of [`load_ahead`], for a body with no branch, whose loads the compiler can move itself.
pub(super) fn unroll(mut kernel: Kernel, _: &Context<'_>) -> Attempt<Kernel> {
    let study = Study::of(&kernel);
    let is_open = |stmt: &Stmt| {
        let inside = study.footprint(stmt.alone());
        let counter = study.counted(stmt).map(|it| it.counter);
        let follows_a_chain = |place: &Expr| {
            let mut used = study.sources(place).into_iter().filter_map(Expr::as_var);
            used.any(|var| inside.written.contains(var) && Some(var) != counter.as_ref())
        };
        let loads = inside.accesses.iter().filter(|it| it.mode == Mode::Read);
        let mut places = loads.filter(|it| it.root.shared().is_none()).filter_map(|it| it.place);
        places.any(|place| !follows_a_chain(place))
            && !inside.has(Effects::BARRIER | Effects::WARP)
            && stmt.alone().all()[1..].iter().all(|it| it.bodies().is_empty())
            && !stmt.above.iter().any(|line| line.contains("unroll"))
    };
    let loops =
        long_innermost_loops(&kernel).into_iter().filter_map(|id| kernel.statement(id).ok());
    let loops: Vec<Stmt> = loops.filter(is_open).collect();
    require!(
        !loops.is_empty(),
        "no long innermost loop without branches has loads whose addresses are known ahead"
    );
    // The compiler unrolls by 4 unasked.
    let count =
        kernel.constant("UNROLL", 16, &[8, 16], "loop iterations whose loads are issued together");
    for mut stmt in loops {
        stmt.above.push(format!("#pragma unroll {count}"));
        kernel.splice(stmt.id, vec![stmt])?;
    }
    fit_any_block(&mut kernel);
    kernel.record(Move::Unroll, "unroll the long loops");
    Ok(kernel)
}

/// More loads at once take more registers, and the host may ask for the largest block.
pub(super) fn fit_any_block(kernel: &mut Kernel) {
    let setting = &kernel.setting;
    if setting.takes_conditions && !setting.has_fixed_block && !setting.has_launch_bounds() {
        kernel.launch_bounds = Some(LARGEST_BLOCK.to_string());
    }
}

/// Groups the turns of the innermost long loops, and loads for a whole group at once.
pub(super) fn load_ahead(kernel: Kernel, context: &Context<'_>) -> Attempt<Kernel> {
    let mut kernel = plain_loops(kernel);
    let loops = long_innermost_loops(&kernel);
    let count = kernel.constant(
        "BATCH",
        vector_width(&kernel).max(8),
        &[4, 8, 16],
        "loop iterations whose loads are issued together",
    );
    let jam =
        Jam { turns: Turns::Serial, uses_vectors: Move::Vectorize.is_allowed_by(context.only) };
    let mut gains = 0;
    for id in loops {
        let mut next = kernel.clone();
        let jammed =
            group_turns(&mut next, id, &count).and_then(|inner| jam.apply(&mut next, inner));
        if jammed.is_ok_and(|it| it.vectors + it.early_loads > 0) {
            (kernel, gains) = (next, gains + 1);
        }
    }
    require!(gains > 0, "no long innermost loop has loads whose addresses are known ahead");
    fit_any_block(&mut kernel);
    kernel.record(Move::Unroll, "load for several turns of a loop at once");
    Ok(kernel)
}

pub(super) fn more_blocks(mut kernel: Kernel, _: &Context<'_>) -> Attempt<Kernel> {
    let dealt = dealt(&mut kernel)?;
    let (spare, trips) = (RESIDENT_THREADS / launched_threads(&kernel), dealt.trips.unwrap_or(64));
    let study = Study::of(&kernel);
    let (width, blocks) = (study.block()[0], study.grid().iter().product::<i64>());
    // Large blocks that are too few to reach every multiprocessor are cut up.
    let is_cut =
        dealt.among == Among::Block && blocks < MULTIPROCESSORS && width >= 256 && width % 128 == 0;
    require!(
        spare >= 2 && (trips >= 2 || is_cut),
        "the threads occupy the GPU, or have one turn each"
    );
    let mut factor = 1 << spare.min(trips.max(1)).ilog2();
    if is_cut {
        kernel.block[0] = kernel.constant("BLOCK_THREADS", 64, &[64, 128], "threads per block");
        factor *= width / 64;
    }
    let factor = kernel.constant(
        "MORE_BLOCKS",
        factor,
        &[factor / 2, factor, 2 * factor],
        "factor by which the grid is enlarged",
    );
    match dealt.among {
        Among::Grid => kernel.grid[0] = kernel.grid[0].clone() * factor,
        Among::Block => dealt.deal_over_more_blocks(&mut kernel, &factor)?,
    }
    kernel.record(Move::Block, "launch more blocks");
    Ok(kernel)
}

/// For a few blocks that each fold a long row.
pub(super) fn second_pass(mut kernel: Kernel, _: &Context<'_>) -> Attempt<Kernel> {
    let dealt = Dealt::of(&mut kernel, Among::Block)?;
    let spare = RESIDENT_THREADS / launched_threads(&kernel);
    let most = spare.min(dealt.trips.unwrap_or(64) / LEAST_TRIPS_OF_A_PART);
    require!(most >= LEAST_PARTS, "the blocks occupy the GPU, or their rows are short");
    let count = 1 << most.ilog2();
    let parts = kernel.constant("PARTS", count, &[count / 2, count], "blocks per row");
    split_in_two(&mut kernel, &dealt, &parts)?;
    kernel.record(Move::Block, "reduce in two passes");
    Ok(kernel)
}

/// Gives the block a size to tune, which starts where each thread has about `turns` elements.
fn tune_block(kernel: &mut Kernel, dealt: &Dealt, turns: i64) {
    let old = Study::of(kernel).block()[0];
    let size = dealt.trips.map_or(old, |trips| old * trips / turns).clamp(64, 512);
    let size = kernel.constant(
        "BLOCK_THREADS",
        1 << size.ilog2(),
        &[32, 64, 128, 256, 512, 1024],
        "threads per block",
    );
    kernel.block = [size, 1.into(), 1.into()];
    kernel.renew_launch_bounds();
}

pub(super) fn resize_block(mut kernel: Kernel, _: &Context<'_>) -> Attempt<Kernel> {
    let dealt = Dealt::of(&mut kernel, Among::Block)?;
    tune_block(&mut kernel, &dealt, 4);
    kernel.record(Move::Block, "choose the threads for a row");
    Ok(kernel)
}

/// Gives how many vectors there are.
fn deal_vectors(kernel: &mut Kernel, dealt: &Dealt, count: &Expr) -> Attempt<usize> {
    let jam = Jam { turns: Turns::Threads, uses_vectors: true };
    let loops = dealt.deal_in_runs(kernel, count)?;
    loops.into_iter().map(|id| Ok(jam.apply(kernel, id)?.vectors)).sum()
}

pub(super) fn neighbours(kernel: &mut Kernel) -> Expr {
    let width = vector_width(kernel);
    kernel.constant("ITEMS", width, &[width, 2 * width], "consecutive elements per thread")
}

pub(super) fn load_vectors(kernel: &mut Kernel, dealt: &Dealt, count: &Expr) -> Attempt<()> {
    let vectors = deal_vectors(kernel, dealt, count)?;
    require!(vectors > 0, "neighbouring turns use no aligned run of elements");
    if let Some(count) = count.as_var().filter(|_| polish::all_fit(kernel)) {
        kernel.pin(count, "elements per 16-byte vector");
    }
    Ok(())
}

pub(super) fn vectorize(mut kernel: Kernel, _: &Context<'_>) -> Attempt<Kernel> {
    let (dealt, width) = (dealt(&mut kernel)?, vector_width(&kernel));
    let count = neighbours(&mut kernel);
    let spare = RESIDENT_THREADS / launched_threads(&kernel);
    match (dealt.among, dealt.trips.unwrap_or(64)) {
        (Among::Block, _) => tune_block(&mut kernel, &dealt, 2 * width),
        (Among::Grid, trips) if trips < width => {
            kernel.grid[0] = kernel.grid[0].clone().divide_up(count.clone() / trips.max(1))
        }
        (Among::Grid, trips) => {
            kernel.grid[0] = kernel.grid[0].clone() * spare.min(trips / width).max(1)
        }
    }
    load_vectors(&mut kernel, &dealt, &count)?;
    kernel.record(Move::Vectorize, "vectorize the strided loops");
    Ok(kernel)
}

pub(super) fn warp_for_each_row(mut kernel: Kernel, context: &Context<'_>) -> Attempt<Kernel> {
    let dealt = Dealt::of(&mut kernel, Among::Block)?;
    let study = Study::of(&kernel);
    let (rows, length) =
        (study.grid().iter().product::<i64>(), study.block()[0] * dealt.trips.unwrap_or(1));
    require!(rows >= 1024 && length <= 4096, "the rows are too few or too long for a warp each");
    kernel.block = [32, 1, 1].map(Expr::int);
    let (mut with_vectors, width) = (kernel.clone(), vector_width(&kernel));
    let count = with_vectors.constant("ITEMS", width, &[], "consecutive elements per thread");
    let has_room = length >= 32 * width && Move::Vectorize.is_allowed_by(context.only);
    if has_room && deal_vectors(&mut with_vectors, &dealt, &count).is_ok_and(|vectors| vectors > 0)
    {
        kernel = with_vectors;
        kernel.makes(Move::Vectorize);
    }
    let warps = kernel.constant("WARPS", 4, &[2, 4, 8], "rows per block, one for each warp");
    pack_warps(&mut kernel, &warps)?;
    kernel.record(Move::Block, "give each row a warp");
    Ok(kernel)
}
