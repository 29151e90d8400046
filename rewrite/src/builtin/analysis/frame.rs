//! A kernel seen as independent threads: their indices, a guard, and the steps that each one takes.
//!
//! A kernel with a frame has no barriers, atomics or shared memory, so unless it races, any thread
//! may do any other's work, in any order.

use std::collections::BTreeSet;

use warpsmith_extractor::syntax::{
    Builtin, Expression, ExpressionKind as Kind, Statement, StatementKind, Storage, VariableId,
};

use super::loops::Limit;
use super::variables::assignment;
use super::{Analysis, CountedLoop, Form, Index, declared_by, is_zero, may_jump_out, sequence};
use crate::builtin::Attempt;

pub(crate) struct Frame<'a> {
    /// The kernel's statements in order, with the guard peeled off.
    pub steps: Vec<&'a Statement>,
    /// The `if` statements that were peeled off.
    pub guards: Vec<&'a Statement>,
    pub indices: Vec<Index<'a>>,
    /// What the guard asks for besides the indices' limits.
    pub conditions: Vec<Condition<'a>>,
    pub flat: Option<Flat<'a>>,
    pub reads_block_z: bool,
    /// What the guard holds at zero, as `if (threadIdx.x == 0)` does.
    pinned: Vec<(Builtin, usize)>,
}

#[derive(Clone, Copy)]
pub(crate) struct Condition<'a> {
    pub test: &'a Expression,
    /// What `test` is in a thread that goes on.
    pub holds: bool,
}

/// A global index that the kernel splits, so that it equals `row * width + column`.
#[derive(Clone, Copy)]
pub(crate) struct Flat<'a> {
    pub variable: VariableId,
    pub row: VariableId,
    pub column: VariableId,
    pub width: &'a Expression,
}

impl<'a> Frame<'a> {
    pub(crate) fn of(analysis: &Analysis<'a>) -> Attempt<Self> {
        Self::read(analysis, false)
    }

    /// Also accepts a guard that picks the first thread, and leaves that test out. The new launch
    /// must then have no threads but those for the indices.
    pub(crate) fn for_new_launch(analysis: &Analysis<'a>) -> Attempt<Self> {
        Self::read(analysis, true).or_else(|_| Self::of(analysis))
    }

    fn read(analysis: &Analysis<'a>, drops_pins: bool) -> Attempt<Self> {
        let kernel = analysis.kernel;
        analysis.require_no_side_effects(&kernel.body)?;
        require!(!analysis.has_block_memory(), "the kernel already uses shared memory");
        let mut frame = Self {
            steps: Vec::new(),
            guards: Vec::new(),
            indices: Vec::new(),
            conditions: Vec::new(),
            flat: None,
            reads_block_z: false,
            pinned: Vec::new(),
        };
        frame.peel(analysis, &kernel.body);
        for step in &frame.steps {
            let line = analysis.line(step);
            require!(!may_jump_out(step), "line {line} can end the thread early");
            require!(step.is_exact, "a macro writes the statement on line {line}");
        }
        frame.require_plain_variables(analysis)?;
        if drops_pins {
            let pinned = &mut frame.pinned;
            frame.conditions.retain(|&it| analysis.pins(it).map(|it| pinned.extend(it)).is_none());
        }
        (frame.indices, frame.reads_block_z) = analysis.indices(frame.uses(analysis))?;
        require!(
            !frame.pinned.iter().any(|&(builtin, axis)| frame.reads(builtin, axis)),
            "the guard picks one value of an index that the kernel uses"
        );
        for index in &frame.indices {
            let name = &kernel[index.variable].name;
            require!(
                frame.defines(analysis, index.variable),
                "{name} is set in a nested statement"
            );
        }
        frame.find_limits(analysis);
        frame.split_flat_index(analysis);
        let has_race = analysis.facts.dependences.iter().any(|it| it.between_threads && it.certain);
        require!(
            !has_race || !frame.ignored_axes(analysis).is_empty(),
            "threads use each other's results"
        );
        Ok(frame)
    }

    /// Whether one of the steps sets the variable to a value that can be worked out anywhere.
    pub(crate) fn defines(&self, analysis: &Analysis<'a>, id: VariableId) -> bool {
        analysis.is_defined_by(id, &self.steps, &[])
    }

    /// Whether the guard makes sure that a loop runs: `0 <= index < n` does for a loop from 0 to
    /// `n`.
    pub(crate) fn implies_trips(&self, analysis: &Analysis<'a>, counted: &CountedLoop<'a>) -> bool {
        let mut limits = self.indices.iter().filter_map(|index| index.limit);
        let bound = analysis.key(counted.limit.bound);
        is_zero(counted.lower)
            && limits.any(|it| !it.is_inclusive && analysis.key(it.bound) == bound)
    }

    /// The index variables that `expression` varies with.
    pub(crate) fn indices_in(
        &self,
        analysis: &Analysis<'a>,
        expression: &'a Expression,
    ) -> BTreeSet<VariableId> {
        let mut opaque: Vec<_> = self.indices.iter().map(|index| index.variable).collect();
        opaque.extend(self.flat.map(|flat| flat.variable));
        let named =
            analysis.expand(expression, &opaque).into_iter().filter_map(Expression::as_variable);
        let parts = |id| match self.flat {
            Some(flat) if flat.variable == id => vec![flat.row, flat.column],
            _ => vec![id],
        };
        named.filter(|id| opaque.contains(id)).flat_map(parts).collect()
    }

    /// Whether raising `variable` by one moves `place` to a neighbouring element.
    pub(crate) fn is_contiguous(
        &self,
        analysis: &Analysis<'a>,
        place: &'a Expression,
        variable: VariableId,
    ) -> bool {
        if analysis.expand(place, &[]).iter().any(|node| matches!(node.kind, Kind::Call { .. })) {
            // The facts come from inlined code, so they see through a function that indexes.
            let index = self.indices.iter().find(|index| index.variable == variable);
            return analysis
                .extracted_stride(place, variable, index)
                .is_some_and(|it| it.abs() == 1);
        }
        let element = |step: i64| {
            let value = |id| 1 + if id == variable { step } else { 0 };
            let mut at = vec![(variable, value(variable))];
            at.extend(self.indices.iter().map(|index| (index.variable, value(index.variable))));
            at.extend(self.flat.map(|it| (it.variable, (value(it.row) << 20) + value(it.column))));
            analysis.element(place, &at)
        };
        element(1).zip(element(0)).is_some_and(|(next, this)| next.abs_diff(this) == 1)
    }

    /// The builtins that vary in the recorded launch although the kernel never reads them.
    pub(crate) fn ignored_axes(&self, analysis: &Analysis<'a>) -> Vec<String> {
        let launch = analysis.launch;
        let mut ignored = Vec::new();
        for (builtin, sizes) in
            [(Builtin::ThreadIdx, launch.block), (Builtin::BlockIdx, launch.grid)]
        {
            for (axis, letter) in ["x", "y", "z"].into_iter().enumerate() {
                let is_read = self.reads(builtin, axis) || self.pinned.contains(&(builtin, axis));
                if sizes[axis] > 1 && !is_read {
                    ignored.push(format!("{}.{letter}", builtin.name()));
                }
            }
        }
        ignored
    }

    /// How many threads do work of their own in the recorded launch.
    pub(crate) fn thread_count(&self, analysis: &Analysis<'a>) -> i64 {
        let batches = if self.reads_block_z { analysis.launch.grid[2].into() } else { 1 };
        self.indices
            .iter()
            .fold(batches, |count: i64, it| count.saturating_mul(analysis.active_count(it)))
    }

    fn reads(&self, builtin: Builtin, axis: usize) -> bool {
        self.indices.iter().any(|index| index.uses(builtin, axis))
            || (self.reads_block_z && (builtin, axis) == (Builtin::BlockIdx, 2))
    }

    fn peel(&mut self, analysis: &Analysis<'a>, block: &'a Statement) {
        let mut statements = sequence(block);
        statements
            .retain(|it| !matches!(&it.kind, StatementKind::Block(inside) if inside.is_empty()));
        if statements.last().is_some_and(|last| is_return(last)) {
            statements.pop();
        }
        for (position, &statement) in statements.iter().enumerate() {
            let is_last = position + 1 == statements.len();
            match &statement.kind {
                StatementKind::Block(_) if is_last => self.peel(analysis, statement),
                StatementKind::If { condition, then, otherwise }
                    if self.may_guard(analysis, condition)
                        && match otherwise {
                            None => is_last || is_return(then),
                            Some(otherwise) => is_last && (is_return(then) || is_return(otherwise)),
                        } =>
                {
                    self.guards.push(statement);
                    self.add_condition(analysis, condition, !is_return(then));
                    let inside = if is_return(then) { otherwise.as_deref() } else { Some(&**then) };
                    inside.into_iter().for_each(|inside| self.peel(analysis, inside));
                }
                _ => self.steps.push(statement),
            }
        }
    }

    /// A guard is moved ahead of all steps, so those before it must not have stored anything.
    fn may_guard(&self, analysis: &Analysis<'a>, condition: &'a Expression) -> bool {
        let mut earlier = self.steps.iter().flat_map(|step| analysis.accesses(step));
        analysis.is_fixed(condition, &[]) && !earlier.any(|access| access.is_write)
    }

    fn add_condition(&mut self, analysis: &Analysis<'a>, test: &'a Expression, holds: bool) {
        self.conditions.extend(Condition { test, holds }.parts(analysis));
    }

    fn require_plain_variables(&self, analysis: &Analysis<'a>) -> Attempt<()> {
        let kernel = analysis.kernel;
        let outermost: Vec<_> = self.steps.iter().flat_map(|step| declared_by(step)).collect();
        let mut names = BTreeSet::new();
        for id in kernel.variable_ids() {
            let (variable, usage) = (&kernel[id], analysis.usage(id));
            let name = &variable.name;
            if variable.storage == Storage::Local {
                require!(!variable.ty.is_array(), "{name} is a local array");
                require!(variable.declarator.is_some(), "a macro declares {name}");
            }
            if variable.storage == Storage::Parameter && !usage.writes.is_empty() {
                let is_adjusted = usage.adjustment.is_some_and(|it| {
                    is_among(it.statement, &self.steps) && analysis.is_fixed(it.value, &[])
                });
                require!(is_adjusted, "the kernel changes its parameter {name}");
            }
            require!(
                !usage.escapes || variable.storage == Storage::Memory,
                "the address of {name} is taken"
            );
            // Declarations move between scopes, where a name must keep its meaning.
            if (variable.storage != Storage::Local || outermost.contains(&id))
                && !usage.mentions.is_empty()
            {
                require!(names.insert(name), "two variables are called {name}");
            }
        }
        Ok(())
    }

    /// Every node that the threads evaluate, except in definitions, which matter only if used.
    fn uses(&self, analysis: &Analysis<'a>) -> Vec<&'a Expression> {
        let mut uses: Vec<_> = self.conditions.iter().flat_map(|it| it.test.nodes()).collect();
        for step in &self.steps {
            if let StatementKind::Declaration(declared) = &step.kind {
                let kept = declared.iter().filter(|(id, _)| !self.defines(analysis, *id));
                uses.extend(kept.flat_map(|(_, value)| value).flat_map(Expression::nodes));
            } else if !assignment(step).is_some_and(|(id, _)| self.defines(analysis, id)) {
                // Nested definitions are copied whether or not they are used.
                uses.extend(step.expressions());
            }
        }
        uses
    }

    fn find_limits(&mut self, analysis: &Analysis<'a>) {
        let indices = &mut self.indices;
        self.conditions.retain(|condition| {
            let Some((smaller, limit)) = condition.as_limit() else { return true };
            let names = |node, index: &Index| analysis.is_alias(node, index.variable);
            if limit.is_inclusive
                && is_zero(smaller)
                && indices.iter().any(|it| names(limit.bound, it))
            {
                return false;
            }
            let index = indices.iter_mut().find(|it| it.limit.is_none() && names(smaller, it));
            let index = index.filter(|_| analysis.is_uniform(limit.bound));
            index.map(|index| index.limit = Some(limit)).is_none()
        });
    }

    fn split_flat_index(&mut self, analysis: &Analysis<'a>) {
        let split = |(position, index): (usize, &Index<'a>)| match index.form {
            Form::Global { .. } => Some((position, self.split(analysis, index)?)),
            _ => None,
        };
        let Some((position, (flat, rows))) = self.indices.iter().enumerate().find_map(split) else {
            return;
        };
        let whole = self.indices.remove(position);
        let columns = Limit { bound: flat.width, is_inclusive: false };
        for (variable, limit) in [(flat.row, rows), (flat.column, columns)] {
            self.indices.push(Index { variable, form: Form::Part, limit: Some(limit), ..whole });
        }
        self.flat = Some(flat);
        self.conditions.retain(|condition| {
            !condition.as_limit().is_some_and(|(smaller, limit)| {
                [(flat.row, rows), (flat.column, columns)].iter().any(|(variable, known)| {
                    analysis.is_alias(smaller, *variable)
                        && limit.is_inclusive == known.is_inclusive
                        && analysis.key(limit.bound) == analysis.key(known.bound)
                })
            })
        });
    }

    /// Finds `row = index / width` and `column = index % width`, and the limit on the rows.
    fn split(&self, analysis: &Analysis<'a>, index: &Index<'a>) -> Option<(Flat<'a>, Limit<'a>)> {
        let defined = analysis.kernel.variable_ids().filter(|&id| self.defines(analysis, id));
        let parts: Vec<_> = defined
            .filter(|&id| analysis.kernel[id].ty.is_index())
            .filter_map(|id| match analysis.meaning(id)?.parts() {
                (Kind::Binary(operator), [whole, right])
                    if analysis.is_alias(whole, index.variable) =>
                {
                    Some((id, *operator, right))
                }
                _ => None,
            })
            .collect();
        let &(row, _, width) = parts.iter().find(|(_, operator, _)| *operator == "/")?;
        let is_width = |node| analysis.key(node) == analysis.key(width);
        let &(column, ..) =
            parts.iter().find(|&&(_, operator, right)| match (operator, right.parts()) {
                ("-", (Kind::Binary("*"), [a, b])) => {
                    [(a, b), (b, a)].iter().any(|(a, b)| analysis.is_alias(a, row) && is_width(b))
                }
                _ => operator == "%" && is_width(right),
            })?;
        let rows = match index.limit {
            Some(Limit { bound, is_inclusive: false }) => match analysis.unwrap(bound).parts() {
                (Kind::Binary("*"), [a, b]) => {
                    let (rows, _) =
                        [(a, b), (b, a)].into_iter().find(|(_, other)| is_width(other))?;
                    Limit { bound: rows, is_inclusive: false }
                }
                _ => return None,
            },
            Some(_) => return None,
            None => {
                let mut limits = self.conditions.iter().filter_map(Condition::as_limit);
                limits.find(|(smaller, _)| analysis.is_alias(smaller, row))?.1
            }
        };
        let elements =
            analysis.recorded_count(rows)?.checked_mul(analysis.recorded_value(width)?)?;
        let is_whole = width.ty.is_index() && elements <= analysis.launched_count(index);
        is_whole.then_some((Flat { variable: index.variable, row, column, width }, rows))
    }
}

impl<'a> Condition<'a> {
    /// The simplest conditions that together say the same, in the order of their evaluation.
    pub(crate) fn parts(self, analysis: &Analysis<'a>) -> Vec<Self> {
        let Self { test, holds } = self;
        let meaning = analysis.unwrap(test);
        match (meaning.parts(), holds) {
            ((Kind::Binary("&&"), parts), true) | ((Kind::Binary("||"), parts), false) => {
                parts.iter().flat_map(|test| Self { test, holds }.parts(analysis)).collect()
            }
            ((Kind::Unary("!"), [test]), _) => Self { test, holds: !holds }.parts(analysis),
            ((Kind::Binary(_), _), _) => vec![Self { test: meaning, holds }],
            _ => vec![self],
        }
    }

    /// The sides of an integer comparison, and the operator that holds between them.
    pub(crate) fn as_comparison(&self) -> Option<(&'a Expression, &'static str, &'a Expression)> {
        let (Kind::Binary(operator), [left, right]) = self.test.parts() else { return None };
        let pairs = [("<", ">="), (">", "<="), ("==", "!=")];
        let mut both_ways = pairs.into_iter().flat_map(|(a, b)| [(a, b), (b, a)]);
        let (written, opposite) = both_ways.find(|(written, _)| written == operator)?;
        // With a NaN, neither a comparison nor its opposite holds.
        let is_ordered =
            [left, right].iter().all(|side| side.ty.is_integer() || side.ty.bytes().is_none());
        is_ordered.then_some((left, if self.holds { written } else { opposite }, right))
    }

    fn as_limit(&self) -> Option<(&'a Expression, Limit<'a>)> {
        let (left, operator, right) = self.as_comparison()?;
        Limit::read(left, operator, right)
    }
}

impl<'a> Analysis<'a> {
    /// Whether one of `steps` sets the variable to a value that is fixed, given `given`.
    pub(super) fn is_defined_by(
        &self,
        id: VariableId,
        steps: &[&Statement],
        given: &[VariableId],
    ) -> bool {
        self.meaning(id).is_some_and(|value| self.is_fixed(value, given))
            && self.usage(id).definition.is_some_and(|it| is_among(it.statement, steps))
    }
}

fn is_among(statement: &Statement, steps: &[&Statement]) -> bool {
    steps.iter().any(|step| std::ptr::eq(*step, statement))
}

fn is_return(statement: &Statement) -> bool {
    matches!(sequence(statement)[..], [only] if matches!(only.kind, StatementKind::Return))
}
