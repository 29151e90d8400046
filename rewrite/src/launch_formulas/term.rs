//! A host expression with its names resolved, and its value for given kernel arguments.

use std::cell::Cell;

use warpsmith_syntax::{Error, Operation, Value};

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
    Apply(Operation, Vec<Self>),
    Dim3(Vec<Self>),
    Field(Box<Self>, String),
    /// Some function of these and of the program's input.
    Opaque(Vec<Self>),
    /// It may depend on anything.
    Unknown,
    /// The value that the kernel gets at each of these positions.
    Argument(Vec<usize>),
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
            Self::Named { value, .. } | Self::Field(value, _) => std::slice::from_ref(value),
            Self::Apply(_, parts) | Self::Dim3(parts) | Self::Opaque(parts) => parts,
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
            Self::Apply(Operation::Cast(to), parts) if to.is_integer() => parts.first(),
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
        let is_number = chain()
            .any(|term| matches!(term, Self::Apply(Operation::Cast(to), _) if to.is_integer()));
        match chain().last().unwrap_or(self) {
            Self::Dim3(sizes) => match &sizes[..] {
                [only] => only.axis(axis),
                _ => sizes.get(axis).cloned().unwrap_or(Self::integer(1)),
            },
            _ if axis == 0 => self.clone(),
            Self::Opaque(_) | Self::Unknown if !is_number => Self::Opaque(vec![self.clone()]),
            _ => Self::integer(1),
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
            Term::Dim3(_) | Term::Field(..) | Term::Opaque(_) | Term::Unknown => None,
            Term::Argument(positions) => {
                // A host that passes one variable twice never makes the two differ.
                let mut values = positions.iter().map(|&at| self.args.get(at).copied().flatten());
                let first = values.next()??;
                values.all(|value| value == Some(first)).then_some(Value::Integer(first))
            }
            Term::Apply(operation, parts) => self.applied(*operation, parts),
        }
    }

    fn applied(&self, operation: Operation, parts: &[Term]) -> Option<Value> {
        // The two operands that were evaluated last.
        let mut operands = [None; 2];
        let result: Result<Value, Option<Error>> = operation.evaluate(parts, |part| {
            operands = [operands[1], self.value(part)];
            operands[1].ok_or(None)
        });
        let result = result.ok()?;
        let inverse = match operation {
            Operation::Divide => Operation::Multiply,
            Operation::ShiftRight => Operation::ShiftLeft,
            _ => return Some(result),
        };
        if let [Some(Value::Integer(dividend)), Some(Value::Integer(divisor))] = operands
            && inverse.of_integers(result.integer(), divisor) != Some(dividend)
        {
            self.is_exact.set(false);
        }
        Some(result)
    }
}
