//! What the user's macros and small functions do when an expression names them.

use std::collections::{HashMap, HashSet};

use warpsmith_syntax::tokens::{Kind, Token, closing};

use super::site::is_size_type;
use crate::source::items::{function_name, items};

const PURE_CALLS: [&str; 22] = [
    "ceil",
    "ceilf",
    "floor",
    "floorf",
    "sqrt",
    "min",
    "max",
    "dim3",
    "sizeof",
    "size",
    "int",
    "unsigned",
    "long",
    "float",
    "double",
    "size_t",
    "uint",
    "static_cast",
    "return",
    "if",
    "for",
    "while",
];

/// Macros and functions, by name. A name has several under `#if` or by overloading.
pub(super) struct Definitions<'a> {
    macros: HashMap<&'a str, Vec<Macro<'a>>>,
    functions: HashMap<&'a str, Vec<Vec<Token<'a>>>>,
    /// Declared to make a `dim3` from numbers, as nothing with a side effect is.
    grid_makers: HashSet<&'a str>,
}

pub(super) struct Macro<'a> {
    /// All that follows its name.
    pub(super) tokens: Vec<Token<'a>>,
    /// How many of them are its list of parameters.
    pub(super) head: usize,
}

impl<'a> Definitions<'a> {
    pub(super) fn of<'t>(files: impl Iterator<Item = &'t [Token<'a>]>) -> Self
    where
        'a: 't,
    {
        let mut definitions =
            Self { macros: HashMap::new(), functions: HashMap::new(), grid_makers: HashSet::new() };
        for tokens in files {
            for parts in tokens.iter().map(Token::directive_parts) {
                if let [define, name, body @ ..] = &parts[..]
                    && define.is("define")
                {
                    let has_parameters = body.first().is_some_and(|open| open.start == name.end);
                    let head = closing(body, 0).filter(|_| has_parameters).map_or(0, |at| at + 1);
                    let defined = Macro { tokens: body.to_vec(), head };
                    definitions.macros.entry(name.text).or_default().push(defined);
                }
            }
            for item in items(tokens) {
                if let [result, name, open, first, rest @ ..] = item
                    && result.is("dim3")
                    && open.is("(")
                    && is_size_type(first.text)
                    && !rest.iter().any(|it| it.is_any(&["&", "*", "{"]))
                {
                    definitions.grid_makers.insert(name.text);
                }
                if let Some(name) = function_name(item).filter(|_| !body(item).is_empty()) {
                    definitions.functions.entry(name).or_default().push(item.to_vec());
                }
            }
        }
        definitions
    }

    /// Whether evaluating `tokens` twice, or not at all, is the same as once.
    pub(super) fn is_pure(&self, tokens: &[Token<'a>]) -> bool {
        self.is_pure_within(tokens, &mut HashSet::new())
    }

    fn is_pure_within(&self, tokens: &[Token<'a>], seen: &mut HashSet<&'a str>) -> bool {
        tokens.iter().enumerate().all(|(at, token)| {
            let after_template = || {
                tokens[at + 1..]
                    .iter()
                    .position(|t| t.is(">"))
                    .and_then(|end| tokens.get(at + end + 2))
            };
            let next = tokens
                .get(at + 1)
                .and_then(|next| if next.is("<") { after_template() } else { Some(next) });
            let is_called = token.is_word() && next.is_some_and(|next| next.is("("));
            match &self.bodies(token.text, is_called)[..] {
                [] if is_called => {
                    token.is_any(&PURE_CALLS) || self.grid_makers.contains(token.text)
                }
                [] if token.is_any(&["=", "++", "--", "<<=", ">>="]) => changes_a_local(tokens, at),
                [] => !token.is_any(&["new", "throw", "static"]),
                bodies => {
                    !seen.insert(token.text)
                        || bodies.iter().all(|body| self.is_pure_within(body, seen))
                }
            }
        })
    }

    /// `tokens`, and the body of each macro and function that they reach.
    pub(super) fn reached<'s>(&'s self, tokens: &'s [Token<'a>]) -> Vec<&'s [Token<'a>]> {
        let (mut found, mut seen, mut next) = (vec![tokens], HashSet::new(), 0);
        while let Some(&tokens) = found.get(next) {
            for token in tokens.iter().filter(|token| seen.insert(token.text)) {
                found.extend(self.bodies(token.text, true));
            }
            next += 1;
        }
        found
    }

    pub(super) fn macros(&self, name: &str) -> &[Macro<'a>] {
        self.macros.get(name).map_or(&[], Vec::as_slice)
    }

    pub(super) fn functions(&self, name: &str) -> &[Vec<Token<'a>>] {
        self.functions.get(name).map_or(&[], Vec::as_slice)
    }

    fn bodies(&self, name: &str, is_called: bool) -> Vec<&[Token<'a>]> {
        match self.macros(name) {
            [] if is_called => self.functions(name).iter().map(|it| body(it)).collect(),
            macros => macros.iter().map(|it| &it.tokens[..]).collect(),
        }
    }

    /// Whether `tokens` can stand as an operand without parentheses.
    pub(super) fn is_operand(&self, tokens: &[Token<'a>]) -> bool {
        let is_wrapped = |tokens: &[Token<'_>]| {
            tokens.first().is_some_and(|t| t.is("("))
                && closing(tokens, 0) == Some(tokens.len() - 1)
        };
        let is_simple_macro = |Macro { tokens: body, .. }: &Macro<'_>| {
            is_wrapped(body) || matches!(&body[..], [one] if !self.macros.contains_key(one.text))
        };
        let is_in_chain = |token: &Token<'_>| match self.macros.get(token.text) {
            Some(bodies) => bodies.iter().all(is_simple_macro),
            None => {
                token.is_word() || token.is_any(&[".", "->", "::"]) || token.kind == Kind::Number
            }
        };
        is_wrapped(tokens) || tokens.iter().all(is_in_chain)
    }

    /// Every word that the macro `name` may expand to; none if it is no macro.
    pub(super) fn words_behind(&self, name: &str) -> HashSet<&'a str> {
        let (mut found, mut pending) = (HashSet::new(), vec![name]);
        while let Some(name) = pending.pop() {
            for token in self.macros(name).iter().flat_map(|it| &it.tokens) {
                if token.is_word() && found.insert(token.text) {
                    pending.push(token.text);
                }
            }
        }
        found
    }
}

/// Whether the operator at `at` changes a number or a `dim3` that the `body` of a function declares.
fn changes_a_local(body: &[Token<'_>], at: usize) -> bool {
    let mut target = &body[..at];
    if let [rest @ .., sign] = target
        && sign.is_any(&["+", "-", "*", "/", "%"])
    {
        target = rest;
    }
    if let [rest @ .., dot, _] = target
        && dot.is(".")
    {
        target = rest;
    }
    let [.., before, name] = target else { return false };
    body[0].is("{")
        && !before.is_any(&[".", "->", "::", "*"])
        && target.windows(2).any(|it| is_size_type(it[0].text) && it[1].is(name.text))
}

/// From a function's opening brace on.
pub(super) fn body<'t, 'a>(function: &'t [Token<'a>]) -> &'t [Token<'a>] {
    &function[function.iter().position(|token| token.is("{")).unwrap_or(function.len())..]
}
