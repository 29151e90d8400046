//! Keeps an array element that a loop updates in a register, and stores it once.

mod legality;

use warpsmith_extractor::syntax::Statement;

use super::analysis::{Start, list};
use super::emit::{Copier, Draft, Edits, ValueType, cell_name, cell_value};
use super::{Attempt, Proposal, swap};
use legality::Accumulator;

pub(super) fn propose(draft: Draft<'_>) -> Attempt<Proposal> {
    let analysis = draft.analysis;
    let kernel = analysis.kernel;
    let accumulators = legality::check(analysis)?;
    draft.assume(analysis.assume_no_overlap()?);

    let mut copier = Copier::in_place(&draft);
    let swapped = swap::apply(&draft, &mut copier).ok();
    let mut names = Vec::new();
    for Accumulator { cell, in_loop, .. } in &accumulators {
        let name = cell_name(&draft, cell, in_loop, accumulators.len())?;
        copier.replace(&cell.occurrences, &name);
        names.push(name);
    }
    let mut edits = copier.edits(&kernel.body)?;
    let mut unbraced: Vec<_> =
        accumulators.iter().filter_map(|it| Some((it.unbraced_parent?, it.in_loop))).collect();
    unbraced.dedup_by_key(|(_, in_loop)| in_loop.span);
    for (parent, in_loop) in &unbraced {
        open_brace(&draft, parent, in_loop, &mut edits);
    }
    for (accumulator, name) in accumulators.iter().zip(&names) {
        load(&draft, &mut copier, accumulator, name, &mut edits)?;
    }
    // Where an inner and an outer loop end together, the inner one's store comes first.
    let mut innermost_first: Vec<_> = accumulators.iter().zip(&names).collect();
    innermost_first.sort_by_key(|(it, _)| std::cmp::Reverse(it.last.span.start));
    for (position, (accumulator, name)) in innermost_first.iter().enumerate() {
        store(&draft, &mut copier, accumulator, name, &mut edits)?;
        let is_last = innermost_first
            .get(position + 1)
            .is_none_or(|(next, _)| next.last.span != accumulator.last.span);
        if let Some(parent) = accumulator.unbraced_parent.filter(|_| is_last) {
            let end = draft.comments.end_of_line(accumulator.last.span);
            edits.insert(end, format!("\n{}}}", draft.indentation(parent.span.start)));
        }
    }

    let places: Vec<_> =
        accumulators.iter().map(|it| kernel.text(it.cell.place.span).to_owned()).collect();
    let kept = format!(
        "keep {} in {}",
        list(&places),
        if places.len() == 1 { "a register" } else { "registers" }
    );
    Ok(draft.with_edits(
        swapped.map_or(kept.clone(), |swapped| format!("{swapped}, and {kept}")),
        edits,
    ))
}

fn open_brace(draft: &Draft<'_>, parent: &Statement, body: &Statement, edits: &mut Edits) {
    let source = &draft.analysis.kernel.source;
    let head_end = source[..body.span.start].trim_end().len();
    let indent = draft.indentation(parent.span.start);
    let is_after_comment = draft.comments.ends_at(head_end);
    edits.insert(
        head_end,
        if is_after_comment { format!("\n{indent}{{") } else { draft.style.opening(indent) },
    );
}

fn load<'a>(
    draft: &Draft<'a>,
    copier: &mut Copier<'a>,
    accumulator: &Accumulator<'a>,
    name: &str,
    edits: &mut Edits,
) -> Attempt<()> {
    let Accumulator { cell, first, .. } = accumulator;
    let ty = ValueType::of(draft.analysis.kernel, cell.place)?;
    let mut value = cell_value(copier, cell)?;
    if let Some(runs) = trip_test(copier, accumulator)? {
        value = format!("{runs} ? {value} : {}", ty.zero);
    }
    let declaration = format!("{} {name} = {value};", ty.text);
    if matches!(cell.start, Start::Other) {
        let start = draft.comments.start_of_those_above(first.span);
        let (present, wanted) = (draft.indentation(start), draft.statement_indentation(first));
        let missing = wanted.strip_prefix(present).unwrap_or_default();
        edits.insert(start, format!("{missing}{declaration}\n{present}"));
    } else {
        edits.replace(first.span, declaration);
    }
    Ok(())
}

fn store<'a>(
    draft: &Draft<'a>,
    copier: &mut Copier<'a>,
    accumulator: &Accumulator<'a>,
    name: &str,
    edits: &mut Edits,
) -> Attempt<()> {
    let Accumulator { cell, last, .. } = accumulator;
    let indent = draft.statement_indentation(last);
    let mut text = format!("{} = {name};", copier.unreplaced(cell.place)?);
    if let Some(runs) = trip_test(copier, accumulator)? {
        text = format!("if ({runs})\n{indent}{}{text}", draft.style.unit);
    }
    edits.insert(draft.comments.end_of_line(last.span), format!("\n{indent}{text}"));
    Ok(())
}

/// When the original touches the element at all, if that is not always.
fn trip_test<'a>(
    copier: &mut Copier<'a>,
    accumulator: &Accumulator<'a>,
) -> Attempt<Option<String>> {
    let tests = accumulator.cell.needs_trips.iter().map(|counted| copier.loop_runs(counted, true));
    let mut tests = tests.collect::<Attempt<Vec<_>>>()?;
    tests.dedup();
    Ok((!tests.is_empty()).then(|| tests.join(" && ")))
}
