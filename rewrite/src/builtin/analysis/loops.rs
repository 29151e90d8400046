//! Counted loops, and the statements that fold values into an accumulator.

use warpsmith_extractor::syntax::{
    Expression, ExpressionKind as Kind, Statement, StatementKind, VariableId,
};

use super::variables::{assignment, has_effect};
use super::{Analysis, sequence};

/// `for (counter = lower; counter < limit; counter++)`, where the body changes none of the three.
#[derive(Clone, Copy)]
pub(crate) struct CountedLoop<'a> {
    pub statement: &'a Statement,
    pub counter: VariableId,
    pub lower: &'a Expression,
    pub limit: Limit<'a>,
    pub body: &'a Statement,
}

/// The right half of `x < bound` or `x <= bound`.
#[derive(Clone, Copy)]
pub(crate) struct Limit<'a> {
    pub bound: &'a Expression,
    pub is_inclusive: bool,
}

impl<'a> Limit<'a> {
    /// Reads `left operator right` as an upper limit on one of its sides.
    pub(super) fn read(
        left: &'a Expression,
        operator: &str,
        right: &'a Expression,
    ) -> Option<(&'a Expression, Self)> {
        let (limited, bound) = match operator {
            "<" | "<=" => (left, right),
            ">" | ">=" => (right, left),
            _ => return None,
        };
        let is_inclusive = operator.ends_with('=');
        let is_enumerator = matches!(bound.kind, Kind::Variable(_)) && !bound.ty.is_number();
        (bound.ty.is_integer() || is_enumerator).then_some((limited, Self { bound, is_inclusive }))
    }
}

/// A statement that folds `terms` into `target`.
pub(crate) struct Update<'a> {
    pub target: &'a Expression,
    pub combine: Combine<'a>,
    pub terms: Vec<&'a Expression>,
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Combine<'a> {
    Add,
    /// A minimum or maximum, by the name of its function.
    Extreme(&'a str),
    /// `if (term > target) target = term;`, by the operator with the term on its left.
    Select(&'static str),
}

impl<'a> Analysis<'a> {
    pub(crate) fn counted_loop(&self, statement: &'a Statement) -> Option<CountedLoop<'a>> {
        let StatementKind::For(parts) = &statement.kind else { return None };
        let (counter, lower) = assignment(parts.start.as_ref()?)?;
        let is_counter = |node: &Expression| node.as_variable() == Some(counter);
        let is_one = |node: &Expression| node.kind == Kind::Integer { value: 1, macro_site: None };
        let steps_by_one = match parts.step.as_ref()?.parts() {
            (Kind::Increment(1), [target]) => is_counter(target),
            (Kind::Assign(Some("+")), [target, step]) => is_counter(target) && is_one(step),
            (Kind::Assign(None), [target, sum]) => match sum.parts() {
                (Kind::Binary("+"), [a, b]) => is_counter(target) && is_counter(a) && is_one(b),
                _ => false,
            },
            _ => false,
        };
        let (Kind::Binary(operator), [left, right]) = parts.condition.as_ref()?.parts() else {
            return None;
        };
        // A loop that starts beyond an `!=` limit overflows, so a working one means `<`.
        let (limited, limit) =
            Limit::read(left, if *operator == "!=" { "<" } else { operator }, right)?;
        let is_counted = steps_by_one
            && is_counter(limited)
            && self.kernel[counter].ty.is_index()
            && !self.is_written_in(counter, parts.body.span)
            && lower.ty.is_integer()
            && [lower, limit.bound].iter().all(|bound| self.is_invariant(bound, statement));
        is_counted.then_some(CountedLoop { statement, counter, lower, limit, body: &parts.body })
    }

    /// Whether `expression` could be evaluated before `statement`, with the value it has within.
    pub(crate) fn is_invariant(&self, expression: &'a Expression, statement: &Statement) -> bool {
        let declared: Vec<_> =
            statement.statements().into_iter().flat_map(super::declared_by).collect();
        self.reads_only_inputs(expression)
            && expression.nodes().iter().all(|node| match node.kind {
                Kind::Variable(id) => {
                    !declared.contains(&id) && !self.is_written_in(id, statement.span)
                }
                _ => !has_effect(node),
            })
    }

    /// Whether the loop runs at least once at every size.
    pub(super) fn always_runs(&self, counted: &CountedLoop<'a>) -> bool {
        let is_constant = |bound| {
            let is_variable =
                |id: VariableId| self.kernel[id].declarator.is_some() && self.meaning(id).is_none();
            !self.expand(bound, &[]).iter().filter_map(|node| node.as_variable()).any(is_variable)
        };
        is_constant(counted.lower)
            && is_constant(counted.limit.bound)
            && self.trip_count(counted).is_some_and(|trips| trips > 0)
    }

    /// At the recorded launch.
    pub(crate) fn trip_count(&self, counted: &CountedLoop<'a>) -> Option<i64> {
        self.recorded_count(counted.limit)?.checked_sub(self.recorded_value(counted.lower)?)
    }

    /// How many values from zero on are within `limit`, at the recorded launch.
    pub(crate) fn recorded_count(&self, limit: Limit<'a>) -> Option<i64> {
        self.recorded_value(limit.bound)?.checked_add(limit.is_inclusive.into())
    }

    pub(crate) fn update(&self, statement: &'a Statement) -> Option<Update<'a>> {
        if let StatementKind::If { condition, then, otherwise: None } = &statement.kind
            && let [Statement { kind: StatementKind::Expression(assignment), .. }] =
                sequence(then)[..]
            && let (Kind::Assign(None), [target, term]) = assignment.parts()
        {
            return self.selection(condition, target, term);
        }
        let StatementKind::Expression(expression) = &statement.kind else { return None };
        let (target, combine, terms) = match expression.parts() {
            (Kind::Increment(_), [target]) => (target, Combine::Add, vec![]),
            (Kind::Assign(Some("+" | "-")), [target, term]) => (target, Combine::Add, vec![term]),
            (Kind::Assign(None), [target, value]) => {
                if let (Kind::Conditional, [condition, term, kept]) = value.parts() {
                    let keeps_target = self.key(kept) == self.key(target);
                    return self.selection(condition, target, term).filter(|_| keeps_target);
                }
                let (combine, terms) = self.folded_terms(value, &self.key(target))?;
                (target, combine, terms)
            }
            _ => return None,
        };
        Some(Update { target, combine, terms })
    }

    /// A NaN fails the comparison and is passed over, wherever it comes in the order.
    fn selection(
        &self,
        condition: &'a Expression,
        target: &'a Expression,
        term: &'a Expression,
    ) -> Option<Update<'a>> {
        let (Kind::Binary(operator), [left, right]) = condition.parts() else { return None };
        let sides = [left, right].map(|side| self.key(side));
        let is_larger = match *operator {
            ">" | ">=" => true,
            "<" | "<=" => false,
            _ => return None,
        };
        let takes_larger = if sides == [self.key(term), self.key(target)] {
            is_larger
        } else {
            (sides == [self.key(target), self.key(term)]).then_some(!is_larger)?
        };
        let combine = Combine::Select(if takes_larger { ">" } else { "<" });
        let is_plain = term.ty == target.ty && !term.nodes().into_iter().any(has_effect);
        is_plain.then(|| Update { target, combine, terms: vec![term] })
    }

    fn folded_terms(
        &self,
        value: &'a Expression,
        target: &str,
    ) -> Option<(Combine<'a>, Vec<&'a Expression>)> {
        if self.key(value) == target {
            return Some((Combine::Add, Vec::new()));
        }
        let sum = |rest: &'a Expression, added: &[&'a Expression]| match self
            .folded_terms(rest, target)?
        {
            (Combine::Add, terms) => Some((Combine::Add, [&terms, added].concat())),
            _ => None,
        };
        match value.parts() {
            (Kind::Binary("+"), [a, b]) => sum(a, &[b]).or_else(|| sum(b, &[a])),
            (Kind::Binary("-"), [a, b]) => sum(a, &[b]),
            (Kind::Call { name, .. }, [a, b, c])
                if ["fma", "fmaf", "__fmaf_rn"].contains(&&**name) =>
            {
                sum(c, &[a, b])
            }
            (Kind::Call { name, .. }, [a, b])
                if ["min", "max", "fmin", "fmax", "fminf", "fmaxf"].contains(&&**name) =>
            {
                let (_, term) =
                    [(a, b), (b, a)].into_iter().find(|(own, _)| self.key(own) == target)?;
                Some((Combine::Extreme(name), vec![term]))
            }
            _ => None,
        }
    }
}
