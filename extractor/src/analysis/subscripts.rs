//! Recovers an index's dimensions in the user's words: `i*n + j` is `i` and `j`, in rows of `n`.

use super::wording::{Sum, Term, Wording};
use crate::ir::{Binary, Builtin, Op, ValueId};

const MOST_DIMENSIONS: usize = 5;
/// How many times a variable may be replaced by its definition, in search of a row.
const MOST_EXPANSIONS: usize = 3;
const MOST_FACTORS: usize = 6;

/// One term of an index.
#[derive(Clone)]
struct Product {
    factor: i128,
    /// The factors that differ between threads or iterations.
    moving: Vec<Sum>,
    sizes: Vec<Sum>,
}

/// The subscripts, outermost first, and the length of each dimension but the first.
pub(super) fn of(wording: Wording, index: &Sum) -> Option<(Vec<String>, Vec<String>)> {
    let (mut subscripts, mut lengths) = (Vec::new(), Vec::new());
    let mut rest = products(wording, index);
    while lengths.len() + 1 < MOST_DIMENSIONS
        && let Some((rows, length, column)) = split_rows(wording, &rest)
    {
        subscripts.insert(0, total(&column).text()?);
        lengths.insert(0, total(&[length]).text()?);
        rest = rows;
    }
    subscripts.insert(0, if lengths.is_empty() { index.text()? } else { total(&rest).text()? });
    Some((subscripts, lengths))
}

/// `(rows, length, column)` with `index = rows*length + column`.
fn split_rows(
    wording: Wording,
    index: &[Product],
) -> Option<(Vec<Product>, Product, Vec<Product>)> {
    let mut index: Vec<_> = index.iter().flat_map(|term| term.opened(wording, false)).collect();
    for _ in 0..=MOST_EXPANSIONS {
        for length in lengths(wording, &index) {
            let rows = index.iter().filter_map(|term| term.divided(&length)).collect();
            let column: Vec<_> =
                index.iter().filter(|term| term.divided(&length).is_none()).cloned().collect();
            if column.iter().any(|term| !term.moving.is_empty()) {
                return Some((rows, length, column));
            }
        }
        // In `c + n`, only `c` can hide a row. In `i + j`, both are subscripts.
        if index.iter().filter(|term| !term.moving.is_empty()).count() > 1 {
            break;
        }
        index = index.iter().flat_map(|term| term.opened(wording, true)).collect();
    }
    None
}

/// What the innermost row's length may be, the likeliest first.
fn lengths(wording: Wording, index: &[Product]) -> Vec<Product> {
    let kernel = wording.0.kernel;
    let is_block_size = |size: &Sum| {
        let op = sole_value(size).map(|id| &kernel[kernel.without_casts(id)].op);
        matches!(op, Some(Op::Builtin(Builtin::BlockDim(_))))
    };
    let rows = || index.iter().filter(|term| term.moving.len() == 1);
    let sized = rows().filter(|it| !it.sizes.is_empty() && !it.sizes.iter().any(is_block_size));
    let mut symbolic: Vec<_> = sized.map(|term| Product::size(1, term.sizes.clone())).collect();
    symbolic.sort_by_key(|length| length.sizes.len());
    let constant = rows().filter(|term| term.sizes.is_empty() && term.factor > 1);
    let mut constant: Vec<_> = constant.map(|term| Product::size(term.factor, vec![])).collect();
    constant.sort_by_key(|length| length.factor);
    [symbolic, constant].concat()
}

impl Product {
    fn size(factor: i128, sizes: Vec<Sum>) -> Self {
        Self { factor, moving: Vec::new(), sizes }
    }

    /// A number that stands alone belongs to the column.
    fn divided(&self, length: &Product) -> Option<Product> {
        let mut left = self.clone();
        for size in &length.sizes {
            let position = left.sizes.iter().position(|it| it.to_string() == size.to_string())?;
            left.sizes.remove(position);
        }
        let divides =
            self.factor % length.factor == 0 && (length.factor == 1 || !self.moving.is_empty());
        divides.then(|| Product { factor: self.factor / length.factor, ..left })
    }

    /// The terms of a lone sum in brackets, or with `by_definition`, of a lone variable.
    fn opened(&self, wording: Wording, by_definition: bool) -> Vec<Product> {
        let ([inside], [], 1) = (&self.moving[..], &self.sizes[..], self.factor) else {
            return vec![self.clone()];
        };
        let definition = sole_value(inside).map(|id| wording.definition(id));
        let is_bracketed = inside.terms.iter().all(|term| term.text.starts_with('('));
        match definition.filter(|it| it.terms.len() + usize::from(it.constant != 0) > 1) {
            Some(definition) if by_definition || is_bracketed => products(wording, &definition),
            _ => products(wording, inside),
        }
    }

    /// Takes a value's factors, through the variables that name a product.
    fn multiply(&mut self, wording: Wording, value: Sum, depth: usize) {
        let kernel = wording.0.kernel;
        if let [term] = &value.terms[..]
            && value.constant == 0
        {
            self.factor = self.factor.saturating_mul(term.factor);
            let computed = &kernel[kernel.without_casts(term.value)];
            if computed.op == Op::Binary(Binary::Mul) && depth < MOST_FACTORS {
                for &operand in &computed.operands {
                    self.multiply(wording, wording.sum(operand), depth + 1);
                }
                return;
            }
            return self.push(wording, Sum::of(term.value, term.text.clone()));
        }
        match value.terms.is_empty() {
            true => self.factor = self.factor.saturating_mul(value.constant),
            false => self.push(wording, value),
        }
    }

    fn push(&mut self, wording: Wording, value: Sum) {
        let moves = value.terms.iter().any(|term| !wording.variation(term.value).is_uniform());
        if moves { &mut self.moving } else { &mut self.sizes }.push(value);
    }
}

fn products(wording: Wording, sum: &Sum) -> Vec<Product> {
    let product = |term: &Term| {
        let mut product = Product::size(1, Vec::new());
        product.multiply(wording, Sum { terms: vec![term.clone()], constant: 0 }, 0);
        product
    };
    sum.terms.iter().map(product).chain([Product::size(sum.constant, Vec::new())]).collect()
}

fn total(terms: &[Product]) -> Sum {
    let sum = |term: &Product| {
        let factors = term.moving.iter().chain(&term.sizes).cloned();
        let product = factors.reduce(|left, right| {
            Sum::of(ValueId(0), format!("{}*{}", left.left_operand(), right.right_operand()))
        });
        product.unwrap_or(Sum::constant(1)).times(term.factor)
    };
    terms.iter().map(sum).fold(Sum::default(), Sum::plus)
}

fn sole_value(sum: &Sum) -> Option<ValueId> {
    match &sum.terms[..] {
        [term] if term.factor == 1 && sum.constant == 0 => Some(term.value),
        _ => None,
    }
}
