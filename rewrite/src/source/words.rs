//! The words that a program has taken, and the renaming of one.

use std::collections::HashSet;

use warpsmith_syntax::tokens;

use crate::Files;

pub(crate) fn words(files: &Files) -> HashSet<&str> {
    files
        .values()
        .flat_map(|source| tokens::words(&tokens::code(source)).collect::<Vec<_>>())
        .collect()
}

/// In comments too, since they declare the launch.
pub(crate) fn renamed(code: &str, old: &str, new: &str) -> String {
    let ends_word = |c: char| !c.is_alphanumeric() && c != '_';
    let replace = |piece: &str| match piece.trim_end_matches(ends_word) {
        word if word == old => format!("{new}{}", &piece[word.len()..]),
        _ => piece.to_owned(),
    };
    code.split_inclusive(ends_word).map(replace).collect()
}
