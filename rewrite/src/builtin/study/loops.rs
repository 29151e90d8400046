//! Loops that count up.

use super::{Footprint, Point, Study};
use crate::builtin::ir::{Effects, Expr, Kind, Op, Stmt, Var};

/// `for (counter = first; counter < bound; counter += step)`, where the body changes none of these.
#[derive(Clone)]
pub(crate) struct Counted {
    pub counter: Var,
    pub first: Expr,
    pub test: Expr,
    /// One more than the last value.
    pub bound: Expr,
    pub step: Expr,
    pub body: Vec<Stmt>,
    pub line: u32,
}

impl Study {
    pub(crate) fn counted(&self, stmt: &Stmt) -> Option<Counted> {
        let Kind::For { start, test: Some(test), step: Some(step), body } = &stmt.kind else {
            return None;
        };
        let [Stmt { kind: Kind::Declare(counter, Some(first)), .. }] = &start[..] else {
            return None;
        };
        let is_counter = |it: &Expr| it.as_var() == Some(counter);
        let is_by_one = matches!(step.op, Op::Increment { by: 1, .. });
        let bound_of = |test: &Expr| match test.parts() {
            (Op::Binary("<"), [own, bound]) | (Op::Binary(">"), [bound, own])
                if is_counter(own) =>
            {
                Some(bound.clone())
            }
            (Op::Binary("!="), [own, end]) if is_counter(own) && is_by_one && first.is_zero() => {
                Some(end.clone())
            }
            (Op::Binary("<="), [own, last]) if is_counter(own) => Some(last.clone() + 1),
            _ => None,
        };
        let bounds: Vec<Expr> =
            test.chain("&&").into_iter().map(bound_of).collect::<Option<_>>()?;
        // A later bound may be read only where the first holds.
        let is_plain_bound =
            |it: &Expr| it.ty.kind == counter.ty.kind && self.footprint_of(it).accesses.is_empty();
        (bounds.len() == 1 || bounds.iter().all(is_plain_bound)).then_some(())?;
        let least = |a, b| Expr::call("min", Effects::empty(), vec![a, b], &counter.ty);
        let bound = bounds.into_iter().reduce(least)?;
        let step = match step.parts() {
            (Op::Increment { by: 1, .. }, [own]) if is_counter(own) => Expr::int(1),
            (Op::Assign(Some("+")), [own, step]) if is_counter(own) => step.clone(),
            (Op::Assign(None), [own, sum]) if is_counter(own) => match sum.parts() {
                (Op::Binary("+"), [again, step]) if is_counter(again) => step.clone(),
                _ => return None,
            },
            _ => return None,
        };
        let inside = self.footprint(stmt.alone());
        let is_fixed = self.is_invariant(&bound, &inside) && self.is_invariant(&step, &inside);
        let is_plain =
            counter.ty.is_index() && self.counters.contains(counter) && bound.ty.is_integer();
        // A step that skips values of the counter could skip the end too.
        let is_unequal = test.chain("&&").iter().any(|it| it.op == Op::Binary("!="));
        let test =
            &if is_unequal { Expr::from(counter).binary("<", bound.clone()) } else { test.clone() };
        let (counter, first, test, body) =
            (counter.clone(), first.clone(), test.clone(), body.clone());
        (is_fixed && is_plain).then_some(Counted {
            counter,
            first,
            test,
            bound,
            step,
            body,
            line: stmt.line,
        })
    }

    /// The same, but without the parts of its test that do not name the counter, as in `k < n && found < most`.
    pub(crate) fn range_of(&self, stmt: &Stmt) -> Option<Counted> {
        let mut plain = stmt.clone();
        let Kind::For { start, test: Some(test), .. } = &mut plain.kind else { return None };
        let counter = start.first()?.declared()?;
        let ends = test.chain("&&").into_iter().filter(|it| it.vars().any(|var| var == counter));
        *test = ends.cloned().reduce(|all, next| all.binary("&&", next))?;
        self.counted(&plain)
    }

    /// Whether `expr` has one value all through the code of `inside`.
    pub(crate) fn is_invariant(&self, expr: &Expr, inside: &Footprint<'_>) -> bool {
        let own = self.footprint_of(expr);
        let is_unchanged = |var: &Var| match inside.declared.contains(var) {
            true => self.definition(var).is_some_and(|value| self.is_invariant(value, inside)),
            false => !inside.written.contains(var),
        };
        let is_overwritten = inside.has(Effects::BARRIER)
            || inside
                .stores()
                .any(|it| own.accesses.iter().any(|read| read.root.may_overlap(&it.root)));
        let only_reads =
            own.written.is_empty() && own.effects.is_empty() && own.stores().next().is_none();
        expr.vars().all(is_unchanged) && (self.is_repeatable(expr) || only_reads && !is_overwritten)
    }

    /// Whether `place` is one place all through the code of `inside`, whatever it holds.
    pub(crate) fn has_fixed_address(&self, place: &Expr, inside: &Footprint<'_>) -> bool {
        let Some((whole, indices)) = place.args.split_first() else { return true };
        let is_part = matches!(place.op, Op::Member(_)) || whole.ty.is_array();
        indices.iter().all(|index| self.is_invariant(index, inside))
            && if is_part {
                self.has_fixed_address(whole, inside)
            } else {
                self.is_invariant(whole, inside)
            }
    }

    pub(crate) fn trips(&self, counted: &Counted, point: &Point) -> Option<i64> {
        let [first, bound, step] =
            [&counted.first, &counted.bound, &counted.step].map(|it| self.value(it, point));
        ((bound? - first?).max(0) + step? - 1).checked_div(step?)
    }
}
