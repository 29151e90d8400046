//! Whether two turns of a loop can touch one element. isl decides, with all sizes as parameters.

use std::collections::BTreeMap;

use warpsmith_extractor::has_integer_point;
use warpsmith_extractor::syntax::TypeKind;

use super::polynomial::Atom;
use super::{Access, Counted, Footprint, Mode, Polynomial, Study};
use crate::builtin::Attempt;
use crate::builtin::ir::{Body, Effects, Expr, Kind, Op, Stmt, Var};

type Product = Vec<Atom>;

/// The turns in which two accesses are made.
#[derive(Debug, Clone, Copy)]
pub(crate) enum TurnPair {
    Any,
    Same,
    Different,
    FirstIsEarlier,
    /// The first is earlier in the loop, and later in the nest of this many loops within it.
    Crossed(usize),
}

impl TurnPair {
    fn constraint(self) -> String {
        match self {
            Self::Any => "0 = 0".to_owned(),
            Self::Same => "a0 = b0".to_owned(),
            Self::Different => "(a0 < b0 or a0 > b0)".to_owned(),
            Self::FirstIsEarlier => "a0 < b0".to_owned(),
            Self::Crossed(depth) => {
                let is_later = |inner: String, level| {
                    format!("(a{level} > b{level} or (a{level} = b{level} and {inner}))")
                };
                format!("a0 < b0 and {}", (1..=depth).rev().fold("0 = 1".to_owned(), is_later))
            }
        }
    }
}

impl Study {
    /// Declines unless the turns can run in any order, or at once, as far as memory goes. Any two values
    /// of the counter count as turns, whatever the step.
    pub(crate) fn require_independent_turns(&self, counted: &Counted) -> Attempt<()> {
        let (assumptions, line) = (self.independent_turns(counted)?, counted.line);
        require!(assumptions.is_empty(), "the rows that the loop on line {line} uses may overlap");
        Ok(())
    }

    /// The same, but it may rest on assumptions, which it gives.
    pub(crate) fn independent_turns(&self, counted: &Counted) -> Attempt<Vec<String>> {
        let (inside, line) = (self.footprint(&counted.body), counted.line);
        let binding = Effects::BARRIER | Effects::WARP | Effects::ORDERED;
        require!(!inside.has(binding), "threads wait for each other in the loop on line {line}");
        require!(!inside.returns && !inside.breaks, "the loop on line {line} can end early");
        let stores = Vec::from_iter(inside.stores().cloned());
        self.keeps_apart(counted, [&stores, &inside.accesses], TurnPair::Different).map_err(
            |array| format!("turns of the loop on line {line} may use one element of {array}"),
        )
    }

    /// Shows that in such `turns` none of the first accesses meets one of the second, where either stores.
    /// Gives the assumptions if that holds only at the recorded sizes. The error names the array.
    pub(crate) fn keeps_apart(
        &self,
        counted: &Counted,
        [firsts, seconds]: [&[Access<'_>]; 2],
        turns: TurnPair,
    ) -> Result<Vec<String>, String> {
        let inside = &self.footprint(&counted.body);
        let inner =
            &Vec::from_iter(counted.body.all().into_iter().filter_map(|it| self.counted(it)));
        let mut assumptions = Vec::new();
        for first in firsts {
            for second in seconds.iter().filter(|it| conflicts(first, it)) {
                let never_meet = |uses_recorded_sizes| {
                    let (sizes, offsets) = (Vec::new(), Vec::new());
                    let mut question = Question {
                        study: self,
                        counted,
                        inner,
                        inside,
                        sizes,
                        offsets,
                        uses_recorded_sizes,
                    };
                    question.may_meet(first, second, turns) == Some(false)
                };
                let array = first.root.name();
                if !never_meet(false) {
                    require!(never_meet(true), "{array}");
                    assumptions.push(format!("no index into {array} runs past the end of its row"));
                }
            }
        }
        Ok(assumptions)
    }
}

fn conflicts(first: &Access<'_>, second: &Access<'_>) -> bool {
    let commute = first.mode == second.mode && matches!(first.mode, Mode::Read | Mode::Atomic);
    first.root.may_overlap(&second.root) && !commute
}

/// The tests that hold wherever the loop with this counter runs.
fn tests_around<'k>(list: &'k [Stmt], counter: &Var) -> Option<Vec<&'k Expr>> {
    list.iter().find_map(|stmt| {
        if stmt.fixed_parts().iter().any(|it| it.declared() == Some(counter)) {
            return Some(Vec::new());
        }
        let mut bodies = stmt.bodies().into_iter().enumerate();
        let (branch, mut tests) =
            bodies.find_map(|(at, it)| Some((at, tests_around(it, counter)?)))?;
        if let (Kind::If { test, .. }, 0) = (&stmt.kind, branch) {
            tests.extend(test.chain("&&"));
        }
        Some(tests)
    })
}

struct Question<'a> {
    study: &'a Study,
    counted: &'a Counted,
    inner: &'a [Counted],
    inside: &'a Footprint<'a>,
    /// The products that stay fixed in the loop. Each is one of isl's parameters.
    sizes: Vec<Product>,
    /// Those of them by which two subscripts differ.
    offsets: Vec<Product>,
    /// Whether lengths and strides have their recorded values. Offsets never do.
    uses_recorded_sizes: bool,
}

/// A term of a subscript: a factor, what stays fixed in it, and isl's name for its counter if it has one.
struct Term {
    factor: i64,
    size: Product,
    counter: Option<String>,
}

impl Question<'_> {
    fn may_meet(
        &mut self,
        first: &Access<'_>,
        second: &Access<'_>,
        turns: TurnPair,
    ) -> Option<bool> {
        let mut known = [self.bounds(first, 'a'), self.bounds(second, 'b'), self.guards()].concat();
        known.push(turns.constraint());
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
        if strides.iter().flatten().any(|it| {
            self.study.is_known_to_host(&it.expr) && self.study.recorded(&it.expr) == Some(0)
        }) {
            return None;
        }
        let mut differences: BTreeMap<usize, Vec<Term>> = BTreeMap::new();
        for term in terms {
            let dimension =
                strides.iter().rposition(|stride| quotient(&term.size, stride).is_some())?;
            let size = quotient(&term.size, &strides[dimension])?;
            self.offsets.extend(term.counter.is_none().then(|| size.clone()));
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

    /// The affine tests around the loop.
    fn guards(&mut self) -> Vec<String> {
        let study = self.study;
        let tests = tests_around(&study.kernel.body, &self.counted.counter).unwrap_or_default();
        let constraint = |test: &Expr| {
            let (Op::Binary(relation @ ("<" | "<=" | ">" | ">=")), [left, right]) = test.parts()
            else {
                return None;
            };
            let sources = study.sources(test);
            let is_stable = study.is_repeatable(test)
                && !sources.iter().filter_map(|it| it.as_var()).any(|it| study.is_changed(it));
            let may_wrap = sources.iter().any(|it| it.op == Op::Binary("-") && is_unsigned(it));
            (is_stable && !may_wrap && left.ty.is_integer() && right.ty.is_integer())
                .then_some(())?;
            let difference = study.polynomial(left).plus(&study.polynomial(right), -1);
            let terms = self.terms(&difference, 'a')?;
            Some(format!("{} {relation} 0", self.sum(&terms)?))
        };
        tests.into_iter().filter_map(constraint).collect()
    }

    /// What is known of each of isl's parameters.
    fn size_ranges(&self) -> Vec<String> {
        let recorded = |size: &Product| {
            let is_pinned = self.uses_recorded_sizes
                && !self.offsets.contains(size)
                && size.iter().all(|it| self.study.is_known_to_host(&it.expr));
            is_pinned.then_some(())?;
            size.iter().try_fold(1i64, |all, it| all.checked_mul(self.study.recorded(&it.expr)?))
        };
        let range = |(number, size): (usize, &Product)| match recorded(size) {
            Some(value) => Some(format!("n{number} = {value}")),
            None => size.iter().all(|it| is_unsigned(&it.expr)).then(|| format!("n{number} >= 0")),
        };
        self.sizes.iter().enumerate().filter_map(range).collect()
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
            [constraints, &self.size_ranges()].concat().join(" and ")
        ))
    }
}

fn is_unsigned(value: &Expr) -> bool {
    matches!(value.ty.kind, TypeKind::Integer { is_signed: false, .. })
}

fn quotient(product: &Product, divisor: &Product) -> Option<Product> {
    let mut rest = product.clone();
    for atom in divisor {
        rest.remove(rest.iter().position(|own| own == atom)?);
    }
    Some(rest)
}
