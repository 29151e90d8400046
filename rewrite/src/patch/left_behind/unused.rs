//! The parameters, variables and definitions that a patch left with no use.

use std::collections::HashSet;
use std::ops::Range;
use std::path::Path;

use warpsmith_syntax::tokens::{self, Kind, Token, span, split_list};

use super::functions::counterpart;
use crate::Files;
use crate::host::INTEGER_WORDS;
use crate::patch::splice::start_with_comment;
use crate::source::branches::keyword;
use crate::source::items::{declared_names, function_name, items};

const NO_TYPES: [&str; 7] = ["return", "else", "goto", "case", "delete", "throw", "do"];

pub(super) struct Unused<'a> {
    pub(super) file: &'a Path,
    pub(super) at: usize,
    pub(super) name: &'a str,
    pub(super) sentence: String,
    /// Its declaration, if that can simply go.
    pub(super) removable: Option<Range<usize>>,
}

pub(super) fn find<'a>(before: &Files, after: &'a Files) -> Vec<Unused<'a>> {
    let (old_uses, new_uses) = (used_words(before), used_words(after));
    let macros: Vec<Token<'_>> = after
        .values()
        .flat_map(|it| tokens::code(it))
        .filter(|it| keyword(it) == "define")
        .collect();
    let is_in_macro = |name: &str| tokens::words(&macros).any(|word| word == name);
    let mut found = Vec::new();
    for (file, source) in after {
        let Some(old_source) = before.get(file) else { continue };
        let (old_tokens, tokens) = (tokens::code(old_source), tokens::code(source));
        let (old_items, new_items) = (items(&old_tokens), items(&tokens));
        let is_program = new_items.iter().any(|it| function_name(it) == Some("main"));
        for (position, &item) in new_items.iter().enumerate() {
            let is_dead = |name: &&str| old_uses.contains(name) && !new_uses.contains(name);
            for name in declared_names(item).into_iter().filter(is_dead) {
                // Files outside the build may include this one, or link against it.
                let is_private = is_program || item[0].is("static") && is_unit(file);
                let is_alone = tokens::words(&tokens).filter(|word| *word == name).count() == 1;
                let can_go = is_private && is_alone && source != old_source && is_inert(item);
                found.extend(kind_of(item).map(|kind| Unused {
                    file,
                    at: item[0].start,
                    name,
                    sentence: format!("nothing in this build uses the {kind} `{name}` any more"),
                    removable: can_go.then(|| with_own_comment(source, span(item))),
                }));
            }
            if let Some(old) = counterpart(&old_items, &new_items, position) {
                let own = in_function(file, old, item);
                found.extend(own.into_iter().filter(|it| !is_in_macro(it.name)));
            }
        }
    }
    found
}

/// The words that occur anywhere but where they are defined.
fn used_words(files: &Files) -> HashSet<&str> {
    let mut used = HashSet::new();
    for source in files.values() {
        let tokens = tokens::code(source);
        for item in items(&tokens) {
            if !["ifndef", "undef"].contains(&keyword(&item[0])) {
                let own = declared_names(item);
                used.extend(tokens::words(item).filter(|word| !own.contains(word)));
            }
        }
    }
    used
}

fn is_unit(file: &Path) -> bool {
    file.extension().is_some_and(|extension| extension == "cu")
}

/// `None` for what is declared elsewhere, and for operators, whose uses show no name.
fn kind_of(item: &[Token<'_>]) -> Option<&'static str> {
    let has = |words: &[&str]| item.iter().any(|token| token.is_any(words));
    Some(match function_name(item) {
        _ if item[0].kind == Kind::Directive => "macro",
        Some("operator" | "static_assert") => return None,
        Some(_) if !has(&["{"]) => return None,
        Some(_) if has(&["__global__"]) => "kernel",
        Some(_) => "function",
        None if has(&["struct", "class", "union", "enum", "typedef", "using"]) => "type",
        None if has(&["const", "constexpr"]) => "constant",
        None => "variable",
    })
}

/// Whether the program does the same without this item, once nothing names it.
fn is_inert(item: &[Token<'_>]) -> bool {
    match kind_of(item) {
        Some("macro") => true,
        Some("function") => !item.iter().any(|it| it.is_any(&["__attribute__", "extern"])),
        Some("constant") => is_plain_declaration(item),
        _ => false,
    }
}

/// A variable of such a type does nothing by being made.
fn is_plain_type(word: &Token<'_>) -> bool {
    word.is_any(&INTEGER_WORDS) || word.is_any(&["const", "constexpr", "static", "dim3", "float"])
}

/// One variable of a plain type, whose value is arithmetic with no call in it.
fn is_plain_declaration(statement: &[Token<'_>]) -> bool {
    let name = statement.iter().take_while(|token| is_plain_type(token)).count();
    let value = statement.get(name + 2..).unwrap_or_default();
    let is_call = |pair: &[Token<'_>]| {
        pair[1].is("(")
            && (pair[0].is_word() || pair[0].is(">"))
            && !pair[0].is_any(&["sizeof", "dim3"])
    };
    name > 0
        && split_list(statement, false).len() == 1
        && !value.windows(2).any(is_call)
        && !value.iter().any(|it| it.is_any(&["=", "++", "--", "<<=", ">>=", "{"]))
        && statement.iter().all(|it| it.kind != Kind::Directive)
}

/// A comment above several declarations, or at the top of the file, is not this one's.
fn with_own_comment(source: &[u8], item: Range<usize>) -> Range<usize> {
    let next_line = source[item.end..].split(|&byte| byte == b'\n').nth(1).unwrap_or_default();
    let start = start_with_comment(source, item.start);
    let is_own = next_line.trim_ascii().is_empty() && start > tokens::text_start(source);
    if is_own { start..item.end } else { item }
}

fn in_function<'a>(file: &'a Path, old: &[Token<'_>], new: &[Token<'a>]) -> Vec<Unused<'a>> {
    let function = function_name(new).unwrap_or_default();
    let body = new.iter().position(|token| token.is("{")).unwrap_or(0);
    let parameters = new.iter().position(|token| token.is(function)).unwrap_or(0);
    let mut found = Vec::new();
    for at in (parameters + 1..new.len()).filter(|&at| is_declared_at(new, at)) {
        let name = new[at].text;
        if is_read(new, name) || !is_read(old, name) {
            continue;
        }
        let is_boundary = |it: &Token<'_>| it.is_any(&[";", "{", "}"]);
        let first = new[..at].iter().rposition(is_boundary).map_or(0, |before| before + 1);
        let end = (at..new.len()).find(|&end| new[end].is(";")).unwrap_or(at);
        let statement = &new[first..=end];
        let can_go = at > body
            && new.iter().filter(|token| token.is(name)).count() == 1
            && new[first..at].iter().all(is_plain_type)
            && is_plain_declaration(statement);
        let kind = if at < body { "parameter" } else { "variable" };
        found.push(Unused {
            file,
            at: new[at].start,
            name,
            sentence: format!("`{function}` no longer uses its {kind} `{name}`"),
            removable: can_go.then(|| span(statement)),
        });
    }
    found
}

/// As in `int name`, `float* name`, and `int other = 1, name`.
fn is_declared_at(function: &[Token<'_>], at: usize) -> bool {
    let is_type = |it: &Token<'_>| it.is_word() && !it.is_any(&NO_TYPES);
    let is_boundary = |it: &Token<'_>| it.is_any(&[";", "{", "}"]) || it.kind == Kind::Directive;
    let ends =
        function.get(at + 1).is_some_and(|it| it.is_any(&["=", ";", ",", ")", "(", "[", "{"]));
    let is_in_head = !function[..at].iter().any(|it| it.is("{"));
    let statement = function[..at].rsplit(is_boundary).next().unwrap_or_default();
    let depth: i32 = statement.iter().map(tokens::depth_change).sum();
    let follows_type = match statement {
        [.., last] if is_type(last) => true,
        [kind @ .., last] if last.is_any(&["*", "&"]) => {
            is_in_head || !kind.is_empty() && kind.iter().all(is_type)
        }
        [first, .., last] if last.is(",") => depth == 0 && is_plain_type(first),
        _ => false,
    };
    function[at].is_word() && !is_plain_type(&function[at]) && ends && follows_type
}

/// Whether `name` does more than get declared and assigned to.
fn is_read(function: &[Token<'_>], name: &str) -> bool {
    let is_set_at = |at: usize| {
        let has_field = function.get(at + 1).is_some_and(|it| it.is("."));
        let after = if has_field { at + 3 } else { at + 1 };
        function[at - 1].is_any(&[";", "{", "}"])
            && function.get(after).is_some_and(|it| it.is("="))
    };
    (1..function.len()).any(|at| match function[at].kind {
        Kind::Directive => function[at].directive_parts().iter().any(|it| it.is(name)),
        _ => {
            function[at].is(name)
                && !function[at - 1].is_any(&[".", "->"])
                && !is_declared_at(function, at)
                && !is_set_at(at)
        }
    })
}
