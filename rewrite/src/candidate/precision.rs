//! Finds intrinsics that trade precision for speed.

use std::collections::HashSet;
use std::path::Path;

use warpsmith_syntax::tokens::{self, line_number};

use crate::Files;

const FAST_INTRINSICS: [&str; 12] = [
    "__expf",
    "__exp10f",
    "__logf",
    "__log2f",
    "__log10f",
    "__powf",
    "__sinf",
    "__cosf",
    "__sincosf",
    "__tanf",
    "__tanhf",
    "__fdividef",
];

/// One that `new` uses and `old` does not, with its file and line.
pub fn new_fast_intrinsic<'a>(old: &Files, new: &'a Files) -> Option<(&'a str, &'a Path, u32)> {
    let known: HashSet<&str> =
        old.values().flat_map(|source| uses(source)).map(|(name, _)| name).collect();
    new.iter().find_map(|(path, source)| {
        let (name, at) = uses(source).into_iter().find(|(name, _)| !known.contains(name))?;
        Some((name, &**path, line_number(source, at)))
    })
}

fn uses(source: &[u8]) -> Vec<(&str, usize)> {
    let tokens = tokens::code(source);
    let words =
        tokens.chunks(1).flat_map(|token| tokens::words(token).map(|word| (word, token[0].start)));
    words.filter(|(word, _)| FAST_INTRINSICS.contains(word)).collect()
}
