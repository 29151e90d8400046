//! Guards, includes and other preprocessor lines of a reply.

use std::collections::HashMap;
use std::path::Path;

use warpsmith_syntax::tokens::{self, Kind, Token, depth_change, one_line, span};
use warpsmith_syntax::{Expression, integer_with};

use super::Program;
use crate::candidate::is_toolkit_header;
use crate::source::branches::keyword;
use crate::source::edit::{Edit, edited};
use crate::source::items::items;

/// A reply includes them for a wrapper or a `main`, and those are dropped.
const HOST_HEADERS: [&str; 12] = [
    "iostream",
    "vector",
    "string",
    "chrono",
    "random",
    "iomanip",
    "stdexcept",
    "memory",
    "time.h",
    "ctime",
    "sys/time.h",
    "torch/extension.h",
];

/// One open `#if`.
struct Condition {
    is_taken: bool,
    was_taken: bool,
}

/// Keeps, of each `#if` between the reply's declarations, the branch that this build takes.
pub(super) fn with_decided_conditions(code: &str, program: &Program<'_>) -> String {
    let mut own: HashMap<&str, String> = HashMap::new();
    let (mut open, mut edits) = (Vec::<Condition>::new(), Vec::new());
    let (mut depth, mut skipped_from) = (0, None);
    for token in tokens::code(code.as_bytes()) {
        if skipped_from.is_none() {
            depth += depth_change(&token);
        }
        if token.kind != Kind::Directive || depth != 0 {
            continue;
        }
        let parts = token.directive_parts();
        let value_of = |name: &str| own.get(name).or(program.active.macros.get(name)).cloned();
        let word = keyword(&token);
        match (word, open.last_mut()) {
            ("if" | "ifdef" | "ifndef", _) => {
                let Some(is_taken) = holds(&parts, &value_of) else { return code.to_owned() };
                open.push(Condition { is_taken, was_taken: is_taken });
            }
            ("elif" | "else", Some(condition)) => {
                let Some(holds) = holds(&parts, &value_of) else { return code.to_owned() };
                condition.is_taken = holds && !condition.was_taken;
                condition.was_taken |= holds;
            }
            ("endif", Some(_)) => drop(open.pop()),
            ("define", _) if skipped_from.is_none() && parts.len() > 1 => {
                own.insert(parts[1].text, one_line(&parts[2..]));
                continue;
            }
            _ => continue,
        }
        edits.push(Edit::erase(code, skipped_from.unwrap_or(token.start)..token.end));
        skipped_from = open.iter().any(|it| !it.is_taken).then_some(token.end);
    }
    if open.is_empty() { edited(code, edits) } else { code.to_owned() }
}

fn holds(parts: &[Token<'_>], value_of: &dyn Fn(&str) -> Option<String>) -> Option<bool> {
    match parts[0].text {
        "else" => return Some(true),
        "ifdef" => return Some(value_of(parts.get(1)?.text).is_some()),
        "ifndef" => return Some(value_of(parts.get(1)?.text).is_none()),
        _ => {}
    }
    let (mut text, mut rest) = (String::new(), &parts[1..]);
    while let [first, others @ ..] = rest {
        let name = match others {
            [open, name, _, after @ ..] if first.is("defined") && open.is("(") => {
                Some((name, after))
            }
            [name, after @ ..] if first.is("defined") => Some((name, after)),
            _ => None,
        };
        text += match name {
            Some((name, _)) if value_of(name.text).is_some() => "1",
            Some(_) => "0",
            None => first.text,
        };
        rest = name.map_or(others, |(_, after)| after);
    }
    let parse = |text: &str| Expression::parse(&tokens::code(text.as_bytes()));
    let definition = |name: &str| Some(parse(&value_of(name).unwrap_or_else(|| "0".into())));
    Some(integer_with(&parse(&text).ok()?, &definition).ok()? != 0)
}

/// Drops what the file has or does not need, and moves a macro out of the function that defines it.
pub(super) fn with_plain_directives(code: &str, program: &Program<'_>) -> String {
    let (tokens, mut edits) = (tokens::code(code.as_bytes()), Vec::new());
    for item in items(&tokens) {
        for token in item.iter().filter(|token| token.kind == Kind::Directive) {
            let erased = Edit::erase(code, token.start..token.end);
            let is_once = token.directive_parts().get(1).is_some_and(|it| it.is("once"));
            match keyword(token) {
                "undef" => edits.push(erased),
                "pragma" if is_once => edits.push(erased),
                "define" if item.len() > 1 => {
                    let moved = format!("{}\n", token.text);
                    edits.extend([Edit::insert(span(item).start, moved), erased]);
                }
                "include" => {
                    let name = token.text.split(['<', '>', '"']).nth(1).unwrap_or_default();
                    let file = Path::new(name).file_name();
                    let is_own = program.files.keys().any(|path| path.file_name() == file);
                    if is_own || HOST_HEADERS.contains(&name) {
                        edits.push(erased);
                    } else if is_toolkit_header(name) {
                        edits.push(Edit { text: format!("#include <{name}>"), ..erased });
                    }
                }
                _ => {}
            }
        }
    }
    edited(code, edits)
}
