//! A kernel and its callees, decoded for execution.
//!
//! Every operand is a list of 32-bit rows of the warp's register file: a 64-bit register is two rows,
//! and literals, parameters and special registers are rows filled before the warp starts.

use std::ops::Range;

use crate::Location;
use crate::alu::Compute;
use crate::fragment::Fragment;
use crate::operation::Operation;
use crate::syntax::FrameId;
use crate::texture::Geometry;
use crate::types::{Space, Type};

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) struct Row(pub(crate) u32);

impl Row {
    #[inline(always)]
    pub(crate) fn index(self) -> usize {
        self.0 as usize
    }
}

pub(crate) struct Program {
    /// Starts with the kernel. Blocks are so ordered that running the lowest address first makes
    /// diverged lanes meet as early as they can.
    pub(crate) code: Vec<Instr>,
    /// What the first rows hold.
    pub(crate) presets: Vec<Preset>,
    pub(crate) row_count: usize,
    pub(crate) site_count: usize,
    pub(crate) functions: Vec<Function>,
    pub(crate) locations: Vec<Location>,
    pub(crate) shared: SharedLayout,
    /// The local memory of one thread.
    pub(crate) stack_bytes: u32,
    pub(crate) is_recursive: bool,
    /// The pointers behind all global writes; `None` if they could be any.
    pub(crate) written_through: Option<Vec<Preset>>,
    pub(crate) bypasses: Vec<Bypass>,
    /// From `.reqntid`.
    pub(crate) required_block: Option<[u32; 3]>,
    /// Where each parameter starts.
    pub(crate) param_offsets: Vec<usize>,
    /// The first thing that the code needs from an [`Environment`](crate::Environment), and where.
    pub(crate) needs: Option<(&'static str, Option<u32>)>,
}

/// One way out of a branch, which goes around the barrier that the other way leads to.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) struct Bypass {
    pub(crate) branch: usize,
    pub(crate) is_taken: bool,
    pub(crate) barrier: usize,
}

pub(crate) struct Function {
    pub(crate) address: u64,
    pub(crate) entry: usize,
    pub(crate) frame_bytes: u32,
    /// The rows that a recursive call must save.
    pub(crate) rows: Range<usize>,
    /// Only a pointer from elsewhere leads to it. In a replayed launch that may be another build's.
    pub(crate) is_foreign: bool,
}

#[derive(Debug, Clone, Default)]
pub(crate) struct SharedLayout {
    pub(crate) arrays: Vec<SharedArray>,
    pub(crate) static_bytes: u32,
    pub(crate) dynamic_offset: u32,
    /// The words that start as zero.
    pub(crate) zeroed: Range<usize>,
}

#[derive(Debug, Clone)]
pub(crate) struct SharedArray {
    pub(crate) symbol: String,
    pub(crate) offset: u32,
    /// `None` for dynamic shared memory.
    pub(crate) bytes: Option<u32>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) enum Preset {
    Literal(u32),
    /// The word at this byte of the kernel's parameters.
    Param(usize),
    /// The low or high word of the address of a module variable.
    Variable {
        index: usize,
        high: bool,
    },
    Thread(usize),
    BlockSize(usize),
    Block(usize),
    GridSize(usize),
    Lane,
    Warp,
    /// The lanes below, at and above each lane, as chosen.
    LaneMask([bool; 3]),
    DynamicSharedBytes,
    /// The low or high word of the address of a cooperative launch's workspace.
    GridWorkspace {
        high: bool,
    },
    /// The local address of the running function's frame.
    StackPointer,
    /// The flag of `add.cc` and its kin.
    Carry,
    /// One word of a call's arguments or results.
    Transfer(usize),
}

pub(crate) struct Instr {
    pub(crate) op: Op,
    pub(crate) guard: Option<Guard>,
    pub(crate) defs: Box<[Row]>,
    pub(crate) uses: Box<[Row]>,
    pub(crate) cost: Cost,
    /// Of an [`Op::Compute`].
    pub(crate) operation: Option<Operation>,
    /// Follows `.pragma "nounroll"`.
    pub(crate) stays_rolled: bool,
    /// An index into [`Program::locations`].
    pub(crate) location: Option<u32>,
    /// Its exact place, with the inlined calls around it.
    pub(crate) frame: Option<FrameId>,
}

#[derive(Debug, Clone, Copy)]
pub(crate) struct Guard {
    pub(crate) row: Row,
    pub(crate) negated: bool,
    /// Whether it guards the branch of a [`Bypass`].
    pub(crate) decides_barrier: bool,
}

impl Guard {
    pub(crate) fn new(row: Row, negated: bool) -> Self {
        Self { row, negated, decides_barrier: false }
    }
}

pub(crate) enum Op {
    /// Copies each row used to the row defined in its place.
    Move,
    Compute(Compute, Algebra),
    /// Uses the address's two rows, then the data.
    Memory(MemoryOp),
    /// Uses the member mask, then its sources.
    Collective(Collective),
    ActiveMask,
    Clock,
    /// Says to whom it makes earlier accesses visible. One that only acquires does so to nobody.
    Fence(Option<MemoryScope>),
    CommitCopies,
    /// Waits for all but this many groups.
    WaitForCopies(u32),
    /// Uses an address and a number of bytes.
    LoadPrefix,
    Matrix(MatrixOp),
    /// Faults unless all that it uses is a multiple of this.
    RequireAligned(u32),
    /// Uses the barrier's number, its thread count or zero, and a predicate to reduce.
    Barrier(Barrier),
    /// Uses the address of an `mbarrier` in this space, and a count or a phase.
    PhasedBarrier(PhaseStep, Space),
    /// Uses a handle, a layer and three coordinates. Defines a texel's address, whether there is such a
    /// texel, and for a fetch the four channels.
    Texture(TextureOp),
    /// Uses a size, and defines an address.
    Allocate,
    /// Uses an address.
    Free,
    Jump(usize),
    JumpTable(Box<[usize]>),
    /// Uses the callee's address.
    Call {
        frame_bytes: u32,
        caller: usize,
    },
    Return,
    Exit,
    /// Uses the addresses of the format and of the arguments.
    Printf,
    /// Uses the addresses of the condition's text.
    AssertFailed,
    Trap,
    Unsupported(String),
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum PhaseStep {
    Init,
    Invalidate,
    Arrive,
    ArriveAndDrop,
    /// The phase also waits for the thread's `cp.async`s.
    ArriveAfterCopies,
    /// Whether the phase of this parity is complete.
    Test,
}

#[derive(Debug, Clone, Copy)]
pub(crate) enum TextureOp {
    Fetch { geometry: Geometry, is_integer: bool },
    Locate { geometry: Geometry, bytes: u32, edge: SurfaceEdge },
}

/// What becomes of an access outside a surface.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum SurfaceEdge {
    Trap,
    Clamp,
    Zero,
}

pub(crate) enum MatrixOp {
    Distribute {
        transposes: bool,
    },
    /// The fragments of A, B, C and the result.
    Multiply(Box<[Fragment; 4]>),
}

/// What analyses know about a computation.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Algebra {
    Add,
    Multiply,
    MultiplyAdd,
    ShiftLeft,
    And,
    Or,
    /// `and` of predicates.
    Both,
    /// `or` of predicates.
    Either,
    Select,
    /// Float or double arithmetic, whose result [`Rounding`](crate::Rounding) disturbs.
    Rounded,
    /// From float to double, in a kernel that stores no double. Jitter disturbs its operand.
    Widening,
    Other,
}

#[derive(Debug, Clone, Copy)]
pub(crate) struct MemoryOp {
    pub(crate) action: Action,
    pub(crate) space: Space,
    pub(crate) ty: Type,
    /// Of all elements together.
    pub(crate) bytes: u32,
    pub(crate) offset: i64,
    pub(crate) strength: Strength,
    /// With whose accesses it is atomic, unless it is plain.
    pub(crate) scope: MemoryScope,
    /// A load that is not plain, and whose value decides no branch, so that it reads no flag.
    pub(crate) reads_data: bool,
    /// `.nc`: the data does not change during the launch.
    pub(crate) is_read_only: bool,
    /// Its number among the program's memory instructions, from 1.
    pub(crate) site: usize,
    /// The store of a `cp.async`.
    pub(crate) is_async: bool,
    /// Whether this load starts a round trip of its own.
    pub(crate) waits: bool,
    /// The offset from this address and the size of the load that ptxas issues here; `None` if it
    /// has merged this one into an earlier one.
    pub(crate) merged: Option<(i32, u32)>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Action {
    Load,
    Store,
    Atomic(AtomicOp),
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Strength {
    Plain,
    Volatile,
    /// An atomic, or an access with a memory order.
    Atomic,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum MemoryScope {
    Block,
    Device,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum AtomicOp {
    Add,
    Min,
    Max,
    Increment,
    Decrement,
    And,
    Or,
    Xor,
    Exchange,
    CompareAndSwap,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Collective {
    Sync,
    Shuffle(Shuffle),
    All,
    Any,
    Uniform,
    Ballot,
    MatchAny,
    MatchAll,
    Reduce(AtomicOp, Type),
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Shuffle {
    Up,
    Down,
    Butterfly,
    Index,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) struct Barrier {
    pub(crate) kind: BarrierKind,
    /// Whether all threads must reach this very instruction.
    pub(crate) is_aligned: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum BarrierKind {
    Sync,
    Arrive,
    Count,
    All,
    Any,
}

/// What one execution adds to the counters.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) struct Cost {
    pub(crate) unit: Unit,
    /// For each active lane.
    pub(crate) flops: u16,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Unit {
    /// A further step of one PTX instruction, or a step that the emulator added.
    Uncounted,
    /// An instruction that ptxas folds away.
    Folded,
    Fp32,
    Fp64,
    Special,
    /// A division or root that takes a sequence of instructions.
    Division(Type),
    Barrier,
    Shuffle,
    Other,
}

impl MemoryOp {
    /// What each lane moves in the GPU's request.
    pub(crate) fn requested_bytes(&self) -> u32 {
        self.merged.map_or(0, |(_, bytes)| bytes)
    }
    pub(crate) fn plain(action: Action, space: Space, ty: Type, bytes: u32, offset: i64) -> Self {
        let (strength, merged) = (Strength::Plain, Some((0, bytes)));
        Self {
            action,
            space,
            ty,
            bytes,
            offset,
            strength,
            scope: MemoryScope::Device,
            reads_data: false,
            is_read_only: false,
            is_async: false,
            site: 0,
            waits: false,
            merged,
        }
    }
}

impl Cost {
    pub(crate) const fn of(unit: Unit) -> Self {
        Self { unit, flops: 0 }
    }
}

impl Instr {
    /// A step that stands for no PTX instruction.
    pub(crate) fn added(op: Op, defs: &[Row], uses: &[Row], location: Option<u32>) -> Self {
        Self {
            op,
            guard: None,
            defs: defs.into(),
            uses: uses.into(),
            cost: Cost::of(Unit::Uncounted),
            operation: None,
            stays_rolled: false,
            location,
            frame: None,
        }
    }

    /// The rows used, the guard included.
    pub(crate) fn reads(&self) -> impl Iterator<Item = Row> {
        self.uses.iter().copied().chain(self.guard.map(|guard| guard.row))
    }

    pub(crate) fn targets(&self) -> &[usize] {
        match &self.op {
            Op::Jump(target) => std::slice::from_ref(target),
            Op::JumpTable(targets) => targets,
            _ => &[],
        }
    }

    pub(crate) fn targets_mut(&mut self) -> &mut [usize] {
        match &mut self.op {
            Op::Jump(target) => std::slice::from_mut(target),
            Op::JumpTable(targets) => targets,
            _ => &mut [],
        }
    }

    pub(crate) fn ends_block(&self) -> bool {
        matches!(
            self.op,
            Op::Jump(_) | Op::JumpTable(_) | Op::Return | Op::Exit | Op::Trap | Op::AssertFailed
        )
    }
}
