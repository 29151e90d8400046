//! One kernel as its author wrote it: statements and expressions with types and source ranges.
//!
//! The tree comes from clang's AST, so macros are expanded and templates instantiated, while the
//! ranges still point at the user's text.

mod declarations;
mod dump;
mod expressions;
mod lookup;
mod statements;
pub mod text;
mod tree;
mod types;

use std::collections::HashSet;

pub use tree::{
    Builtin, Declarator, Expression, ExpressionKind, ForLoop, Kernel, Span, Statement,
    StatementKind, Storage, Variable, VariableId,
};
pub use types::{Type, TypeKind};

use crate::{Request, clang};

#[derive(Debug, thiserror::Error)]
pub enum SyntaxError {
    #[error(transparent)]
    Clang(#[from] crate::Error),
    #[error("clang's syntax tree cannot be read: {0}")]
    BadDump(#[from] serde_json::Error),
    #[error("the definition of {0} was not found in the source text; a macro may generate it")]
    NotWritten(String),
}

impl Kernel {
    /// Reads the kernel called `name`. The mangled `symbol` picks the overload or instantiation.
    pub fn parse(request: &Request, name: &str, symbol: &str) -> Result<Self, SyntaxError> {
        declarations::kernel(request, &dump::declarations(request, name, &[])?, name, symbol)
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
        let preprocessed = clang::run(request, &["-E", "-dD", "-P"])?;
        let preprocessed = String::from_utf8_lossy(&preprocessed);
        let definitions = preprocessed.lines().filter_map(|line| line.strip_prefix("#define "));
        let macros = definitions.filter_map(|rest| text::identifiers(rest).next());
        let identifiers: HashSet<&str> = text::identifiers(&preprocessed).collect();
        Ok(Self {
            macros: macros.map(str::to_owned).collect(),
            identifiers: identifiers.into_iter().map(str::to_owned).collect(),
        })
    }
}
