//! One kernel as its author wrote it: statements and expressions with types and source ranges.
//!
//! The tree comes from clang's AST, so macros are expanded and templates instantiated, while the
//! ranges still point at the user's text.

mod aliases;
mod declarations;
mod dump;
mod expressions;
mod lookup;
mod statements;
pub mod text;
mod tree;
mod types;

use std::collections::{HashMap, HashSet};

pub use tree::{
    Builtin, Declarator, Expression, ExpressionKind, ForLoop, Kernel, Span, Statement,
    StatementKind, Storage, Variable, VariableId,
};
pub use types::{Type, TypeKind};

use crate::{Callees, Program, Request, clang};

#[derive(Debug, thiserror::Error)]
pub enum SyntaxError {
    #[error(transparent)]
    Clang(#[from] crate::Error),
    #[error("clang's syntax tree cannot be read: {0}")]
    BadDump(#[from] serde_json::Error),
    #[error(
        "the definition of {0} was not found in the source text; a macro may generate it, or it may be an explicit specialization"
    )]
    NotWritten(String),
}

impl Kernel {
    /// Reads the kernel called `name`. The mangled `symbol` picks the overload or instantiation.
    pub fn parse(request: &Request, name: &str, symbol: &str) -> Result<Self, SyntaxError> {
        let callees = Program::compile(request)?.callees(symbol)?;
        Ok(Definition::read(request, name, symbol, &callees)?.function)
    }
}

/// A kernel or a device function.
#[doc(hidden)]
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Definition {
    pub function: Kernel,
    /// What each `return` gives, by where the statement starts.
    pub returned: HashMap<usize, Expression>,
}

impl Definition {
    pub fn read(
        request: &Request,
        name: &str,
        symbol: &str,
        callees: &Callees,
    ) -> Result<Self, SyntaxError> {
        let dump = dump::declarations(request, name, &[])?;
        declarations::definition(request, &dump, name, symbol, callees)
    }
}

/// The names that new code must not take.
#[derive(Debug, Clone, Default)]
pub struct TakenNames {
    pub macros: HashSet<String>,
    /// Every identifier of the file and of what it includes.
    pub identifiers: HashSet<String>,
}

impl TakenNames {
    pub fn collect(request: &Request) -> Result<Self, SyntaxError> {
        Ok(Preprocessed::read(request)?.names)
    }
}

/// What the preprocessor knows of a file.
#[doc(hidden)]
#[derive(Debug, Clone, Default)]
#[non_exhaustive]
pub struct Preprocessed {
    pub names: TakenNames,
    /// What follows the name in each `#define` of a macro.
    pub macros: HashMap<String, Vec<String>>,
}

impl Preprocessed {
    pub fn read(request: &Request) -> Result<Self, SyntaxError> {
        let preprocessed = clang::run(request, &["-E", "-dD", "-P"])?;
        let preprocessed = String::from_utf8_lossy(&preprocessed);
        let mut macros: HashMap<String, Vec<String>> = HashMap::new();
        for definition in preprocessed.lines().filter_map(|line| line.strip_prefix("#define ")) {
            let name = text::identifiers(definition).next().unwrap_or_default();
            let rest = definition.strip_prefix(name).unwrap_or_default();
            macros.entry(name.to_owned()).or_default().push(rest.to_owned());
        }
        let identifiers: HashSet<&str> = text::identifiers(&preprocessed).collect();
        let names = TakenNames {
            macros: macros.keys().cloned().collect(),
            identifiers: identifiers.into_iter().map(str::to_owned).collect(),
        };
        Ok(Self { names, macros })
    }
}
