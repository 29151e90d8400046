//! Recipes for kernels whose threads do not wait for each other.

use warpsmith_extractor::facts::ThreadSafety;
use warpsmith_extractor::syntax::TypeKind;

use super::block_shapes::{Coarsening, launch, launch_as_before};
use super::{Context, MULTIPROCESSORS, RESIDENT_THREADS, SECTOR_ELEMENTS};
use crate::Move;
use crate::builtin::Attempt;
use crate::builtin::ir::{Body, Builtin, Effects, Expr, Kernel, Kind, Op, Space, Stmt};
use crate::builtin::polish;
use crate::builtin::primitives::axes::{Items, Threads};
use crate::builtin::primitives::jam::{Jam, Jammed, Turns};
use crate::builtin::primitives::windows::{count_from_centres, unroll_windows};
use crate::builtin::primitives::{atomics, bins, positions, promote};
use crate::builtin::study::{Mode, Root, Source, Study, Variance, listed};

/// With fewer threads than this left, a GPU would stand partly idle.
const LEAST_THREADS: i64 = RESIDENT_THREADS / 8;

/// The sectors that a warp would move if its lanes ran along `axis`, in units of one coalesced access.
pub(super) fn traffic(threads: &Threads, axis: usize) -> i64 {
    let (study, here) = (Study::of(&threads.kernel), threads.typical());
    let index = &threads.axes[axis].index;
    let next = here.clone().with(index, here.given[index] + 1);
    let whole = study.footprint(&threads.kernel.body);
    let in_loops: Vec<&Expr> = threads
        .kernel
        .body
        .all()
        .into_iter()
        .filter(|it| it.is_loop())
        .flat_map(|it| it.alone().nodes())
        .collect();
    let cost = |place: &Expr| {
        let weight = 1 + 16 * in_loops.iter().filter(|it| std::ptr::eq(**it, place)).count() as i64;
        weight * study.distance(place, &here, &next).map_or(1, |it| it.abs().min(SECTOR_ELEMENTS))
    };
    whole
        .accesses
        .iter()
        .filter(|it| matches!(it.root, Root::Pointee(_)))
        .filter_map(|it| it.place)
        .map(cost)
        .sum()
}

/// Puts first the axis along which lanes move the fewest sectors. True if that was not `x`.
pub(super) fn order_axes(threads: &mut Threads, context: &Context<'_>) -> bool {
    let wide = (1..threads.axes.len()).filter(|&axis| threads.axes[axis].count >= 16);
    let best = wide.min_by_key(|&axis| traffic(threads, axis));
    let is_better = |best: &usize| {
        4 * traffic(threads, *best) <= 3 * traffic(threads, 0) && traffic(threads, 0) > 0
    };
    let Some(best) =
        best.filter(is_better).filter(|_| Move::Interchange.is_allowed_by(context.only))
    else {
        return false;
    };
    threads.axes.swap(0, best);
    threads.kernel.record(Move::Interchange, "swap the thread axes");
    true
}

pub(super) fn independent_threads(kernel: &Kernel, context: &Context<'_>) -> Attempt<Threads> {
    let threads = race_free_threads(kernel, context)?;
    require!(!threads.axes.is_empty(), "the kernel reads no thread index");
    Ok(threads)
}

/// The same, but with as many axes as the kernel's indices can be taken apart into, and with none if one
/// thread does all. Running results are in registers.
pub(super) fn untangled_threads(mut kernel: Kernel, context: &Context<'_>) -> Attempt<Threads> {
    promote::promote(&mut kernel);
    positions::untangle(&mut kernel);
    race_free_threads(&kernel, context)
}

pub(super) fn race_free_threads(kernel: &Kernel, context: &Context<'_>) -> Attempt<Threads> {
    let threads = Threads::of(kernel, context.grids)?;
    // Threads that only repeat each other's work are dropped, and their race with them.
    let has_repeats = context.facts.axes.iter().any(|axis| !axis.used && axis.extent > Some(1));
    let races = context.facts.thread_safety == ThreadSafety::Race && !has_repeats;
    require!(!races, "threads use each other's results");
    Ok(threads)
}

fn threads_of(kernel: &Kernel, context: &Context<'_>) -> Attempt<Threads> {
    let mut threads = independent_threads(kernel, context)?;
    order_axes(&mut threads, context);
    Ok(threads)
}

pub(super) fn swap_axes(kernel: Kernel, context: &Context<'_>) -> Attempt<Kernel> {
    let mut threads = independent_threads(&kernel, context)?;
    require!(order_axes(&mut threads, context), "no other axis walks memory more closely than x");
    Ok(launch_as_before(threads, None, false)?.0)
}

pub(super) fn reshape_blocks(kernel: Kernel, context: &Context<'_>) -> Attempt<Kernel> {
    let (study, threads) = (Study::of(&kernel), independent_threads(&kernel, context)?);
    let ([width, ..], size) = (study.block(), study.block().iter().product::<i64>());
    let blocks: i64 = study.grid().iter().product();
    let is_poor = size % 32 != 0
        || size <= 128 && threads.count() > RESIDENT_THREADS
        || width < 16 && threads.axes[0].count >= 32
        || size > 64 && blocks < MULTIPROCESSORS;
    require!(is_poor || context.only.contains(&Move::Block), "the blocks have a good size already");
    let fits_any_block = threads.kernel.block == kernel.block
        && !threads.kernel.has_appended_parameters()
        && (0..threads.axes.len()).all(|axis| {
            kernel.reads(Builtin::BlockDim, axis) && !kernel.reads(Builtin::GridDim, axis)
        });
    let mut reshaped = launch(threads, None)?.0;
    if fits_any_block {
        reshaped.body = kernel.body;
    }
    reshaped.record(Move::Block, "reshape the blocks");
    Ok(reshaped)
}

/// As many items as leave enough threads, up to `most`.
fn items(
    threads: &mut Threads,
    axis: usize,
    most: i64,
    choices: &[i64],
    are_neighbours: bool,
    context: &Context<'_>,
) -> Attempt<Items> {
    let has_atomics =
        Study::of(&threads.kernel).footprint(&threads.kernel.body).has(Effects::ATOMIC);
    let is_asked_for =
        context.only.contains(&Move::Coarsen) || context.only.contains(&Move::Vectorize);
    let spare = (threads.count() / LEAST_THREADS)
        .min(threads.axes[axis].count / if axis == 0 { 32 } else { 2 });
    require!(spare >= 2 || is_asked_for, "too few threads would be left to occupy the GPU");
    let count = most.min(1 << spare.max(2).ilog2());
    let choices = if has_atomics { [choices, &[16, 32]].concat() } else { choices.to_vec() };
    let mut choices: Vec<i64> = choices.into_iter().chain([count]).collect();
    choices.sort_unstable();
    choices.dedup();
    let (name, meaning) = [
        ("ITEMS", "elements per thread"),
        ("ROW_ITEMS", "rows per thread"),
        ("PLANE_ITEMS", "planes per thread"),
    ][axis];
    Ok(Items { count: threads.kernel.constant(name, count, &choices, meaning), are_neighbours })
}

fn jam(mut threads: Threads, items: Coarsening, uses_vectors: bool) -> Attempt<(Kernel, Jammed)> {
    count_from_centres(
        &mut threads.kernel,
        &Vec::from_iter(threads.axes.iter().map(|it| &it.index)),
    );
    // Elements that lie a constant apart share one address.
    let are_apart = items.as_ref().is_some_and(|it| !it.1.are_neighbours);
    let (mut kernel, loops) = launch_as_before(threads, items, are_apart)?;
    let jammed = Jam { turns: Turns::Threads, uses_vectors }.apply(&mut kernel, loops[0])?;
    Ok((kernel, jammed))
}

/// For rows or planes, whose common loads the compiler finds if no branch parts them.
fn jam_neighbours(threads: Threads, items: (usize, Items)) -> Attempt<Kernel> {
    let (mut kernel, jammed) = jam(threads.clone(), Some(items.clone()), false)?;
    let has_branches =
        |it: &&Stmt| matches!(&it.kind, Kind::If { otherwise, .. } if !otherwise.is_empty());
    if jammed.early_loads + jammed.shared_work == 0
        && threads.kernel.body.all().iter().any(has_branches)
    {
        // A second copy of the body for the edge would gain nothing.
        return Ok(launch_as_before(threads, Some(items), false)?.0);
    }
    unroll_windows(&mut kernel);
    Ok(kernel)
}

/// The short form of [`coarsen`], for threads that all work out the same quotient or power from the
/// arguments, or that only add to a total. The compiler does the common work, or the loads, before the loop.
pub(super) fn repeat(kernel: Kernel, context: &Context<'_>) -> Attempt<Kernel> {
    let study = Study::of(&kernel);
    let variance = Variance::of(&study, &kernel.body, Source::Threads);
    let is_common_work = |node: &&Expr| {
        let is_costly = matches!(node.op, Op::Binary("/") | Op::Call(..))
            && matches!(node.ty.kind, TypeKind::Float { .. });
        let sources = study.sources(node);
        is_costly
            && !variance.varies(node)
            && sources.iter().any(|it| it.as_var().is_some_and(|var| var.space == Space::Parameter))
            && !sources.iter().any(|it| it.as_var().is_some_and(|var| study.is_changed(var)))
    };
    let only_folds = study.footprint(&kernel.body).stores().all(|it| it.mode == Mode::Atomic)
        && atomics::combine(&mut kernel.clone()) > 0;
    require!(
        only_folds || kernel.body.nodes().iter().any(is_common_work),
        "the threads have no costly arithmetic or total in common"
    );
    let mut threads = threads_of(&kernel, context)?;
    let items =
        items(&mut threads, 0, if only_folds { 16 } else { 4 }, &[2, 4, 8], false, context)?;
    let (mut kernel, _) = launch_as_before(threads, Some((0, items)), false)?;
    kernel.record(Move::Coarsen, "repeat the body for several elements in each thread");
    Ok(kernel)
}

pub(super) fn coarsen(kernel: Kernel, context: &Context<'_>) -> Attempt<Kernel> {
    let mut threads = threads_of(&kernel, context)?;
    let items = items(&mut threads, 0, 4, &[2, 4, 8], false, context)?;
    let (mut kernel, jammed) = jam(threads.clone(), Some((0, items.clone())), false)?;
    if jammed.early_loads + jammed.shared_work == 0 {
        // The elements do not overlap, so a second copy of the body for the edge would gain nothing.
        kernel = launch_as_before(threads, Some((0, items)), false)?.0;
    }
    kernel.record(Move::Coarsen, "coarsen: several elements for each thread");
    Ok(kernel)
}

pub(super) fn coarsen_columns(kernel: Kernel, context: &Context<'_>) -> Attempt<Kernel> {
    let mut threads = threads_of(&kernel, context)?;
    require!(threads.axes.len() > 1, "the threads have one index, so they form no columns");
    let items = items(&mut threads, 1, 4, &[2, 4, 8], true, context)?;
    let mut kernel = jam_neighbours(threads, (1, items))?;
    kernel.record(Move::Coarsen, "coarsen: several rows for each thread");
    Ok(kernel)
}

/// For the output channels of a convolution, which share their input, and for a stencil in three dimensions.
pub(super) fn coarsen_planes(kernel: Kernel, context: &Context<'_>) -> Attempt<Kernel> {
    let mut threads = threads_of(&kernel, context)?;
    require!(threads.axes.len() > 2, "the threads form no planes");
    require!(planes_share_loads(&threads), "neighbouring planes load nothing in common");
    let items = items(&mut threads, 2, 4, &[2, 4, 8], true, context)?;
    let mut kernel = jam_neighbours(threads, (2, items))?;
    kernel.record(Move::Coarsen, "coarsen: several planes for each thread");
    Ok(kernel)
}

/// Whether the next plane's thread loads an element that this one does, and its neighbour in the warp does not.
fn planes_share_loads(threads: &Threads) -> bool {
    let (study, here) = (Study::of(&threads.kernel), threads.typical());
    let [beside, above] = [0, 2].map(|axis| {
        let index = &threads.axes[axis].index;
        here.clone().with(index, here.given[index] + 1)
    });
    let whole = study.footprint(&threads.kernel.body);
    let loads = whole.accesses.iter().filter(|it| !study.is_stored(&it.root));
    let loads = Vec::from_iter(loads.filter_map(|it| Some((&it.root, it.place?))));
    let element = |place: &Expr, point| study.sum_value(study.subscripts(place)?.last()?, point);
    loads.iter().any(|&(root, place)| {
        let is_next_planes = |&(array, other): &(&Root, &Expr)| {
            array == root
                && element(other, &here).is_some_and(|it| Some(it) == element(place, &above))
        };
        study.distance(place, &here, &beside) != Some(0) && loads.iter().any(is_next_planes)
    })
}

/// How many of the kernel's narrowest elements fill 16 bytes.
pub(super) fn vector_width(kernel: &Kernel) -> i64 {
    let study = Study::of(kernel);
    let whole = study.footprint(&kernel.body);
    let places = whole
        .accesses
        .iter()
        .filter(|it| matches!(it.root, Root::Pointee(_)))
        .filter_map(|it| it.place);
    let is_field = |place: &Expr| matches!(place.op, Op::Member(_));
    let narrowest =
        places.map(|it| it.ty.bytes().filter(|_| !is_field(it)).unwrap_or(4)).min().unwrap_or(4);
    (16 >> narrowest.trailing_zeros()).max(2)
}

pub(super) fn vectorize(kernel: Kernel, context: &Context<'_>) -> Attempt<Kernel> {
    let (mut threads, width) = (threads_of(&kernel, context)?, vector_width(&kernel));
    let items = items(&mut threads, 0, width, &[width, 2 * width], true, context)?;
    let whole = Study::of(&threads.kernel).footprint(&threads.kernel.body);
    let is_elementwise =
        !whole.has(Effects::ATOMIC) && !threads.kernel.body.all().iter().any(|it| it.is_loop());
    let count = items.count.as_var().filter(|it| it.value == Some(width)).cloned();
    let (mut kernel, jammed) = jam(threads, Some((0, items)), true)?;
    // A second vector for each thread gains such a kernel nothing.
    if let Some(count) = count.filter(|_| is_elementwise && jammed.vectors > 0) {
        let fills_one = polish::all_fit(&kernel);
        kernel.pin(
            &count,
            if fills_one {
                "elements per 16-byte vector"
            } else {
                "consecutive elements per thread"
            },
        );
    }
    require!(
        jammed.vectors + jammed.shared_work > 0,
        "neighbouring threads use no aligned run of elements"
    );
    unroll_windows(&mut kernel);
    match jammed.vectors {
        0 => kernel.record(Move::Coarsen, "coarsen: neighbouring elements for each thread"),
        _ => kernel.record(Move::Vectorize, "vectorize: neighbouring elements for each thread"),
    }
    Ok(kernel)
}

pub(super) fn private_bins(kernel: Kernel, context: &Context<'_>) -> Attempt<Kernel> {
    bins::privatize(&mut kernel.clone())?;
    let coarser = threads_of(&kernel, context).and_then(|mut threads| {
        let items = items(&mut threads, 0, 16, &[4, 8], false, context)?;
        Ok(jam(threads, Some((0, items)), false)?.0)
    });
    let mut kernel = coarser.unwrap_or(kernel);
    let arrays = bins::privatize(&mut kernel)?;
    kernel.record(Move::Tile, format!("count into a block's own copy of {}", listed(&arrays)));
    Ok(kernel)
}
