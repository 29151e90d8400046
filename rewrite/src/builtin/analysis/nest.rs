//! A frame cut at one of its loops, with what has to live across the cuts.

use warpsmith_extractor::syntax::{Span, Statement, Storage, VariableId};

use super::{Analysis, Cell, CountedLoop, Frame, declared_by, is_loop, sequence};
use crate::builtin::Attempt;

pub(crate) struct Nest<'a> {
    /// Of the loop, among the frame's steps.
    pub position: usize,
    pub counted: CountedLoop<'a>,
    /// The elements that the loop updates throughout.
    pub cells: Vec<Cell<'a>>,
    /// The variables whose values are carried into the loop or out of it.
    pub carried: Vec<VariableId>,
    /// The variables that the loop body sets to a function of the indices and the counter.
    pub loop_definitions: Vec<VariableId>,
}

impl<'a> Nest<'a> {
    /// Offers the frame's loops to `accept` in turn. If it takes none, gives the first refusal.
    pub(crate) fn find<T>(
        analysis: &Analysis<'a>,
        frame: &Frame<'a>,
        accept: impl Fn(Self) -> Attempt<T>,
    ) -> Attempt<T> {
        Self::search(analysis, frame, false, accept)
    }

    /// The same, but a loop may also store to elements that are no cells.
    pub(crate) fn find_storing<T>(
        analysis: &Analysis<'a>,
        frame: &Frame<'a>,
        accept: impl Fn(Self) -> Attempt<T>,
    ) -> Attempt<T> {
        Self::search(analysis, frame, true, accept)
    }

    fn search<T>(
        analysis: &Analysis<'a>,
        frame: &Frame<'a>,
        may_store: bool,
        accept: impl Fn(Self) -> Attempt<T>,
    ) -> Attempt<T> {
        let mut refusal = None;
        for position in (0..frame.steps.len()).filter(|&at| is_loop(frame.steps[at])) {
            match Self::at(analysis, frame, position, may_store).and_then(&accept) {
                Ok(accepted) => return Ok(accepted),
                Err(why) => refusal = refusal.or(Some(why)),
            }
        }
        Err(refusal
            .unwrap_or_else(|| "there is no loop that every thread within the guard runs".into()))
    }

    fn at(
        analysis: &Analysis<'a>,
        frame: &Frame<'a>,
        position: usize,
        may_store: bool,
    ) -> Attempt<Self> {
        let kernel = analysis.kernel;
        let statement = frame.steps[position];
        let line = analysis.line(statement);
        let Some(counted) = analysis.counted_loop(statement) else {
            decline!("the loop on line {line} does not count up by one to a fixed limit");
        };
        let counter = &kernel[counted.counter].name;
        require!(analysis.is_only_a_counter(counted.counter), "{counter} is used outside its loop");
        require!(!super::may_jump_out(counted.body), "the loop on line {line} has an early exit");
        let cells = analysis.cells(&frame.steps, position).into_iter();
        let mut cells: Vec<Cell> =
            cells.filter(|cell| !may_store || cell.is_ok()).collect::<Attempt<_>>()?;
        for cell in &mut cells {
            cell.needs_trips.retain(|counted| !frame.implies_trips(analysis, counted));
        }

        let body = sequence(counted.body);
        let is_loop_definition =
            |&id: &VariableId| analysis.is_defined_by(id, &body, &[counted.counter]);
        let loop_definitions: Vec<_> = kernel.variable_ids().filter(is_loop_definition).collect();
        let outer: Vec<_> =
            frame.steps[..position].iter().flat_map(|step| declared_by(step)).collect();
        for inner in body.iter().flat_map(|step| declared_by(step)).chain([counted.counter]) {
            let hides = |id: VariableId| {
                id != inner
                    && kernel[id].name == kernel[inner].name
                    && (kernel[id].storage != Storage::Local || outer.contains(&id))
                    && !analysis.is_only_a_counter(id)
            };
            require!(
                !kernel.variable_ids().any(hides),
                "two variables are called {}",
                kernel[inner].name
            );
        }
        let is_carried =
            |&id: &VariableId| !frame.defines(analysis, id) && crosses(analysis, id, statement);
        let carried = outer.into_iter().filter(is_carried).collect();
        Ok(Self { position, counted, cells, carried, loop_definitions })
    }
}

/// Whether a variable declared before the loop takes a value across its start, its end or its
/// turns.
fn crosses(analysis: &Analysis<'_>, id: VariableId, statement: &Statement) -> bool {
    let usage = analysis.usage(id);
    let is_within = |region: Span| usage.mentions.iter().all(|&at| region.contains(at));
    let is_private =
        usage.definition.is_some_and(|it| it.statement.span.start >= statement.span.start);
    let stays_before = is_within(Span { start: 0, end: statement.span.start });
    let stays_after = usage.initializer.is_none()
        && is_within(Span { start: statement.span.end, end: usize::MAX });
    !(is_private || stays_before || stays_after || analysis.is_only_a_counter(id))
}
