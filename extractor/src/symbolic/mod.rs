//! Gives every value of a kernel a formula, and every block the condition under which it runs.

mod arithmetic;
mod atom;
mod blocks;
mod cond;
mod loops;
mod point;
mod poly;
mod range;
mod values;

pub(crate) use arithmetic::apply;
pub(crate) use atom::{Atom, Cause, Kind, Level, Operation, Variation, largest_extent};
pub(crate) use cond::Cond;
pub(crate) use loops::{LoopForm, Progress};
pub(crate) use point::Point;
pub(crate) use poly::{Monomial, Poly, gcd};
pub(crate) use range::Range;

use crate::LaunchValues;
use crate::flow::{Flow, LoopId};
use crate::ir::{BlockId, Builtin, Kernel, Op, ValueId};
use crate::memory::{Memory, Site};

/// A kernel with its formulas. With a launch, its sizes and arguments are numbers in them.
pub(crate) struct Model<'a> {
    pub kernel: &'a Kernel,
    pub launch: Option<&'a LaunchValues>,
    pub flow: Flow,
    pub memory: Memory<'a>,
    pub loops: Vec<LoopForm>,
    /// A pointer's formula is its distance in bytes from its root.
    formulas: Vec<Option<Poly>>,
    /// When a block runs, given that the iteration of its innermost loop has begun.
    reached: Vec<Cond>,
}

impl<'a> Model<'a> {
    pub(crate) fn new(kernel: &'a Kernel, launch: Option<&'a LaunchValues>) -> Self {
        let flow = Flow::new(kernel);
        let mut model = Model {
            kernel,
            launch,
            memory: Memory::new(kernel, &flow, launch),
            loops: flow.loops.iter().map(|_| LoopForm::default()).collect(),
            formulas: vec![None; kernel.values.len()],
            reached: vec![Cond::TRUE; kernel.blocks.len()],
            flow,
        };
        model.follow_region(None);
        (0..model.loops.len()).for_each(|id| model.bound_trips(id));
        model
    }

    /// When a block runs, given that the iterations of the loops around it have begun.
    pub(crate) fn guard(&self, block: BlockId) -> Cond {
        let entries = self.flow.nest(block).iter().map(|&id| self.loops[id].entered.clone());
        Cond::all(entries.chain([self.reached[block].clone()]))
    }

    /// In bytes from the root; `None` if the site may touch anything behind its pointer.
    pub(crate) fn offset(&self, site: &Site) -> Option<Poly> {
        site.width?;
        Some(arithmetic::rejoin_quotients(self.formula(site.pointer?, site.block)))
    }

    /// A value's formula as block `at` sees it, which may be after the loops that computed it.
    pub(crate) fn formula(&self, id: ValueId, at: BlockId) -> Poly {
        let Some(home) = self.kernel[id].block else { return self.outside_blocks(id) };
        let Some(mut formula) = self.formulas[id.0].clone() else {
            return self.opaque(id, Cause::Branch, Variation::everything(self.flow.nest(at).len()));
        };
        let left = &self.flow.nest(home)[self.flow.common_nest(home, at).len()..];
        for &finished in left.iter().rev() {
            formula = self.after_loop(id, formula, finished);
        }
        formula
    }

    pub(crate) fn level(&self, id: LoopId) -> Level {
        Level { id, depth: self.flow.loops[id].level() }
    }

    /// `blockDim`, then `gridDim`.
    pub(crate) fn extents(&self) -> Option<[i128; 6]> {
        let LaunchValues { block, grid, .. } = self.launch?;
        Some(std::array::from_fn(|axis| [block, grid][axis / 3][axis % 3].max(1).into()))
    }

    pub(crate) fn reads(&self, builtin: Builtin) -> bool {
        self.kernel.values.iter().any(|value| value.op == Op::Builtin(builtin))
    }

    /// Which of `threadIdx` and `blockIdx` the kernel reads.
    pub(crate) fn used_axes(&self) -> [bool; 6] {
        let reads = |builtin| self.reads(builtin);
        std::array::from_fn(|axis| match axis {
            0 => reads(Builtin::ThreadIdx(0)) || reads(Builtin::Lane),
            1 | 2 => reads(Builtin::ThreadIdx(axis)),
            _ => reads(Builtin::BlockIdx(axis - 3)),
        })
    }

    /// Whether only the toolkit reads an index along y or z, as `thread_rank()` does in any kernel.
    pub(crate) fn is_incidental(&self, axis: usize) -> bool {
        let index = if axis < 3 { Builtin::ThreadIdx(axis) } else { Builtin::BlockIdx(axis - 3) };
        let mut reads = self.kernel.values.iter().filter(|value| value.op == Op::Builtin(index));
        !axis.is_multiple_of(3) && reads.all(|read| read.place.in_toolkit)
    }

    pub(crate) fn index(&self, axis: usize) -> Kind {
        Kind::Index { axis, extent: self.extents().map_or(largest_extent(axis), |it| it[axis]) }
    }
}
