//! Cuts `i*n + j` into subscripts, since isl cannot multiply an index by a symbol.

use crate::symbolic::{Atom, Kind, Monomial, Poly, gcd};

/// How the accesses to one allocation are cut into subscripts.
pub(super) struct Layout {
    /// Divides every offset and width.
    pub unit: i128,
    /// The symbolic lengths of rows, innermost first.
    pub rows: Vec<Monomial>,
}

impl Layout {
    /// From each access's offset and width.
    pub(super) fn new(accesses: &[(Poly, i128)]) -> Self {
        let unit = accesses
            .iter()
            .fold(0, |unit, (offset, width)| gcd(gcd(unit, offset.content()), *width));
        let terms = accesses.iter().flat_map(|access| access.0.terms());
        let mut factors: Vec<Monomial> =
            terms.filter_map(|(monomial, _)| symbolic_factor(monomial)).collect();
        let mut rows = Vec::new();
        while let Some(row) =
            factors.iter().cloned().reduce(|a, b| common_factor(&a, &b)).filter(|it| !it.is_empty())
        {
            factors = factors
                .iter()
                .filter_map(|it| quotient(it, &row))
                .filter(|it| !it.is_empty())
                .collect();
            rows.push(row);
        }
        Layout { unit: unit.max(1), rows }
    }

    /// Innermost first.
    pub(super) fn subscripts(&self, offset: &Poly) -> Vec<Poly> {
        let mut rest = offset.divided_exactly(self.unit).unwrap_or_default();
        let mut subscripts = Vec::new();
        for row in &self.rows {
            let in_rows = |monomial: &Monomial| {
                let (origin, others) = split_origin(monomial);
                let mut left = [origin, quotient(&others, row)?].concat();
                left.sort();
                Some(left)
            };
            let (outer, inner) = rest.partition(|monomial, _| in_rows(monomial).is_some());
            subscripts.push(inner);
            rest = outer
                .terms()
                .filter_map(|(monomial, factor)| Some((in_rows(monomial)?, factor)))
                .collect();
        }
        subscripts.push(rest);
        subscripts
    }
}

/// Takes `blockIdx.x*blockDim.x` out of a product.
pub(super) fn split_origin(monomial: &Monomial) -> (Monomial, Monomial) {
    let origin = monomial.iter().find_map(|atom| match *atom.kind() {
        Kind::Index { axis: axis @ 3.., .. } => {
            let origin = vec![atom.clone(), Atom::new(Kind::Extent { axis: axis - 3 })];
            Some((origin.clone(), quotient(monomial, &origin)?))
        }
        _ => None,
    });
    origin.unwrap_or_else(|| (Vec::new(), monomial.clone()))
}

/// The sizes that multiply an index in a term, as `n` does in `i*n`.
fn symbolic_factor(monomial: &Monomial) -> Option<Monomial> {
    let (origin, others) = split_origin(monomial);
    let is_size = |atom: &Atom| matches!(atom.kind(), Kind::Argument { .. } | Kind::Extent { .. });
    let (sizes, indices): (Monomial, Monomial) = others.into_iter().partition(is_size);
    (!sizes.is_empty() && origin.len() + indices.len() > 0).then_some(sizes)
}

fn quotient(dividend: &Monomial, divisor: &Monomial) -> Option<Monomial> {
    divisor.iter().try_fold(dividend.clone(), |mut rest, atom| {
        rest.remove(rest.iter().position(|it| it == atom)?);
        Some(rest)
    })
}

fn common_factor(a: &Monomial, b: &Monomial) -> Monomial {
    let mut rest = b.clone();
    a.iter().filter_map(|atom| Some(rest.remove(rest.iter().position(|it| it == atom)?))).collect()
}
