//! Tells the compiler that arrays do not overlap, so that it may load ahead of stores.

use warpsmith_extractor::ArgValue;
use warpsmith_extractor::syntax::{
    Expression, ExpressionKind as Kind, Storage, TypeKind, VariableId,
};

use crate::Move;
use crate::builtin::analysis::{Analysis, list};
use crate::builtin::emit::{Draft, Edits};
use crate::builtin::{Attempt, Proposal};

pub(crate) fn propose(draft: Draft<'_>) -> Attempt<Proposal> {
    let names = apply(&draft)?;
    Ok(draft.with_edits(format!("mark {} __restrict__", list(&names)), Edits::default()))
}

/// Returns the names of the parameters that it marks. On failure, marks none.
pub(super) fn apply(draft: &Draft<'_>) -> Attempt<Vec<String>> {
    let (analysis, kernel) = (draft.analysis, draft.analysis.kernel);
    let accesses = analysis.accesses(&kernel.body);
    let follows_store = accesses.iter().any(|access| {
        let stores = analysis.stores_before(&[&kernel.body], access.place);
        !analysis.is_only_written(access.place)
            && stores.iter().any(|it| analysis.array(it) != analysis.array(access.place))
    });
    require!(
        follows_store || draft.is_asked_for(Move::Restrict),
        "no load follows a store to another array"
    );
    let overlap = analysis.assume_no_overlap()?;
    let lent = lent_pointers(analysis)?;
    // Threads that synchronize see each other's stores, which the compiler must not look past.
    let synchronizes = analysis.require_no_side_effects(&kernel.body).is_err();
    let written: Vec<_> = analysis.written_arrays()?.iter().map(|it| it.variable).collect();
    let buffer = |id: VariableId| match analysis.launch.args.get(id.0) {
        Some(ArgValue::Pointer { buffer, .. }) => Some(*buffer),
        _ => None,
    };
    let is_safe = |&id: &VariableId| {
        let is_handed_over = synchronizes && written.contains(&id);
        !analysis.usage(id).mentions.is_empty()
            && !is_handed_over
            && lent.iter().all(|&other| other != id && buffer(other) != buffer(id))
    };
    let marked = draft.restrict(kernel.variable_ids().filter(is_safe));
    require!(!marked.is_empty(), "no pointer parameter is left that can be marked");
    let names = |ids: &[VariableId]| ids.iter().map(|&id| kernel[id].name.clone()).collect();
    let (marked, lent): (Vec<_>, Vec<_>) = (names(&marked), names(&lent));
    draft.assume(overlap);
    draft.assume((!lent.is_empty()).then(|| {
        format!("what is passed on from {} does not overlap {}", list(&lent), marked.join(" or "))
    }));
    Ok(marked)
}

/// The arrays that a function such as `atomicAdd` is given, and so may write.
fn lent_pointers(analysis: &Analysis<'_>) -> Attempt<Vec<VariableId>> {
    let mut lent = Vec::new();
    for node in analysis.kernel.body.expressions() {
        let Kind::Call { name, is_pure: false } = &node.kind else { continue };
        let may_point =
            |it: &&Expression| it.ty.kind == TypeKind::Pointer || it.ty.kind == TypeKind::Other;
        for argument in node.operands.iter().filter(may_point) {
            let Some(array) = analysis.array_behind(argument) else {
                decline!("{name} is given a pointer into an unknown array");
            };
            lent.push(array.variable);
        }
    }
    lent.retain(|&id| analysis.kernel[id].storage != Storage::Local);
    lent.sort();
    lent.dedup();
    Ok(lent)
}
