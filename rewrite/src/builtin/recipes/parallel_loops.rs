//! Recipes that give each turn of a thread's parallel loops a thread.

use super::block_shapes::launch;
use super::independent::{order_axes, untangled_threads};
use super::{Context, RESIDENT_THREADS, plain_loops, spread, tiles};
use crate::Move;
use crate::builtin::Attempt;
use crate::builtin::ir::Kernel;
use crate::builtin::primitives::axes::Threads;
use crate::builtin::study::{Study, listed};

/// A shorter loop is cheaper than the threads that would replace it.
const LEAST_TRIPS: i64 = 8;

pub(super) fn onto_grid(kernel: Kernel, context: &Context<'_>) -> Attempt<Kernel> {
    first_that_applies(kernel, context, |threads| {
        spread::among_several(threads, context).or_else(|_| {
            let mut threads = threads.clone();
            order_axes(&mut threads, context);
            Ok(launch(threads, None)?.0)
        })
    })
}

pub(super) fn onto_tiles(kernel: Kernel, context: &Context<'_>) -> Attempt<Kernel> {
    require!(Move::Tile.is_allowed_by(context.only), "tiling is not among the moves allowed");
    first_that_applies(kernel, context, |threads| {
        tiles::in_registers(threads, context).or_else(|_| tiles::in_shared_memory(threads, context))
    })
}

/// Moves as many nested loops as `ending` can then do without.
fn first_that_applies(
    kernel: Kernel,
    context: &Context<'_>,
    ending: impl Fn(&Threads) -> Attempt<Kernel>,
) -> Attempt<Kernel> {
    let mut versions =
        vec![with_loop_axis(untangled_threads(plain_loops(kernel), context)?, Vec::new())?];
    while let Some(Ok(deeper)) =
        versions.last().map(|(threads, counters)| with_loop_axis(threads.clone(), counters.clone()))
    {
        versions.push(deeper);
    }
    let mut outcome = Err(String::new());
    for (mut threads, counters) in versions.into_iter().rev() {
        let loops = if counters.len() == 1 { "loop" } else { "loops" };
        threads.kernel.record(
            Move::Interchange,
            format!("move the {} {loops} onto the grid", listed(&counters)),
        );
        outcome = outcome.or_else(|_| ending(&threads));
    }
    outcome
}

/// Adds the loop's counter to the names in `counters`.
fn with_loop_axis(
    mut threads: Threads,
    mut counters: Vec<String>,
) -> Attempt<(Threads, Vec<String>)> {
    let old = threads.clone();
    let counted = threads.add_loop_axis()?;
    let (study, typical) = (Study::of(&old.kernel), old.typical());
    let is_long = threads.axes.last().is_some_and(|it| it.count >= LEAST_TRIPS);
    require!(is_long, "the loop on line {} is too short", counted.line);
    let gains_coalescing = |place| {
        study.is_contiguous(place, &typical, &counted.counter)
            && old.axes.first().is_some_and(|it| {
                study.depends_on(place, &it.index)
                    && !study.is_contiguous(place, &typical, &it.index)
            })
    };
    let mut places = study.footprint(&counted.body).accesses.into_iter().filter_map(|it| it.place);
    require!(
        old.count() < RESIDENT_THREADS || places.any(gains_coalescing),
        "the threads occupy the GPU, and their loops are coalesced"
    );
    counters.push(counted.counter.name.clone());
    Ok((threads, counters))
}
