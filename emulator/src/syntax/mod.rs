//! PTX as written: tokens, the syntax tree and its parser.

mod body;
mod lexer;
mod parser;
mod source_map;

pub(crate) use parser::parse;
pub(crate) use source_map::{FrameId, SourceMap};

use crate::types::{Space, Type};

#[derive(Debug, Default)]
pub(crate) struct Unit {
    /// Global, constant and shared variables of module scope.
    pub(crate) variables: Vec<Declaration>,
    /// The functions that have a body.
    pub(crate) functions: Vec<Function>,
    pub(crate) source_map: SourceMap,
}

#[derive(Debug, Default)]
pub(crate) struct Function {
    pub(crate) name: String,
    pub(crate) is_kernel: bool,
    pub(crate) params: Vec<Declaration>,
    pub(crate) results: Vec<Declaration>,
    /// Those of nested scopes have been renamed apart, as have labels.
    pub(crate) declarations: Vec<Declaration>,
    pub(crate) statements: Vec<Statement>,
    /// The statements that follow `.pragma "nounroll"`.
    pub(crate) rolled_loops: Vec<usize>,
    pub(crate) max_threads: Option<u32>,
    pub(crate) min_blocks: Option<u32>,
    pub(crate) required_block: Option<[u32; 3]>,
    pub(crate) frame: Option<FrameId>,
}

#[derive(Debug, Clone)]
pub(crate) struct Declaration {
    pub(crate) name: String,
    pub(crate) space: Space,
    pub(crate) ty: Type,
    /// The `N` of `%r<N>`.
    pub(crate) register_count: Option<u64>,
    pub(crate) size: u64,
    pub(crate) align: u64,
    pub(crate) is_extern: bool,
    pub(crate) initializer: Vec<u8>,
    pub(crate) relocations: Vec<Relocation>,
}

/// Bytes of an initializer that hold part of a symbol's address.
#[derive(Debug, Clone)]
pub(crate) struct Relocation {
    pub(crate) at: usize,
    pub(crate) bytes: usize,
    pub(crate) symbol: String,
    pub(crate) addend: i64,
    /// How many low bits of the address to drop.
    pub(crate) shift: u32,
}

#[derive(Debug)]
pub(crate) enum Statement {
    Label(String),
    /// A named list of labels, for `brx.idx`.
    BranchTargets(String, Vec<String>),
    Instruction(Instruction),
}

#[derive(Debug)]
pub(crate) struct Instruction {
    pub(crate) guard: Option<Operand>,
    /// With its modifiers, as in `ld.global.f32`.
    pub(crate) opcode: String,
    pub(crate) operands: Vec<Operand>,
    pub(crate) frame: Option<FrameId>,
}

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub(crate) enum Operand {
    /// A register, symbol or label, and what is added to it.
    Name(String, i64),
    /// `!%p`
    Not(String),
    Integer(i64),
    F32(u32),
    F64(u64),
    /// `[a]`; texture instructions put several operands in the brackets.
    Address(Vec<Operand>),
    /// `{a, b}`
    Vector(Vec<Operand>),
    /// `(a, b)`
    List(Vec<Operand>),
    /// `a|b`
    Pair(Vec<Operand>),
}

impl Function {
    pub(crate) fn instructions(&self) -> impl Iterator<Item = &Instruction> {
        self.statements.iter().filter_map(|statement| match statement {
            Statement::Instruction(instruction) => Some(instruction),
            _ => None,
        })
    }
}

impl Operand {
    pub(crate) fn visit_names<'a>(&'a self, visit: &mut impl FnMut(&'a str)) {
        match self {
            Self::Name(name, _) | Self::Not(name) => visit(name),
            Self::Integer(_) | Self::F32(_) | Self::F64(_) => {}
            Self::Address(parts) | Self::Vector(parts) | Self::List(parts) | Self::Pair(parts) => {
                parts.iter().for_each(|part| part.visit_names(visit));
            }
        }
    }

    pub(crate) fn rename(&mut self, rename: &mut impl FnMut(&mut String)) {
        match self {
            Self::Name(name, _) | Self::Not(name) => rename(name),
            Self::Integer(_) | Self::F32(_) | Self::F64(_) => {}
            Self::Address(parts) | Self::Vector(parts) | Self::List(parts) | Self::Pair(parts) => {
                parts.iter_mut().for_each(|part| part.rename(rename));
            }
        }
    }

    /// The bits of a literal where a value of type `ty` is expected.
    pub(crate) fn literal(&self, ty: Type) -> Option<u64> {
        Some(match (self, ty) {
            (&Self::Integer(value), Type::F32) => (value as f32).to_bits().into(),
            (&Self::Integer(value), Type::F64) => (value as f64).to_bits(),
            (&Self::Integer(value), Type::Pred) => (value != 0).into(),
            (&Self::Integer(value), _) => value as u64,
            (&Self::F32(bits), Type::F64) => f64::from(f32::from_bits(bits)).to_bits(),
            (&Self::F32(bits), _) => bits.into(),
            (&Self::F64(bits), Type::F32) => (f64::from_bits(bits) as f32).to_bits().into(),
            (&Self::F64(bits), _) if ty.bits() == 64 => bits,
            _ => return None,
        })
    }
}
