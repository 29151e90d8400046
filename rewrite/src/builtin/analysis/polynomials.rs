//! Indices and addresses as sums of products, which can be subtracted and compared at any size.

use std::collections::BTreeMap;

use warpsmith_extractor::syntax::{Expression, ExpressionKind as Kind, TypeKind, VariableId};

use super::Analysis;

/// Keeps products of sums from growing exponentially.
const MAX_TERMS: usize = 64;

/// Each sorted product of factors, with its nonzero coefficient.
#[derive(Clone, Default, PartialEq, Eq)]
pub(crate) struct Polynomial(BTreeMap<Vec<Factor>, i64>);

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Factor {
    Variable(VariableId),
    /// A positive number that another build may change: a macro, or the length of an array's rows.
    Size(String),
    /// Any other value, by its key, with the variables that it follows from.
    Other { key: String, inputs: Vec<VariableId>, reads_output: bool },
}

impl Polynomial {
    pub(crate) fn constant(value: i64) -> Self {
        Self((value != 0).then_some((Vec::new(), value)).into_iter().collect())
    }

    pub(crate) fn variable(id: VariableId) -> Self {
        Self::factor(Factor::Variable(id))
    }

    pub(crate) fn as_constant(&self) -> Option<i64> {
        self.0.keys().all(Vec::is_empty).then(|| self.0.values().sum())
    }

    pub(crate) fn is_zero(&self) -> bool {
        self.0.is_empty()
    }

    pub(crate) fn plus(&self, other: &Self) -> Option<Self> {
        Self::sum(self.0.clone().into_iter().chain(other.0.clone()).map(Some))
    }

    pub(crate) fn minus(&self, other: &Self) -> Option<Self> {
        self.plus(&other.times(&Self::constant(-1))?)
    }

    pub(crate) fn times(&self, other: &Self) -> Option<Self> {
        let pairs = self.0.iter().flat_map(|left| other.0.iter().map(move |right| (left, right)));
        Self::sum(pairs.map(|((left, a), (right, b))| {
            Some(([&left[..], &right[..]].concat(), a.checked_mul(*b)?))
        }))
    }

    /// The `step` and the `rest` in `step * variable + rest`, if neither holds the variable.
    pub(crate) fn split(&self, variable: VariableId) -> Option<(Self, Self)> {
        let (mut step, mut rest) = (Self::default(), Self::default());
        for (factors, &coefficient) in &self.0 {
            let mut factors = factors.clone();
            let at = factors.iter().position(|it| *it == Factor::Variable(variable));
            let part = if at.map(|at| factors.remove(at)).is_some() { &mut step } else { &mut rest };
            part.0.insert(factors, coefficient);
        }
        (!step.involves(variable) && !rest.involves(variable)).then_some((step, rest))
    }

    /// The whole number that gives this when multiplied by `unit`.
    pub(crate) fn multiple_of(&self, unit: &Self) -> Option<i64> {
        let (factors, coefficient) = unit.0.first_key_value()?;
        let times = self.0.get(factors).unwrap_or(&0).checked_div(*coefficient)?;
        (unit.times(&Self::constant(times))? == *self).then_some(times)
    }

    /// With `value` in the place of a variable that it is linear in.
    pub(crate) fn with(&self, variable: VariableId, value: &Self) -> Option<Self> {
        let (step, rest) = self.split(variable)?;
        step.times(value)?.plus(&rest)
    }

    pub(crate) fn involves(&self, variable: VariableId) -> bool {
        self.inputs().any(|input| input == variable)
    }

    pub(crate) fn inputs(&self) -> impl Iterator<Item = VariableId> {
        self.0.keys().flatten().flat_map(|factor| match factor {
            Factor::Variable(id) => std::slice::from_ref(id),
            Factor::Size(_) => &[],
            Factor::Other { inputs, .. } => inputs,
        })
        .copied()
    }

    pub(crate) fn reads_output(&self) -> bool {
        self.0.keys().flatten().any(|it| matches!(it, Factor::Other { reads_output: true, .. }))
    }

    /// Whether it is never negative, given that the variables that `is_natural` accepts are not.
    pub(crate) fn is_natural(&self, is_natural: impl Fn(VariableId) -> bool) -> bool {
        self.0.values().all(|&coefficient| coefficient > 0)
            && self.0.keys().flatten().all(|factor| match factor {
                Factor::Variable(id) => is_natural(*id),
                Factor::Size(_) => true,
                Factor::Other { .. } => false,
            })
    }

    pub(super) fn is_never_zero(&self) -> bool {
        self.0.len() == 1 && self.0.keys().flatten().all(|it| matches!(it, Factor::Size(_)))
    }

    fn factor(factor: Factor) -> Self {
        Self(BTreeMap::from([(vec![factor], 1)]))
    }

    /// `None` if a term is, or on overflow.
    fn sum(terms: impl Iterator<Item = Option<(Vec<Factor>, i64)>>) -> Option<Self> {
        let mut total = BTreeMap::new();
        for term in terms {
            let (mut factors, coefficient) = term?;
            factors.sort();
            let known: &mut i64 = total.entry(factors).or_default();
            *known = known.checked_add(coefficient)?;
        }
        total.retain(|_, coefficient| *coefficient != 0);
        (total.len() <= MAX_TERMS).then_some(Self(total))
    }
}

impl<'a> Analysis<'a> {
    /// An integer, or a pointer counted in elements. The thread's indices stay variables.
    pub(crate) fn polynomial(&self, value: &'a Expression) -> Option<Polynomial> {
        let is_builtin = |node: &&Expression| matches!(node.kind, Kind::Builtin(..));
        if let Some(inner) = self.unwrap_once(value)
            && !(value.as_variable().is_some()
                && value.ty.is_integer()
                && inner.nodes().iter().any(is_builtin))
        {
            return self.polynomial(inner);
        }
        let is_exact = value.ty.is_index() || value.ty.kind == TypeKind::Pointer;
        match value.parts() {
            (Kind::Integer { value, macro_site: None }, _) => Some(Polynomial::constant(*value)),
            (Kind::Integer { value: 1.., .. }, _) => {
                Some(Polynomial::factor(Factor::Size(self.key(value))))
            }
            (Kind::Variable(id), _) => Some(Polynomial::variable(*id)),
            (Kind::AddressOf, [place]) if place.kind == Kind::Index => self.address(place),
            (Kind::Unary("-"), [inner]) if is_exact => {
                Polynomial::default().minus(&self.polynomial(inner)?)
            }
            (Kind::Binary(operator @ ("+" | "-" | "*")), [left, right]) if is_exact => {
                let (left, right) = (self.polynomial(left)?, self.polynomial(right)?);
                match *operator {
                    "+" => left.plus(&right),
                    "-" => left.minus(&right),
                    _ => left.times(&right),
                }
            }
            (Kind::Index, _) if value.ty.is_array() => self.address(value),
            _ => {
                let nodes = self.expand(value, &[]);
                let inputs = nodes.iter().filter_map(|node| node.as_variable()).collect();
                let reads_output = !self.reads_only_inputs(value);
                let other = Factor::Other { key: self.key(value), inputs, reads_output };
                let has_effect = nodes.into_iter().any(super::variables::has_effect);
                (!has_effect).then(|| Polynomial::factor(other))
            }
        }
    }

    /// Which element `place` is, or is a field of.
    pub(crate) fn address(&self, place: &'a Expression) -> Option<Polynomial> {
        match place.parts() {
            (Kind::Index, [base, subscript]) if !matches!(base.kind, Kind::Member(_)) || !base.ty.is_array() => {
                let mut start = self.polynomial(base)?;
                if base.ty.is_array() && base.kind == Kind::Index {
                    start = start.times(&Polynomial::factor(Factor::Size(base.ty.name.clone())))?;
                }
                start.plus(&self.polynomial(subscript)?)
            }
            (Kind::Dereference, [pointer]) => self.polynomial(pointer),
            (Kind::Member(_), [base]) => self.address(base),
            (Kind::Variable(id), _) => Some(Polynomial::variable(*id)),
            _ => None,
        }
    }
}
