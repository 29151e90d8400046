//! Array elements that a loop keeps updating, and the stretch over which a register can hold each.

use std::collections::BTreeSet;

use warpsmith_extractor::syntax::{
    Builtin, Expression, ExpressionKind as Kind, Span, Statement, StatementKind, Storage,
};

use super::{Access, Analysis, CountedLoop, is_loop, may_jump_out, sequence};
use crate::builtin::Attempt;

pub(crate) struct Cell<'a> {
    /// The occurrence whose text is used for the load and the store.
    pub place: &'a Expression,
    pub occurrences: Vec<&'a Expression>,
    /// The first and last of the statements around the loop that use the register.
    pub first: usize,
    pub last: usize,
    pub start: Start<'a>,
    /// The original touches the element only if all of these loops run at least once.
    pub needs_trips: Vec<CountedLoop<'a>>,
}

/// What the first statement does to the element.
#[derive(Clone, Copy)]
pub(crate) enum Start<'a> {
    /// `cell = value;`
    Assigned(&'a Expression),
    /// `cell *= value;`, with any operator.
    Updated(&'static str, &'a Expression),
    Other,
}

impl<'a> Analysis<'a> {
    /// For each element that the loop `steps[position]` stores, its cell or why it has none.
    pub(crate) fn cells(&self, steps: &[&'a Statement], position: usize) -> Vec<Attempt<Cell<'a>>> {
        let mut seen = BTreeSet::new();
        let stores = self.accesses(steps[position]).into_iter().filter(|access| access.is_write);
        let distinct = stores.filter(|store| seen.insert(self.key(store.place)));
        distinct.map(|store| self.cell(steps, position, store.place)).collect()
    }

    fn cell(
        &self,
        steps: &[&'a Statement],
        position: usize,
        place: &'a Expression,
    ) -> Attempt<Cell<'a>> {
        let array = self.array(place)?;
        let (name, line) = (self.array_name(&array), self.line(steps[position]));
        require!(self.kernel[array.variable].storage != Storage::Local, "{name} is a local array");
        require!(
            self.is_invariant_address(place, steps[position]),
            "the loop on line {line} stores to a different element of {name} in each iteration"
        );
        require!(place.ty.bytes().is_some(), "the elements of {name} are not numbers");
        require!(self.is_per_thread(place), "several threads may update one element of {name}");

        let key = self.key(place);
        let is_cell = |access: &Access<'a>| self.key(access.place) == key;
        let require_passable = |step: &'a Statement| -> Attempt<()> {
            self.require_no_side_effects(step)?;
            require!(!may_jump_out(step), "the loop on line {line} can end the thread early");
            require!(step.is_exact, "a macro writes the statement on line {}", self.line(step));
            require!(self.is_invariant_address(place, step), "the index of {name} changes");
            for access in self.accesses(step).iter().filter(|access| !is_cell(access)) {
                require!(
                    self.array(access.place)? != array,
                    "the loop on line {line} also uses other elements of {name}, which it writes"
                );
            }
            Ok(())
        };
        require_passable(steps[position])?;
        let is_passable = |at: &usize| require_passable(steps[*at]).is_ok();
        let uses_cell = |at: &usize| self.accesses(steps[*at]).iter().any(is_cell);
        let farthest =
            |range: Vec<usize>| range.into_iter().take_while(is_passable).filter(uses_cell).last();
        let first = farthest((0..position).rev().collect()).unwrap_or(position);
        let last = farthest((position + 1..steps.len()).collect()).unwrap_or(position);

        let region = &steps[first..=last];
        let accesses: Vec<_> =
            region.iter().flat_map(|step| self.accesses(step)).filter(is_cell).collect();
        let needs_trips = if accesses.iter().any(|access| !access.is_conditional) {
            Vec::new()
        } else {
            let bounds_hold = |counted: &CountedLoop<'a>| {
                let bounds = [counted.lower, counted.limit.bound];
                region.iter().all(|step| bounds.iter().all(|bound| self.is_invariant(bound, step)))
            };
            let loops =
                self.loops_reaching(steps[position], &key).filter(|it| it.iter().all(bounds_hold));
            loops.ok_or_else(|| format!("the loop on line {line} does not always use {name}"))?
        };
        let start = self.start(steps[first], &key);
        let occurrences = accesses.iter().map(|access| access.place).collect();
        Ok(Cell { place, occurrences, first, last, start, needs_trips })
    }

    fn is_invariant_address(&self, place: &'a Expression, statement: &Statement) -> bool {
        match place.parts() {
            (Kind::Index | Kind::Dereference | Kind::Member(_), operands) => {
                operands.iter().all(|it| {
                    let is_part_of_address =
                        it.ty.is_array() || matches!(place.kind, Kind::Member(_));
                    if is_part_of_address {
                        self.is_invariant_address(it, statement)
                    } else {
                        self.is_invariant(it, statement)
                    }
                })
            }
            _ => self.is_invariant(place, statement),
        }
    }

    /// Whether the address involves every axis by which the kernel tells its threads apart.
    fn is_per_thread(&self, place: &'a Expression) -> bool {
        let axis = |node: &Expression| match node.kind {
            Kind::Builtin(Builtin::ThreadIdx | Builtin::BlockIdx, axis) => Some(axis),
            _ => None,
        };
        let mut seen = BTreeSet::new();
        let mut sources = place.nodes();
        let mut axes = BTreeSet::new();
        while let Some(node) = sources.pop() {
            axes.extend(axis(node));
            if let Some(id) = node.as_variable().filter(|&id| seen.insert(id)) {
                sources.extend(self.usage(id).values.iter().flat_map(|value| value.nodes()));
            }
        }
        let mut used = self.kernel.body.expressions().into_iter().filter_map(axis);
        !axes.is_empty() && used.all(|axis| axes.contains(&axis))
    }

    /// The nested loops that, if they all run, are sure to use the element with this key.
    fn loops_reaching(&self, statement: &'a Statement, key: &str) -> Option<Vec<CountedLoop<'a>>> {
        let counted = self.counted_loop(statement).filter(|counted| !may_jump_out(counted.body))?;
        let is_sure = |access: &Access<'a>| !access.is_conditional && self.key(access.place) == key;
        let mut loops = if self.accesses(counted.body).iter().any(is_sure) {
            Vec::new()
        } else {
            let inner = sequence(counted.body).into_iter().filter(|it| is_loop(it));
            inner.into_iter().find_map(|inner| self.loops_reaching(inner, key))?
        };
        if !self.always_runs(&counted) {
            loops.insert(0, counted);
        }
        Some(loops)
    }

    fn start(&self, statement: &'a Statement, key: &str) -> Start<'a> {
        let StatementKind::Expression(expression) = &statement.kind else { return Start::Other };
        let (Kind::Assign(operator), [target, value]) = expression.parts() else {
            return Start::Other;
        };
        let is_plain = self.key(target) == key
            && value.is_exact
            && Span { start: target.span.end, ..expression.span }.contains(value.span)
            && self.accesses_in(value).iter().all(|access| self.key(access.place) != key);
        match operator {
            _ if !is_plain => Start::Other,
            None => Start::Assigned(value),
            Some(operator) => Start::Updated(operator, value),
        }
    }
}
