//! Recipes that give the loops of one thread to several.

use super::block_shapes::BLOCK_THREADS;
use super::independent::{race_free_threads, traffic};
use super::{Context, RESIDENT_THREADS, SECTOR_ELEMENTS, plain_loops};
use crate::Move;
use crate::builtin::Attempt;
use crate::builtin::ir::{Body, Expr, Kernel};
use crate::builtin::primitives::axes::{Binding, Threads};
use crate::builtin::primitives::first_thread::share_first_threads_loops;
use crate::builtin::primitives::positions::drop_idle_threads;
use crate::builtin::primitives::teams::{Sharers, share_loops};
use crate::builtin::primitives::two_passes::split_running_statistics;
use crate::builtin::study::Study;

/// A loop this long keeps a whole warp busy, and then needs no masks.
const TRIPS_FOR_A_WARP: i64 = 512;

pub(super) fn among_lanes(kernel: Kernel, context: &Context<'_>) -> Attempt<Kernel> {
    let mut kernel = with_shareable_loops(kernel);
    drop_idle_threads(&mut kernel);
    let threads = race_free_threads(&kernel, context)?;
    let is_worth_it =
        threads.count() < RESIDENT_THREADS || traffic(&threads, 0) > 16 * SECTOR_ELEMENTS;
    require!(is_worth_it, "the threads occupy the GPU, and their loops are coalesced");
    with_lanes(threads)
}

pub(super) fn with_lanes(mut threads: Threads) -> Attempt<Kernel> {
    let is_scarce = 32 * threads.count() <= 2 * RESIDENT_THREADS;
    let takes_a_warp = most_trips(&threads).map_or(is_scarce, |trips| trips >= TRIPS_FOR_A_WARP);
    let kernel = &mut threads.kernel;
    let (lanes, teams) = if takes_a_warp {
        (
            Expr::int(32),
            kernel.constant("WARPS", 4, &[], "warps per block; the lanes of a warp split one loop"),
        )
    } else {
        let lanes = kernel.constant("LANES", 32, &[4, 8, 16, 32], "threads that split one loop");
        let (threads, meaning) = (BLOCK_THREADS / 2, "such groups of threads per block");
        let groups = Expr::int(threads) / lanes.clone();
        (lanes, kernel.derived("GROUPS", groups, threads / 32, meaning))
    };
    shared_by(threads, lanes, Some(teams))
}

pub(super) fn of_first_thread(kernel: Kernel, _: &Context<'_>) -> Attempt<Kernel> {
    let mut kernel = with_shareable_loops(kernel);
    let line = share_first_threads_loops(&mut kernel)?[0].line;
    kernel.record(Move::Interchange, format!("share the first thread's loop on line {line}"));
    Ok(kernel)
}

pub(super) fn with_shareable_loops(kernel: Kernel) -> Kernel {
    let mut kernel = plain_loops(kernel);
    split_running_statistics(&mut kernel);
    kernel
}

/// `None` if some loop's are unknown.
fn most_trips(threads: &Threads) -> Option<i64> {
    let (study, typical) = (Study::of(&threads.kernel), threads.typical());
    let loops = threads.kernel.body.all().into_iter().filter_map(|it| study.range_of(it));
    loops.map(|it| study.trips(&it, &typical)).collect::<Option<Vec<i64>>>()?.into_iter().max()
}

/// A block holds this many `teams` of `lanes` each, or with none is one team.
pub(super) fn shared_by(mut threads: Threads, lanes: Expr, teams: Option<Expr>) -> Attempt<Kernel> {
    let (study, typical) = (Study::of(&threads.kernel), threads.typical());
    let (sharers, words) =
        if teams.is_some() { (Sharers::Warp, "lanes") } else { (Sharers::Block, "a block") };
    let shared = share_loops(&mut threads.kernel, (&lanes, sharers), &typical)?;
    let longest = shared.iter().max_by_key(|it| study.trips(it, &typical)).map_or(0, |it| it.line);
    let binding = |axis: usize| Binding {
        axis,
        threads: teams.clone().filter(|_| axis == 0).map(|teams| (1, teams)),
        items: None,
    };
    let bindings = Vec::from_iter((0..threads.axes.len()).map(binding));
    let (mut kernel, _) = threads.bind(&bindings)?;
    kernel.block[0] = lanes;
    kernel.launch_bounds = kernel.launch_bounds.as_ref().map(|_| kernel.threads().to_string());
    kernel.record(Move::Interchange, format!("share the loop on line {longest} among {words}"));
    Ok(kernel)
}
