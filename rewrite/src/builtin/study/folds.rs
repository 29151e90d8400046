//! The sums, minima, maxima and flags that a loop folds.

use std::collections::BTreeMap;

use warpsmith_extractor::syntax::TypeKind;

use super::{Counted, Study};
use crate::builtin::Attempt;
use crate::builtin::ir::{BOOL, Body, Expr, Fold, Kind, Op, Stmt, Var};

/// A variable into which a loop only folds terms. Of a struct or an array, it does so part by part.
pub(crate) struct Folded {
    pub var: Var,
    /// The variable itself, its fields, or one element that stands for all.
    pub places: Vec<(Expr, Fold)>,
}

pub(crate) fn fold_of_operator(operator: &str) -> Option<Fold> {
    let known = [("+", Fold::Sum), ("&", Fold::And), ("|", Fold::Or), ("^", Fold::Xor)];
    known.into_iter().find(|(own, _)| *own == operator).map(|(_, fold)| fold)
}

pub(crate) fn fold_of_call(name: &str) -> Option<Fold> {
    match name {
        "max" | "fmax" | "fmaxf" | "umax" => Some(Fold::Max),
        "min" | "fmin" | "fminf" | "umin" => Some(Fold::Min),
        _ => None,
    }
}

/// What `test ? yes : no` is, if it picks the larger or the smaller of the two.
pub(crate) fn chosen_extreme(test: &Expr, yes: &Expr, no: &Expr) -> Option<Fold> {
    let (Op::Binary(operator @ ("<" | "<=" | ">" | ">=")), [left, right]) = test.parts() else {
        return None;
    };
    let is_in_order = (left, right) == (yes, no);
    let fold = if is_in_order == operator.starts_with('>') { Fold::Max } else { Fold::Min };
    (is_in_order || (right, left) == (yes, no)).then_some(fold)
}

impl Study {
    /// The variables that a loop's body changes, if each is a number into which it only folds terms.
    pub(crate) fn folds(&self, counted: &Counted) -> Attempt<BTreeMap<Var, Fold>> {
        let whole = |Folded { var, places }| match var.ty.is_number() {
            true => Ok((var, places[0].1)),
            false => Err(carries(counted, &var)),
        };
        self.folded(counted, &[])?.into_iter().map(whole).collect()
    }

    /// The same for variables of any type, but for those that are `left_out`.
    pub(crate) fn folded(&self, counted: &Counted, left_out: &[Var]) -> Attempt<Vec<Folded>> {
        let inside = self.footprint(&counted.body);
        let mut carried = Vec::from_iter(inside.carried().filter(|var| !left_out.contains(var)));
        let nodes = counted.body.nodes();
        carried.sort_by_key(|var| nodes.iter().position(|it| it.as_var() == Some(var)));
        carried
            .into_iter()
            .map(|var| folded(counted, var).ok_or_else(|| carries(counted, var)))
            .collect()
    }
}

fn carries(counted: &Counted, var: &Var) -> String {
    format!("the loop on line {} carries {} from turn to turn", counted.line, var.name)
}

fn folded(counted: &Counted, var: &Var) -> Option<Folded> {
    let (mut places, mut named): (Vec<(Expr, Fold)>, usize) = (Vec::new(), 0);
    for stmt in counted.body.all() {
        let Some((place, fold, count)) = fold_step(stmt) else { continue };
        if !is_foldable_part(place, var) {
            continue;
        }
        named += count;
        match places.iter().find(|(known, _)| known == place || place.op == Op::Index) {
            Some((_, known)) => (*known == fold).then_some(())?,
            None => places.push((place.clone(), fold)),
        }
    }
    let mentions = counted.body.nodes().iter().filter(|it| it.as_var() == Some(var)).count();
    (named == mentions && named > 0).then(|| Folded { var: var.clone(), places })
}

fn is_foldable_part(place: &Expr, var: &Var) -> bool {
    let is_part = match place.parts() {
        (Op::Var(own), _) => own == var,
        (Op::Member(_), [whole]) => {
            whole.as_var() == Some(var) && !whole.ty.name.starts_with("union") && !var.is_pointer()
        }
        (Op::Index, [whole, _]) => {
            whole.as_var() == Some(var)
                && matches!(var.ty.kind, TypeKind::Array { length: Some(_) })
        }
        _ => false,
    };
    is_part && (place.ty.is_number() && place.ty.bytes() >= Some(4) || place.ty == *BOOL)
}

/// Where and how a statement folds a term, and how often it names that place to do so.
fn fold_step(stmt: &Stmt) -> Option<(&Expr, Fold, usize)> {
    let (place, fold, count) = match &stmt.kind {
        Kind::Eval(expr) => {
            let place = expr.args.first()?;
            let (fold, count) = fold_of_update(expr, place)?;
            (place, fold, count)
        }
        // `if (term > most) most = term;`
        Kind::If { test, then, otherwise } if otherwise.is_empty() => {
            let [Stmt { kind: Kind::Eval(assignment), .. }] = &then[..] else { return None };
            let (Op::Assign(None), [place, term]) = assignment.parts() else { return None };
            (place, chosen_extreme(test, term, place)?, 2)
        }
        _ => return None,
    };
    (place.ty != *BOOL || matches!(fold, Fold::And | Fold::Or)).then_some((place, fold, count))
}

fn fold_of_update(update: &Expr, place: &Expr) -> Option<(Fold, usize)> {
    let value = match update.parts() {
        (Op::Increment { .. }, _) => return Some((Fold::Sum, 1)),
        // A sum of fractions that is kept in an integer depends on their order.
        (Op::Assign(_), [_, term]) if place.ty.is_integer() && !term.ty.is_integer() => {
            return None;
        }
        (Op::Assign(Some("-")), _) => return Some((Fold::Sum, 1)),
        (Op::Assign(Some(operator)), _) => return Some((fold_of_operator(operator)?, 1)),
        (Op::Assign(None), [_, value]) => value,
        _ => return None,
    };
    let fold = match value.parts() {
        _ if place.ty == *BOOL && value.to_string() == "true" => return Some((Fold::Or, 1)),
        _ if place.ty == *BOOL && value.to_string() == "false" => return Some((Fold::And, 1)),
        (Op::Binary("-"), [own, _]) if own == place => Fold::Sum,
        (Op::Binary(operator), _) if value.chain(operator).contains(&place) => {
            fold_of_operator(operator)?
        }
        (Op::Call(name, _), [_, _, sum]) if name.starts_with("fma") && sum == place => Fold::Sum,
        (Op::Call(name, _), args) if args.contains(place) => fold_of_call(name)?,
        (Op::Conditional, [test, yes, no]) if yes == place || no == place => {
            return Some((chosen_extreme(test, yes, no)?, 3));
        }
        _ => return None,
    };
    Some((fold, 2))
}
