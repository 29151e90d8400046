//! What one thread's variable holds while a reduction is followed.

use crate::builtin::ir::{Expr, Fold, Var};

const MAX_THREADS: usize = 1024;

#[derive(Debug, Clone)]
pub(super) enum Value {
    /// Has nothing to do with the reduction.
    Other,
    Int(i64),
    /// A floating-point literal.
    Literal(Box<Expr>),
    /// An element of a shared array.
    Pointer(Var, i64),
    /// The input, in the thread and the variable that it came in.
    Input(usize),
    /// Some threads' inputs, folded.
    Part(Box<Members>),
    /// A literal that a step of the reduction stored, and that goes away with that step.
    Padding(Box<Expr>),
    /// Comes from the inputs, but is no fold of them.
    Junk,
}

#[derive(Debug, Clone)]
pub(super) struct Members {
    threads: [u64; MAX_THREADS / 64],
    pub(super) fold: Option<Fold>,
    /// A literal that a minimum or maximum has taken in.
    pub(super) limit: Option<Expr>,
}

impl Members {
    pub(super) fn of(threads: impl IntoIterator<Item = usize>, fold: Option<Fold>) -> Box<Self> {
        let mut members = Self { threads: [0; MAX_THREADS / 64], fold, limit: None };
        threads.into_iter().for_each(|thread| members.threads[thread / 64] |= 1 << (thread % 64));
        Box::new(members)
    }

    pub(super) fn count(&self) -> usize {
        self.threads.iter().map(|word| word.count_ones() as usize).sum()
    }
}

impl Value {
    /// Whether it would be lost if the reduction's steps were removed.
    pub(super) fn is_derived(&self) -> bool {
        matches!(self, Self::Part(_) | Self::Padding(_) | Self::Junk)
    }

    pub(super) fn members(&self) -> Option<&Members> {
        if let Self::Part(members) = self { Some(members) } else { None }
    }

    /// Whether it adds up the inputs of the first `count` threads.
    pub(super) fn is_sum_of_first(&self, count: usize) -> bool {
        match self {
            Self::Part(own) => {
                own.fold.is_none_or(|it| it == Fold::Sum)
                    && own.threads == Members::of(0..count, None).threads
            }
            Self::Literal(literal) | Self::Padding(literal) => count == 0 && literal.is_zero(),
            Self::Int(value) => count == 0 && *value == 0,
            _ => false,
        }
    }

    pub(super) fn int(&self) -> Option<i64> {
        if let Self::Int(value) = self { Some(*value) } else { None }
    }

    /// The value once it has gone to shared memory, another lane or a helper.
    pub(super) fn passed(self) -> Self {
        if let Self::Input(thread) = self { Self::Part(Members::of([thread], None)) } else { self }
    }

    /// The value once a step of the reduction has stored it.
    pub(super) fn stored_by_step(self) -> Self {
        match self {
            Self::Int(value) => Self::Padding(Box::new(value.into())),
            Self::Literal(literal) => Self::Padding(literal),
            Self::Other | Self::Pointer(..) => Self::Junk,
            derived => derived.passed(),
        }
    }

    pub(super) fn folded(self, fold: Fold, other: Self) -> Self {
        let is_idempotent = matches!(fold, Fold::Max | Fold::Min | Fold::And | Fold::Or);
        let fits = |members: &Members| members.fold.is_none_or(|own| own == fold);
        match (self.stored_by_step(), other.stored_by_step()) {
            (Self::Part(mut all), Self::Part(more)) if fits(&all) && fits(&more) => {
                let apart = all.count() + more.count();
                all.threads.iter_mut().zip(more.threads).for_each(|(own, word)| *own |= word);
                (all.fold, all.limit) = (Some(fold), all.limit.or(more.limit));
                if is_idempotent || all.count() == apart { Self::Part(all) } else { Self::Junk }
            }
            (Self::Part(mut all), Self::Padding(literal))
            | (Self::Padding(literal), Self::Part(mut all))
                if fits(&all) =>
            {
                match fold {
                    Fold::Max | Fold::Min => (all.fold, all.limit) = (Some(fold), Some(*literal)),
                    Fold::Sum | Fold::Or | Fold::Xor if literal.is_zero() => {}
                    _ => return Self::Junk,
                }
                Self::Part(all)
            }
            (Self::Padding(one), Self::Padding(other))
                if one == other && (is_idempotent || one.is_zero()) =>
            {
                Self::Padding(one)
            }
            _ => Self::Junk,
        }
    }
}
