//! Joins two neighbouring loops over one range, so that what they share is fetched once.

mod legality;

use warpsmith_extractor::syntax::Span;

use super::analysis::sequence;
use super::emit::{Copier, Draft, Edits};
use super::{Attempt, Proposal};
use legality::Fusion;

pub(super) fn propose(draft: Draft<'_>) -> Attempt<Proposal> {
    let analysis = draft.analysis;
    let Fusion { first, between, second, assumptions } = legality::check(analysis)?;
    draft.assume(analysis.assume_no_overlap()?);
    draft.assume(assumptions);

    let start = draft.comments.start_of_those_above(first.statement.span);
    let mut copier = Copier::in_place(&draft);
    let mut code = copier.statements(&between)?;
    let mut body = copier.statements(&sequence(first.body))?;
    let name = &analysis.kernel[first.counter].name;
    if analysis.kernel[second.counter].name != *name {
        copier.rename(second.counter, name.clone());
    }
    body.append(draft.comments.above(second.statement.span));
    body.append(copier.statements(&sequence(second.body))?);
    code.append(copier.with_inside(first.statement, first.body, body)?);

    let mut edits = Edits::default();
    let end = draft.comments.end_of_line(second.statement.span);
    edits.replace(Span { start, end }, draft.in_place_of(first.statement, &code));
    Ok(draft.with_edits(format!("fuse two {name} loops"), edits))
}
