//! Unrolls the innermost loops further than the compiler does, to have more loads in flight.

use warpsmith_extractor::syntax::{Statement, StatementKind};

use super::restrict;
use crate::Move;
use crate::builtin::analysis::{is_loop, list, may_jump_out};
use crate::builtin::emit::{Draft, Edits};
use crate::builtin::{Attempt, Proposal};

const FACTORS: [i64; 3] = [4, 8, 16];
const DEFAULT_FACTOR: i64 = 8;

pub(crate) fn propose(draft: Draft<'_>) -> Attempt<Proposal> {
    let (analysis, kernel) = (draft.analysis, draft.analysis.kernel);
    let is_long = |statement| {
        let counted = analysis.counted_loop(statement);
        // The compiler unrolls a short loop whole, which a factor would prevent.
        counted.and_then(|it| analysis.trip_count(&it)).is_none_or(|it| it > 2 * FACTORS[2])
    };
    let gains = |statement: &&'_ Statement| {
        let StatementKind::For(parts) = &statement.kind else { return false };
        let before = kernel.source[..statement.span.start].rsplit('\n').next().unwrap_or_default();
        statement.is_exact
            && before.trim().is_empty()
            && kernel.text(statement.span).starts_with("for")
            && !parts.body.statements().into_iter().any(is_loop)
            && !may_jump_out(&parts.body)
            && analysis.require_no_side_effects(statement).is_ok()
    };
    let mut loops = kernel.body.statements();
    loops.retain(|it| gains(it) && is_long(it) && !analysis.accesses(it).is_empty());
    require!(!loops.is_empty(), "no long innermost loop over memory is without a pragma");

    let factor =
        draft.constant(&["UNROLL", "UNROLL_FACTOR"], DEFAULT_FACTOR, "iterations done together");
    draft.tune(&factor, FACTORS);
    let mut edits = Edits::default();
    for statement in &loops {
        let start = statement.span.start;
        edits.insert(start, format!("#pragma unroll {factor}\n{}", draft.indentation(start)));
    }
    let lines: Vec<_> = loops.iter().map(|it| analysis.line(it).to_string()).collect();
    let which = if lines.len() == 1 { "loop on line" } else { "loops on lines" };
    let mut title = format!("unroll the {which} {}", list(&lines));
    if draft.allows(Move::Restrict) && restrict::apply(&draft).is_ok() {
        title += ", with __restrict__";
    }
    Ok(draft.with_edits(title, edits))
}
