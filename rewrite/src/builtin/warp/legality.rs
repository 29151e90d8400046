//! When the iterations of a loop may be dealt out to the lanes of a warp.
//!
//! The loop must do nothing but fold terms into accumulators that it does not otherwise read. The
//! steps before it run in every lane, unless they touch the output: those wait for the first lane.

use warpsmith_extractor::facts::Carries;
use warpsmith_extractor::syntax::{Expression, Statement, TypeKind, VariableId};

use crate::builtin::Attempt;
use crate::builtin::analysis::{
    Access, Analysis, Cell, Combine, Frame, Index, Nest, Start, assignment, declared_by, is_loop,
    is_zero,
};

/// With fewer iterations, most lanes would idle.
const MIN_TRIPS: i64 = 16;

pub(super) struct Reduction<'a> {
    pub nest: Nest<'a>,
    pub index: Index<'a>,
    pub accumulators: Vec<Accumulator<'a>>,
    /// The steps before the loop that every lane runs, and those that the first runs after it.
    pub shared_steps: Vec<&'a Statement>,
    pub delayed_steps: Vec<&'a Statement>,
}

pub(super) struct Accumulator<'a> {
    /// Every use within the loop.
    pub uses: Vec<&'a Expression>,
    pub combine: Combine<'a>,
    pub home: Home<'a>,
}

pub(super) enum Home<'a> {
    /// A variable whose first value is harmless in every lane: zero for a sum, any for an extreme.
    Itself(VariableId),
    /// A variable to which the warp's total is added.
    Variable(VariableId),
    /// A cell, by its position in the nest. With a first value like `Itself`'s, it is simply
    /// stored.
    Cell(usize, Option<&'a Expression>),
}

pub(super) fn check<'a>(analysis: &Analysis<'a>, frame: &Frame<'a>) -> Attempt<Reduction<'a>> {
    Nest::find(analysis, frame, |nest| {
        let line = analysis.line(nest.counted.statement);
        let index = scattered_index(analysis, frame, &nest)?;
        require!(
            analysis.trip_count(&nest.counted).is_none_or(|trips| trips >= MIN_TRIPS),
            "the loop on line {line} is too short to occupy a warp"
        );
        let is_long = |other: &&'a Statement| {
            let trips =
                analysis.counted_loop(other).and_then(|counted| analysis.trip_count(&counted));
            is_loop(other) && trips.is_none_or(|trips| trips >= MIN_TRIPS)
        };
        let others = frame.steps.iter().enumerate().filter(|(at, _)| *at != nest.position);
        if let Some(other) = others.flat_map(|(_, step)| step.statements()).find(is_long) {
            decline!("the loop on line {} would still run in one lane", analysis.line(other));
        }
        let accumulators = accumulators(analysis, frame, &nest)?;
        let mut facts = analysis.facts.loops.iter().filter(|it| it.line == line && it.depth == 1);
        require!(
            !facts.any(|it| it.carries == Carries::Dependence),
            "each iteration of the loop on line {line} needs the one before"
        );

        let (shared_steps, delayed_steps) = sort_steps(analysis, frame, &nest, &accumulators)?;
        Ok(Reduction { nest, index, accumulators, shared_steps, delayed_steps })
    })
}

/// The index that puts neighbouring threads far apart in an array that the loop walks in order.
fn scattered_index<'a>(
    analysis: &Analysis<'a>,
    frame: &Frame<'a>,
    nest: &Nest<'a>,
) -> Attempt<Index<'a>> {
    let counted = &nest.counted;
    let Some(&index) = frame.indices.iter().rev().min_by_key(|index| index.axis) else {
        decline!("the threads have no index");
    };
    let varies = |value| {
        let mut sources =
            analysis.expand(value, &[]).into_iter().filter_map(Expression::as_variable);
        frame.indices_in(analysis, value).contains(&index.variable)
            || sources.any(|id| nest.carried.contains(&id))
    };
    let is_walked =
        |access: &Access<'a>| frame.is_contiguous(analysis, access.place, counted.counter);
    let is_coalesced =
        |access: &Access<'a>| frame.is_contiguous(analysis, access.place, index.variable);
    let mut loads = analysis.accesses(counted.body);
    loads.retain(|access| analysis.depends_on(access.place, counted.counter));
    require!(
        loads.iter().any(|it| is_walked(it)
            && !is_coalesced(it)
            && (varies(it.place) || varies(counted.lower))),
        "the loop on line {} does not walk a row of its thread's own",
        analysis.line(counted.statement)
    );
    let is_gather = |access: &Access<'a>| analysis.accesses_in(access.place).len() > 1;
    require!(
        loads.iter().all(|it| is_walked(it) || is_gather(it)),
        "the loop on line {} also strides through memory, which lanes cannot share",
        analysis.line(counted.statement)
    );
    Ok(index)
}

fn accumulators<'a>(
    analysis: &Analysis<'a>,
    frame: &Frame<'a>,
    nest: &Nest<'a>,
) -> Attempt<Vec<Accumulator<'a>>> {
    let body = nest.counted.body;
    let before = &frame.steps[..nest.position];
    let is_harmless = |combine, value: &'a Expression| match combine {
        Combine::Add => is_zero(value),
        _ => analysis.is_computable(value, &[]) && analysis.reads_only_inputs(value),
    };
    let mut found = Vec::new();
    for &id in nest.carried.iter().filter(|&&id| analysis.is_written_in(id, body.span)) {
        let mut uses = body.expressions();
        uses.retain(|node| node.as_variable() == Some(id));
        let combine = combine(analysis, body, &uses, &analysis.kernel[id].name)?;
        let mut earlier = before.iter().filter(|step| analysis.is_mentioned_in(id, step.span));
        let first_value = match (earlier.next(), earlier.next()) {
            (None, _) => analysis.usage(id).initializer,
            (Some(only), None) => {
                assignment(only).filter(|(target, _)| *target == id).map(|it| it.1)
            }
            _ => None,
        };
        let is_own = combine != Combine::Add || first_value.is_some_and(is_zero);
        found.push(Accumulator {
            uses,
            combine,
            home: if is_own { Home::Itself(id) } else { Home::Variable(id) },
        });
    }
    for (position, cell) in nest.cells.iter().enumerate() {
        let name = analysis.array_name(&analysis.array(cell.place)?);
        let Cell { occurrences, start, .. } = cell;
        let uses: Vec<_> =
            occurrences.iter().copied().filter(|it| body.span.contains(it.span)).collect();
        let combine = combine(analysis, body, &uses, &name)?;
        let earlier = occurrences.iter().filter(|it| it.span.end <= body.span.start).count();
        let first_value = match *start {
            Start::Assigned(value) if earlier == 1 && is_harmless(combine, value) => Some(value),
            _ => None,
        };
        require!(
            first_value.is_some() || combine == Combine::Add,
            "the first value of {name} is not known"
        );
        found.push(Accumulator { uses, combine, home: Home::Cell(position, first_value) });
    }
    require!(
        !found.is_empty(),
        "the loop on line {} accumulates nothing",
        analysis.line(nest.counted.statement)
    );
    Ok(found)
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

fn sort_steps<'a>(
    analysis: &Analysis<'a>,
    frame: &Frame<'a>,
    nest: &Nest<'a>,
    accumulators: &[Accumulator<'a>],
) -> Attempt<(Vec<&'a Statement>, Vec<&'a Statement>)> {
    let is_replaced = |position| {
        accumulators.iter().any(
            |it| matches!(it.home, Home::Cell(cell, Some(_)) if nest.cells[cell].first == position),
        )
    };
    let before = (0..nest.position)
        .filter(|&position| !is_replaced(position))
        .map(|position| frame.steps[position]);
    let touches_output = |step: &&'a Statement| {
        analysis.accesses(step).iter().any(|it| !analysis.is_input(it.place))
    };
    let (delayed, shared): (Vec<_>, Vec<_>) = before.partition(touches_output);
    for step in &delayed {
        let later = shared
            .iter()
            .chain([&nest.counted.statement])
            .filter(|it| it.span.start > step.span.start);
        for other in later {
            let conflicts = |id| {
                let is_set_by = |it: &Statement| {
                    analysis.is_written_in(id, it.span) || declared_by(it).contains(&id)
                };
                let is_summed = std::ptr::eq(*other, nest.counted.statement)
                    && accumulators
                        .iter()
                        .any(|it| matches!(it.home, Home::Variable(own) if own == id));
                !is_summed
                    && !analysis.is_only_a_counter(id)
                    && ((is_set_by(step) && analysis.is_mentioned_in(id, other.span))
                        || (is_set_by(other) && analysis.is_mentioned_in(id, step.span)))
            };
            require!(
                !analysis.kernel.variable_ids().any(conflicts),
                "line {} uses the output, and the loop depends on it",
                analysis.line(step)
            );
        }
    }
    let counted = &nest.counted;
    let is_held = |access: &Access| {
        nest.cells.iter().flat_map(|it| &it.occurrences).any(|it| std::ptr::eq(*it, access.place))
    };
    require!(
        analysis
            .accesses(counted.statement)
            .iter()
            .all(|access| is_held(access) || analysis.is_input(access.place)),
        "the loop on line {} reads an array that the kernel writes",
        analysis.line(counted.statement)
    );
    Ok((shared, delayed))
}
