//! Tensor-core products, and the exchange between lanes that ends `ldmatrix`.

use super::Step;
use super::interpret::Running;
use crate::FaultKind;
use crate::alu::rounding::{Format, Mode};
use crate::fragment::Fragment;
use crate::lanes::{ALL_LANES, Lanes, Mask, WARP_SIZE, first_lane, join};
use crate::program::{Instr, MatrixOp};
use crate::types::Type;

impl Running<'_, '_> {
    pub(super) fn matrix(&mut self, instr: &Instr, op: &MatrixOp, lanes: Mask) -> Step {
        if lanes != ALL_LANES {
            let deed = "executes a matrix instruction without the rest of its warp";
            return Err(self.fault(FaultKind::Barrier, instr, first_lane(lanes), deed));
        }
        let values: Vec<_> = instr.uses.iter().map(|row| self.warp.rows[row.index()]).collect();
        let taints: Vec<_> = instr.uses.iter().map(|&row| self.taint_of(row)).collect();
        let (values, taints) = match op {
            &MatrixOp::Distribute { transposes } => {
                let matrices = 0..instr.defs.len();
                let halves = |low: u32, high: u32, shift: usize| {
                    low >> shift & 0xffff | (high >> shift) << 16
                };
                let value = |matrix| distribute(&values, matrix, transposes, halves);
                let taint =
                    |matrix| distribute(&taints, matrix, transposes, |low, high, _| low.min(high));
                (matrices.clone().map(value).collect(), matrices.map(taint).collect())
            }
            MatrixOp::Multiply(fragments) => {
                (multiply(&values, **fragments), product_taints(&taints, **fragments))
            }
        };
        for ((&def, value), taint) in instr.defs.iter().zip(values).zip(taints) {
            self.warp.rows[def.index()] = value;
            self.set_taint(def, &taint, lanes);
        }
        Ok(())
    }
}

/// Each of eight lanes has loaded one row of an 8 × 8 matrix of halves into `words`.
fn distribute(
    words: &[Lanes],
    matrix: usize,
    transposes: bool,
    pair: impl Fn(u32, u32, usize) -> u32,
) -> Lanes {
    let word = |row: usize, column: usize| words[column / 2][8 * matrix + row];
    Lanes::from_fn(|lane| {
        let (row, column) = (lane / 4, lane % 4 * 2);
        if transposes {
            pair(word(column, row), word(column + 1, row), row % 2 * 16)
        } else {
            word(row, column)
        }
    })
}

/// Each element's lane, first word, shift within that word, and index in the row-major matrix.
fn places(fragment: Fragment) -> impl Iterator<Item = (usize, usize, usize, usize)> {
    (0..fragment.elements()).flat_map(move |element| {
        let bit = element * fragment.element.bits() as usize;
        (0..WARP_SIZE).map(move |lane| {
            let (row, column) = fragment.position(lane, element);
            (lane, bit / 32, bit % 32, row * fragment.columns + column)
        })
    })
}

/// The three operands as row-major matrices of whatever `read` makes of an element.
fn operands<T: Copy + Default>(
    mut rows: &[Lanes],
    [a, b, c, _]: [Fragment; 4],
    read: impl Fn(Type, u32, u32, usize) -> T,
) -> [Vec<T>; 3] {
    [a, b, c].map(|fragment| {
        let mut matrix = vec![T::default(); fragment.rows * fragment.columns];
        for (lane, word, shift, index) in places(fragment) {
            let last = word + fragment.element.words() - 1;
            matrix[index] = read(fragment.element, rows[word][lane], rows[last][lane], shift);
        }
        rows = &rows[fragment.words()..];
        matrix
    })
}

/// Sums in double and rounds once. Hardware keeps fewer bits, in an order that PTX leaves open.
fn multiply(rows: &[Lanes], fragments: [Fragment; 4]) -> Vec<Lanes> {
    let [a, b, c] = operands(rows, fragments, |ty, low, high, shift| {
        let bits = ty.extend(join(low, high) >> shift);
        Format::of(ty).map_or(bits as i64 as f64, |(format, _)| format.decode(bits))
    });
    let (depth, result) = (fragments[0].columns, fragments[3]);
    let mut words = vec![Lanes::default(); result.words()];
    for (lane, word, shift, index) in places(result) {
        let (row, column) = (index / result.columns, index % result.columns);
        let sum = (0..depth).fold(c[index], |sum, k| {
            a[row * depth + k].mul_add(b[k * result.columns + column], sum)
        });
        let bits = Format::of(result.element)
            .map_or(sum as i64 as u64, |(format, _)| format.encode(sum, Mode::Nearest));
        for part in 0..result.element.words() {
            words[word + part][lane] |= ((bits >> (32 * part)) as u32) << shift;
        }
    }
    words
}

fn product_taints(rows: &[Lanes], fragments: [Fragment; 4]) -> Vec<Lanes> {
    let (depth, result) = (fragments[0].columns, fragments[3]);
    let mut words = vec![Lanes::default(); result.words()];
    if rows.iter().any(|row| *row != Lanes::default()) {
        let [a, b, c] = operands(rows, fragments, |_, low, high, _| low.max(high));
        for (lane, word, _, index) in places(result) {
            let (row, column) = (index / result.columns, index % result.columns);
            let factors =
                (0..depth).map(|k| a[row * depth + k].max(b[k * result.columns + column]));
            words[word][lane] = factors.fold(c[index].max(words[word][lane]), u32::max);
        }
    }
    words
}
