//! The user's files as tokens.

use std::path::Path;

use warpsmith_syntax::tokens::{self, Kind, Token, line_number};

use super::purity::Definitions;
use super::site::is_size_type;
use crate::Files;
use crate::source::items::{declared_names, items};

pub(super) struct Program<'a> {
    pub(super) files: Vec<File<'a>>,
    pub(super) definitions: Definitions<'a>,
}

pub(super) struct File<'a> {
    pub(super) path: &'a Path,
    pub(super) source: &'a [u8],
    pub(super) tokens: Vec<Token<'a>>,
    /// The tokens of each `#define`, at their places in the file.
    pub(super) macros: Vec<Vec<Token<'a>>>,
}

impl<'a> Program<'a> {
    pub(super) fn of(files: &'a Files) -> Self {
        let files = Vec::from_iter(files.iter().map(|(path, source)| File::of(path, source)));
        Self { definitions: Definitions::of(files.iter().map(|file| &file.tokens[..])), files }
    }

    /// The names that the files declare outside any function.
    pub(super) fn file_scope_names(&self) -> impl Iterator<Item = &'a str> {
        self.files.iter().flat_map(|file| items(&file.tokens)).flat_map(declared_names)
    }

    /// Whether all that the files declare as `name` outside any function are constants of this type.
    pub(super) fn has_constant(&self, kind: &str, name: &str) -> bool {
        let all = self.files.iter().flat_map(|file| items(&file.tokens));
        let own = Vec::from_iter(all.filter(|item| declared_names(item).contains(&name)));
        let is_constant = |item: &&[Token<'_>]| matches!(item, [first, ty, own, ..] if first.is_any(&["const", "constexpr"]) && ty.is(kind) && own.is(name));
        !own.is_empty() && own.iter().all(is_constant)
    }

    /// Whether the host may reach managed or mapped memory to evaluate `expression` in `function`.
    pub(super) fn reads_memory(&self, function: &[Token<'a>], expression: &[Token<'a>]) -> bool {
        let is_reference = |name: &str| {
            function.windows(4).any(|it| {
                it[0].is_word() && it[1].is("&") && it[2].is(name) && it[3].is_any(&["=", ",", ")"])
            })
        };
        let is_managed = |name: &str| {
            let declarations = self.files.iter().flat_map(|it| it.tokens.split(|t| t.is(";")));
            declarations.into_iter().any(|tokens| {
                let mut after = tokens.iter().skip_while(|token| !token.is("__managed__"));
                after.any(|token| token.is(name)) && !is_size_type(name)
            })
        };
        self.definitions.reached(expression).into_iter().any(|tokens| {
            tokens.iter().enumerate().any(|(at, token)| match token.text {
                "[" | "->" => true,
                "*" => {
                    let before = tokens[..at].last();
                    // A closing parenthesis may end a cast.
                    let is_cast =
                        at > 1 && tokens[at - 1].is(")") && is_size_type(tokens[at - 2].text);
                    is_cast
                        || !before.is_some_and(|it| {
                            it.is(")")
                                || it.kind == Kind::Number
                                || it.is_word() && !it.is("return")
                        })
                }
                name => token.is_word() && (is_reference(name) || is_managed(name)),
            })
        })
    }

    pub(super) fn words(&self) -> impl Iterator<Item = &'a str> {
        self.files.iter().flat_map(|file| tokens::words(&file.tokens))
    }
}

impl<'a> File<'a> {
    fn of(path: &'a Path, source: &'a [u8]) -> Self {
        let tokens = tokens::code(source);
        let definition = |directive: &Token<'a>| {
            let mut parts = directive.directive_parts();
            for part in &mut parts {
                part.start += directive.start + 1;
                part.end += directive.start + 1;
            }
            parts.first()?.is("define").then_some(parts)
        };
        Self { path, source, macros: tokens.iter().filter_map(definition).collect(), tokens }
    }

    /// Such as `solver.cu:12`.
    pub(super) fn line_of(&self, token: &Token<'_>) -> String {
        let name = self.path.file_name().unwrap_or_default().display();
        format!("{name}:{}", line_number(self.source, token.start))
    }
}
