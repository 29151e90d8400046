//! When the iterations of a loop leave each other alone, in variables and in memory.

use warpsmith_extractor::facts::{Carries, Loop};
use warpsmith_extractor::syntax::{Expression, Statement, StatementKind, Storage, VariableId};

use super::{Access, Analysis, CountedLoop, Polynomial, assignment, declared_by, is_loop};
use crate::builtin::Attempt;

/// What some code does first with a variable.
#[derive(Clone, Copy, PartialEq)]
enum First {
    /// It may use the value that the variable had.
    Reads,
    /// It surely replaces that value.
    Sets,
    Neither,
}

/// A loop whose iterations are to run in any order.
pub(crate) struct Reordered<'s, 'a> {
    pub counted: &'s CountedLoop<'a>,
    /// The loop, or a statement around it that nothing will order either.
    pub region: &'a Statement,
    /// The accesses within `region`, less those that the caller takes care of.
    pub accesses: &'s [Access<'a>],
    /// An index that the counter never falls below, or never passes. An iteration may then also
    /// use the element that has the two exchanged.
    pub mirror: Option<VariableId>,
}

impl<'a> Analysis<'a> {
    /// Whether `steps` may use the value that the variable has before them.
    pub(crate) fn is_live_into(&self, id: VariableId, steps: &[&Statement]) -> bool {
        first_in(steps.iter().copied(), id) == First::Reads
    }

    /// The variables that `statement` changes, and that exist outside it.
    pub(crate) fn changed_by(&self, statement: &Statement) -> Vec<VariableId> {
        let own: Vec<_> = statement.statements().into_iter().flat_map(declared_by).collect();
        let is_changed = |id: &VariableId| {
            self.kernel[*id].storage != Storage::Memory
                && self.is_written_in(*id, statement.span)
                && !own.contains(id)
        };
        self.kernel.variable_ids().filter(is_changed).collect()
    }

    /// Whether the loop always takes all its turns. A `continue` only shortens one.
    pub(crate) fn runs_to_its_end(&self, counted: &CountedLoop<'a>) -> bool {
        fn leaves(statement: &Statement) -> bool {
            match statement.kind {
                StatementKind::Break | StatementKind::Return => true,
                _ if is_loop(statement) => super::may_jump_out(statement),
                _ => statement.children().into_iter().any(leaves),
            }
        }
        !leaves(counted.body)
    }

    /// What the extractor found for a loop at the recorded launch.
    pub(crate) fn loop_facts(&self, counted: &CountedLoop<'a>) -> Option<&'a Loop> {
        let lines = self.line(counted.statement)..=self.line(counted.body);
        let name = &self.kernel[counted.counter].name;
        let mut loops = self.facts.loops.iter().filter(|it| it.call_line.is_none());
        loops.find(|it| lines.contains(&it.line) && it.var.as_ref().is_none_or(|it| it == name))
    }

    /// Whether a value is the same throughout `region`.
    pub(crate) fn is_steady(&self, value: &Polynomial, region: &Statement) -> bool {
        let own: Vec<_> = region.statements().into_iter().flat_map(declared_by).collect();
        let varies = |&id: &VariableId| {
            self.meaning(id).is_none() && (own.contains(&id) || self.is_written_in(id, region.span))
        };
        !value.reads_output() && !self.kernel.variable_ids().filter(varies).any(|id| value.uses(id))
    }

    /// Shows that no iteration stores what another uses, and returns what that takes for granted.
    pub(crate) fn require_own_elements(&self, it: &Reordered<'_, 'a>) -> Attempt<Vec<String>> {
        let (line, counter) = (self.line(it.counted.statement), it.counted.counter);
        let loops: Vec<_> =
            it.region.statements().into_iter().filter_map(|it| self.counted_loop(it)).collect();
        let around = loops.iter().filter(|own| own.statement.span.contains(it.counted.body.span));
        let carries: Vec<_> = around.map(|own| Some(self.loop_facts(own)?.carries)).collect();
        let is_confirmed =
            carries.iter().all(|it| matches!(it, Some(Carries::None | Carries::Reduction)));
        let mut assumptions = Vec::new();
        for store in it.accesses.iter().filter(|access| access.is_write) {
            let array = self.array(store.place)?;
            let name = self.array_name(&array);
            for other in it.accesses {
                if self.array(other.place)? != array {
                    continue;
                }
                match self.separation(it, &loops, [store.place, other.place]) {
                    Some(Separation::Proved) => {}
                    Some(Separation::WithinRows) if is_confirmed => assumptions.push(format!(
                        "different values of {} use different elements of {name}, as they do in \
                         the recorded launch",
                        self.kernel[counter].name
                    )),
                    _ => decline!(
                        "an iteration of the loop on line {line} may use what another stores in \
                         {name}"
                    ),
                }
            }
        }
        require!(
            carries.last() != Some(&Some(Carries::Dependence)),
            "each iteration of the loop on line {line} needs the one before"
        );
        assumptions.sort();
        assumptions.dedup();
        Ok(assumptions)
    }

    /// Why two places differ whenever the counter does.
    fn separation(
        &self,
        it: &Reordered<'_, 'a>,
        loops: &[CountedLoop<'a>],
        places: [&'a Expression; 2],
    ) -> Option<Separation> {
        let [store, other] = places.map(|place| self.walk(it, loops, place));
        let (store, other) = (store?, other?);
        if store.step.is_zero() {
            return None;
        }
        let is_flat = store.inner.is_empty() && other.inner.is_empty();
        if store.step != other.step {
            let (first, second) = (store.rest.split(it.mirror?)?, other.rest.split(it.mirror?)?);
            let is_mirrored = first.0 == other.step && second.0 == store.step;
            return (is_flat && is_mirrored && first.1 == second.1)
                .then_some(Separation::WithinRows);
        }
        if store.rest != other.rest {
            // Fields of interleaved records.
            let (gap, step) = (store.rest.distance_from(&other.rest)?, store.step.as_constant()?);
            return (is_flat && gap.checked_rem(step)? != 0).then_some(Separation::Proved);
        }
        let inner: Vec<_> = store.inner.iter().chain(&other.inner).collect();
        if inner.iter().any(|(_, step)| *step == store.step) {
            return None;
        }
        let fills = |counted: &CountedLoop<'a>, step: &Polynomial, whole: &Polynomial| {
            let length = self.terms(counted.limit.bound).times(step);
            self.terms(counted.lower).is_natural(|_| false)
                && !counted.limit.is_inclusive
                && length.as_ref() == Some(whole)
        };
        let is_proved = match &inner[..] {
            [] => store.step.is_never_zero(),
            [(_, first), ..] if store.inner.len() <= 1 && other.inner.len() <= 1 => {
                let is_minor = |(counted, step): &&(CountedLoop<'a>, Polynomial)| {
                    step.is_never_zero() && fills(counted, step, &store.step)
                };
                inner.iter().all(is_minor)
                    || (inner.iter().all(|(_, step)| step == first)
                        && store.step.is_never_zero()
                        && fills(it.counted, &store.step, first))
            }
            _ => false,
        };
        Some(if is_proved { Separation::Proved } else { Separation::WithinRows })
    }

    /// `None` unless the address is linear in the region's counters, and otherwise steady.
    fn walk(
        &self,
        it: &Reordered<'_, 'a>,
        loops: &[CountedLoop<'a>],
        place: &'a Expression,
    ) -> Option<Walk<'a>> {
        let (step, mut rest) = self.location(place)?.split(it.counted.counter)?;
        let mut inner = Vec::new();
        for &own in loops.iter().filter(|own| own.body.span.contains(place.span)) {
            let (own_step, own_rest) = rest.split(own.counter)?;
            rest = own_rest;
            inner.extend((!own_step.is_zero()).then_some((own, own_step)));
        }
        let parts = inner.iter().map(|(_, step)| step).chain([&step, &rest]);
        let is_steady = { parts }.all(|part| self.is_steady(part, it.region));
        is_steady.then_some(Walk { step, inner, rest })
    }
}

enum Separation {
    Proved,
    /// It holds as long as no stride is zero, and no subscript runs into the next row.
    WithinRows,
}

/// An address as `step * counter + rest`, plus a step for each other loop that moves it.
struct Walk<'a> {
    step: Polynomial,
    inner: Vec<(CountedLoop<'a>, Polynomial)>,
    rest: Polynomial,
}

fn first_in<'s>(steps: impl Iterator<Item = &'s Statement>, id: VariableId) -> First {
    steps.map(|step| first(step, id)).find(|it| *it != First::Neither).unwrap_or(First::Neither)
}

fn first(statement: &Statement, id: VariableId) -> First {
    let mentions = |value: &Expression| value.nodes().iter().any(|it| it.as_variable() == Some(id));
    if let Some((_, value)) = assignment(statement).filter(|(target, _)| *target == id) {
        return if mentions(value) { First::Reads } else { First::Sets };
    }
    if let StatementKind::For(parts) = &statement.kind
        && let start @ (First::Reads | First::Sets) = first_in(parts.start.iter(), id)
    {
        return start;
    }
    if statement.own_expressions().into_iter().any(mentions) {
        return First::Reads;
    }
    if let StatementKind::Block(steps) = &statement.kind {
        return first_in(steps.iter(), id);
    }
    let branches: Vec<_> = statement.children().into_iter().map(|it| first(it, id)).collect();
    match (&statement.kind, &branches[..]) {
        _ if branches.contains(&First::Reads) => First::Reads,
        (StatementKind::If { .. }, [First::Sets, First::Sets]) => First::Sets,
        _ => First::Neither,
    }
}
