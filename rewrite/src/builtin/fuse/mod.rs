//! Joins two neighbouring loops over one range, so that what they share is fetched once.

mod legality;

use warpsmith_extractor::syntax::Span;

use super::analysis::sequence;
use super::emit::{Draft, Edits, Scope};
use super::{Attempt, Proposal};
use legality::Fusion;

pub(super) fn propose(draft: Draft<'_>) -> Attempt<Proposal> {
    let analysis = draft.analysis;
    let Fusion { first, between, second, assumptions } = legality::check(analysis)?;
    draft.assume(analysis.assume_no_overlap()?);
    draft.assume(assumptions);

    let start = draft.comments.start_of_those_above(first.statement.span);
    let mut scope = Scope::in_place(&draft);
    let mut code = scope.statements(&between)?;
    let mut body = scope.statements(&sequence(first.body))?;
    let name = &analysis.kernel[first.counter].name;
    if analysis.kernel[second.counter].name != *name {
        scope.rename(second.counter, name.clone());
    }
    body.append(draft.comments.above(second.statement.span));
    body.append(scope.statements(&sequence(second.body))?);
    code.append(scope.with_inside(first.statement, first.body, body)?);

    let mut edits = Edits::default();
    let end = draft.comments.end_of_line(second.statement.span);
    edits.replace(Span { start, end }, draft.in_place_of(first.statement, &code));
    Ok(draft.with_edits(format!("fuse two {name} loops"), edits))
}
