//! Reads a grid-stride loop as the guard of a kernel that has a thread for every iteration.
//!
//! The result is no longer the kernel's text, so it suits only transformations that lay the work
//! over a new grid.

use warpsmith_extractor::LaunchValues;
use warpsmith_extractor::facts::Carries;
use warpsmith_extractor::syntax::{
    Builtin, Expression, ExpressionKind as Kind, Kernel, Span, Statement, StatementKind, VariableId,
};

use super::{Analysis, Form, Limit, assignment, declared_by, is_loop, sequence};

/// A kernel without its grid-stride loops, and a launch that covers all their iterations.
pub(crate) struct Unstrided {
    kernel: Kernel,
    launch: LaunchValues,
    counters: Vec<VariableId>,
}

/// `for (counter = first; condition; counter += threads in the grid) body`, in any spelling.
struct GridStride<'a> {
    statement: &'a Statement,
    counter: VariableId,
    first: &'a Expression,
    /// Where the counter is declared or set, if not in the loop's head.
    earlier: Vec<&'a Statement>,
    condition: &'a Expression,
    body: Statement,
    axis: usize,
    count: i64,
}

impl Unstrided {
    pub(crate) fn analysis<'a>(&'a self, strided: &Analysis<'a>) -> Option<Analysis<'a>> {
        let analysis =
            Analysis::new(&self.kernel, strided.facts, &self.launch, strided.grids).ok()?;
        Some(Analysis { parallelized: self.counters.clone(), ..analysis })
    }
}

impl<'a> Analysis<'a> {
    pub(crate) fn without_grid_stride(&self) -> Option<Unstrided> {
        let (mut kernel, mut launch) = (self.kernel.clone(), self.launch.clone());
        let mut counters = Vec::new();
        loop {
            let analysis = Analysis::new(&kernel, self.facts, &launch, self.grids).ok()?;
            let Some(found) = analysis.grid_stride(&kernel.body) else { break };
            let (body, axis) = (found.rewrite(&kernel.body), found.axis);
            let blocks =
                u64::try_from(found.count).ok()?.div_ceil(launch.block[axis].max(1).into());
            counters.push(found.counter);
            launch.grid[axis] = blocks.max(1).try_into().ok()?;
            kernel.body = body;
        }
        (!counters.is_empty()).then_some(Unstrided { kernel, launch, counters })
    }

    /// Only a loop that ends the thread's work, after steps that touch no memory.
    fn grid_stride(&self, block: &'a Statement) -> Option<GridStride<'a>> {
        let steps = sequence(block);
        let (&last, before) = steps.split_last()?;
        if before.iter().any(|it| is_loop(it) || self.accesses(it).iter().any(|it| it.is_write)) {
            return None;
        }
        let (start, condition, step, mut body) = match &last.kind {
            StatementKind::Block(_) => return self.grid_stride(last),
            StatementKind::If { then, otherwise: None, .. } => return self.grid_stride(then),
            StatementKind::For(it) => {
                (it.start.as_ref(), it.condition.as_ref()?, it.step.as_ref()?, it.body.clone())
            }
            StatementKind::While { condition, body } if condition.span.start < body.span.start => {
                let inside = sequence(body);
                let (step, rest) = inside.split_last()?;
                let StatementKind::Expression(step) = &step.kind else { return None };
                let kind = StatementKind::Block(rest.iter().map(|it| (*it).clone()).collect());
                let body = Statement { kind, span: body.span, is_exact: true };
                (None, condition, step, Some(body).filter(|it| !super::may_jump_out(it))?)
            }
            _ => return None,
        };
        let (counter, stride) = match step.parts() {
            (Kind::Assign(Some("+")), [target, stride]) => (target.as_variable()?, stride),
            (Kind::Assign(None), [target, sum]) => match sum.parts() {
                (Kind::Binary("+"), [old, stride]) if old.kind == target.kind => {
                    (target.as_variable()?, stride)
                }
                _ => return None,
            },
            _ => return None,
        };
        let is_about_counter = |it: &&Statement| {
            declared_by(it) == [counter] || assignment(it).is_some_and(|(id, _)| id == counter)
        };
        let earlier: Vec<_> = before.iter().copied().filter(is_about_counter).collect();
        let setter = start.or(earlier.last().copied())?;
        let first = self.unwrap(assignment(setter).filter(|(id, _)| *id == counter)?.1);
        let (Form::Global { width }, axis) = self.as_position(first)? else { return None };
        let (Kind::Binary(operator), [left, right]) = condition.parts() else { return None };
        let (limited, limit) = Limit::read(left, operator, right)?;

        let usage = self.usage(counter);
        let is_in_head = |at: &Span| [step.span, setter.span].iter().any(|span| span.contains(*at));
        let is_regular = limited.as_variable() == Some(counter)
            && self.is_uniform(limit.bound)
            && self.is_whole_grid(stride, axis, width)
            && !usage.escapes
            && usage.can_drop_initializer()
            && usage.writes.iter().all(is_in_head)
            && usage.mentions.iter().all(|at| last.span.contains(*at) || setter.span.contains(*at))
            && self.are_turns_independent(last, counter);
        (is_regular && end_turns_with_return(&mut body, false)).then_some(GridStride {
            statement: last,
            counter,
            first,
            earlier,
            condition,
            body,
            axis,
            count: self.recorded_count(limit)?,
        })
    }

    fn is_whole_grid(
        &self,
        stride: &'a Expression,
        axis: usize,
        width: Option<&'a Expression>,
    ) -> bool {
        let is_width = |node: &'a Expression| match width {
            Some(width) => self.key(node) == self.key(width),
            None => node.kind == Kind::Builtin(Builtin::BlockDim, axis),
        };
        let [a, b] = self.chain(stride, "*")[..] else { return false };
        [(a, b), (b, a)].into_iter().any(|(blocks, threads)| {
            blocks.kind == Kind::Builtin(Builtin::GridDim, axis) && is_width(threads)
        })
    }

    /// With few threads, a kernel may rely on the order of the turns.
    fn are_turns_independent(&self, statement: &'a Statement, counter: VariableId) -> bool {
        let inner: Vec<_> = statement.statements().into_iter().flat_map(declared_by).collect();
        let is_carried = |id: VariableId| {
            id != counter
                && self.is_written_in(id, statement.span)
                && !inner.contains(&id)
                && self.usage(id).definition.is_none()
                && !self.is_only_a_counter(id)
        };
        let lines = self.line(statement)..=self.kernel.line_of(statement.span.end);
        let mut loops = self.facts.loops.iter().filter(|it| lines.contains(&it.line));
        !self.kernel.variable_ids().any(is_carried)
            && loops.next().is_some_and(|it| it.carries == Carries::None)
    }
}

impl GridStride<'_> {
    /// `statement`, with `{ T counter = first; if (condition) body }` in place of the loop.
    fn rewrite(&self, statement: &Statement) -> Statement {
        let span = self.statement.span;
        let kind = match &statement.kind {
            _ if std::ptr::eq(statement, self.statement) => {
                let declared = vec![(self.counter, Some(self.first.clone()))];
                let head =
                    self.earlier.last().map_or(Span { end: span.start, ..span }, |it| it.span);
                let (condition, then) = (self.condition.clone(), Box::new(self.body.clone()));
                let guard = StatementKind::If { condition, then, otherwise: None };
                StatementKind::Block(vec![
                    Statement {
                        kind: StatementKind::Declaration(declared),
                        span: head,
                        is_exact: true,
                    },
                    Statement { kind: guard, span, is_exact: true },
                ])
            }
            StatementKind::Block(steps) => {
                let is_kept =
                    |step: &&Statement| !self.earlier.iter().any(|it| std::ptr::eq(*it, *step));
                StatementKind::Block(
                    steps.iter().filter(is_kept).map(|it| self.rewrite(it)).collect(),
                )
            }
            StatementKind::If { condition, then, otherwise: None } => StatementKind::If {
                condition: condition.clone(),
                then: Box::new(self.rewrite(then)),
                otherwise: None,
            },
            other => other.clone(),
        };
        Statement { kind, ..*statement }
    }
}

/// Turns the loop's `continue` into `return`. False if something can end the whole loop.
fn end_turns_with_return(statement: &mut Statement, is_in_inner_loop: bool) -> bool {
    let within = |child: &mut Statement| end_turns_with_return(child, is_in_inner_loop);
    match &mut statement.kind {
        StatementKind::Return => false,
        StatementKind::Break => is_in_inner_loop,
        StatementKind::Continue if !is_in_inner_loop => {
            statement.kind = StatementKind::Return;
            true
        }
        StatementKind::Block(steps) => steps.iter_mut().all(within),
        StatementKind::If { then, otherwise, .. } => {
            within(then) && otherwise.as_deref_mut().is_none_or(within)
        }
        StatementKind::For(parts) => end_turns_with_return(&mut parts.body, true),
        StatementKind::While { body, .. } => end_turns_with_return(body, true),
        _ => true,
    }
}
