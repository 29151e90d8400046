//! Conditions on polynomials. Negation goes to the leaves, so dropping a leaf only ever widens one.

use std::ops::Not;

use super::{Kind, Poly, Variation};

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Cond {
    NonNegative(Poly),
    Zero(Poly),
    NonZero(Poly),
    All(Vec<Cond>),
    Any(Vec<Cond>),
}

impl Cond {
    pub(crate) const TRUE: Self = Cond::All(Vec::new());
    pub(crate) const FALSE: Self = Cond::Any(Vec::new());

    pub(crate) fn non_negative(poly: Poly) -> Self {
        match poly.range() {
            range if range.low >= 0 => Self::TRUE,
            range if range.high < 0 => Self::FALSE,
            _ => Cond::NonNegative(poly),
        }
    }

    pub(crate) fn non_zero(poly: Poly) -> Self {
        let poly = if poly.terms().last().is_some_and(|term| term.1 < 0) { -poly } else { poly };
        let flag = |poly: &Poly| match poly.as_atom()?.kind() {
            Kind::Flag(cond) => Some(cond.clone()),
            _ => None,
        };
        match poly.range() {
            range if range.low > 0 || range.high < 0 => Self::TRUE,
            range if range.single() == Some(0) => Self::FALSE,
            _ => flag(&poly)
                .or_else(|| Some(!flag(&(poly.clone() + 1))?))
                .unwrap_or(Cond::NonZero(poly)),
        }
    }

    pub(crate) fn all(conds: impl IntoIterator<Item = Cond>) -> Self {
        let mut parts: Vec<Cond> = Vec::new();
        for part in conds.into_iter().flat_map(|cond| cond.conjuncts().to_vec()) {
            if part == Self::FALSE || parts.contains(&!part.clone()) {
                return Self::FALSE;
            }
            if !parts.contains(&part) {
                parts.push(part);
            }
        }
        if parts.len() == 1 { parts.remove(0) } else { Cond::All(parts) }
    }

    /// Pulls out what all the alternatives share.
    pub(crate) fn any(conds: impl IntoIterator<Item = Cond>) -> Self {
        let conds: Vec<Cond> = conds.into_iter().filter(|cond| *cond != Self::FALSE).collect();
        let Some(first) = conds.first() else { return Self::FALSE };
        let in_all = |part: &&Cond| conds.iter().all(|cond| cond.conjuncts().contains(part));
        let shared = Cond::all(first.conjuncts().iter().filter(in_all).cloned());
        let mut rest: Vec<Cond> = conds.iter().map(|cond| cond.beyond(&shared)).collect();
        // `a || (!a && b)`, which is how `||` branches, is `a || b`.
        let mut none = Cond::TRUE;
        rest.sort_by_key(|cond| cond.conjuncts().len());
        for cond in rest {
            let fails = !cond.beyond(&none);
            none = Cond::all([none, fails]);
        }
        Cond::all([shared, !none])
    }

    pub(crate) fn conjuncts(&self) -> &[Cond] {
        match self {
            Cond::All(parts) => parts,
            _ => std::slice::from_ref(self),
        }
    }

    /// What is left to check where `known` holds.
    pub(crate) fn beyond(&self, known: &Cond) -> Cond {
        Cond::all(self.conjuncts().iter().filter(|it| !known.conjuncts().contains(it)).cloned())
    }

    pub(crate) fn polys(&self) -> Vec<&Poly> {
        match self {
            Cond::NonNegative(poly) | Cond::Zero(poly) | Cond::NonZero(poly) => vec![poly],
            Cond::All(parts) | Cond::Any(parts) => parts.iter().flat_map(Cond::polys).collect(),
        }
    }

    pub(crate) fn variation(&self) -> Variation {
        self.polys().into_iter().map(Poly::variation).collect()
    }

    /// 1 or 0.
    pub(crate) fn flag(self) -> Poly {
        match self {
            _ if self == Self::TRUE => 1.into(),
            _ if self == Self::FALSE => 0.into(),
            _ => Kind::Flag(self).into(),
        }
    }
}

impl Not for Cond {
    type Output = Cond;

    fn not(self) -> Cond {
        match self {
            Cond::NonNegative(poly) => Cond::NonNegative(-poly - 1),
            Cond::Zero(poly) => Cond::NonZero(poly),
            Cond::NonZero(poly) => Cond::Zero(poly),
            Cond::All(parts) => Cond::Any(parts.into_iter().map(Cond::not).collect()),
            Cond::Any(parts) => Cond::All(parts.into_iter().map(Cond::not).collect()),
        }
    }
}
