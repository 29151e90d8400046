//! The dimensions and parameters that the maps of one allocation share.
//!
//! isl's time grows steeply with dimensions, so a thread gets as few as will tell it apart.

use std::collections::{BTreeMap, BTreeSet};

use super::Reach;
use super::layout::{Layout, split_origin};
use crate::ir::Builtin;
use crate::symbolic::{Atom, Kind, Model, Monomial, Poly};

pub(super) struct Notation<'a> {
    pub model: &'a Model<'a>,
    pub layout: Layout,
    /// Whether the threads of a block have no more to do with each other than with any others.
    pub flat: bool,
    axes: Vec<Axis>,
    parameters: BTreeMap<Monomial, usize>,
}

struct Axis {
    /// 0 to 2 for threads, 3 to 5 for blocks.
    number: usize,
    /// A thread axis that stands for `blockIdx*blockDim + threadIdx`.
    spans_grid: bool,
    /// A block axis may have its index, `blockIdx*blockDim` for a symbolic `blockDim`, or both.
    has_index: bool,
    has_origin: bool,
}

/// Which two executions are compared.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Within {
    Thread,
    /// Of two threads in one block.
    Block,
    /// Of two blocks, or of any two threads if the notation is flat.
    Grid,
}

impl<'a> Notation<'a> {
    /// `formulas` are all the addresses and conditions that will be written.
    pub(super) fn new(
        model: &'a Model<'a>,
        layout: Layout,
        reach: Reach,
        cooperates: bool,
        formulas: &[Poly],
    ) -> Self {
        let flat = reach == Reach::Grid && !cooperates;
        let mut written: Vec<&Poly> = formulas.iter().collect();
        let mut next = 0;
        while let Some(poly) = written.get(next) {
            let inner = poly.atoms().filter(|atom| !matches!(atom.kind(), Kind::Loaded { .. }));
            written.extend(inner.flat_map(|atom| atom.kind().parts()).collect::<Vec<_>>());
            next += 1;
        }
        let monomials: BTreeSet<&Monomial> =
            written.iter().flat_map(|poly| poly.terms().map(|term| term.0)).collect();
        let parts: Vec<_> = monomials.into_iter().map(split_origin).collect();
        let holds = |monomial: &Monomial, axis| {
            monomial.iter().any(|atom| *atom.kind() == model.index(axis))
        };

        let present =
            model.extents().map_or_else(|| model.used_axes(), |it| it.map(|extent| extent > 1));
        let joined = [0, 1, 2].map(|axis| {
            flat && present[axis]
                && present[axis + 3]
                && written.iter().all(|poly| is_joined(model, poly, axis))
        });
        let (mut axes, mut stand_ins) = (Vec::new(), BTreeSet::new());
        for number in (0..6).filter(|&axis| present[axis] && (axis < 3 || !joined[axis - 3])) {
            let has_origin = parts.iter().any(|part| holds(&part.0, number));
            let has_index = parts.iter().any(|part| holds(&part.1, number));
            // One axis that no formula mentions stands in for all such axes of its kind.
            let matters = if number < 3 { reach >= Reach::Block } else { reach == Reach::Grid };
            if has_origin || has_index || matters && stand_ins.insert(flat || number < 3) {
                let spans_grid = number < 3 && joined[number];
                axes.push(Axis {
                    number,
                    spans_grid,
                    has_index: has_index || !has_origin,
                    has_origin,
                });
            }
        }
        Notation { model, layout, flat, axes, parameters: BTreeMap::new() }
    }

    pub(super) fn has_axis(&self, number: usize) -> bool {
        self.axes.iter().any(|axis| axis.number == number)
    }

    /// Threads, then loops, then the values that are not affine.
    pub(super) fn dimension_names(&self, depth: usize, unknowns: usize) -> Vec<String> {
        let loops = (0..depth).map(|it| format!("i{it}"));
        let unknowns = (0..unknowns).map(|it| format!("u{it}"));
        self.axes.iter().flat_map(Axis::names).chain(loops).chain(unknowns).collect()
    }

    /// The dimensions of the axes that a launch is unlikely to use.
    pub(super) fn incidental_names(&self) -> Vec<String> {
        let axes = self.axes.iter().filter(|axis| self.model.is_incidental(axis.number));
        axes.flat_map(Axis::names).collect()
    }

    pub(super) fn parameter(&mut self, monomial: &[Atom]) -> String {
        let next = self.parameters.len();
        format!("p{}", self.parameters.entry(monomial.to_vec()).or_insert(next))
    }

    /// The parameters so far that stand for arguments, and not for the launch's sizes.
    pub(super) fn argument_parameters(&self) -> Vec<String> {
        let is_argument = |atom: &Atom| matches!(atom.kind(), Kind::Argument { .. });
        let arguments = self.parameters.iter().filter(|entry| entry.0.iter().any(is_argument));
        arguments.map(|(_, number)| format!("p{number}")).collect()
    }

    pub(super) fn thread_bounds(&mut self) -> String {
        let reads_grid_size = |axis| self.model.reads(Builtin::GridDim(axis));
        let sized = [0, 1, 2].map(reads_grid_size);
        let mut bounds = Vec::new();
        for position in 0..self.axes.len() {
            let Axis { number: n, spans_grid, has_index, has_origin } = self.axes[position];
            bounds.extend(self.axes[position].names().iter().map(|name| format!("{name} >= 0")));
            match self.model.extents() {
                Some(extents) => bounds.push(format!(
                    "t{n} < {}",
                    extents[n] * if spans_grid { extents[n + 3] } else { 1 }
                )),
                None if n < 3 && !spans_grid => {
                    bounds.push(format!("t{n} < {}", self.extent(&[n])))
                }
                None if !sized[n % 3] => {}
                None if spans_grid => bounds.push(format!("t{n} < {}", self.extent(&[n, n + 3]))),
                None => {
                    bounds.extend(has_index.then(|| format!("t{n} < {}", self.extent(&[n]))));
                    bounds.extend(has_origin.then(|| {
                        format!("o{n} + {} <= {}", self.extent(&[n - 3]), self.extent(&[n - 3, n]))
                    }));
                }
            }
        }
        all(bounds)
    }

    /// Relates the threads of two executions. The second's names end in a prime.
    pub(super) fn threads(&mut self, within: Within) -> String {
        let (threads, blocks): (Vec<usize>, Vec<usize>) =
            (0..self.axes.len()).partition(|&it| self.axes[it].number < 3);
        let every: Vec<usize> = (0..self.axes.len()).collect();
        match within {
            Within::Thread => self.same(&every),
            Within::Block => all(vec![self.same(&blocks), self.differ(&threads)]),
            Within::Grid => self.differ(if self.flat { &every } else { &blocks }),
        }
    }

    fn same(&self, positions: &[usize]) -> String {
        let names = positions.iter().flat_map(|&position| self.axes[position].names());
        all(names.map(|name| format!("{name} = {name}'")).collect())
    }

    /// By the first axis that differs. Later origins must still be equal or a whole block apart.
    fn differ(&mut self, positions: &[usize]) -> String {
        let mut order = positions.to_vec();
        order.sort_by_key(|&position| !self.axes[position].has_origin);
        let cases = (0..order.len()).map(|first| {
            let mut parts = vec![self.same(&order[..first]), self.apart(order[first])];
            for &later in &order[first + 1..] {
                if self.axes[later].has_origin {
                    parts.push(any(vec![self.same(&[later]), self.apart(later)]));
                }
            }
            all(parts)
        });
        any(cases.collect())
    }

    fn apart(&mut self, position: usize) -> String {
        let Axis { number: n, has_index, has_origin, .. } = self.axes[position];
        let size = has_origin.then(|| self.extent(&[n - 3]));
        let before = |[a, b]: [&str; 2]| {
            let index = has_index.then(|| format!("t{n}{a} < t{n}{b}"));
            let origin =
                size.as_ref().map(|size| format!("o{n}{a} + {size} <= o{n}{b} and {size} >= 1"));
            all(index.into_iter().chain(origin).collect())
        };
        any(vec![before(["", "'"]), before(["'", ""])])
    }

    /// A product of `blockDim` and `gridDim`.
    fn extent(&mut self, axes: &[usize]) -> String {
        self.parameter(
            &axes.iter().map(|&axis| Atom::new(Kind::Extent { axis })).collect::<Vec<_>>(),
        )
    }
}

impl Axis {
    fn names(&self) -> Vec<String> {
        let present = [(self.has_index, 't'), (self.has_origin, 'o')];
        present
            .iter()
            .filter(|it| it.0)
            .map(|(_, letter)| format!("{letter}{}", self.number))
            .collect()
    }
}

/// Whether a thread's and a block's index appear only as `blockIdx*blockDim + threadIdx`, scaled.
fn is_joined(model: &Model, poly: &Poly, axis: usize) -> bool {
    let (thread, block) = (model.index(axis), model.index(axis + 3));
    let size = model.extents().map_or(Kind::Extent { axis }.into(), |it| Poly::from(it[axis]));
    let shifted = poly.substitute(|atom| {
        (*atom.kind() == thread).then(|| Poly::from(atom.clone()) - size.clone() * block.clone())
    });
    let is_linear = |monomial: &Monomial| {
        monomial.iter().all(|atom| *atom.kind() != thread)
            || monomial.iter().filter(|it| !it.variation().is_uniform()).count() == 1
    };
    shifted.atoms().all(|atom| *atom.kind() != block) && poly.terms().all(|term| is_linear(term.0))
}

/// Puts the braces around a map, and declares the parameters that it uses.
pub(super) fn declare(body: &str) -> String {
    let words = body.split(|c: char| !c.is_ascii_alphanumeric());
    let used: BTreeSet<&str> = words.filter(|word| word.starts_with('p')).collect();
    format!("[{}] -> {{ {body} }}", used.into_iter().collect::<Vec<_>>().join(", "))
}

pub(super) fn all(parts: Vec<String>) -> String {
    if parts.is_empty() { "true".to_owned() } else { format!("({})", parts.join(" and ")) }
}

pub(super) fn any(parts: Vec<String>) -> String {
    if parts.is_empty() { "false".to_owned() } else { format!("({})", parts.join(" or ")) }
}
