//! The accumulators of a loop: what it folds terms into, and reads in no other way.

use warpsmith_extractor::syntax::{
    Expression, ExpressionKind as Kind, Statement, StatementKind, TypeKind, VariableId,
};

use crate::builtin::Attempt;
use crate::builtin::analysis::{
    Access, Analysis, Combine, Frame, assignment, declared_by, is_zero,
};

pub(super) struct Fold<'a> {
    /// Every use within the loop.
    pub uses: Vec<&'a Expression>,
    pub combine: Combine<'a>,
    pub home: Home<'a>,
    /// Whether every thread may start from the accumulator's value: zero for a sum, any for an
    /// extreme. If not, the team's total is added to it.
    pub is_fresh: bool,
}

#[derive(Clone, Copy)]
pub(super) enum Home<'a> {
    Variable(VariableId),
    /// By its position among the held elements.
    Held(usize),
    Memory(&'a Expression),
}

/// An element that the kernel assigns before any other use, and that a loop then accumulates. Each
/// thread of a team keeps it in a register, and the first stores it at the end.
pub(super) struct Held<'a> {
    pub place: &'a Expression,
    pub occurrences: Vec<&'a Expression>,
    /// The step that assigns it, and the value.
    pub first: usize,
    pub value: &'a Expression,
}

pub(super) fn held_elements<'a>(
    analysis: &Analysis<'a>,
    frame: &Frame<'a>,
    loops: &[usize],
) -> Vec<Held<'a>> {
    let all: Vec<_> = frame.steps.iter().flat_map(|step| analysis.accesses(step)).collect();
    let held = |(first, step): (usize, &&'a Statement)| {
        let StatementKind::Expression(expression) = &step.kind else { return None };
        let (Kind::Assign(None), [place, value]) = expression.parts() else {
            return None;
        };
        let mut occurrences = vec![all.iter().find(|it| std::ptr::eq(it.place, place))?.place];
        let (array, key) = (analysis.array(place).ok()?, analysis.key(place));
        for other in all.iter().filter(|it| !std::ptr::eq(it.place, place)) {
            if analysis.array(other.place).ok()? == array {
                let is_same = analysis.key(other.place) == key && other.place.is_exact;
                (is_same && other.place.span.start >= step.span.end).then_some(())?;
                occurrences.push(other.place);
            }
        }
        let is_in_loop = |&at: &usize| {
            occurrences.iter().any(|it: &&Expression| frame.steps[at].span.contains(it.span))
        };
        let is_fixed = analysis.is_computable(place, &[]) && analysis.accesses_in(place).len() == 1;
        (is_fixed && place.ty.is_number() && loops.iter().any(is_in_loop)).then_some(Held {
            place,
            occurrences,
            first,
            value,
        })
    };
    frame.steps.iter().enumerate().filter_map(held).collect()
}

/// The accumulators of the step at `position`, all of whose updates must lie in `body`.
pub(super) fn folds<'a>(
    analysis: &Analysis<'a>,
    frame: &Frame<'a>,
    held: &[Held<'a>],
    position: usize,
    body: &'a Statement,
) -> Attempt<Vec<Fold<'a>>> {
    let (step, before) = (frame.steps[position], &frame.steps[..position]);
    let mut found = Vec::new();
    let mut add = |uses: Vec<&'a Expression>, name: &str, home, starts_at_zero| {
        let combine = combine(analysis, body, &uses, name)?;
        let is_fresh = combine != Combine::Add || starts_at_zero;
        found.push(Fold { uses, combine, home, is_fresh });
        Attempt::Ok(combine)
    };
    for id in analysis.changed_by(step) {
        let is_live = [&frame.steps[position..=position], &frame.steps[position + 1..], &[body]]
            .iter()
            .any(|steps| analysis.is_live_into(id, steps));
        let is_counter = analysis.is_only_a_counter(id) && !analysis.is_written_in(id, body.span);
        if is_live && !is_counter {
            let mut uses = step.expressions();
            uses.retain(|node| node.as_variable() == Some(id));
            let starts_at_zero = last_value(analysis, before, id).is_some_and(is_zero);
            add(uses, &analysis.kernel[id].name, Home::Variable(id), starts_at_zero)?;
        }
    }
    let accesses = analysis.accesses(step);
    let mut seen = Vec::new();
    for store in accesses.iter().filter(|access| access.is_write) {
        let (key, place) = (analysis.key(store.place), store.place);
        let stays = analysis.location(place).is_some_and(|it| analysis.is_steady(&it, step));
        if !stays || seen.contains(&key) {
            continue;
        }
        let is_same = |access: &&Access<'a>| analysis.key(access.place) == key;
        let uses = accesses.iter().filter(is_same).map(|access| access.place).collect();
        let name = analysis.array_name(&analysis.array(place)?);
        if let Some(at) = held.iter().position(|it| analysis.key(it.place) == key) {
            let earlier = held[at].occurrences.iter().filter(|it| it.span.end <= step.span.start);
            add(uses, &name, Home::Held(at), earlier.count() == 1 && is_zero(held[at].value))?;
        } else {
            require!(
                place.operands.iter().all(|it| analysis.is_invariant(it, step) || it.ty.is_array()),
                "the index of {name} is worked out within the loop"
            );
            let combine = add(uses, &name, Home::Memory(place), false)?;
            require!(combine == Combine::Add, "the first value of {name} is not known");
        }
        seen.push(key);
    }
    Ok(found)
}

/// What the last of `steps` to touch the variable assigns to it.
fn last_value<'a>(
    analysis: &Analysis<'a>,
    steps: &[&'a Statement],
    id: VariableId,
) -> Option<&'a Expression> {
    let sets = |step: &&&Statement| {
        analysis.is_written_in(id, step.span) || declared_by(step).contains(&id)
    };
    let step = steps.iter().rfind(sets)?;
    match assignment(step) {
        Some((target, value)) => (target == id).then_some(value),
        None => analysis.usage(id).initializer.filter(|_| !analysis.is_written_in(id, step.span)),
    }
}

/// How the loop folds terms into the accumulator with these uses, if that is all that it does to
/// it.
fn combine<'a>(
    analysis: &Analysis<'a>,
    body: &'a Statement,
    uses: &[&'a Expression],
    name: &str,
) -> Attempt<Combine<'a>> {
    let is_use = |node: &&Expression| uses.iter().any(|it| std::ptr::eq(*it, *node));
    let mut combines = Vec::new();
    let mut explained = 0;
    for statement in body.statements() {
        let Some(update) = analysis.update(statement).filter(|update| is_use(&update.target))
        else {
            continue;
        };
        let target = &update.target.ty;
        // Rounding each partial sum to a narrower type would depend on the order.
        let keeps_type = match target.kind {
            TypeKind::Float { .. } => true,
            TypeKind::Integer { bytes: 4.., .. } => {
                update.terms.iter().all(|term| match update.combine {
                    Combine::Add => term.ty.is_integer(),
                    _ => term.ty == *target,
                })
            }
            _ => false,
        };
        require!(keeps_type, "the order of the updates to {name} matters in its type");
        let in_terms = update.terms.iter().flat_map(|term| term.nodes()).filter(is_use).count();
        if in_terms == 0 {
            explained += statement.expressions().into_iter().filter(is_use).count();
        }
        combines.push(update.combine);
    }
    combines.dedup();
    match combines[..] {
        [combine] if explained == uses.len() => Ok(combine),
        _ => decline!("the loop does more with {name} than take a sum, a minimum or a maximum"),
    }
}
