//! Removes the wrappings that change nothing in a kernel: namespaces, linkage blocks, hints, and macros for `__device__`.

use warpsmith_syntax::tokens::{self, closing, span};

use super::Program;
use super::names::is_in;
use crate::source::edit::{Edit, edited};
use crate::source::items::items;

const IDLE_ATTRIBUTES: [&str; 7] =
    ["maybe_unused", "nodiscard", "fallthrough", "likely", "unlikely", "always_inline", "unused"];

pub(super) fn without_attributes(code: &str) -> String {
    let tokens = tokens::code(code.as_bytes());
    let mut edits = Vec::new();
    for at in 0..tokens.len() {
        let (name, length) = match &tokens[at..] {
            [a, b, name, c, d, ..] if a.is("[") && b.is("[") && c.is("]") && d.is("]") => (name, 5),
            [word, _, _, name, c, d, ..] if word.is("__attribute__") && c.is(")") && d.is(")") => {
                (name, 6)
            }
            _ => continue,
        };
        if name.is_any(&IDLE_ATTRIBUTES) {
            edits.push(Edit::erase(code, span(&tokens[at..at + length])));
        }
    }
    edited(code, edits)
}

/// Only what is plainly marked `__device__` is let in, so the program's macros for that are written out.
pub(super) fn with_plain_marks(code: &str, program: &Program<'_>) -> String {
    let (tokens, mut edits) = (tokens::code(code.as_bytes()), Vec::new());
    for item in items(&tokens).into_iter().filter(|item| !is_in(program.files, item)) {
        for token in item.iter().filter(|token| !token.text.starts_with('_')) {
            let body = program.active.macros.get(token.text);
            if let Some(body) = body.filter(|it| it.contains("__device__") && !it.contains('(')) {
                edits.push(Edit { range: token.start..token.end, text: body.trim().to_owned() });
            }
        }
    }
    edited(code, edits)
}

/// The code goes where the kernel is now, so it needs no `namespace` or `extern "C"` around it.
pub(super) fn without_blocks(code: &str) -> String {
    let tokens = tokens::code(code.as_bytes());
    let (mut edits, mut namespaces) = (Vec::new(), Vec::new());
    for item in items(&tokens) {
        let last = &item[item.len() - 1];
        let open = tokens.partition_point(|token| token.start < last.start);
        if item[0].is_any(&["namespace", "extern"])
            && last.is("{")
            && let Some(close) = closing(&tokens, open)
        {
            edits.push(Edit::erase(code, span(item)));
            edits.push(Edit::erase(code, span(&tokens[close..=close])));
            namespaces.extend(item[1..].iter().filter(|it| it.is_word()).map(|it| it.text));
        }
    }
    let code = &edited(code, edits);
    let tokens = tokens::code(code.as_bytes());
    let mut edits = Vec::new();
    for at in (0..tokens.len()).filter(|&at| tokens[at].is_any(&namespaces)) {
        match tokens.get(at + 1).map(|next| next.text) {
            Some("::") => edits.push(Edit::erase(code, span(&tokens[at..at + 2]))),
            Some(";") if at >= 2 && tokens[at - 2].is("using") => {
                edits.push(Edit::erase(code, span(&tokens[at - 2..at + 2])));
            }
            _ => {}
        }
    }
    edited(code, edits)
}
