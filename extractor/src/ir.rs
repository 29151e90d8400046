//! One kernel in SSA form, owned and indexed, with every device function inlined.

use std::ops::Index;

use crate::facts::Space;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct ValueId(pub usize);

/// The entry block is 0.
pub(crate) type BlockId = usize;

#[derive(Debug, Default)]
pub(crate) struct Kernel {
    pub name: String,
    pub symbol: String,
    pub file: String,
    pub line: u32,
    pub params: Vec<Param>,
    pub globals: Vec<Global>,
    pub values: Vec<Value>,
    pub blocks: Vec<Block>,
}

#[derive(Debug)]
pub(crate) struct Param {
    pub name: String,
    pub restrict: bool,
    /// For a struct passed by value, which the IR holds through a pointer: its fields' byte
    /// offsets and paths, such as `.size.x`.
    pub fields: Option<Vec<(i128, String)>>,
}

#[derive(Debug)]
pub(crate) struct Global {
    pub name: String,
    pub space: Space,
    /// 0 for dynamic shared memory.
    pub bytes: u64,
}

#[derive(Debug)]
pub(crate) struct Block {
    pub values: Vec<ValueId>,
    pub exit: Exit,
    pub exit_place: Place,
    /// Where the loop's keyword stands, if this block ends an iteration.
    pub loop_place: Option<Place>,
    /// Whether that loop has a `#pragma unroll`.
    pub unroll_pragma: bool,
    /// Whether clang calls it the body of a `for` or a `while`; `None` if the IR has no labels.
    pub starts_body: Option<bool>,
}

#[derive(Debug)]
pub(crate) enum Exit {
    Return,
    Jump(BlockId),
    Branch { condition: ValueId, then: BlockId, otherwise: BlockId },
    Switch { value: ValueId, cases: Vec<(i128, BlockId)>, default: BlockId },
}

/// A position in the kernel's own file. Code from another file stands where it is called.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub(crate) struct Place {
    pub line: u32,
    pub column: u32,
    /// The line of the kernel's own body that leads here.
    pub kernel_line: u32,
    pub in_toolkit: bool,
}

#[derive(Debug)]
pub(crate) struct Value {
    pub op: Op,
    pub operands: Vec<ValueId>,
    pub ty: Type,
    /// `None` for constants, parameters and globals.
    pub block: Option<BlockId>,
    pub place: Place,
    pub variable: Option<Variable>,
}

/// The source variable that holds a value.
#[derive(Debug, Clone)]
pub(crate) struct Variable {
    pub name: String,
    /// Only then does the name mean this value wherever it is read.
    pub assigned_once: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Type {
    Int(u32),
    Float(u32),
    Pointer,
    Void,
    /// A vector or an aggregate of so many bytes.
    Other(u64),
}

#[derive(Debug, Clone, PartialEq)]
pub(crate) enum Op {
    /// Sign-extended, but `true` is 1.
    Int(i128),
    Float(f64),
    /// Also a null pointer.
    Undefined,
    /// Any other constant, as LLVM prints it: a wide integer, a vector, a function.
    Literal(String),
    Param(usize),
    Global(usize),
    Alloca {
        bytes: u64,
    },
    Builtin(Builtin),
    Binary(Binary),
    Compare(Predicate),
    /// Holds LLVM's name for the predicate.
    FloatCompare(&'static str),
    Cast(Cast),
    Select,
    /// One predecessor for each operand.
    Phi(Vec<BlockId>),
    /// The first operand, plus each further one times its scale, plus `bytes`.
    Offset {
        scales: Vec<i128>,
        bytes: i128,
    },
    Load(Width),
    /// Pointer, value.
    Store(Width),
    /// Pointer, then values. `combines` is set for the associative ones.
    Atomic {
        width: Width,
        combines: Option<Binary>,
    },
    /// Destination, then source or fill byte, then length.
    Copy,
    /// Every thread of the block waits here.
    Barrier,
    Call {
        name: String,
        effect: Effect,
    },
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) struct Width {
    pub bytes: u32,
    pub align: u32,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) enum Builtin {
    ThreadIdx(usize),
    BlockIdx(usize),
    BlockDim(usize),
    GridDim(usize),
    Lane,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Binary {
    Add,
    Sub,
    Mul,
    Div { signed: bool },
    Rem { signed: bool },
    Shl,
    Shr { signed: bool },
    And,
    Or,
    Xor,
    Min { signed: bool },
    Max { signed: bool },
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Predicate {
    Equal,
    NotEqual,
    Less { signed: bool },
    LessOrEqual { signed: bool },
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Cast {
    Truncate,
    Extend {
        signed: bool,
    },
    /// The same value: another address space, or `freeze`.
    Same,
    /// Holds LLVM's name for the conversion, such as `fptosi`.
    Convert(&'static str),
}

/// What a call that could not be inlined may do.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Effect {
    /// Its arguments fix its result.
    Pure,
    /// Touches nothing that a pointer can reach: a clock, a texture, `printf`.
    Unpredictable,
    /// Exchanges values with the other lanes of the warp, or waits for them.
    Warp,
    ReadsArguments,
    WritesArguments,
    Anything,
}

impl Index<ValueId> for Kernel {
    type Output = Value;

    fn index(&self, id: ValueId) -> &Value {
        &self.values[id.0]
    }
}

impl Kernel {
    pub(crate) fn constant(&self, id: ValueId) -> Option<i128> {
        match self[self.without_casts(id)].op {
            Op::Int(constant) => Some(constant),
            _ => None,
        }
    }

    /// Looks through casts that keep an index or a pointer as it is.
    pub(crate) fn without_casts(&self, mut id: ValueId) -> ValueId {
        while self[id].keeps_value() {
            id = self[id].operands[0];
        }
        id
    }
}

impl Value {
    pub(crate) fn keeps_value(&self) -> bool {
        match self.op {
            Op::Cast(Cast::Extend { .. } | Cast::Same) => true,
            Op::Cast(Cast::Truncate) => matches!(self.ty, Type::Int(32..)),
            _ => false,
        }
    }

    pub(crate) fn is_phi(&self) -> bool {
        matches!(self.op, Op::Phi(_))
    }

    /// A phi's predecessors, each with the value that it brings.
    pub(crate) fn incoming(&self) -> impl Iterator<Item = (BlockId, ValueId)> {
        let blocks = if let Op::Phi(blocks) = &self.op { blocks.as_slice() } else { &[] };
        blocks.iter().copied().zip(self.operands.iter().copied())
    }

    /// Whether it may be part of a home-made lock or of a barrier between blocks.
    pub(crate) fn may_order_threads(&self) -> bool {
        let Op::Call { name, effect } = &self.op else { return false };
        *effect == Effect::Anything
            || ["fence", "membar", "barrier"].iter().any(|word| name.contains(word))
    }

    pub(crate) fn is_warp_exchange(&self) -> bool {
        matches!(self.op, Op::Call { effect: Effect::Warp, .. })
    }
}

impl Exit {
    /// Without repeats.
    pub(crate) fn targets(&self) -> Vec<BlockId> {
        let mut targets = match self {
            Exit::Return => vec![],
            Exit::Jump(target) => vec![*target],
            Exit::Branch { then, otherwise, .. } => vec![*then, *otherwise],
            Exit::Switch { cases, default, .. } => {
                cases.iter().map(|case| case.1).chain([*default]).collect()
            }
        };
        targets.sort_unstable();
        targets.dedup();
        targets
    }

    pub(crate) fn operand(&self) -> Option<ValueId> {
        match *self {
            Exit::Branch { condition: value, .. } | Exit::Switch { value, .. } => Some(value),
            Exit::Return | Exit::Jump(_) => None,
        }
    }
}

impl Builtin {
    pub(crate) fn name(self) -> String {
        let (vector, axis) = match self {
            Builtin::ThreadIdx(axis) => ("threadIdx", axis),
            Builtin::BlockIdx(axis) => ("blockIdx", axis),
            Builtin::BlockDim(axis) => ("blockDim", axis),
            Builtin::GridDim(axis) => ("gridDim", axis),
            Builtin::Lane => return "laneid".to_owned(),
        };
        format!("{vector}.{}", ["x", "y", "z"][axis])
    }
}
