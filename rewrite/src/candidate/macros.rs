//! Keeps a proposal's macros from rewriting code outside its own functions.

use std::collections::HashSet;

use warpsmith_syntax::tokens::{self, Kind, Token};

use super::launch::{INTEGER_TYPES, expression};
use super::{Item, Plan, Role, names_of};
use crate::source::branches::keyword;
use crate::source::items::{declared_names, function_name, items};
use crate::source::words::file_scope_names;
use crate::{Files, Refusal, refuse};

/// The macros among `tokens` that mean the same as constants, which have a scope: arithmetic over
/// numbers and other constants, which no `#if` tests.
pub(crate) fn constant_macros<'a>(tokens: &[Token<'a>], files: &Files) -> HashSet<&'a str> {
    let conditions =
        tokens.iter().filter(|it| ["if", "ifdef", "ifndef", "elif"].contains(&keyword(it)));
    let tested: HashSet<&str> = tokens::words(&Vec::from_iter(conditions.copied())).collect();
    let (mut known, mut constants) = (file_scope_names(files), HashSet::new());
    known.extend(INTEGER_TYPES.into_iter().chain(["sizeof", "float", "double"]));
    let mut own = HashSet::new();
    for item in items(tokens) {
        match &item[0].directive_parts()[..] {
            [define, name, body @ ..] if define.is("define") => {
                let is_known = |it: &Token<'_>| {
                    !it.is_word() || known.contains(it.text) || own.contains(it.text)
                };
                if body.first().is_some_and(|first| first.start > name.end)
                    && body.iter().all(is_known)
                    && body.iter().any(|it| !it.is_word() || constants.contains(it.text))
                    && expression(body).is_ok()
                    && !tested.contains(name.text)
                {
                    constants.insert(name.text);
                    own.insert(name.text);
                }
            }
            _ if function_name(item).is_none() => own.extend(declared_names(item)),
            _ => {}
        }
    }
    constants
}

/// The definition of one of those, as a constant.
pub(super) fn as_constant(directive: &Token<'_>) -> String {
    let parts = directive.directive_parts();
    let (name, body) = (parts[1].text, &parts[2..]);
    let is_whole = |it: &Token<'_>| match it.kind {
        Kind::Number => it.text.parse::<i32>().is_ok(),
        kind => kind != Kind::Word,
    };
    let kind = if body.iter().all(is_whole) { "int" } else { "auto" };
    format!("constexpr {kind} {name} = {};", tokens::one_line(body))
}

/// Outside a function's body, a macro could expand to host code.
pub(super) fn refuse_macros_outside_bodies(items: &[Item], plan: &Plan) -> Result<(), Refusal> {
    let macros = names_of(items, Role::Macro);
    let exposed = items.iter().filter(|item| item.role != Role::Macro).map(|item| &item.text);
    for text in exposed.chain(plan.expressions()) {
        let tokens = tokens::code(text.as_bytes());
        let has_body = function_name(&tokens).is_some();
        let mut outside = tokens.iter().take_while(|token| !(has_body && token.is("{")));
        if let Some(used) = outside.find(|token| macros.iter().any(|name| token.is(name))) {
            refuse!(
                "the new macro `{}` can be used only inside a function; write it out, or use a `constexpr` constant",
                used.text
            );
        }
    }
    Ok(())
}
