//! A program's integer macros and constants: their values, and copies of the source with others.

use std::ops::Range;

use warpsmith_syntax::tokens::{self, Kind, Token, one_line, span};
use warpsmith_syntax::{Error, Expression, integer_with};

use super::flow::{Flow, expression_at};
use crate::source::edit::{self, Edit};
use crate::source::items::{function_name, items};

/// The body that the preprocessor ends with, for a macro with several definitions.
pub(super) type ActiveMacro<'a> = &'a dyn Fn(&str) -> Option<String>;

pub(super) struct Constants<'m> {
    pub(super) definitions: Vec<Definition>,
    active: ActiveMacro<'m>,
}

pub(super) struct Definition {
    pub(super) name: String,
    text: String,
    /// Of the value, in its file.
    range: Range<usize>,
    /// A constant in a host function, which device code can get only as a template argument.
    pub(super) is_local: bool,
}

impl<'m> Constants<'m> {
    pub(super) fn of(flow: &Flow<'_, '_>, active: ActiveMacro<'m>) -> Self {
        Self { definitions: flow.items.iter().flat_map(|item| defined_in(item)).collect(), active }
    }

    pub(super) fn value(&self, expression: &str) -> Option<i64> {
        let definition = |name: &str| parse_integer(&self.text(name)?);
        integer_with(&parse_integer(expression)?.ok()?, &definition).ok()
    }

    /// What `name` is defined as.
    pub(super) fn text(&self, name: &str) -> Option<String> {
        let mut texts = self.definitions.iter().filter(|it| it.name == name).map(|it| &it.text);
        let first = texts.next()?;
        if texts.all(|other| other == first) { Some(first.clone()) } else { (self.active)(name) }
    }
}

/// `None` for a number with a point, such as `32.0f`: it is a factor, and no size.
fn parse_integer(text: &str) -> Option<Result<Expression, Error>> {
    let tokens = tokens::code(text.as_bytes());
    let is_float = |token: &Token<'_>| token.kind == Kind::Number && token.text.contains('.');
    (!tokens.iter().any(is_float)).then(|| Expression::parse(&tokens))
}

/// `source` with other values in the definitions of some constants, in every branch of an `#if`.
pub fn with_constants(source: &[u8], values: &[(String, i64)]) -> Vec<u8> {
    let tokens = tokens::code(source);
    let edit = |definition: Definition| {
        let (_, value) = values.iter().find(|(name, _)| *name == definition.name)?;
        // The type stays, as overloads and shifts depend on it.
        let body = tokens::code(definition.text.as_bytes());
        let number = body.iter().find(|token| token.kind == Kind::Number).map_or("", |it| it.text);
        let suffix = &number[number.trim_end_matches(['u', 'U', 'l', 'L']).len()..];
        Some(Edit { range: definition.range, text: format!("{value}{suffix}") })
    };
    let edits = items(&tokens).into_iter().flat_map(defined_in).filter_map(edit).collect();
    edit::apply(source, edits).unwrap_or_else(|_| source.to_vec())
}

fn defined_in(item: &[Token<'_>]) -> Vec<Definition> {
    let is_function = function_name(item).is_some();
    let is_device_code = item.iter().any(|token| token.is_any(&["__global__", "__device__"]));
    let constant = |at: usize| {
        let statement = item[..at].rsplit(|token| token.is_any(&[";", "{", "}", "("])).next()?;
        let has = |words: &[&str]| statement.iter().any(|token| token.is_any(words));
        let is_constant = item[0].is("enum")
            || has(&["const", "constexpr"]) && !has(&["float", "double", "*", "dim3", "template"]);
        if !is_constant || !item.get(at + 1)?.is("=") || is_function && is_device_code {
            return None;
        }
        let value = expression_at(item, at + 2);
        let is_call = |pair: &[Token<'_>]| pair[0].is_word() && pair[1].is_any(&["(", "["]);
        (!value.is_empty() && !value.windows(2).any(is_call)).then(|| Definition {
            name: item[at].text.to_owned(),
            text: one_line(value),
            range: span(value),
            is_local: is_function,
        })
    };
    let definition = |(at, token): (usize, &Token<'_>)| match token.kind {
        Kind::Directive => object_like_macro(token),
        Kind::Word => constant(at),
        _ => None,
    };
    item.iter().enumerate().filter_map(definition).collect()
}

fn object_like_macro(directive: &Token<'_>) -> Option<Definition> {
    let parts = directive.directive_parts();
    let [define, name, body @ ..] = &parts[..] else { return None };
    let (range, offset) = (span(body), directive.start + 1);
    (define.is("define") && range.start > name.end).then(|| Definition {
        name: name.text.to_owned(),
        text: one_line(body),
        range: offset + range.start..offset + range.end,
        is_local: false,
    })
}
