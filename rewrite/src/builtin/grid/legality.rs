//! When each iteration of a thread's loop may get a thread of its own.
//!
//! The iterations must share no variable and no stored element. What the kernel does besides is
//! either repeated by every new thread, if it only reads, or done once apart from them.

use warpsmith_extractor::syntax::{Builtin, ExpressionKind as Kind, Statement, StatementKind};

use crate::builtin::Attempt;
use crate::builtin::analysis::{
    Access, Analysis, CountedLoop, Frame, Index, Limit, Polynomial, Reordered, assignment, is_loop,
};
use crate::builtin::emit::RESIDENT_THREADS;

/// A shorter loop is cheaper than the threads that would replace it.
const MIN_TRIPS: i64 = 8;

pub(super) struct ParallelLoop<'a> {
    pub counted: CountedLoop<'a>,
    /// The index's limit, if the loop's own follows an index.
    pub widest: Option<Limit<'a>>,
    /// How many values the counter has below its limit at the recorded launch.
    pub count: u32,
    /// An axis of the grid that the kernel leaves free.
    pub axis: usize,
    /// The steps beside the loop that store.
    pub once: Vec<&'a Statement>,
    /// Those, and the others that follow the loop.
    pub dropped: Vec<&'a Statement>,
    pub assumptions: Vec<String>,
}

pub(super) fn check<'a>(analysis: &Analysis<'a>, frame: &Frame<'a>) -> Attempt<ParallelLoop<'a>> {
    let holds_loop = |step: &&'a Statement| step.statements().into_iter().any(is_loop);
    let mut loops = (0..frame.steps.len()).filter(|&at| holds_loop(&frame.steps[at]));
    let position = match (loops.next(), loops.next()) {
        (Some(only), None) => only,
        (None, _) => decline!("the threads have no loop"),
        _ => decline!("the threads run several loops in turn"),
    };
    let line = analysis.line(frame.steps[position]);
    let Some(counted) = analysis.counted_loop(frame.steps[position]) else {
        decline!("the loop on line {line} does not count up by one to a fixed limit");
    };
    let counter = &analysis.kernel[counted.counter].name;
    let mentions = &analysis.usage(counted.counter).mentions;
    require!(
        mentions.iter().all(|&at| counted.statement.span.contains(at)),
        "{counter} is used outside its loop"
    );
    require!(analysis.runs_to_its_end(&counted), "the loop on line {line} has an early exit");
    for id in analysis.changed_by(counted.body) {
        require!(
            !analysis.is_live_into(id, &[counted.body])
                && !analysis.is_live_into(id, &frame.steps[position + 1..]),
            "the loop on line {line} carries {} from one iteration on",
            analysis.kernel[id].name
        );
    }

    let (widest, diagonal) = range(analysis, frame, &counted)?;
    let accesses = analysis.accesses(counted.body);
    let mirror = diagonal.map(|index| index.variable);
    let reordered =
        Reordered { counted: &counted, region: counted.statement, accesses: &accesses, mirror };
    let mut assumptions = analysis.require_own_elements(&reordered)?;
    assumptions.extend(assume_natural_start(analysis, frame, &counted)?);
    let (once, dropped) = other_steps(analysis, frame, position, &counted, &accesses)?;

    let count = analysis.recorded_count(widest.unwrap_or(counted.limit));
    let Some(count) = count.and_then(|count| u32::try_from(count).ok()) else {
        decline!("the length of the loop on line {line} is not known at the launch");
    };
    let trips = analysis.trip_count(&counted).unwrap_or(count.into());
    require!(trips >= MIN_TRIPS, "the loop on line {line} is too short");
    let lead = frame.indices.iter().min_by_key(|index| index.axis);
    let gains_coalescing = |access: &Access<'a>| {
        frame.is_contiguous(analysis, access.place, counted.counter)
            && lead.is_some_and(|index| {
                frame.indices_in(analysis, access.place).contains(&index.variable)
                    && !frame.is_contiguous(analysis, access.place, index.variable)
            })
    };
    require!(
        frame.thread_count(analysis) < RESIDENT_THREADS || accesses.iter().any(gains_coalescing),
        "the threads already fill the GPU, and read neighbouring elements"
    );
    let nodes = analysis.kernel.body.expressions();
    let is_free = |axis: &usize| {
        analysis.launch.grid[*axis] == 1
            && nodes.iter().all(|node| node.kind != Kind::Builtin(Builtin::BlockIdx, *axis))
    };
    let Some(axis) = [1, 2, 0].into_iter().find(is_free) else {
        decline!("the grid has no axis to spare");
    };
    Ok(ParallelLoop { counted, widest, count, axis, once, dropped, assumptions })
}

/// The limit that a loop up to an index stays below, and the index that it starts from or ends at.
fn range<'a>(
    analysis: &Analysis<'a>,
    frame: &Frame<'a>,
    counted: &CountedLoop<'a>,
) -> Attempt<(Option<Limit<'a>>, Option<Index<'a>>)> {
    let beyond = |value, index: &Index<'a>| {
        analysis
            .polynomial(value, &[index.variable])
            .distance_from(&Polynomial::variable(index.variable))
    };
    let mut indices = frame.indices.iter().copied();
    let Limit { bound, is_inclusive } = counted.limit;
    let line = analysis.line(counted.statement);
    require!(
        analysis.is_fixed(counted.lower, &[]),
        "the start of the loop on line {line} is read from memory"
    );
    if analysis.is_uniform(bound) {
        return Ok((None, indices.find(|it| beyond(counted.lower, it).is_some_and(|it| it >= 0))));
    }
    let stays_below =
        |it: &Index<'a>| beyond(bound, it).is_some_and(|it| it <= i64::from(!is_inclusive));
    match indices.find(stays_below) {
        Some(index @ Index { limit: Some(limit), .. }) => Ok((Some(limit), Some(index))),
        _ => decline!("the limit of the loop on line {line} differs between threads"),
    }
}

/// The grid counts from zero.
fn assume_natural_start<'a>(
    analysis: &Analysis<'a>,
    frame: &Frame<'a>,
    counted: &CountedLoop<'a>,
) -> Attempt<Option<String>> {
    let is_index = |id| frame.indices.iter().any(|index| index.variable == id);
    if analysis.terms(counted.lower).is_natural(is_index) {
        return Ok(None);
    }
    require!(
        analysis.recorded_value(counted.lower).is_some_and(|start| start >= 0),
        "the loop on line {} may start below zero",
        analysis.line(counted.statement)
    );
    Ok(Some(format!("{} is never negative", analysis.kernel.text(counted.lower.span))))
}

fn other_steps<'a>(
    analysis: &Analysis<'a>,
    frame: &Frame<'a>,
    position: usize,
    counted: &CountedLoop<'a>,
    in_loop: &[Access<'a>],
) -> Attempt<(Vec<&'a Statement>, Vec<&'a Statement>)> {
    let (mut once, mut dropped) = (Vec::new(), Vec::new());
    let mut reads_output = false;
    for (at, &step) in frame.steps.iter().enumerate().filter(|(at, _)| *at != position) {
        let (accesses, line) = (analysis.accesses(step), analysis.line(step));
        for access in &accesses {
            let array = analysis.array(access.place)?;
            for other in in_loop.iter().filter(|other| other.is_write || access.is_write) {
                require!(
                    analysis.array(other.place)? != array
                        || starts_past(analysis, counted, other, access).is_some(),
                    "line {line} and the loop may use the same element of {}",
                    analysis.array_name(&array)
                );
            }
        }
        let stores = accesses.iter().any(|access| access.is_write);
        if stores {
            let is_plain = match &step.kind {
                StatementKind::Expression(store) if assignment(step).is_none() => {
                    store.operands.iter().all(|it| analysis.is_computable(it, &[]))
                }
                _ => false,
            };
            let is_covered = match frame.indices[..] {
                [] => true,
                [index] => analysis.is_covered(&index),
                _ => false,
            };
            let moves_pointer =
                analysis.kernel.variable_ids().any(|id| analysis.usage(id).adjustment.is_some());
            require!(
                is_plain
                    && !moves_pointer
                    && is_covered
                    && analysis.parallelized.is_empty()
                    && !frame.reads_block_z,
                "line {line} stores once for all iterations, and cannot be set apart"
            );
            once.push(step);
        }
        reads_output |= !stores && accesses.iter().any(|access| !analysis.is_input(access.place));
        require!(
            once.is_empty() || !reads_output,
            "line {line} has to stay in order with another that uses the output"
        );
        if stores || at > position {
            dropped.push(step);
        }
    }
    Ok((once, dropped))
}

/// Whether the loop's access moves away from `other` from the first iteration on, as `a[i][j]` for
/// `j > i` does from `a[i][i]`.
fn starts_past<'a>(
    analysis: &Analysis<'a>,
    counted: &CountedLoop<'a>,
    moving: &Access<'a>,
    other: &Access<'a>,
) -> Option<()> {
    let address = analysis.location(moving.place)?;
    let (step, _) = address.split(counted.counter)?;
    let start = address.with(counted.counter, &analysis.terms(counted.lower))?;
    let turns = start.plus(-1, &analysis.location(other.place)?).multiple_of(&step)?;
    let is_fixed = analysis.is_computable(other.place, &[]) && !start.reads_output();
    (turns > 0 && is_fixed).then_some(())
}
