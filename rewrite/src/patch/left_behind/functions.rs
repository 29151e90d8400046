//! Pairs each function that a patch changed with the one that it was.

use std::path::Path;

use warpsmith_syntax::tokens::{self, Token};

use crate::Files;
use crate::source::items::{function_name, items};

/// Calls `visit` with the file, the old function and the new one.
pub(super) fn each_changed<'a>(
    before: &Files,
    after: &'a Files,
    mut visit: impl FnMut(&'a Path, &[Token<'_>], &[Token<'a>]),
) {
    for (file, source) in after {
        let Some(old_source) = before.get(file).filter(|old| *old != source) else { continue };
        let (old_tokens, tokens) = (tokens::code(old_source), tokens::code(source));
        let (old_items, new_items) = (items(&old_tokens), items(&tokens));
        for (position, new) in new_items.iter().enumerate() {
            if let Some(old) = counterpart(&old_items, &new_items, position) {
                visit(file, old, new);
            }
        }
    }
}

/// The function of `old` that became the one at `position` in `new`, if the patch changed it.
pub(super) fn counterpart<'t, 'a>(
    old: &[&'t [Token<'a>]],
    new: &[&[Token<'_>]],
    position: usize,
) -> Option<&'t [Token<'a>]> {
    let name = function_name(new[position])?;
    let is_namesake =
        |item: &[Token<'_>]| function_name(item) == Some(name) && item[item.len() - 1].is("}");
    let nth = new[..position].iter().filter(|it| is_namesake(it)).count();
    let found = *old.iter().filter(|it| is_namesake(it)).nth(nth)?;
    let is_same = found.iter().map(|it| it.text).eq(new[position].iter().map(|it| it.text));
    (is_namesake(new[position]) && !is_same).then_some(found)
}
