//! Integer expressions as sums of products, so that two spellings of one index compare equal.

use std::collections::BTreeMap;

use warpsmith_extractor::syntax::TypeKind;

use super::Study;
use crate::builtin::ir::{Expr, Op, Space, Var};

const MAX_TERMS: usize = 64;

/// Each product of atoms, with its factor. An atom is what is neither a sum nor a product.
#[derive(Debug, Clone, Default, PartialEq)]
pub(crate) struct Polynomial(pub BTreeMap<Vec<Atom>, i64>);

#[derive(Debug, Clone)]
pub(crate) struct Atom {
    key: (String, Vec<Var>),
    pub expr: Expr,
}

impl PartialEq for Atom {
    fn eq(&self, other: &Self) -> bool {
        self.key == other.key
    }
}

impl Eq for Atom {}

impl PartialOrd for Atom {
    fn partial_cmp(&self, other: &Self) -> Option<std::cmp::Ordering> {
        Some(self.cmp(other))
    }
}

impl Ord for Atom {
    fn cmp(&self, other: &Self) -> std::cmp::Ordering {
        self.key.cmp(&other.key)
    }
}

impl Polynomial {
    pub(crate) fn constant(value: i64) -> Self {
        Self::default().plus(&Self([(Vec::new(), 1)].into()), value)
    }

    fn atom(expr: &Expr) -> Self {
        let ops: Vec<String> = expr.nodes().into_iter().map(op_name).collect();
        let key = (ops.join(" "), expr.vars().cloned().collect());
        Self([(vec![Atom { key, expr: expr.clone() }], 1)].into())
    }

    /// `self + factor * other`
    pub(crate) fn plus(mut self, other: &Self, factor: i64) -> Self {
        for (product, own) in &other.0 {
            let sum = self.0.entry(product.clone()).or_default();
            *sum = sum.wrapping_add(own.wrapping_mul(factor));
        }
        self.0.retain(|_, factor| *factor != 0);
        self
    }

    pub(crate) fn times(&self, other: &Self) -> Self {
        let mut sum = Self::default();
        for (left, factor) in &self.0 {
            for (right, own) in &other.0 {
                let mut product = [left.clone(), right.clone()].concat();
                product.sort();
                sum = sum.plus(&Self([(product, *own)].into()), *factor);
            }
        }
        sum
    }

    pub(crate) fn as_constant(&self) -> Option<i64> {
        let is_constant = self.0.keys().all(Vec::is_empty);
        is_constant.then(|| self.0.values().sum())
    }

    pub(crate) fn atoms(&self) -> impl Iterator<Item = &Expr> {
        self.0.keys().flatten().map(|atom| &atom.expr)
    }
}

fn op_name(node: &Expr) -> String {
    match &node.op {
        Op::Var(var) => var.name.clone(),
        op => format!("{op:?}"),
    }
}

impl Study {
    /// With variables replaced by their definitions, and this build's constants by their values.
    pub(crate) fn polynomial(&self, expr: &Expr) -> Polynomial {
        let expr = self.unwrapped(expr);
        let of = |part| self.polynomial(part);
        let sum = match expr.parts() {
            _ if !expr.ty.is_integer() => return Polynomial::atom(expr),
            (Op::Int(value), _) => Polynomial::constant(*value),
            (Op::Var(var), _) if var.space == Space::Constant => {
                var.value.map_or_else(|| Polynomial::atom(expr), Polynomial::constant)
            }
            (Op::Unary("-"), [inner]) => Polynomial::default().plus(&of(inner), -1),
            (Op::Binary("+"), [a, b]) => of(a).plus(&of(b), 1),
            (Op::Binary("-"), [a, b]) => of(a).plus(&of(b), -1),
            (Op::Binary("*"), [a, b]) => of(a).times(&of(b)),
            (Op::Call(name, _), [a, b]) if name.ends_with("mul24") => of(a).times(&of(b)),
            (Op::Binary(operator), [a, b]) => match (of(a).as_constant(), of(b).as_constant()) {
                (Some(a), Some(b)) if let Some(value) = super::apply(operator, a, b) => {
                    Polynomial::constant(value)
                }
                (_, Some(shift @ 0..31)) if *operator == "<<" => {
                    of(a).times(&Polynomial::constant(1 << shift))
                }
                _ => Polynomial::atom(expr),
            },
            _ => Polynomial::atom(expr),
        };
        if sum.0.len() > MAX_TERMS { Polynomial::atom(expr) } else { sum }
    }

    /// By how much `sum` grows with `name`, a variable or a builtin. `None` if not by a fixed amount.
    pub(crate) fn slope(&self, sum: &Polynomial, name: &Expr) -> Option<Polynomial> {
        let mut slope = Polynomial::default();
        for (product, &factor) in &sum.0 {
            let (own, rest): (Vec<_>, Vec<_>) =
                product.iter().cloned().partition(|it| it.expr == *name);
            if own.len() > 1 || rest.iter().any(|atom| self.sources(&atom.expr).contains(&name)) {
                return None;
            }
            if own.len() == 1 {
                slope = slope.plus(&Polynomial([(rest, factor)].into()), 1);
            }
        }
        Some(slope)
    }

    /// The subscripts that lead from a place's root to the element that holds it, outermost first.
    pub(crate) fn subscripts(&self, place: &Expr) -> Option<Vec<Polynomial>> {
        match place.parts() {
            (Op::Var(var), _) if !var.is_reference() => Some(Vec::new()),
            (Op::Member(_), [whole]) => self.subscripts(whole),
            (Op::Index, [field, _]) if matches!(field.op, Op::Member(_)) && field.ty.is_array() => {
                self.subscripts(field)
            }
            (Op::Index | Op::Deref, [pointer, index @ ..]) => {
                let mut subscripts = self.subscripts_through(pointer)?;
                let last = subscripts.pop()?;
                subscripts
                    .push(index.iter().fold(last, |sum, it| sum.plus(&self.polynomial(it), 1)));
                Some(subscripts)
            }
            _ => None,
        }
    }

    /// Whether a parameter led into the buffer of an earlier one, but to another place.
    fn is_offset_in_root(&self, pointer: &Var) -> bool {
        let Some((buffer, offset, _)) = self.recorded_pointer(pointer) else { return false };
        let mut all =
            self.kernel.setting.parameters.iter().filter_map(|it| self.recorded_pointer(it));
        all.find(|it| it.0 == buffer).is_some_and(|first| first.1 != offset)
    }

    /// Those of the element that a pointer points to, or that an array starts with.
    fn subscripts_through(&self, pointer: &Expr) -> Option<Vec<Polynomial>> {
        match pointer.parts() {
            _ if pointer.ty.is_array() => {
                Some([self.subscripts(pointer)?, vec![Polynomial::default()]].concat())
            }
            (Op::Var(var), _) => match self.stable_definition(var) {
                Some(value) => self.subscripts_through(value),
                // A pointer that moves stands for its own offset.
                None if self.is_changed(var) || var.space == Space::Register => {
                    Some(vec![Polynomial::atom(pointer)])
                }
                None if self.is_offset_in_root(var) => Some(vec![Polynomial::atom(pointer)]),
                None => Some(vec![Polynomial::default()]),
            },
            (Op::AddressOf, [place]) if place.op == Op::Index => self.subscripts(place),
            (Op::Binary(operator @ ("+" | "-")), [base, offset]) if offset.ty.is_integer() => {
                let mut subscripts = self.subscripts_through(base)?;
                let last = subscripts.pop()?;
                subscripts.push(
                    last.plus(&self.polynomial(offset), if *operator == "+" { 1 } else { -1 }),
                );
                Some(subscripts)
            }
            _ if pointer.ty.kind == TypeKind::Pointer => Some(vec![Polynomial::atom(pointer)]),
            _ => None,
        }
    }
}
