//! What a computation does, for those who follow values through it.

use crate::opcode::Opcode;
use crate::program::Row;
use crate::types::Type;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) struct Operation {
    pub(crate) verb: Verb,
    /// Of the first source.
    pub(crate) source: Type,
    pub(crate) result: Type,
    /// Whether it rounds in a chosen direction, or to an integer.
    pub(crate) is_directed: bool,
    /// `.sat`: a float result is held between zero and one.
    pub(crate) saturates: bool,
    /// `.relu`: a negative result becomes zero.
    pub(crate) rectifies: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Verb {
    Compare,
    TestForEquality,
    TestForNan,
    Select,
    Minimum,
    Maximum,
    Convert,
    Absolute,
    Negate,
    CopySign,
    Add,
    Subtract,
    Multiply,
    MultiplyAdd,
    Divide,
    Reciprocal,
    SquareRoot,
    ReciprocalSquareRoot,
    Exp2,
    Log2,
    Sine,
    Cosine,
    Tanh,
    ExtractBits,
    InsertBits,
    PermuteBytes,
    ShiftLeft,
    ShiftRight,
    And,
    /// `or`, `xor` or `lop3`.
    Logic,
    Other,
}

impl Operation {
    pub(crate) fn of(text: &str, source: Type, result: Type, uses: &[Row]) -> Self {
        let opcode = &mut Opcode::new(text);
        Self {
            verb: verb(opcode, source, uses),
            source,
            result,
            is_directed: opcode.take_any(&["rz", "rm", "rp", "rni", "rzi", "rmi", "rpi"]).is_some(),
            saturates: opcode.take("sat"),
            rectifies: opcode.take("relu"),
        }
    }
}

fn verb(opcode: &mut Opcode, source: Type, uses: &[Row]) -> Verb {
    let is_with_itself = source.is_float() && uses.get(source.words()) == uses.first();
    let is_nan_test =
        is_with_itself || opcode.take_any(&["nan", "num", "number", "notanumber"]).is_some();
    let is_equality = opcode.take_any(&["eq", "ne", "equ", "neu"]).is_some();
    match opcode.name {
        "set" | "setp" | "testp" if is_nan_test => Verb::TestForNan,
        "set" | "setp" if is_equality => Verb::TestForEquality,
        "set" | "setp" | "testp" => Verb::Compare,
        "selp" => Verb::Select,
        "min" => Verb::Minimum,
        "max" => Verb::Maximum,
        "cvt" => Verb::Convert,
        "abs" => Verb::Absolute,
        "neg" => Verb::Negate,
        "copysign" => Verb::CopySign,
        "add" => Verb::Add,
        "sub" => Verb::Subtract,
        "mul" => Verb::Multiply,
        "fma" | "mad" => Verb::MultiplyAdd,
        "div" => Verb::Divide,
        "rcp" => Verb::Reciprocal,
        "sqrt" => Verb::SquareRoot,
        "rsqrt" => Verb::ReciprocalSquareRoot,
        "ex2" => Verb::Exp2,
        "lg2" => Verb::Log2,
        "sin" => Verb::Sine,
        "cos" => Verb::Cosine,
        "tanh" => Verb::Tanh,
        "bfe" => Verb::ExtractBits,
        "bfi" => Verb::InsertBits,
        "prmt" if opcode.text == "prmt.b32" => Verb::PermuteBytes,
        "shl" => Verb::ShiftLeft,
        "shr" => Verb::ShiftRight,
        "and" if source != Type::Pred => Verb::And,
        "or" | "xor" | "lop3" => Verb::Logic,
        _ => Verb::Other,
    }
}
