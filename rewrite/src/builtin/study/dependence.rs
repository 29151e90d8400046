//! Whether two turns of a loop can touch one element. isl decides, with all sizes as parameters.

use std::collections::BTreeMap;

use warpsmith_extractor::has_integer_point;

use super::polynomial::Atom;
use super::{Access, Counted, Footprint, Mode, Polynomial, Study};
use crate::builtin::Attempt;
use crate::builtin::ir::{Body, Effects, Var};

type Product = Vec<Atom>;

impl Study {
    /// Declines unless the turns can run in any order, or at once, as far as memory goes. Any two values
    /// of the counter count as turns, whatever the step.
    pub(crate) fn require_independent_turns(&self, counted: &Counted) -> Attempt<()> {
        let (inside, line) = (self.footprint(&counted.body), counted.line);
        let binding = Effects::BARRIER | Effects::WARP | Effects::ORDERED;
        require!(!inside.has(binding), "threads wait for each other in the loop on line {line}");
        require!(!inside.returns && !inside.breaks, "the loop on line {line} can end early");
        let inner: Vec<Counted> =
            counted.body.all().into_iter().filter_map(|it| self.counted(it)).collect();
        for store in inside.stores() {
            for other in inside.accesses.iter().filter(|it| it.root.may_overlap(&store.root)) {
                let mut question = Question {
                    study: self,
                    counted,
                    inner: &inner,
                    inside: &inside,
                    sizes: Vec::new(),
                };
                let are_atomic = store.mode == Mode::Atomic && other.mode == Mode::Atomic;
                require!(
                    are_atomic || question.may_meet(store, other) == Some(false),
                    "turns of the loop on line {line} may use one element of {}",
                    store.root.name()
                );
            }
        }
        Ok(())
    }
}

struct Question<'a> {
    study: &'a Study,
    counted: &'a Counted,
    inner: &'a [Counted],
    inside: &'a Footprint<'a>,
    /// The products that stay fixed in the loop. Each is one of isl's parameters.
    sizes: Vec<Product>,
}

/// A term of a subscript: a factor, what stays fixed in it, and isl's name for its counter if it has one.
struct Term {
    factor: i64,
    size: Product,
    counter: Option<String>,
}

impl Question<'_> {
    fn may_meet(&mut self, first: &Access<'_>, second: &Access<'_>) -> Option<bool> {
        let mut known = [self.bounds(first, 'a'), self.bounds(second, 'b')].concat();
        known.push("(a0 < b0 or a0 > b0)".to_owned());
        let (first, second) =
            (self.study.subscripts(first.place?)?, self.study.subscripts(second.place?)?);
        if first.len() != second.len() {
            return None;
        }
        for (own, other) in first.iter().zip(&second) {
            // A subscript that is not understood may be equal.
            if let Some(equal) = self.equality(own, other, &known) {
                known.extend(equal);
            }
        }
        self.is_possible(&known)
    }

    /// `i * n + j` equals `k * n + l` only if `i = k` and `j = l`, provided that `j - l` stays within a row.
    fn equality(
        &mut self,
        own: &Polynomial,
        other: &Polynomial,
        known: &[String],
    ) -> Option<Vec<String>> {
        let is_fixed = |product: &Product| product.iter().all(|it| self.is_fixed(it));
        let (mut own, mut other) = (own.clone(), other.clone());
        let mut fixed = Polynomial::default();
        for (side, sign) in [(&mut own, 1), (&mut other, -1)] {
            fixed = fixed
                .plus(&Polynomial(side.0.extract_if(.., |it, _| is_fixed(it)).collect()), sign);
        }
        let mut terms = self.terms(&own.plus(&fixed, 1), 'a')?;
        terms.extend(self.terms(&Polynomial::default().plus(&other, -1), 'b')?);

        let mut strides: Vec<Product> = vec![Vec::new()];
        strides.extend(terms.iter().filter(|it| it.counter.is_some()).map(|it| it.size.clone()));
        strides.sort_by(|a, b| (a.len(), a).cmp(&(b.len(), b)));
        strides.dedup();
        let mut differences: BTreeMap<usize, Vec<Term>> = BTreeMap::new();
        for term in terms {
            let dimension =
                strides.iter().rposition(|stride| quotient(&term.size, stride).is_some())?;
            let size = quotient(&term.size, &strides[dimension])?;
            differences.entry(dimension).or_default().push(Term { size, ..term });
        }
        let mut equal = Vec::new();
        for dimension in 0..strides.len() {
            let difference = self.sum(differences.get(&dimension).map_or(&[], Vec::as_slice))?;
            if let Some(next) = strides.get(dimension + 1) {
                let row = self.size_name(&quotient(next, &strides[dimension])?);
                let leaves =
                    format!("{row} >= 1 and ({difference} >= {row} or {difference} <= -{row})");
                if self.is_possible(&[known, &[leaves]].concat())? {
                    return None;
                }
            }
            equal.push(format!("{difference} = 0"));
        }
        Some(equal)
    }

    /// The affine bounds of the loops around `access`.
    fn bounds(&mut self, access: &Access<'_>, side: char) -> Vec<String> {
        let mut bounds = Vec::new();
        for (number, counted) in [self.counted].into_iter().chain(self.inner).enumerate() {
            let sources = access.place.map(|place| self.study.sources(place)).unwrap_or_default();
            if !sources.iter().any(|it| it.as_var() == Some(&counted.counter)) {
                continue;
            }
            let counts_up = self.study.polynomial(&counted.step).as_constant() > Some(0);
            let first = counts_up.then_some((&counted.first, ">="));
            for (end, relation) in first.into_iter().chain([(&counted.bound, "<")]) {
                let terms = self.terms(&self.study.polynomial(end), side);
                let end = terms.and_then(|terms| self.sum(&terms));
                bounds.extend(end.map(|end| format!("{side}{number} {relation} {end}")));
            }
        }
        bounds
    }

    fn counter_number(&self, var: &Var) -> Option<usize> {
        [self.counted].into_iter().chain(self.inner).position(|it| it.counter == *var)
    }

    fn is_fixed(&self, atom: &Atom) -> bool {
        let sources = self.study.sources(&atom.expr);
        self.study.is_invariant(&atom.expr, self.inside)
            && !sources.iter().any(|it| it.as_var() == Some(&self.counted.counter))
    }

    fn terms(&self, sum: &Polynomial, side: char) -> Option<Vec<Term>> {
        let term = |(product, &factor): (&Product, &i64)| {
            let (size, moving): (Vec<_>, Vec<_>) =
                product.iter().cloned().partition(|it| self.is_fixed(it));
            let counter = match &moving[..] {
                [] => None,
                [only] => Some(format!("{side}{}", self.counter_number(only.expr.as_var()?)?)),
                _ => return None,
            };
            Some(Term { factor, size, counter })
        };
        sum.0.iter().map(term).collect()
    }

    /// `None` if it is not affine.
    fn sum(&mut self, terms: &[Term]) -> Option<String> {
        let mut text = "0".to_owned();
        for Term { factor, size, counter } in terms {
            text += &format!(" {} {}", if *factor < 0 { '-' } else { '+' }, factor.unsigned_abs());
            match (counter, size.is_empty()) {
                (None, true) => {}
                (None, false) => text += &format!("*{}", self.size_name(size)),
                (Some(counter), true) => text += &format!("*{counter}"),
                (Some(_), false) => return None,
            }
        }
        Some(text)
    }

    fn size_name(&mut self, size: &Product) -> String {
        let number = self.sizes.iter().position(|known| known == size).unwrap_or_else(|| {
            self.sizes.push(size.clone());
            self.sizes.len() - 1
        });
        format!("n{number}")
    }

    fn is_possible(&self, constraints: &[String]) -> Option<bool> {
        let names = |letter: char, count: usize| {
            Vec::from_iter((0..count).map(|number| format!("{letter}{number}"))).join(", ")
        };
        let (sizes, depth) = (names('n', self.sizes.len()), 1 + self.inner.len());
        let (own, other) = (names('a', depth), names('b', depth));
        has_integer_point(&format!(
            "[{sizes}] -> {{ [{own}] -> [{other}] : {} }}",
            constraints.join(" and ")
        ))
    }
}

fn quotient(product: &Product, divisor: &Product) -> Option<Product> {
    let mut rest = product.clone();
    for atom in divisor {
        rest.remove(rest.iter().position(|own| own == atom)?);
    }
    Some(rest)
}
