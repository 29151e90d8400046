//! The old sizes of a launch that the program still prints.

use std::path::Path;

use warpsmith_syntax::tokens::{Kind, Token};

use super::functions::each_changed;
use crate::Files;
use crate::host::Site;
use crate::source::items::function_name;

/// Each with its file, its offset in `after`, and a sentence.
pub(super) fn old_sizes<'a>(before: &Files, after: &'a Files) -> Vec<(&'a Path, usize, String)> {
    let mut found = Vec::new();
    each_changed(before, after, |file, old, new| {
        let (mut dropped, kept) = (size_names(old), size_names(new));
        dropped.retain(|name| !kept.contains(name));
        for statement in new.split(|it| it.is_any(&[";", "{", "}"])) {
            let has_text = |it: &Token<'_>| it.kind == Kind::Literal && it.text.starts_with('"');
            let printed = statement.iter().find(|it| dropped.contains(&it.text));
            let Some(size) = printed.filter(|_| statement.iter().any(has_text)) else {
                continue;
            };
            let (function, name) = (function_name(new).unwrap_or_default(), size.text);
            let sentence =
                format!("`{function}` prints `{name}`, which is no longer a size of its launch");
            found.push((file, size.start, sentence));
        }
    });
    found
}

/// The names that stand alone as a grid or block in `function`, and are no argument of that launch.
fn size_names<'a>(function: &[Token<'a>]) -> Vec<&'a str> {
    let starts_launch = |at: &usize| function[at + 1].is("<");
    let names = (0..function.len() - 1).filter(starts_launch);
    let mut found = Vec::new();
    for site in names.filter_map(|at| Site::within(function, at)) {
        for size in &site.configuration[..2] {
            if let [name] = size
                && name.is_word()
                && !site.args.iter().any(|it| it.iter().any(|token| token.is(name.text)))
            {
                found.push(name.text);
            }
        }
    }
    found
}
