//! Evaluates formulas for one thread in one iteration.

use super::{Atom, Cond, Kind, Poly};
use crate::flow::LoopId;

/// Recurrences are stepped one by one, so they are followed only this far.
pub(crate) const LONGEST_RECURRENCE: i128 = 1024;

/// What is known of an execution. A formula that needs anything else has no value.
#[derive(Debug, Clone, Default, PartialEq)]
pub(crate) struct Point {
    /// `threadIdx`, then `blockIdx`.
    pub index: Option<[i128; 6]>,
    /// `blockDim` and `gridDim`, where the formulas have left them open.
    pub extents: Option<[i128; 6]>,
    pub iterations: Vec<(LoopId, i128)>,
}

impl Point {
    pub(crate) fn value(&self, poly: &Poly) -> Option<i128> {
        self.sum(poly, None)
    }

    pub(crate) fn holds(&self, cond: &Cond) -> Option<bool> {
        self.test(cond, None)
    }

    pub(crate) fn atom(&self, atom: &Atom) -> Option<i128> {
        self.factor(atom, None)
    }

    fn iteration(&self, id: LoopId) -> Option<i128> {
        self.iterations.iter().rfind(|entry| entry.0 == id).map(|entry| entry.1)
    }

    fn sum(&self, poly: &Poly, previous: Option<i128>) -> Option<i128> {
        poly.terms().try_fold(0i128, |sum, (monomial, coefficient)| {
            let times = |product: i128, atom| product.checked_mul(self.factor(atom, previous)?);
            sum.checked_add(monomial.iter().try_fold(coefficient, times)?)
        })
    }

    fn factor(&self, atom: &Atom, previous: Option<i128>) -> Option<i128> {
        match atom.kind() {
            Kind::Index { axis, .. } => Some(self.index?[*axis]),
            Kind::Extent { axis } => Some(self.extents?[*axis]),
            Kind::Iteration(of) => self.iteration(of.id),
            Kind::Recurrence { of, start, next, bits } => {
                let steps = self.iteration(of.id).filter(|&steps| steps <= LONGEST_RECURRENCE)?;
                let wrap = |value: i128| {
                    if *bits == 1 { value } else { value << (128 - bits) >> (128 - bits) }
                };
                (0..steps).try_fold(self.sum(start, None)?, |value, _| {
                    self.sum(next, Some(value)).map(wrap)
                })
            }
            Kind::Previous { .. } => previous,
            Kind::Operation(operation, a, b) => {
                operation.apply(self.sum(a, previous)?, self.sum(b, previous)?)
            }
            Kind::Flag(cond) => self.test(cond, previous).map(i128::from),
            Kind::Select(cond, a, b) => {
                self.sum(if self.test(cond, previous)? { a } else { b }, previous)
            }
            Kind::Argument { .. } | Kind::Loaded { .. } | Kind::Opaque { .. } => None,
        }
    }

    fn test(&self, cond: &Cond, previous: Option<i128>) -> Option<bool> {
        let (parts, decisive) = match cond {
            Cond::NonNegative(poly) => return Some(self.sum(poly, previous)? >= 0),
            Cond::Zero(poly) => return Some(self.sum(poly, previous)? == 0),
            Cond::NonZero(poly) => return Some(self.sum(poly, previous)? != 0),
            Cond::All(parts) => (parts, false),
            Cond::Any(parts) => (parts, true),
        };
        let mut outcome = Some(!decisive);
        for part in parts {
            match self.test(part, previous) {
                Some(answer) if answer == decisive => return Some(decisive),
                Some(_) => {}
                None => outcome = None,
            }
        }
        outcome
    }
}
