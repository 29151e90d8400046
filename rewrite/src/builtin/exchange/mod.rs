//! Exchanges a thread's nested loops, so that the innermost one walks memory or accumulates.

mod legality;

use super::analysis::{list, sequence};
use super::emit::{Copier, Draft, Edits};
use super::{Attempt, Proposal};

pub(super) fn propose(draft: Draft<'_>) -> Attempt<Proposal> {
    let analysis = draft.analysis;
    let nest = legality::check(analysis)?;
    draft.assume(analysis.assume_no_overlap()?);
    draft.assume(nest.assumptions);
    let (sunk, risen) = (nest.loops[0], &nest.loops[1..]);

    // The comments above the nest stay where they are.
    draft.comments.above(sunk.statement.span);
    let mut copier = Copier::in_place(&draft);
    let steps = [nest.between, sequence(risen[risen.len() - 1].body)].concat();
    let mut code = copier.statements(&steps)?;
    for counted in [&sunk].into_iter().chain(risen.iter().rev()) {
        code = copier.with_inside(counted.statement, counted.body, code)?;
    }
    let mut edits = Edits::default();
    edits.replace(sunk.statement.span, draft.in_place_of(sunk.statement, &code));

    let name = |counter| analysis.kernel[counter].name.clone();
    let others: Vec<_> = risen.iter().map(|it| name(it.counter)).collect();
    let loops = if others.len() == 1 { "loop" } else { "loops" };
    let title =
        format!("exchange the {} loop with the {} {loops}", name(sunk.counter), list(&others));
    Ok(draft.with_edits(title, edits))
}
