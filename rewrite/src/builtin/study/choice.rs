//! Loops that look for the least or greatest term, and remember where it was.

use super::{Counted, Study};
use crate::builtin::ir::{Body, Expr, Kind, Op, Stmt, Var};

/// `if (term < best) { best = term; position = counter; … }`, where the first of equal terms wins.
pub(crate) struct Choice {
    /// `<` or `>`, with the better term on its left.
    pub comparison: &'static str,
    pub best: Var,
    pub position: Var,
    /// All that it sets, those two included.
    pub kept: Vec<Var>,
}

impl Study {
    /// The choices of a loop that does not otherwise use what they keep.
    pub(crate) fn choices(&self, counted: &Counted) -> Vec<Choice> {
        let inside = self.footprint(&counted.body);
        let is_private = |choice: &Choice| {
            choice.kept.iter().all(|var| {
                let mentions =
                    counted.body.nodes().into_iter().filter(|it| it.as_var() == Some(var));
                mentions.count() == 1 + usize::from(*var == choice.best)
                    && !inside.declared.contains(var)
                    && inside.written.contains(var)
                    && var.ty.is_number()
                    && var.ty.bytes() >= Some(4)
            })
        };
        let all = counted.body.all().into_iter();
        all.filter_map(|stmt| choice_of(stmt, &counted.counter)).filter(is_private).collect()
    }
}

fn choice_of(stmt: &Stmt, counter: &Var) -> Option<Choice> {
    let Kind::If { test, then, otherwise } = &stmt.kind else { return None };
    let assignments: Vec<(&Var, &Expr)> = then.iter().map(assignment).collect::<Option<_>>()?;
    let (Op::Binary(operator @ ("<" | ">")), [left, right]) = test.parts() else { return None };
    let reversed = if *operator == "<" { ">" } else { "<" };
    let sets = |best: &Expr, term: &Expr| {
        let own = assignments.iter().find(|it| best.as_var() == Some(it.0) && it.1 == term);
        own.map(|it| it.0).filter(|best| best.ty.kind == term.ty.kind)
    };
    let (comparison, best) = match (sets(right, left), sets(left, right)) {
        (Some(best), _) => (*operator, best),
        (_, best) => (reversed, best?),
    };
    let is_position = |(var, value): &&(&Var, &Expr)| {
        value.as_var() == Some(counter) && var.ty.kind == counter.ty.kind
    };
    let (position, _) = assignments.iter().find(is_position).filter(|_| otherwise.is_empty())?;
    let kept = assignments.iter().map(|it| it.0.clone()).collect();
    Some(Choice { comparison, best: best.clone(), position: Var::clone(position), kept })
}

fn assignment(stmt: &Stmt) -> Option<(&Var, &Expr)> {
    let Kind::Eval(expr) = &stmt.kind else { return None };
    let (Op::Assign(None), [target, value]) = expr.parts() else { return None };
    Some((target.as_var()?, value))
}
