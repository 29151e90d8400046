//! What each operator, cast and built-in function computes. Every tree that holds arithmetic gets
//! its values from here.

use std::fmt;

use crate::{Error, Type, Value};
use Operation::*;

/// From the loosest binding to the tightest.
const BINARY: [&[(&str, Operation)]; 10] = [
    &[("||", Or)],
    &[("&&", And)],
    &[("|", BitOr)],
    &[("^", BitXor)],
    &[("&", BitAnd)],
    &[("==", Equal), ("!=", NotEqual)],
    &[("<", Less), ("<=", LessOrEqual), (">", Greater), (">=", GreaterOrEqual)],
    &[("<<", ShiftLeft), (">>", ShiftRight)],
    &[("+", Add), ("-", Subtract)],
    &[("*", Multiply), ("/", Divide), ("%", Remainder)],
];
const UNARY: [(&str, Operation); 3] = [("-", Negate), ("!", Not), ("~", Complement)];
const FUNCTIONS: [(&str, Operation); 8] = [
    ("min", Min),
    ("max", Max),
    ("abs", Abs),
    ("ceil", Ceil),
    ("ceilf", Ceil),
    ("floor", Floor),
    ("floorf", Floor),
    ("finite", Finite),
];

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum Operation {
    Negate,
    Not,
    Complement,
    Cast(Type),
    Abs,
    Ceil,
    Floor,
    Finite,
    Add,
    Subtract,
    Multiply,
    Divide,
    Remainder,
    ShiftLeft,
    ShiftRight,
    BitAnd,
    BitOr,
    BitXor,
    Equal,
    NotEqual,
    Less,
    LessOrEqual,
    Greater,
    GreaterOrEqual,
    And,
    Or,
    Min,
    Max,
    /// `a ? b : c`
    Conditional,
}

impl Operation {
    pub fn binary(symbol: &str) -> Option<Self> {
        BINARY.iter().find_map(|level| find(level, symbol))
    }

    pub fn unary(symbol: &str) -> Option<Self> {
        find(&UNARY, symbol)
    }

    pub fn function(name: &str) -> Option<Self> {
        find(&FUNCTIONS, name)
    }

    /// Of a binary operator. A higher one binds more tightly.
    pub fn precedence(self) -> Option<usize> {
        BINARY.iter().position(|level| level.iter().any(|(_, own)| *own == self))
    }

    /// As in C, `&&`, `||` and `?:` ask for the `value` of only those operands that decide the result.
    pub fn evaluate<T, E: From<Error>>(
        self,
        operands: &[T],
        mut value: impl FnMut(&T) -> Result<Value, E>,
    ) -> Result<Value, E> {
        self.check_operand_count(operands.len())?;
        let first = value(&operands[0])?;
        Ok(match self {
            Conditional => value(&operands[if first.is_true() { 1 } else { 2 }])?,
            And => (first.is_true() && value(&operands[1])?.is_true()).into(),
            Or => (first.is_true() || value(&operands[1])?.is_true()).into(),
            _ if operands.len() == 1 => {
                self.of_one(first).ok_or_else(|| Error::Undefined(format!("{self}({first})")))?
            }
            _ => {
                let second = value(&operands[1])?;
                let result = match (first, second) {
                    (Value::Integer(a), Value::Integer(b)) => {
                        self.of_integers(a, b).map(Value::Integer)
                    }
                    _ => self.of_floats(first.float(), second.float()),
                };
                result.ok_or_else(|| Error::Undefined(format!("{first} {self} {second}")))?
            }
        })
    }

    /// The value of a binary operator on two integers, where C gives one.
    pub fn of_integers(self, a: i64, b: i64) -> Option<i64> {
        let shift = u32::try_from(b).ok().filter(|&bits| bits < i64::BITS);
        match self {
            Add => a.checked_add(b),
            Subtract => a.checked_sub(b),
            Multiply => a.checked_mul(b),
            Divide => a.checked_div(b),
            Remainder => a.checked_rem(b),
            ShiftLeft => (i128::from(a) << shift?).try_into().ok(),
            ShiftRight => Some(a >> shift?),
            BitAnd => Some(a & b),
            BitOr => Some(a | b),
            BitXor => Some(a ^ b),
            And => Some((a != 0 && b != 0).into()),
            Or => Some((a != 0 || b != 0).into()),
            Min => Some(a.min(b)),
            Max => Some(a.max(b)),
            _ => self.compare(a, b).map(i64::from),
        }
    }

    pub(crate) fn check_operand_count(self, given: usize) -> Result<(), Error> {
        let wanted = match self {
            Negate | Not | Complement | Cast(_) | Abs | Ceil | Floor | Finite => 1,
            Conditional => 3,
            _ => 2,
        };
        if given != wanted {
            return Err(Error::OperandCount { name: self.to_string(), wanted, given });
        }
        Ok(())
    }

    fn of_floats(self, x: f64, y: f64) -> Option<Value> {
        Some(Value::Float(match self {
            Add => x + y,
            Subtract => x - y,
            Multiply => x * y,
            Divide => x / y,
            Min => x.min(y),
            Max => x.max(y),
            _ => return self.compare(x, y).map(Value::from),
        }))
    }

    fn compare<T: PartialOrd>(self, left: T, right: T) -> Option<bool> {
        Some(match self {
            Equal => left == right,
            NotEqual => left != right,
            Less => left < right,
            LessOrEqual => left <= right,
            Greater => left > right,
            GreaterOrEqual => left >= right,
            _ => return None,
        })
    }

    fn of_one(self, operand: Value) -> Option<Value> {
        Some(match (self, operand) {
            (Negate, Value::Integer(value)) => Value::Integer(value.checked_neg()?),
            (Negate, Value::Float(value)) => Value::Float(-value),
            (Abs, Value::Integer(value)) => Value::Integer(value.checked_abs()?),
            (Abs, Value::Float(value)) => Value::Float(value.abs()),
            (Complement, Value::Integer(value)) => Value::Integer(!value),
            (Not, _) => (!operand.is_true()).into(),
            (Cast(to), _) => to.convert(operand)?,
            (Ceil, _) => Value::Float(operand.float().ceil()),
            (Floor, _) => Value::Float(operand.float().floor()),
            (Finite, _) => operand.float().is_finite().into(),
            _ => return None,
        })
    }
}

impl fmt::Display for Operation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Cast(to) = self {
            return to.fmt(f);
        }
        let mut all = BINARY.into_iter().flatten().chain(&UNARY).chain(&FUNCTIONS);
        f.write_str(all.find(|(_, own)| own == self).map_or("?:", |(symbol, _)| symbol))
    }
}

fn find(table: &[(&str, Operation)], symbol: &str) -> Option<Operation> {
    table.iter().find(|(own, _)| *own == symbol).map(|&(_, operation)| operation)
}
