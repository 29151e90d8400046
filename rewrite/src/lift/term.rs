//! A host expression with its names resolved, and its value for given kernel arguments.

use std::cell::Cell;

#[derive(Debug, Clone, PartialEq)]
pub(super) enum Term {
    Value(Value),
    /// A variable, constant or macro: where it is declared, and what it holds.
    Named {
        name: String,
        place: (usize, usize),
        is_fixed: bool,
        value: Box<Self>,
    },
    Apply(String, Vec<Self>),
    /// Some function of these and of the program's input.
    Opaque(Vec<Self>),
    /// It may depend on anything.
    Unknown,
    /// The value that the kernel gets at each of these positions.
    Argument(Vec<usize>),
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) enum Value {
    Integer(i64),
    Float(f64),
}

pub(super) struct Evaluator<'a> {
    args: &'a [Option<i64>],
    /// Whether no integer division has had a remainder.
    pub(super) is_exact: Cell<bool>,
}

impl Term {
    pub(super) fn integer(value: i64) -> Self {
        Self::Value(Value::Integer(value))
    }

    /// What the program reads from its command line. It keeps the number, if any, that it has otherwise.
    pub(super) fn input(default: Option<Self>) -> Self {
        Self::Opaque(Vec::from_iter(
            default.and_then(|it| Evaluator::new(&[]).value(&it)).map(Self::Value),
        ))
    }

    pub(super) fn default(&self) -> Option<i64> {
        match std::iter::successors(Some(self), |term| term.source()).last()? {
            Self::Opaque(parts) if let [Self::Value(value)] = parts[..] => Some(value.integer()),
            _ => None,
        }
    }

    pub(super) fn parts(&self) -> &[Self] {
        match self {
            Self::Named { value, .. } => std::slice::from_ref(value),
            Self::Apply(_, parts) | Self::Opaque(parts) => parts,
            _ => &[],
        }
    }

    pub(super) fn any(&self, test: &mut dyn FnMut(&Self) -> bool) -> bool {
        test(self) || self.parts().iter().any(|part| part.any(test))
    }

    /// What this only passes on, under another name or type.
    pub(super) fn source(&self) -> Option<&Self> {
        match self {
            Self::Named { value, .. } => Some(value),
            Self::Apply(cast, parts) if cast == "int" => parts.first(),
            _ => None,
        }
    }

    /// Whether both are one variable, or the same arithmetic on variables.
    pub(super) fn is_same(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Named { place, .. }, Self::Named { place: other, .. }) => place == other,
            _ => self == other && self.any(&mut |part| matches!(part, Self::Named { .. })),
        }
    }

    /// The positions of the `args` that are this, under any name.
    pub(super) fn passed_as(&self, args: &[Self]) -> Vec<usize> {
        let aliases = |at: usize| std::iter::successors(Some(&args[at]), |arg| arg.source());
        (0..args.len()).filter(|&at| aliases(at).any(|alias| self.is_same(alias))).collect()
    }

    /// Whether the program's input may decide it.
    pub(super) fn is_input(&self) -> bool {
        match self {
            Self::Opaque(_) | Self::Unknown => true,
            Self::Named { is_fixed: true, .. } => false,
            _ => self.parts().iter().any(Self::is_input),
        }
    }

    /// One size of a `dim3`, or of the number that stands for one.
    pub(super) fn axis(&self, axis: usize) -> Self {
        let chain = || std::iter::successors(Some(self), |term| term.source());
        let is_number = chain().any(|term| matches!(term, Self::Apply(cast, _) if cast == "int"));
        match chain().last().unwrap_or(self) {
            Self::Apply(name, sizes) if name == "dim3" => match &sizes[..] {
                [only] => only.axis(axis),
                _ => sizes.get(axis).cloned().unwrap_or(Self::integer(1)),
            },
            _ if axis == 0 => self.clone(),
            Self::Opaque(_) | Self::Unknown if !is_number => Self::Opaque(vec![self.clone()]),
            _ => Self::integer(1),
        }
    }
}

impl Value {
    pub(super) fn integer(self) -> i64 {
        match self {
            Self::Integer(value) => value,
            Self::Float(value) => value as i64,
        }
    }

    fn float(self) -> f64 {
        match self {
            Self::Integer(value) => value as f64,
            Self::Float(value) => value,
        }
    }
}

impl<'a> Evaluator<'a> {
    pub(super) fn new(args: &'a [Option<i64>]) -> Self {
        Self { args, is_exact: Cell::new(true) }
    }

    pub(super) fn value(&self, term: &Term) -> Option<Value> {
        match term {
            Term::Value(value) => Some(*value),
            Term::Named { value, .. } => self.value(value),
            Term::Opaque(_) | Term::Unknown => None,
            Term::Argument(positions) => {
                // A host that passes one variable twice never makes the two differ.
                let mut values = positions.iter().map(|&at| self.args.get(at).copied().flatten());
                let first = values.next()??;
                values.all(|value| value == Some(first)).then_some(Value::Integer(first))
            }
            Term::Apply(name, parts) => match (name.as_str(), &parts[..]) {
                ("?", [condition, then, otherwise]) => {
                    self.value(if self.value(condition)?.float() != 0.0 { then } else { otherwise })
                }
                (_, [operand]) => unary(name, self.value(operand)?),
                (_, [left, right]) => self.binary(name, self.value(left)?, self.value(right)?),
                _ => None,
            },
        }
    }

    fn binary(&self, name: &str, left: Value, right: Value) -> Option<Value> {
        let (x, y) = (left.float(), right.float());
        let truth = |holds: bool| Some(Value::Integer(holds.into()));
        match name {
            "||" => return truth(x != 0.0 || y != 0.0),
            "&&" => return truth(x != 0.0 && y != 0.0),
            "==" => return truth(x == y),
            "!=" => return truth(x != y),
            "<" => return truth(x < y),
            ">" => return truth(x > y),
            "<=" => return truth(x <= y),
            ">=" => return truth(x >= y),
            "min" => return Some(if x <= y { left } else { right }),
            "max" => return Some(if x >= y { left } else { right }),
            _ => {}
        }
        let (Value::Integer(a), Value::Integer(b)) = (left, right) else {
            return Some(Value::Float(match name {
                "+" => x + y,
                "-" => x - y,
                "*" => x * y,
                "/" => x / y,
                _ => return None,
            }));
        };
        let divided_by = |divisor: i64| {
            self.is_exact.set(self.is_exact.get() && a.checked_rem(divisor) == Some(0));
            a.checked_div(divisor)
        };
        let power = || 2_i64.checked_pow(b.try_into().ok()?);
        Some(Value::Integer(match name {
            "+" => a.checked_add(b)?,
            "-" => a.checked_sub(b)?,
            "*" => a.checked_mul(b)?,
            "/" => divided_by(b)?,
            "%" => a.checked_rem(b)?,
            "<<" => a.checked_mul(power()?)?,
            ">>" => divided_by(power()?)?,
            "&" => a & b,
            "|" => a | b,
            "^" => a ^ b,
            _ => return None,
        }))
    }
}

fn unary(name: &str, operand: Value) -> Option<Value> {
    Some(match (name, operand) {
        ("-", Value::Integer(value)) => Value::Integer(value.checked_neg()?),
        ("-", Value::Float(value)) => Value::Float(-value),
        ("~", _) => Value::Integer(!operand.integer()),
        ("!", _) => Value::Integer((operand.float() == 0.0).into()),
        ("int", _) => Value::Integer(operand.integer()),
        ("float", _) => Value::Float(operand.float()),
        ("ceil" | "ceilf", _) => Value::Float(operand.float().ceil()),
        ("floor" | "floorf", _) => Value::Float(operand.float().floor()),
        ("abs", Value::Integer(value)) => Value::Integer(value.checked_abs()?),
        ("abs", Value::Float(value)) => Value::Float(value.abs()),
        ("finite", _) => Value::Integer(operand.float().is_finite().into()),
        _ => return None,
    })
}
