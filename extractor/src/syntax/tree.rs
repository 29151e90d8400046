//! The owned tree.

use std::ops::Index;
use std::path::PathBuf;

use super::Type;

#[derive(Debug, Clone)]
pub struct Kernel {
    /// The file that holds the definition, which may be a header.
    pub file: PathBuf,
    /// That file as UTF-8, without carriage returns. Every [`Span`] points into it.
    pub source: String,
    /// From `template`, `static` or `__global__` to the closing brace.
    pub span: Span,
    /// Between the parentheses.
    pub parameter_list: Span,
    pub launch_bounds: Option<Span>,
    /// If so, types and template arguments are those of one instantiation.
    pub is_template: bool,
    /// The parameters in order, then everything else that the body names.
    pub variables: Vec<Variable>,
    pub body: Statement,
}

impl Kernel {
    pub fn text(&self, span: Span) -> &str {
        self.source.get(span.start..span.end).unwrap_or_default()
    }

    /// The line of a byte offset, from 1.
    pub fn line_of(&self, offset: usize) -> u32 {
        self.source.bytes().take(offset).filter(|&byte| byte == b'\n').count() as u32 + 1
    }

    pub fn variable_ids(&self) -> impl Iterator<Item = VariableId> + use<> {
        (0..self.variables.len()).map(VariableId)
    }
}

impl Index<VariableId> for Kernel {
    type Output = Variable;

    fn index(&self, id: VariableId) -> &Variable {
        &self.variables[id.0]
    }
}

/// A byte range. Code that comes from a macro gets the range of the whole invocation.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Span {
    pub start: usize,
    pub end: usize,
}

impl Span {
    pub fn contains(self, other: Self) -> bool {
        self.start <= other.start && other.end <= self.end
    }

    pub fn overlaps(self, other: Self) -> bool {
        self.start < other.end && other.start < self.end
    }
}

/// A position in [`Kernel::variables`].
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct VariableId(pub usize);

#[derive(Debug, Clone)]
pub struct Variable {
    pub name: String,
    pub ty: Type,
    pub storage: Storage,
    /// `None` for a variable that is declared outside the kernel, or by a macro.
    pub declarator: Option<Declarator>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Storage {
    Parameter,
    Local,
    /// Seen by other threads: `__shared__`, `static`, `__device__` or `__constant__`.
    Memory,
    /// A template argument, an enumerator or a constant at file scope, with its integer value.
    Constant(Option<i64>),
}

/// In `const float x, *y`, both have the specifiers `const float`, and `y` has the prefix `*`.
#[derive(Debug, Clone, Copy)]
pub struct Declarator {
    pub specifiers: Span,
    pub prefix: Span,
    pub name: Span,
}

#[derive(Debug, Clone)]
pub struct Statement {
    pub kind: StatementKind,
    /// With the semicolon, and with a loop's `#pragma`.
    pub span: Span,
    /// Whether `span` spells this statement and nothing else.
    pub is_exact: bool,
}

#[derive(Debug, Clone)]
pub enum StatementKind {
    Block(Vec<Statement>),
    /// Each variable with its initializer.
    Declaration(Vec<(VariableId, Option<Expression>)>),
    Expression(Expression),
    If {
        condition: Expression,
        then: Box<Statement>,
        otherwise: Option<Box<Statement>>,
    },
    For(Box<ForLoop>),
    /// `while`, or `do` with `while`.
    While {
        condition: Expression,
        body: Box<Statement>,
    },
    Return,
    Break,
    Continue,
    /// Anything else, with clang's name for it. It may do anything.
    Unknown(String),
}

#[derive(Debug, Clone)]
pub struct ForLoop {
    pub start: Option<Statement>,
    pub condition: Option<Expression>,
    pub step: Option<Expression>,
    pub body: Statement,
}

impl Statement {
    /// The statements directly inside this one.
    pub fn children(&self) -> Vec<&Self> {
        match &self.kind {
            StatementKind::Block(statements) => statements.iter().collect(),
            StatementKind::If { then, otherwise, .. } => {
                [&**then].into_iter().chain(otherwise.as_deref()).collect()
            }
            StatementKind::For(parts) => parts.start.iter().chain([&parts.body]).collect(),
            StatementKind::While { body, .. } => vec![body],
            _ => Vec::new(),
        }
    }

    /// The whole expressions that belong to this statement and not to a child.
    pub fn own_expressions(&self) -> Vec<&Expression> {
        match &self.kind {
            StatementKind::Declaration(declared) => {
                declared.iter().filter_map(|(_, value)| value.as_ref()).collect()
            }
            StatementKind::Expression(expression)
            | StatementKind::If { condition: expression, .. }
            | StatementKind::While { condition: expression, .. } => vec![expression],
            StatementKind::For(parts) => parts.condition.iter().chain(&parts.step).collect(),
            _ => Vec::new(),
        }
    }

    /// This statement and all within it, parents first.
    pub fn statements(&self) -> Vec<&Self> {
        let within = self.children().into_iter().flat_map(Self::statements);
        [self].into_iter().chain(within).collect()
    }

    /// Every expression and subexpression within this statement.
    pub fn expressions(&self) -> Vec<&Expression> {
        let whole = self.statements().into_iter().flat_map(Self::own_expressions);
        whole.flat_map(Expression::nodes).collect()
    }
}

#[derive(Debug, Clone)]
pub struct Expression {
    pub kind: ExpressionKind,
    pub operands: Vec<Expression>,
    /// Before any implicit conversion.
    pub ty: Type,
    /// Without the parentheses around it, unless a macro supplies them.
    pub span: Span,
    /// With the parentheses around it, if it has any.
    pub parenthesized: Option<Span>,
    /// Whether `span` spells this expression and nothing else, so that it can be copied or
    /// replaced.
    pub is_exact: bool,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum ExpressionKind {
    /// Literals from one macro share a `macro_site`. Another build may give them another value.
    Integer {
        value: i64,
        macro_site: Option<usize>,
    },
    /// Any other value that is fixed when compiling: `0.5f`, `sizeof(T)`, `T()`.
    Literal {
        is_zero: bool,
    },
    Variable(VariableId),
    /// The axis is 0 for `x`.
    Builtin(Builtin, usize),
    /// `-`, `+`, `!` or `~`.
    Unary(&'static str),
    Binary(&'static str),
    /// `=`, or a compound assignment with its operator: `Some("+")` for `+=`.
    Assign(Option<&'static str>),
    /// `++` is 1 and `--` is -1.
    Increment(i64),
    Conditional,
    /// The pointer or array, then the subscript.
    Index,
    /// Unary `*`, the first half of `->`, and `__ldg`.
    Dereference,
    /// Unary `&`, and passing by reference to a function that is not pure.
    AddressOf,
    Member(String),
    /// An explicit conversion.
    Cast,
    /// A pure function terminates, and its result depends on its arguments alone. The first operand
    /// of a member function is its object.
    Call {
        name: String,
        is_pure: bool,
    },
    /// Anything else, with clang's name for it. It may do anything.
    Unknown(String),
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Builtin {
    ThreadIdx,
    BlockIdx,
    BlockDim,
    GridDim,
}

impl Builtin {
    pub const ALL: [Self; 4] = [Self::ThreadIdx, Self::BlockIdx, Self::BlockDim, Self::GridDim];

    pub fn name(self) -> &'static str {
        match self {
            Self::ThreadIdx => "threadIdx",
            Self::BlockIdx => "blockIdx",
            Self::BlockDim => "blockDim",
            Self::GridDim => "gridDim",
        }
    }
}

impl Expression {
    /// This expression and all within it, parents first.
    pub fn nodes(&self) -> Vec<&Self> {
        [self].into_iter().chain(self.operands.iter().flat_map(Self::nodes)).collect()
    }

    /// The kind and the operands, for matching both at once.
    pub fn parts(&self) -> (&ExpressionKind, &[Self]) {
        (&self.kind, &self.operands)
    }

    pub fn as_variable(&self) -> Option<VariableId> {
        match self.kind {
            ExpressionKind::Variable(id) => Some(id),
            _ => None,
        }
    }
}
