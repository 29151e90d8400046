//! The variables of polynomials: thread and loop indices, arguments, and what is not a polynomial.

use std::cmp::Ordering;
use std::ops::BitOr;
use std::rc::Rc;

use super::{Cond, Poly, Range};
use crate::flow::LoopId;
use crate::ir::ValueId;
use crate::memory::{Root, Slot};

/// More iterations than any kernel runs.
const MOST_ITERATIONS: i128 = 1 << 40;

#[derive(Debug, Clone)]
pub(crate) struct Atom(Rc<Node>);

#[derive(Debug)]
struct Node {
    kind: Kind,
    variation: Variation,
    range: Range,
    size: usize,
}

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Kind {
    /// Axes 0 to 2 are `threadIdx`, and 3 to 5 are `blockIdx`.
    Index {
        axis: usize,
        extent: i128,
    },
    /// `blockDim` or `gridDim` when there is no launch.
    Extent {
        axis: usize,
    },
    /// A scalar argument when there is no launch.
    Argument {
        slot: Slot,
        bits: u32,
    },
    /// Counts from 0.
    Iteration(Level),
    /// A variable that each iteration computes from its last value alone, as in `s >>= 1`.
    Recurrence {
        of: Level,
        start: Poly,
        next: Poly,
        bits: u32,
    },
    /// What a loop's variable held when the iteration began.
    Previous {
        of: Level,
        phi: ValueId,
    },
    Operation(Operation, Poly, Poly),
    /// 1 where the condition holds, otherwise 0.
    Flag(Cond),
    Select(Cond, Poly, Poly),
    /// Read from memory that the kernel never writes.
    Loaded {
        root: Root,
        offset: Poly,
        bits: u32,
    },
    Opaque {
        value: ValueId,
        cause: Cause,
        variation: Variation,
        bits: u32,
    },
}

/// A loop, and how many loops are around it.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Level {
    pub id: LoopId,
    pub depth: usize,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Operation {
    /// Rounds toward zero, as C does.
    Quotient,
    Remainder,
    /// Rounds down.
    Floor,
    Modulo,
    Min,
    Max,
    /// The left side times two to the power of the right.
    Shift,
    And,
}

/// Why a value has no formula.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Cause {
    Memory(Root),
    Float,
    /// The result of this instruction, which is a call or has no integer meaning.
    Call(ValueId),
    Carried(LoopId),
    LeftBy(LoopId),
    Branch,
    Complexity,
}

/// What a value may change with: thread and block axes, loop levels, and unknowns.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Variation(u64);

impl Variation {
    pub(crate) const THREADS: Self = Self(0b111);
    pub(crate) const AXES: Self = Self(0b11_1111);
    /// Something that not even a launch fixes.
    pub(crate) const DATA: Self = Self(1 << 6);
    /// Something that only a launch fixes.
    pub(crate) const SYMBOLS: Self = Self(1 << 7);
    pub(crate) const LOOPS: Self = Self(!0 << 8);

    pub(crate) fn axis(axis: usize) -> Self {
        Self(1 << axis)
    }

    pub(crate) fn level(depth: usize) -> Self {
        Self(1 << (8 + depth))
    }

    /// The loop at `depth` and all inside it.
    pub(crate) fn levels_from(depth: usize) -> Self {
        Self(!0 << (8 + depth))
    }

    /// All that can differ for a statement inside `depth` loops.
    pub(crate) fn everything(depth: usize) -> Self {
        (Self::AXES | Self::DATA | Self::LOOPS).without(Self::levels_from(depth))
    }

    pub(crate) fn meets(self, other: Self) -> bool {
        self.0 & other.0 != 0
    }

    pub(crate) fn without(self, other: Self) -> Self {
        Self(self.0 & !other.0)
    }

    /// Whether the value is the same in every thread and iteration.
    pub(crate) fn is_uniform(self) -> bool {
        !self.meets(Self::AXES | Self::LOOPS)
    }
}

impl BitOr for Variation {
    type Output = Self;

    fn bitor(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }
}

impl FromIterator<Variation> for Variation {
    fn from_iter<I: IntoIterator<Item = Self>>(parts: I) -> Self {
        parts.into_iter().fold(Self::default(), Self::bitor)
    }
}

impl Level {
    pub(crate) fn variation(self) -> Variation {
        Variation::level(self.depth)
    }
}

impl Atom {
    pub(crate) fn new(kind: Kind) -> Self {
        let own = match &kind {
            Kind::Index { axis, .. } => Variation::axis(*axis),
            Kind::Extent { .. } | Kind::Argument { .. } => Variation::SYMBOLS,
            Kind::Iteration(of) | Kind::Recurrence { of, .. } | Kind::Previous { of, .. } => {
                of.variation()
            }
            Kind::Loaded { .. } => Variation::DATA,
            Kind::Opaque { variation, .. } => *variation | Variation::DATA,
            Kind::Operation(..) | Kind::Flag(_) | Kind::Select(..) => Variation::default(),
        };
        let parts = kind.parts();
        let variation = own | parts.iter().map(|part| part.variation()).collect();
        let size = 1 + parts.iter().map(|part| part.size()).sum::<usize>();
        let range = kind.range(&Atom::range);
        Self(Rc::new(Node { kind, variation, range, size }))
    }

    pub(crate) fn kind(&self) -> &Kind {
        &self.0.kind
    }

    pub(crate) fn variation(&self) -> Variation {
        self.0.variation
    }

    pub(crate) fn range(&self) -> Range {
        self.0.range
    }

    pub(super) fn size(&self) -> usize {
        self.0.size
    }

    pub(crate) fn find<T>(&self, pick: &impl Fn(&Kind) -> Option<T>) -> Option<T> {
        pick(self.kind()).or_else(|| self.kind().parts().iter().find_map(|part| part.find(pick)))
    }

    pub(super) fn range_given(&self, given: &impl Fn(&Kind) -> Option<Range>) -> Range {
        given(self.kind()).unwrap_or_else(|| match self.kind() {
            Kind::Operation(..) | Kind::Select(..) => {
                self.kind().range(&|it| it.range_given(given))
            }
            _ => self.0.range,
        })
    }
}

impl Kind {
    /// The polynomials inside.
    pub(crate) fn parts(&self) -> Vec<&Poly> {
        match self {
            Kind::Recurrence { start: a, next: b, .. } | Kind::Operation(_, a, b) => vec![a, b],
            Kind::Flag(cond) => cond.polys(),
            Kind::Select(cond, a, b) => [cond.polys(), vec![a, b]].concat(),
            Kind::Loaded { offset, .. } => vec![offset],
            _ => Vec::new(),
        }
    }

    pub(crate) fn cause(&self) -> Option<Cause> {
        match self {
            Kind::Loaded { root, .. } => Some(Cause::Memory(*root)),
            Kind::Opaque { cause, .. } => Some(*cause),
            _ => None,
        }
    }

    fn range(&self, of_atom: &dyn Fn(&Atom) -> Range) -> Range {
        match self {
            Kind::Index { extent, .. } => Range::new(0, extent - 1),
            Kind::Extent { axis } => Range::new(1, largest_extent(*axis)),
            Kind::Argument { bits, .. } | Kind::Loaded { bits, .. } | Kind::Opaque { bits, .. } => {
                Range::signed(*bits)
            }
            Kind::Iteration(_) => Range::new(0, MOST_ITERATIONS),
            Kind::Recurrence { start, next, bits, .. } => recurrence_range(start, next, *bits),
            Kind::Previous { .. } => Range::signed(64),
            Kind::Operation(operation, a, b) => {
                operation.range(a.range_from(of_atom), b.range_from(of_atom))
            }
            Kind::Flag(_) => Range::new(0, 1),
            Kind::Select(_, a, b) => a.range_from(of_atom).hull(b.range_from(of_atom)),
        }
    }
}

/// The hardware's limit on a block's or a grid's size along an axis.
pub(crate) fn largest_extent(axis: usize) -> i128 {
    [1024, 1024, 64, i32::MAX.into(), 65535, 65535][axis]
}

/// A variable that shrinks stays below its start; one that at most quadruples does not overflow.
fn recurrence_range(start: &Poly, next: &Poly, bits: u32) -> Range {
    let after =
        |before| next.range_given(&|kind| matches!(kind, Kind::Previous { .. }).then_some(before));
    let (start, any) = (start.range(), Range::signed(bits));
    let (shrinking, growing) = (Range::new(0, start.high), Range::new(0, any.high));
    match start.low {
        0.. if after(shrinking).within(shrinking) => shrinking,
        0.. if after(growing).within(growing * Range::only(4).hull(Range::only(0))) => growing,
        _ => any,
    }
}

impl Operation {
    pub(crate) fn apply(self, a: i128, b: i128) -> Option<i128> {
        match self {
            Operation::Quotient => a.checked_div(b),
            Operation::Remainder => a.checked_rem(b),
            Operation::Floor => a.checked_div_euclid(b).filter(|_| b > 0),
            Operation::Modulo => a.checked_rem_euclid(b).filter(|_| b > 0),
            Operation::Min => Some(a.min(b)),
            Operation::Max => Some(a.max(b)),
            Operation::Shift => a.checked_mul(1 << u32::try_from(b).ok().filter(|&b| b < 64)?),
            Operation::And => Some(a & b),
        }
    }

    fn range(self, a: Range, b: Range) -> Range {
        let at_corners =
            |b: Range| a.corners(b, |a, b| self.apply(a, b).unwrap_or(a.saturating_mul(i128::MAX)));
        let magnitude = b.high.max(-b.low).max(1);
        match self {
            Operation::Min | Operation::Max => at_corners(b),
            Operation::Quotient if b.low < 0 => Range::new(-a.high.max(-a.low), a.high.max(-a.low)),
            Operation::Quotient | Operation::Floor => {
                at_corners(Range::new(b.low.max(1), b.high.max(1)))
            }
            Operation::Remainder => {
                Range::new(a.low.clamp(1 - magnitude, 0), a.high.clamp(0, magnitude - 1))
            }
            Operation::Modulo if a.low >= 0 => Range::new(0, a.high.min(magnitude - 1)),
            Operation::Modulo => Range::new(0, magnitude - 1),
            Operation::Shift => at_corners(Range::new(b.low.clamp(0, 63), b.high.clamp(0, 63))),
            Operation::And => {
                match [a, b].iter().filter(|it| it.low >= 0).map(|it| it.high).min() {
                    Some(high) => Range::new(0, high),
                    None => Range::signed(64),
                }
            }
        }
    }
}

impl Ord for Atom {
    fn cmp(&self, other: &Self) -> Ordering {
        if Rc::ptr_eq(&self.0, &other.0) { Ordering::Equal } else { self.kind().cmp(other.kind()) }
    }
}

impl PartialOrd for Atom {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl PartialEq for Atom {
    fn eq(&self, other: &Self) -> bool {
        self.cmp(other).is_eq()
    }
}

impl Eq for Atom {}
