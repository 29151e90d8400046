//! The words that a program has taken, and the renaming of one.

use std::collections::HashSet;

use warpsmith_syntax::tokens;

use super::items::{declared_names, items};
use crate::Files;

pub(crate) fn words(files: &Files) -> HashSet<&str> {
    files
        .values()
        .flat_map(|source| tokens::words(&tokens::code(source)).collect::<Vec<_>>())
        .collect()
}

/// The names that the files declare outside any function.
pub(crate) fn file_scope_names(files: &Files) -> HashSet<&str> {
    let declared = |source| {
        let tokens = tokens::code(source);
        Vec::from_iter(items(&tokens).into_iter().flat_map(declared_names))
    };
    files.values().map(Vec::as_slice).flat_map(declared).collect()
}

/// In comments too, since they declare the launch. A member of that name is something else.
pub(crate) fn renamed(code: &str, old: &str, new: &str) -> String {
    let ends_word = |c: char| !c.is_alphanumeric() && c != '_';
    let mut text = String::new();
    for piece in code.split_inclusive(ends_word) {
        let is_member = text.ends_with('.') || text.ends_with("->");
        match piece.trim_end_matches(ends_word) {
            word if word == old && !is_member => text.extend([new, &piece[word.len()..]]),
            _ => text += piece,
        }
    }
    text
}
