//! Recipes that rearrange a thread's own loops, and leave the launch alone.

use super::SECTOR_ELEMENTS;
use crate::Move;
use crate::builtin::Attempt;
use crate::builtin::ir::{Body, Kernel, Stmt, Var};
use crate::builtin::primitives::fuse_loops::Neighbours;
use crate::builtin::primitives::reorder::Nest;
use crate::builtin::study::{Access, Counted, Mode, Study, listed};

/// A shorter loop is unrolled anyway, so its place makes no difference.
const LEAST_TRIPS: i64 = 4;
/// A store goes to L2 every time, while most loads along a row stay in L1.
const STORE_WEIGHT: i64 = 4;

/// So that the innermost loop walks memory, or accumulates.
pub(super) fn exchange(mut kernel: Kernel) -> Attempt<Kernel> {
    let study = Study::of(&kernel);
    let mut nests =
        Vec::from_iter(kernel.body.all().into_iter().filter_map(|it| Nest::at(&study, it)));
    require!(!nests.is_empty(), "no counted loop holds just another");
    let costs = |nest: &Nest| {
        [&nest.loops[0].1, nest.innermost()]
            .map(|it| traffic(&study, &nest.loops[0].1, &it.counter))
    };
    nests.retain(|nest| {
        let [new, old] = costs(nest);
        4 * new < 3 * old
            && study.trips(&nest.loops[0].1, &study.typical()).is_none_or(|it| it >= LEAST_TRIPS)
    });
    nests.sort_by_key(|nest| costs(nest)[0] - costs(nest)[1]);
    let nest = first_legal(nests, "the innermost loops already walk memory best", |it| {
        it.sink_outermost(&mut kernel)
    })?;
    let names = Vec::from_iter(nest.loops.iter().map(|(_, it)| &it.counter.name));
    let loops = if names.len() == 2 { "loop" } else { "loops" };
    kernel.record(
        Move::Interchange,
        format!("exchange the {} loop with the {} {loops}", names[0], listed(&names[1..])),
    );
    Ok(kernel)
}

/// About how much memory a turn of the nest `outer` moves, if `counter` is the innermost.
fn traffic(study: &Study, outer: &Counted, counter: &Var) -> i64 {
    let (here, mut beside) = (study.typical(), study.typical());
    beside.thread[0] += 1;
    let each = |access: &Access<'_>| {
        let strides = access
            .place
            .map(|it| (study.stride(it, &here, counter), study.distance(it, &here, &beside)));
        let sectors = match strides.unwrap_or_default() {
            (Some(0), _) => 0,
            (Some(-1 | 1), _) | (_, Some(-1 | 1)) => 1,
            (_, Some(0)) => 2,
            _ => SECTOR_ELEMENTS,
        };
        sectors * if access.mode == Mode::Read { 1 } else { STORE_WEIGHT }
    };
    study
        .footprint(&outer.body)
        .accesses
        .iter()
        .filter(|it| it.root.shared().is_none())
        .map(each)
        .sum()
}

/// So that what two loops share is fetched once.
pub(super) fn fuse(mut kernel: Kernel) -> Attempt<Kernel> {
    let study = Study::of(&kernel);
    let lists = kernel.body.all().into_iter().flat_map(Stmt::bodies).chain([&kernel.body]);
    let pairs =
        lists.flat_map(|list| (0..list.len()).filter_map(|at| Neighbours::at(&study, &list[at..])));
    let shares_an_array = |pair: &Neighbours| {
        let [first, second] = pair.loops.each_ref().map(|it| study.footprint(&it.body).accesses);
        first
            .iter()
            .any(|own| own.root.shared().is_none() && second.iter().any(|it| it.root == own.root))
    };
    let pairs = Vec::from_iter(pairs.filter(shares_an_array));
    let pair = first_legal(pairs, "no two neighbouring loops share a range and an array", |it| {
        it.fuse(&mut kernel)
    })?;
    kernel.record(Move::Fuse, format!("fuse two {} loops", pair.loops[0].counter.name));
    Ok(kernel)
}

/// The first choice that `apply` takes. Failing that, its reason for the first, or `if_none`.
fn first_legal<T>(
    choices: Vec<T>,
    if_none: &str,
    mut apply: impl FnMut(&T) -> Attempt<()>,
) -> Attempt<T> {
    let mut obstacle = None;
    for choice in choices {
        match apply(&choice) {
            Ok(()) => return Ok(choice),
            Err(why) => obstacle = obstacle.or(Some(why)),
        }
    }
    Err(obstacle.unwrap_or_else(|| if_none.to_owned()))
}
