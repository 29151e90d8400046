//! Tries the recipes on the kernel, and on the other forms of it that a first step gives.

use super::openings::{Opening, openings};
use super::{Context, apply_all, finish, nests, prepare, tidied};
use crate::Move;
use crate::builtin::ir::{Kernel, Reader};
use crate::builtin::polish::polished;
use crate::builtin::{Attempt, Found, Named, Proposal};
use crate::program::HostGrids;

const MOST_REARRANGEMENTS: usize = 3;
const MOST_AFTER_OPENING: usize = 4;
/// The others would keep the launch that an opening has made up.
const WITH_OWN_LAUNCH: [&str; 5] =
    ["share-loop-in-block", "transpose", "spread-reduction", "shared-tiles", "register-tiles"];

type Rearrangement = (&'static str, &'static str, Move, fn(Kernel) -> Attempt<Kernel>);

const REARRANGEMENTS: [Rearrangement; 2] = [
    ("exchange-loops", "exchange two loops", Move::Interchange, nests::exchange),
    ("fuse-loops", "fuse two loops", Move::Fuse, nests::fuse),
];

/// `without_accessors` is the same kernel with those of its structs written out, if it calls any.
pub(crate) fn propose_all(
    kernel: Kernel,
    without_accessors: Option<Kernel>,
    reader: &Reader<'_>,
    context: &Context<'_>,
) -> Found {
    let prepared = prepare(kernel.clone(), reader, context);
    let mut openings = openings(&kernel, &prepared, reader, context);
    if let Some(mut kernel) = without_accessors {
        kernel.steps.push("write out the accessors".to_owned());
        openings.push(Opening { name: "access", kernel, has_new_launch: false });
    }
    let mut found = apply_all(kernel.clone(), prepared, reader, context, &|_| true);
    let plain = Vec::from_iter(found.proposals.iter().map(|it| it.recipe.clone()));
    let mut chained = after_rearranging(kernel, reader, context, &mut found.declined);
    for Opening { name, kernel, has_new_launch } in openings {
        // Such a launch is written from the guard, whatever the host's was.
        let grids = if has_new_launch { &HostGrids::default() } else { context.grids };
        let is_new = |recipe: &str| {
            !plain.iter().any(|it| it == recipe)
                && (!has_new_launch || WITH_OWN_LAUNCH.contains(&recipe))
        };
        let mut proposals = after(name, kernel, reader, &Context { grids, ..*context }, &is_new);
        // The simplest come first, and seldom make up for what was given up.
        chained.extend(proposals.split_off(proposals.len().saturating_sub(MOST_AFTER_OPENING)));
    }
    for named in chained {
        if found.proposals.iter().all(|known| known.proposal.code != named.proposal.code) {
            found.proposals.push(named);
        }
    }
    found
}

/// Each rearrangement of the loops, those that follow the first, and then every recipe on the last.
fn after_rearranging(
    kernel: Kernel,
    reader: &Reader<'_>,
    context: &Context<'_>,
    declined: &mut Vec<String>,
) -> Vec<Named> {
    let (mut proposals, mut last) = (Vec::new(), (String::new(), tidied(kernel)));
    for round in 0..MOST_REARRANGEMENTS {
        let mut versions = Vec::new();
        for (name, action, _, apply) in
            REARRANGEMENTS.iter().filter(|it| it.2.is_allowed_by(context.only))
        {
            match apply(last.1.clone()) {
                Ok(next) if round == 0 => versions.push(((*name).to_owned(), next)),
                Ok(next) => versions.push((format!("{}+{name}", last.0), next)),
                Err(why) if round == 0 => declined.push(format!("Cannot {action}: {why}.")),
                Err(_) => {}
            }
        }
        for (name, version) in &versions {
            let finished = finish(prepare(version.clone(), reader, context), context);
            proposals.extend(finished.map(|it| Named::new(name, polished(&it).proposal())));
        }
        let Some(first) = versions.into_iter().next() else { break };
        last = first;
    }
    if !proposals.is_empty() {
        proposals.extend(after(&last.0, last.1, reader, context, &|recipe| recipe != "mend"));
    }
    proposals
}

/// The wanted recipes on `kernel`, which the step `name` has made.
fn after(
    name: &str,
    mut kernel: Kernel,
    reader: &Reader<'_>,
    context: &Context<'_>,
    is_wanted: &dyn Fn(&str) -> bool,
) -> Vec<Named> {
    // A recipe tells by these whether it has done anything.
    let (steps, moves) =
        (std::mem::take(&mut kernel.steps).join(", then "), std::mem::take(&mut kernel.moves));
    let prepared = prepare(kernel.clone(), reader, context);
    let joined = |Named { recipe, proposal, .. }| {
        let later = proposal.moves.iter().filter(|it| !moves.contains(it));
        let moves = moves.iter().chain(later).copied().collect();
        Named::new(
            &format!("{name}+{recipe}"),
            Proposal { title: format!("{steps}, then {}", proposal.title), moves, ..proposal },
        )
    };
    apply_all(kernel, prepared, reader, context, is_wanted)
        .proposals
        .into_iter()
        .map(joined)
        .collect()
}
