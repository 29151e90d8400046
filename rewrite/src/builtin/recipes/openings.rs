//! Steps that gain nothing, and are no proposals. Each lets other recipes apply.

use super::{Context, flat, rows, tidied};
use crate::Move;
use crate::builtin::Attempt;
use crate::builtin::ir::{Kernel, Reader};
use crate::builtin::primitives::dealt::{Among, Dealt};
use crate::builtin::primitives::reduction::has_dynamic_shared;
use crate::builtin::primitives::rows::serialize;
use crate::builtin::primitives::{inline, memory, tidy, unmask, unstage, untile};
use crate::builtin::study::{Study, listed};

pub(super) struct Opening {
    pub name: &'static str,
    pub kernel: Kernel,
    pub has_new_launch: bool,
}

pub(super) fn openings(
    kernel: &Kernel,
    prepared: &Kernel,
    reader: &Reader<'_>,
    context: &Context<'_>,
) -> Vec<Opening> {
    let in_place = |name, kernel| Opening { name, kernel, has_new_launch: false };
    let relaunched = |name, kernel| Opening { name, kernel, has_new_launch: true };
    let mut all = Vec::from_iter(inlined(kernel.clone(), reader).map(|it| in_place("inline", it)));
    all.extend(unhinted(kernel.clone()).map(|it| in_place("unhint", it)));
    if Move::Tile.is_allowed_by(context.only) {
        all.extend(unstaged(kernel.clone()).map(|it| in_place("unstage", it)));
        all.extend(unmasked(kernel.clone()).map(|it| in_place("unmask", it)));
        all.extend(unflattened(kernel.clone(), context).map(|it| relaunched("unflatten", it)));
        all.extend(
            serialized(kernel, prepared, reader, context).map(|it| relaunched("serialize", it)),
        );
    }
    all
}

fn inlined(mut kernel: Kernel, reader: &Reader<'_>) -> Attempt<Kernel> {
    let helpers = inline::inline(&mut kernel, reader)?;
    kernel.steps.push(format!("inline {}", listed(&helpers)));
    Ok(kernel)
}

fn unhinted(mut kernel: Kernel) -> Attempt<Kernel> {
    memory::drop_streaming_hints(&mut kernel)?;
    kernel.steps.push("drop the streaming hints".to_owned());
    Ok(kernel)
}

/// What was copied to shared memory is read where it came from.
fn unstaged(mut kernel: Kernel) -> Attempt<Kernel> {
    tidy::localize(&mut kernel);
    let had_dynamic_shared = has_dynamic_shared(&kernel);
    let arrays = unstage::unstage(&mut kernel)?;
    kernel.drops_dynamic_shared = had_dynamic_shared && !has_dynamic_shared(&kernel);
    untile::widen_last_guard(&mut kernel);
    untile::drop_known_tests(&mut kernel);
    untile::collapse_tile_loops(&mut kernel);
    untile::drop_known_tests(&mut kernel);
    kernel.record(Move::Tile, format!("do without the shared {}", listed(&arrays)));
    Ok(kernel)
}

fn unflattened(kernel: Kernel, context: &Context<'_>) -> Attempt<Kernel> {
    let kernel = flat::unflattened(&tidied(kernel), context)?;
    require!(!kernel.has_appended_parameters(), "the kernel uses the sizes of its launch");
    Ok(unmasked(kernel.clone()).unwrap_or(kernel))
}

fn unmasked(mut kernel: Kernel) -> Attempt<Kernel> {
    tidy::localize(&mut kernel);
    tidy::nest_jumps(&mut kernel);
    unmask::unmask(&mut kernel)?;
    kernel.record(Move::Tile, "apply the mask after the loop");
    Ok(kernel)
}

/// For blocks or warps that each walk down a column, or that form a grid whose rows could share their loads.
fn serialized(
    kernel: &Kernel,
    prepared: &Kernel,
    reader: &Reader<'_>,
    context: &Context<'_>,
) -> Attempt<Kernel> {
    let mut kernel = rows::with_warps_as_blocks(kernel.clone(), reader, context)
        .unwrap_or_else(|_| prepared.clone());
    let dealt = Dealt::of(&mut kernel, Among::Block)?;
    let study = Study::of(&kernel);
    let (here, mut beside) = (study.typical(), study.typical());
    beside.thread[0] += 1;
    let whole = study.footprint(&kernel.body);
    let mut steps =
        whole.accesses.iter().filter_map(|it| study.distance(it.place?, &here, &beside));
    require!(steps.any(|it| it.abs() > 4) || study.grid()[1] > 1, "the rows are read in order");
    serialize(&mut kernel, &dealt)?;
    kernel.steps = vec!["give each row's work to one thread".to_owned()];
    Ok(kernel)
}
