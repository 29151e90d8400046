//! Integer polynomials over atoms: the form of every index, bound and condition.

use std::collections::BTreeMap;
use std::ops::{Add, Mul, Neg, Sub};

use super::{Atom, Kind, Range, Variation};

/// A sorted product; empty for the constant term.
pub(crate) type Monomial = Vec<Atom>;

const LARGEST_SIZE: usize = 400;
const LARGEST_COEFFICIENT: u128 = 1 << 66;

/// Arithmetic saturates; [`Poly::is_unwieldy`] tells when a result must not be trusted.
#[derive(Debug, Clone, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Poly(BTreeMap<Monomial, i128>);

impl Poly {
    pub(crate) fn terms(&self) -> impl Iterator<Item = (&Monomial, i128)> {
        self.0.iter().map(|(monomial, &coefficient)| (monomial, coefficient))
    }

    pub(crate) fn atoms(&self) -> impl Iterator<Item = &Atom> {
        self.0.keys().flatten()
    }

    pub(crate) fn as_constant(&self) -> Option<i128> {
        self.atoms().next().is_none().then(|| self.constant_term())
    }

    pub(crate) fn constant_term(&self) -> i128 {
        self.0.get([].as_slice()).copied().unwrap_or(0)
    }

    pub(crate) fn as_atom(&self) -> Option<&Atom> {
        match self.0.first_key_value()? {
            (monomial, 1) if self.0.len() == 1 && monomial.len() == 1 => monomial.first(),
            _ => None,
        }
    }

    pub(crate) fn variation(&self) -> Variation {
        self.atoms().map(Atom::variation).collect()
    }

    pub(crate) fn size(&self) -> usize {
        1 + self.atoms().map(Atom::size).sum::<usize>()
    }

    pub(crate) fn is_unwieldy(&self) -> bool {
        self.size() > LARGEST_SIZE
            || self.0.values().any(|it| it.unsigned_abs() > LARGEST_COEFFICIENT)
    }

    /// Searches the atoms, and the atoms inside them.
    pub(crate) fn find<T>(&self, pick: &impl Fn(&Kind) -> Option<T>) -> Option<T> {
        self.atoms().find_map(|atom| atom.find(pick))
    }

    pub(crate) fn contains(&self, test: impl Fn(&Kind) -> bool) -> bool {
        self.find(&|kind| test(kind).then_some(())).is_some()
    }

    /// The terms that `keep` picks, and the others.
    pub(crate) fn partition(&self, keep: impl Fn(&Monomial, i128) -> bool) -> (Poly, Poly) {
        let (kept, others) =
            self.0.clone().into_iter().partition(|(term, factor)| keep(term, *factor));
        (Poly(kept), Poly(others))
    }

    /// `(slope, rest)` with `self = slope*variable + rest`, if neither changes with the variable,
    /// whose own variation is `along`.
    pub(crate) fn linear_in(&self, variable: &Kind, along: Variation) -> Option<(Poly, Poly)> {
        let (mut slope, mut rest) = (Poly::default(), Poly::default());
        for (monomial, coefficient) in self.terms() {
            let mut others = monomial.clone();
            let found = others.iter().position(|atom| atom.kind() == variable);
            found.map(|position| others.remove(position));
            if others.iter().any(|atom| atom.variation().meets(along)) {
                return None;
            }
            if found.is_some() { &mut slope } else { &mut rest }.add_term(others, coefficient);
        }
        Some((slope, rest))
    }

    /// Replaces the atoms that `replacement` answers for, without looking inside the others.
    pub(crate) fn substitute(&self, mut replacement: impl FnMut(&Atom) -> Option<Poly>) -> Poly {
        let mut factor = |atom: &Atom| replacement(atom).unwrap_or_else(|| atom.clone().into());
        self.terms().fold(Poly::default(), |sum, (monomial, coefficient)| {
            sum + monomial
                .iter()
                .fold(Poly::from(coefficient), |product, atom| product * factor(atom))
        })
    }

    /// The greatest common divisor of the coefficients; 0 for the zero polynomial.
    pub(crate) fn content(&self) -> i128 {
        self.0.values().fold(0, |divisor, &coefficient| gcd(divisor, coefficient))
    }

    pub(crate) fn divided_exactly(&self, divisor: i128) -> Option<Poly> {
        (divisor != 0 && self.content() % divisor == 0)
            .then(|| self.terms().map(|(term, factor)| (term.clone(), factor / divisor)).collect())
    }

    pub(crate) fn range(&self) -> Range {
        self.range_from(&Atom::range)
    }

    /// Like [`Poly::range`], taking `given`'s word for the atoms that it answers for.
    pub(crate) fn range_given(&self, given: &impl Fn(&Kind) -> Option<Range>) -> Range {
        self.range_from(&|atom| atom.range_given(given))
    }

    pub(super) fn range_from(&self, of_atom: &dyn Fn(&Atom) -> Range) -> Range {
        self.terms().fold(Range::only(0), |sum, (monomial, coefficient)| {
            sum + monomial
                .iter()
                .fold(Range::only(coefficient), |product, it| product * of_atom(it))
        })
    }

    fn add_term(&mut self, monomial: Monomial, coefficient: i128) {
        let sum = self.0.remove(&monomial).unwrap_or(0).saturating_add(coefficient).max(-i128::MAX);
        if sum != 0 {
            self.0.insert(monomial, sum);
        }
    }
}

pub(crate) fn gcd(a: i128, b: i128) -> i128 {
    if b == 0 { a.saturating_abs() } else { gcd(b, a.wrapping_rem(b)) }
}

impl From<i128> for Poly {
    fn from(constant: i128) -> Self {
        [(Vec::new(), constant)].into_iter().collect()
    }
}

impl From<Atom> for Poly {
    fn from(atom: Atom) -> Self {
        Poly(BTreeMap::from([(vec![atom], 1)]))
    }
}

impl From<Kind> for Poly {
    fn from(kind: Kind) -> Self {
        Atom::new(kind).into()
    }
}

impl FromIterator<(Monomial, i128)> for Poly {
    fn from_iter<I: IntoIterator<Item = (Monomial, i128)>>(terms: I) -> Self {
        let mut sum = Poly::default();
        terms.into_iter().for_each(|(monomial, coefficient)| sum.add_term(monomial, coefficient));
        sum
    }
}

impl<T: Into<Poly>> Add<T> for Poly {
    type Output = Poly;

    fn add(mut self, other: T) -> Poly {
        other.into().0.into_iter().for_each(|(term, coefficient)| self.add_term(term, coefficient));
        self
    }
}

impl<T: Into<Poly>> Sub<T> for Poly {
    type Output = Poly;

    fn sub(self, other: T) -> Poly {
        self.add(other.into().neg())
    }
}

impl Neg for Poly {
    type Output = Poly;

    fn neg(mut self) -> Poly {
        self.0.values_mut().for_each(|coefficient| *coefficient = -*coefficient);
        self
    }
}

impl<T: Into<Poly>> Mul<T> for Poly {
    type Output = Poly;

    fn mul(self, other: T) -> Poly {
        let other = other.into();
        let pairs = self.terms().flat_map(|left| other.terms().map(move |right| (left, right)));
        let product = |((left, a), (right, b)): ((&Monomial, i128), (&Monomial, i128))| {
            let mut monomial = [left.as_slice(), right].concat();
            monomial.sort();
            (monomial, a.saturating_mul(b))
        };
        pairs.map(product).collect()
    }
}

impl From<&Poly> for Poly {
    fn from(poly: &Poly) -> Self {
        poly.clone()
    }
}
