//! Where a host expression gets its value: the assignments, macros and callers behind its names.

use std::collections::{HashMap, HashSet};

use warpsmith_syntax::tokens::{self, Token, closing, depth_change, split_list};

use crate::Files;
use crate::host::Site;
use crate::source::items::{function_name, items};

pub(super) type Lexed<'a> = Vec<Vec<Token<'a>>>;

pub(super) struct Flow<'t, 'a> {
    lexed: &'t Lexed<'a>,
    /// Everything at file scope.
    pub(super) items: Vec<&'t [Token<'a>]>,
    /// The bodies of each macro, from every branch of an `#if`, without its parameters.
    macros: HashMap<&'a str, Vec<Vec<Token<'a>>>>,
}

/// Tokens, and the item in which their names are looked up.
#[derive(Clone)]
pub(super) struct Expression<'a> {
    pub(super) item: usize,
    pub(super) tokens: Vec<Token<'a>>,
}

pub(super) fn lex(files: &Files) -> Lexed<'_> {
    files.values().map(|source| tokens::code(source)).collect()
}

impl<'a> Expression<'a> {
    pub(super) fn new(item: usize, tokens: &[Token<'a>]) -> Self {
        Self { item, tokens: tokens.to_vec() }
    }

    /// Its variables, constants and macros, but no fields.
    pub(super) fn names(&self) -> impl Iterator<Item = &'a str> {
        let is_field = |at: usize| at > 0 && self.tokens[at - 1].is_any(&[".", "->"]);
        let words = self.tokens.iter().enumerate();
        words.filter(move |(at, token)| token.is_word() && !is_field(*at)).map(|(_, it)| it.text)
    }
}

impl<'t, 'a> Flow<'t, 'a> {
    pub(super) fn of(lexed: &'t Lexed<'a>) -> Self {
        let mut macros: HashMap<_, Vec<_>> = HashMap::new();
        for token in lexed.iter().flatten() {
            if let [define, name, rest @ ..] = &token.directive_parts()[..]
                && define.is("define")
            {
                let has_parameters = rest.first().is_some_and(|open| open.start == name.end);
                let length = closing(rest, 0).filter(|_| has_parameters).map_or(0, |at| at + 1);
                let (parameters, body) = rest.split_at(length);
                let mut body = body.to_vec();
                body.retain(|it| !it.is_word() || !parameters.iter().any(|own| own.is(it.text)));
                macros.entry(name.text).or_default().push(body);
            }
        }
        Self { lexed, items: lexed.iter().flat_map(|tokens| items(tokens)).collect(), macros }
    }

    /// Each launch of `kernel`, with the position of its file and of its function.
    pub(super) fn launches(&self, kernel: &str) -> Vec<(usize, usize, Site<'t, 'a>)> {
        let mut launches = Vec::new();
        for (file, tokens) in self.lexed.iter().enumerate() {
            let mentions = tokens.iter().filter(|token| token.is(kernel));
            for site in mentions.filter_map(|token| Site::at(tokens, token.start)) {
                let item = self.items.iter().position(|it| std::ptr::eq(*it, site.function));
                launches.extend(item.map(|item| (file, item, site)));
            }
        }
        launches
    }

    /// `roots`, and all that they are computed from.
    pub(super) fn behind(&self, roots: Vec<Expression<'a>>) -> Vec<Expression<'a>> {
        self.behind_where(roots, |_, _| true)
    }

    /// The same, but a name is looked into only if `follows` accepts it with its values.
    pub(super) fn behind_where(
        &self,
        mut found: Vec<Expression<'a>>,
        mut follows: impl FnMut(&str, &[Expression<'a>]) -> bool,
    ) -> Vec<Expression<'a>> {
        let (mut seen, mut next) = (HashSet::new(), 0);
        while let Some(expression) = found.get(next).cloned() {
            for name in expression.names().filter(|name| seen.insert((expression.item, *name))) {
                let values = self.values(expression.item, name);
                if follows(name, &values) {
                    found.extend(values);
                }
            }
            next += 1;
        }
        found
    }

    pub(super) fn is_macro(&self, name: &str) -> bool {
        self.macros.contains_key(name)
    }

    /// All that `name` may stand for in `item`.
    fn values(&self, item: usize, name: &str) -> Vec<Expression<'a>> {
        if let Some(bodies) = self.macros.get(name) {
            return bodies.iter().map(|body| Expression::new(item, body)).collect();
        }
        let assigned_in = |item: usize| {
            assignments(self.items[item], name).into_iter().map(move |it| Expression::new(item, it))
        };
        let mut values = self.passed(item, name);
        values.extend(assigned_in(item));
        if values.is_empty() {
            let is_function = |item: usize| {
                function_name(self.items[item]).is_some() && !self.items[item][0].is("dim3")
            };
            let outside_functions = (0..self.items.len()).filter(|&item| !is_function(item));
            values.extend(outside_functions.flat_map(assigned_in));
        }
        values
    }

    /// What callers give the function `item` for its parameter or template parameter `name`.
    fn passed(&self, item: usize, name: &str) -> Vec<Expression<'a>> {
        let function = self.items[item];
        let own_name = function_name(function);
        let Some(at) = function.iter().position(|token| Some(token.text) == own_name) else {
            return Vec::new();
        };
        let position_in = |list: &[&[Token<'a>]]| {
            list.iter().position(|parameter| parameter.iter().any(|token| token.is(name)))
        };
        let template_position =
            position_in(&argument_lists(function, 0).0).filter(|_| function[0].is("template"));
        let position = position_in(&argument_lists(function, at).1);
        if template_position.is_none() && position.is_none() {
            return Vec::new();
        }
        let argument = |(caller, at): (usize, usize)| {
            let (template_args, args) = argument_lists(self.items[caller], at);
            let passed = match template_position {
                Some(position) => template_args.get(position),
                None => args.get(position?),
            };
            Some(Expression::new(caller, passed?))
        };
        self.calls(item).into_iter().filter_map(argument).collect()
    }

    /// The item and the token of each mention of the function `item` in a body.
    pub(super) fn calls(&self, item: usize) -> Vec<(usize, usize)> {
        let Some(name) = function_name(self.items[item]) else { return Vec::new() };
        let mut calls = Vec::new();
        for (caller, tokens) in self.items.iter().enumerate() {
            let body = tokens.iter().position(|token| token.is("{")).unwrap_or(tokens.len());
            let mentions = (body..tokens.len()).filter(|&at| tokens[at].is(name));
            calls.extend(mentions.map(|at| (caller, at)));
        }
        calls
    }
}

pub(super) fn names_in<'a>(expressions: &[Expression<'a>]) -> HashSet<&'a str> {
    expressions.iter().flat_map(Expression::names).collect()
}

/// Without the functions, types and command line that unrelated expressions have in common.
pub(super) fn variables_in<'a>(expressions: &[Expression<'a>]) -> HashSet<&'a str> {
    let common =
        ["int", "unsigned", "long", "size_t", "float", "double", "static_cast", "argc", "argv"];
    let pairs = expressions.iter().flat_map(|expression| expression.tokens.windows(2));
    let called = pairs.filter(|pair| pair[1].is_any(&["(", "::"])).map(|pair| pair[0].text);
    &names_in(expressions) - &called.chain(common).collect()
}

type List<'t, 'a> = Vec<&'t [Token<'a>]>;

/// The lists in `name<template arguments>(arguments)`, where the name is at `at`.
pub(super) fn argument_lists<'t, 'a>(
    tokens: &'t [Token<'a>],
    at: usize,
) -> (List<'t, 'a>, List<'t, 'a>) {
    let (mut rest, mut template_args) = (&tokens[at + 1..], Vec::new());
    if rest.first().is_some_and(|token| token.is("<")) {
        let mut depth = 0;
        let mut in_statement = rest.iter().take_while(|token| !token.is_any(&[";", "{"]));
        let Some(close) = in_statement.position(|token| {
            depth += i32::from(token.is("<")) - i32::from(token.is(">"));
            depth == 0
        }) else {
            return (Vec::new(), Vec::new());
        };
        (template_args, rest) = (split_list(&rest[1..close], true), &rest[close + 1..]);
    }
    let is_call = rest.first().is_some_and(|token| token.is("("));
    let close = closing(rest, 0).filter(|_| is_call);
    (template_args, close.map_or_else(Vec::new, |close| split_list(&rest[1..close], false)))
}

/// The right sides of `name = …`, `name.field = …` and `dim3 name(…)`.
fn assignments<'t, 'a>(tokens: &'t [Token<'a>], name: &str) -> List<'t, 'a> {
    let value = |at: usize| {
        let statement = tokens[..at].rsplit(|token| token.is_any(&[";", "{"])).next()?;
        let is_dim3 = statement.iter().any(|token| token.is("dim3"));
        let start = match &tokens[at + 1..] {
            _ if statement.last().is_some_and(|token| token.is_any(&[".", "->"])) => return None,
            [equals, ..] if equals.is("=") => at + 2,
            [dot, _, equals, ..] if dot.is(".") && equals.is("=") => at + 4,
            // The head of a function that returns a `dim3`.
            [open, kind, next, ..] if open.is("(") && kind.is_word() && next.is_word() => {
                return None;
            }
            [open, ..] if open.is("{") || open.is("(") && is_dim3 => {
                statement.last().filter(|before| before.is("dim3") || before.is(","))?;
                at + 1
            }
            _ => return None,
        };
        Some(expression_at(tokens, start))
    };
    (0..tokens.len()).filter(|&at| tokens[at].is(name)).filter_map(value).collect()
}

/// The tokens from `start` to the end of the expression there.
pub(super) fn expression_at<'t, 'a>(tokens: &'t [Token<'a>], start: usize) -> &'t [Token<'a>] {
    let (rest, mut depth) = (&tokens[start..], 0);
    let length = rest.iter().position(|token| {
        depth += depth_change(token);
        depth < 0 || (depth == 0 && token.is_any(&[",", ";"]))
    });
    &rest[..length.unwrap_or(rest.len())]
}

/// Whether an expression picks the lesser of two values, as a cap does.
pub(super) fn is_choice(tokens: &[Token<'_>]) -> bool {
    let has = |texts: &[&str]| tokens.iter().any(|token| token.is_any(texts));
    has(&["min", "MIN", "fmin", "fminf", "umin", "clamp"]) || has(&["?"]) && !has(&["%"])
}
