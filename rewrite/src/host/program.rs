//! The user's files as tokens.

use std::path::Path;

use warpsmith_syntax::tokens::{self, Token, line_number};

use super::purity::Definitions;
use crate::Files;

pub(super) struct Program<'a> {
    pub(super) files: Vec<File<'a>>,
    pub(super) definitions: Definitions<'a>,
}

pub(super) struct File<'a> {
    pub(super) path: &'a Path,
    pub(super) source: &'a [u8],
    pub(super) tokens: Vec<Token<'a>>,
}

impl<'a> Program<'a> {
    pub(super) fn of(files: &'a Files) -> Self {
        let files: Vec<File<'a>> = files
            .iter()
            .map(|(path, source)| File { path, source, tokens: tokens::code(source) })
            .collect();
        Self { definitions: Definitions::of(files.iter().map(|file| &file.tokens[..])), files }
    }

    pub(super) fn words(&self) -> impl Iterator<Item = &'a str> {
        self.files.iter().flat_map(|file| tokens::words(&file.tokens))
    }
}

impl File<'_> {
    /// Such as `solver.cu:12`.
    pub(super) fn line_of(&self, token: &Token<'_>) -> String {
        let name = self.path.file_name().unwrap_or_default().display();
        format!("{name}:{}", line_number(self.source, token.start))
    }
}
