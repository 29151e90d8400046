//! Values in the recorded launch. They say what is worth doing, and prove nothing.

use std::collections::{BTreeMap, BTreeSet};

use warpsmith_extractor::syntax::TypeKind;
use warpsmith_syntax::Operation;

use super::polynomial::Atom;
use super::{Polynomial, Study};
use crate::builtin::ir::{Body, Builtin, Expr, Op, Var};

/// One thread, and values for some variables. Other loop counters have their first value.
#[derive(Debug, Clone, Default)]
pub(crate) struct Point {
    pub thread: [i64; 3],
    pub block: [i64; 3],
    pub given: BTreeMap<Var, i64>,
}

impl Point {
    pub(crate) fn with(mut self, var: &Var, value: i64) -> Self {
        self.given.insert(var.clone(), value);
        self
    }
}

pub(crate) fn apply(operator: &str, left: i64, right: i64) -> Option<i64> {
    Operation::binary(operator)?.of_integers(left, right)
}

impl Study {
    pub(crate) fn grid(&self) -> [i64; 3] {
        self.kernel.grid.each_ref().map(|size| self.recorded(size).unwrap_or(1).max(1))
    }

    pub(crate) fn block(&self) -> [i64; 3] {
        self.kernel.block.each_ref().map(|size| self.recorded(size).unwrap_or(1).max(1))
    }

    /// A thread that is on no edge of its block or of the grid.
    pub(crate) fn typical(&self) -> Point {
        let inside = |size: i64| size / 3;
        Point {
            thread: self.block().map(inside),
            block: self.grid().map(inside),
            ..Point::default()
        }
    }

    /// Whether a launch can be written in terms of `expr`.
    pub(crate) fn is_known_to_host(&self, expr: &Expr) -> bool {
        expr.nodes().into_iter().all(|node| match &node.op {
            Op::Var(var) => !self.is_changed(var) && var.value.is_some(),
            op => matches!(op, Op::Int(_) | Op::Binary("+" | "-" | "*" | "/")),
        })
    }

    /// The value in the first thread.
    pub(crate) fn recorded(&self, expr: &Expr) -> Option<i64> {
        self.value(expr, &Point::default())
    }

    /// Those that an expression of the new constants may get from the tuner, each once.
    pub(crate) fn tuned_values(&self, expr: &Expr) -> Option<Vec<i64>> {
        let mut expr = expr.clone();
        expr.replace(&mut |node| self.kernel.formula_of(node.as_var()?).cloned());
        let mut points = vec![Point::default()];
        for var in expr.vars() {
            let values = self.kernel.values_of(var)?;
            let with_each = |point: &Point| {
                Vec::from_iter(values.iter().map(|&it| point.clone().with(var, it)))
            };
            points = points.iter().flat_map(with_each).collect();
        }
        let values: Option<BTreeSet<i64>> = points.iter().map(|it| self.value(&expr, it)).collect();
        Some(Vec::from_iter(values?))
    }

    pub(crate) fn value(&self, expr: &Expr, point: &Point) -> Option<i64> {
        let of = |part| self.value(part, point);
        let value = match expr.parts() {
            _ if !expr.ty.is_integer() && expr.ty.kind != TypeKind::Other => return None,
            (Op::Int(value), _) => *value,
            (Op::Var(var), _) if var.name == "warpSize" => 32,
            (Op::Var(var), _) => match point.given.get(var).copied().or(var.value) {
                Some(value) => value,
                None if self.is_changed(var) && !self.counters.contains(var) => return None,
                None => of(self.initial(var)?)?,
            },
            (Op::Builtin(Builtin::ThreadIdx, axis), _) => point.thread[*axis],
            (Op::Builtin(Builtin::BlockIdx, axis), _) => point.block[*axis],
            (Op::Builtin(Builtin::BlockDim, axis), _) => {
                self.recorded(&self.kernel.block[*axis])?
            }
            (Op::Builtin(Builtin::GridDim, axis), _) => self.recorded(&self.kernel.grid[*axis])?,
            (Op::Cast(_), [inner]) => of(inner)?,
            (Op::Unary("-"), [inner]) => of(inner)?.checked_neg()?,
            (Op::Unary("!"), [inner]) => (of(inner)? == 0).into(),
            (Op::Conditional, [test, yes, no]) => of(if of(test)? != 0 { yes } else { no })?,
            (Op::Binary(operator), [a, b]) => apply(operator, of(a)?, of(b)?)?,
            (Op::Call(name, _), [a, b]) if name.ends_with("mul24") => of(a)?.checked_mul(of(b)?)?,
            (Op::Call(name, _), [a, b]) if name == "min" => of(a)?.min(of(b)?),
            (Op::Call(name, _), [a, b]) if name == "max" => of(a)?.max(of(b)?),
            _ => return None,
        };
        Some(value)
    }

    pub(crate) fn sum_value(&self, sum: &Polynomial, point: &Point) -> Option<i64> {
        sum.0.iter().try_fold(0i64, |total, (product, &factor)| {
            let mut atoms = product.iter().map(|atom| self.value(&atom.expr, point));
            total.checked_add(atoms.try_fold(factor, |term, atom| term.checked_mul(atom?))?)
        })
    }

    /// The largest power of two, up to 256, that divides `sum` all through the recorded launch.
    pub(crate) fn power_of_two_in(&self, sum: &Polynomial) -> i64 {
        const MOST: i64 = 256;
        let is_position = |it: &Expr| {
            matches!(it.op, Op::Builtin(..)) || it.as_var().is_some_and(|var| self.is_changed(var))
        };
        let of_atom = |atom: &Expr| match &atom.op {
            Op::Builtin(Builtin::BlockDim | Builtin::GridDim, _) => self.recorded(atom),
            Op::Var(var) if self.counters.contains(var) => {
                let mut loops =
                    self.kernel.body.all().into_iter().filter_map(|it| self.counted(it));
                let counted = loops.find(|it| it.counter == *var)?;
                [counted.first, counted.step]
                    .iter()
                    .map(|it| self.power_of_two_in(&self.polynomial(it)))
                    .min()
            }
            Op::Binary("%") if self.sources(atom).into_iter().any(is_position) => {
                atom.args.iter().map(|it| self.power_of_two_in(&self.polynomial(it))).min()
            }
            _ if self.sources(atom).into_iter().any(is_position) => None,
            _ => self.recorded(atom),
        };
        let term = |(product, &factor): (&Vec<Atom>, &i64)| {
            product.iter().filter_map(|it| of_atom(&it.expr)).fold(factor, i64::wrapping_mul)
        };
        1 << sum.0.iter().map(term).fold(MOST, |all, term| all | term).trailing_zeros()
    }

    /// How many elements `place` moves on as `var` grows by one. `None` if it moves by way of other data.
    pub(crate) fn stride(&self, place: &Expr, point: &Point, var: &Var) -> Option<i64> {
        let value = self.value(&var.into(), point).unwrap_or(0);
        let [from, to] = [value, value + 1].map(|it| point.clone().with(var, it));
        let is_indirect = || {
            let mut parts = place.args.iter().flat_map(|it| self.sources(it));
            parts.any(|it| {
                matches!(it.op, Op::Index | Op::Call(..))
                    && it.ty.is_integer()
                    && self.depends_on(it, var)
            })
        };
        self.distance(place, &from, &to).filter(|&it| it != 0 || !is_indirect())
    }

    pub(crate) fn is_contiguous(&self, place: &Expr, point: &Point, var: &Var) -> bool {
        self.stride(place, point, var).is_some_and(|it| it.abs() == 1)
    }

    /// How many elements lie between a place at one point and at another. Rows count as far apart.
    pub(crate) fn distance(&self, place: &Expr, from: &Point, to: &Point) -> Option<i64> {
        const ROW: i64 = 1024;
        let mut distance = 0i64;
        for mut subscript in self.subscripts(place)? {
            // A term that cannot be evaluated is a base that both points share, or else a long row.
            let known = |product: &[Atom], at| {
                Vec::from_iter(product.iter().map(|it| self.value(&it.expr, at)))
            };
            let unknown: Vec<_> =
                subscript.0.extract_if(.., |it, _| known(it, from).contains(&None)).collect();
            if unknown.iter().any(|(product, _)| known(product, from) != known(product, to)) {
                return Some(ROW);
            }
            let step =
                self.sum_value(&subscript, to)?.checked_sub(self.sum_value(&subscript, from)?)?;
            distance = distance.checked_mul(ROW)?.checked_add(step)?;
        }
        Some(distance)
    }
}
