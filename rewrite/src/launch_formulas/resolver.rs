//! Follows the names in a host expression to their definitions: locals, the one caller's arguments,
//! constants, macros and one-line functions. What it cannot follow stays opaque.

use std::cell::{Cell, RefCell};
use std::collections::{BTreeSet, HashMap};

use warpsmith_syntax::tokens::{Kind, Token, closing, depth_change, split_list};
use warpsmith_syntax::{Expression, Operation, Type};

use super::assignments::last_assignment;
use super::term::Term;
use crate::host::Site;
use crate::source::items::{declared_names, function_name, items};

const MAX_DEPTH: usize = 48;
/// Names that refer to others twice over would otherwise take exponential time.
const MAX_STEPS: usize = 20_000;
const NOT_TYPES: [&str; 6] = ["return", "else", "case", "do", "delete", "throw"];

pub(super) struct Resolver<'t, 'a> {
    pub(super) items: Vec<&'t [Token<'a>]>,
    /// Macros, constants and functions, by their positions in `items`.
    globals: HashMap<&'a str, Vec<usize>>,
    /// The macros that functions define in their bodies.
    inner_macros: HashMap<&'a str, Vec<(usize, usize)>>,
    steps: Cell<usize>,
    /// If it may guess, what it has guessed.
    guesses: Option<RefCell<BTreeSet<String>>>,
}

/// Where an expression stands.
#[derive(Clone, Copy)]
pub(super) struct Location<'s, 'a> {
    pub(super) item: usize,
    /// The token before which its names are declared.
    before: usize,
    /// The parameters of the macro or function that is being expanded.
    bound: &'s [(&'a str, Term)],
    depth: usize,
}

impl Location<'_, '_> {
    pub(super) fn at(item: usize, before: usize) -> Self {
        Self { item, before, bound: &[], depth: 0 }
    }

    pub(super) fn moved(self, item: usize, before: usize) -> Self {
        Self { item, before, bound: &[], ..self }
    }
}

impl<'t, 'a> Resolver<'t, 'a> {
    pub(super) fn of(files: &'t [Vec<Token<'a>>]) -> Self {
        let items: Vec<_> = files.iter().flat_map(|tokens| items(tokens)).collect();
        let (mut globals, mut inner_macros) = (HashMap::new(), HashMap::new());
        for (position, item) in items.iter().enumerate() {
            let is_prototype = function_name(item).is_some()
                && item.last().is_some_and(|last| last.is(";"))
                && !item.iter().any(|token| token.is("dim3"));
            for name in declared_names(item).into_iter().filter(|_| !is_prototype) {
                globals.entry(name).or_insert_with(Vec::new).push(position);
            }
            for (at, token) in item.iter().enumerate().skip(1) {
                if let [define, name, ..] = token.directive_parts()[..]
                    && define.is("define")
                {
                    inner_macros.entry(name.text).or_insert_with(Vec::new).push((position, at));
                }
            }
        }
        Self { items, globals, inner_macros, steps: Cell::new(0), guesses: None }
    }

    /// It takes likely values where there are no certain ones, as in `typical.rs`.
    pub(super) fn guessing(files: &'t [Vec<Token<'a>>]) -> Self {
        Self { guesses: Some(RefCell::default()), ..Self::of(files) }
    }

    pub(super) fn is_guessing(&self) -> bool {
        self.guesses.is_some()
    }

    pub(super) fn guess(&self, what: String) {
        if let Some(guesses) = &self.guesses {
            guesses.borrow_mut().insert(what);
        }
    }

    pub(super) fn take_guesses(&self) -> Vec<String> {
        self.guesses.iter().flat_map(RefCell::take).collect()
    }

    pub(super) fn location_of(&self, site: &Site<'_, 'a>) -> Option<Location<'a, 'a>> {
        let item = self.items.iter().position(|item| std::ptr::eq(*item, site.function))?;
        Some(Location::at(item, site.extent.start))
    }

    fn input(&self, default: Option<Term>) -> Term {
        match default {
            Some(default) if self.is_guessing() => default,
            other => Term::input(other),
        }
    }

    /// The meaning of `tokens`, an expression of the user's.
    pub(super) fn term(&self, tokens: &[Token<'a>], location: Location<'_, 'a>) -> Term {
        if location.depth == 0 {
            self.steps.set(0);
        }
        if tokens.iter().any(|token| token.is_any(&["argv", "optarg"])) {
            // The last number is most often what holds when the argument is not given.
            let default = tokens
                .iter()
                .rposition(|token| token.is_any(&[":", ","]))
                .map(|at| &tokens[at + 1..]);
            let default = default.and_then(|rest| Expression::parse(expression_at(rest, 0)).ok());
            return self.input(default.map(|it| self.resolve(&it, location)));
        }
        if let Some(value) = self.listed_value(tokens, location) {
            return value;
        }
        match Expression::parse(tokens) {
            Ok(expression) => self.resolve(&expression, location),
            Err(_) => {
                let words = tokens.iter().filter(|token| token.is_word());
                let names = words.map(|word| Expression::Name(word.text.to_owned()));
                Term::Opaque(names.map(|name| self.resolve(&name, location)).collect())
            }
        }
    }

    fn resolve(&self, expression: &Expression, location: Location<'_, 'a>) -> Term {
        self.steps.set(self.steps.get() + 1);
        if location.depth >= MAX_DEPTH || self.steps.get() > MAX_STEPS {
            return Term::Unknown;
        }
        let location = Location { depth: location.depth + 1, ..location };
        let resolved =
            |all: &[Expression]| all.iter().map(|it| self.resolve(it, location)).collect();
        match expression {
            Expression::Number(value) => Term::Value(*value),
            Expression::Name(name) => {
                match location.bound.iter().find(|(bound, _)| bound == name) {
                    Some((_, term)) => self.copy(term),
                    None => {
                        self.local(name, location).unwrap_or_else(|| self.global(name, location))
                    }
                }
            }
            Expression::Field(whole, field) => {
                let whole = self.resolve(whole, location);
                let is_dim3 = std::iter::successors(Some(&whole), |term| term.source())
                    .any(|term| matches!(term, Term::Dim3(_)));
                match ["x", "y", "z"].iter().position(|axis| axis == field).filter(|_| is_dim3) {
                    Some(axis) => whole.axis(axis),
                    None => Term::Field(Box::new(whole), field.clone()),
                }
            }
            Expression::Apply(operation, operands) => Term::Apply(*operation, resolved(operands)),
            Expression::Call(name, sizes) if name == "dim3" => Term::Dim3(resolved(sizes)),
            Expression::Call(name, operands) => self.expand(name, resolved(operands), location),
            _ => Term::Unknown,
        }
    }

    pub(super) fn copy(&self, term: &Term) -> Term {
        let is_too_large = term.any(&mut |_| {
            self.steps.set(self.steps.get() + 1);
            self.steps.get() > MAX_STEPS
        });
        if is_too_large { Term::Unknown } else { term.clone() }
    }

    fn local(&self, name: &str, location: Location<'_, 'a>) -> Option<Term> {
        let function = self.items[location.item];
        let body = function.iter().position(|token| token.is("{"))?;
        let (mut depth, mut outermost) = (0, 0);
        let declared = (1..location.before.min(function.len())).rev().find(|&at| {
            depth += i32::from(function[at].is("}")) - i32::from(function[at].is("{"));
            outermost = outermost.min(depth);
            depth == outermost && function[at].is(name) && declared_type(function, at).is_some()
        })?;
        let first = if declared < body {
            // A number is no `dim3`, even where its value is not known.
            let cast = Type::named(declared_type(function, declared)?);
            self.parameter(declared, location).map(|passed| match (cast, passed) {
                (Some(cast), Term::Unknown) => {
                    Term::Apply(Operation::Cast(cast), vec![Term::Unknown])
                }
                (_, passed) => passed,
            })
        } else {
            self.initial_value(declared, location)
        };
        let is_fixed = declared_type(function, declared)?.iter().any(|word| word.is("constexpr"));
        let kept_first = first.as_ref().filter(|_| self.is_guessing()).cloned();
        let (at, value) = match self.after_writes(first, declared, location) {
            Term::Unknown
                if let Some(at) = last_assignment(function, declared, location.before) =>
            {
                (at, self.term(assigned_value(function, at + 2), location.moved(location.item, at)))
            }
            Term::Unknown => {
                (declared, self.first_value(name, kept_first).unwrap_or(Term::Unknown))
            }
            known => (declared, known),
        };
        let (name, place) = (name.to_owned(), (location.item, at));
        Some(Term::Named { name, place, is_fixed, value: Box::new(value) })
    }

    fn initial_value(&self, declared: usize, location: Location<'_, 'a>) -> Option<Term> {
        let (item, location) = (self.items[location.item], location.moved(location.item, declared));
        let type_words = declared_type(item, declared)?;
        let is_dim3 = type_words.iter().any(|word| word.is("dim3"));
        let operands = match item.get(declared + 1)?.text {
            "=" => vec![self.term(expression_at(item, declared + 2), location)],
            "(" | "{" => {
                let list = split_list(&item[declared + 2..closing(item, declared + 1)?], false);
                list.into_iter().map(|part| self.term(part, location)).collect()
            }
            _ if is_dim3 => Vec::new(),
            _ => return None,
        };
        Some(match (type_ending(type_words), &operands[..]) {
            _ if is_dim3 => Term::Dim3(operands),
            (Some(to), _) => Term::Apply(Operation::Cast(to), operands),
            (None, [only]) => only.clone(),
            (None, _) => Term::Opaque(operands),
        })
    }

    /// A variable has a known value if it, or each of its sizes, is given one just once, or if it is
    /// only adjusted, as by a clamp.
    fn after_writes(
        &self,
        mut value: Option<Term>,
        declared: usize,
        location: Location<'_, 'a>,
    ) -> Term {
        let function = self.items[location.item];
        let mut written_axes = [false; 3];
        for at in
            (declared + 1..function.len()).filter(|&at| function[at].is(function[declared].text))
        {
            if declared_type(function, at).is_some() || function[at - 1].is_any(&[".", "->"]) {
                continue;
            }
            let has_field = function.get(at + 1).is_some_and(|token| token.is("."));
            let after = at + if has_field { 3 } else { 1 };
            let is_addressed =
                function[at - 1].is("&") && function[at - 2].is_any(&["(", ",", ")"]);
            let is_stepped = function[at - 1].is_any(&["++", "--"]);
            match function.get(after..).unwrap_or_default() {
                [equals, ..] if equals.is("=") => {}
                [step, ..] if step.is_any(&["++", "--", "<<=", ">>="]) => return Term::Unknown,
                [operator, equals, ..] if equals.is("=") && operator.end == equals.start => {
                    return Term::Unknown;
                }
                _ if is_addressed || is_stepped => return Term::Unknown,
                _ => continue,
            }
            let assigned = assigned_value(function, after + 1);
            let term = || self.term(assigned, location.moved(location.item, at));
            let axis = ["x", "y", "z"].iter().position(|axis| function[after - 1].is(axis));
            value = Some(match (value, axis.filter(|_| has_field)) {
                (old, _) if assigned.iter().any(|token| token.is_any(&["argv", "optarg"])) => {
                    self.input(old)
                }
                _ if at >= location.before => return Term::Unknown,
                (Some(input), None) if input.default().is_some() || input == Term::input(None) => {
                    input
                }
                (None, _) if !has_field => term(),
                (Some(Term::Dim3(mut sizes)), Some(axis))
                    if !written_axes[axis] && sizes.len() != 1 =>
                {
                    sizes.resize(3, Term::integer(1));
                    (sizes[axis], written_axes[axis]) = (term(), true);
                    Term::Dim3(sizes)
                }
                (Some(old), None) if !has_field => {
                    match self.adjusted(old, (declared, at), location) {
                        Some(new) => new,
                        None => return Term::Unknown,
                    }
                }
                _ => return Term::Unknown,
            });
        }
        value.unwrap_or(Term::Unknown)
    }

    /// The value after `x = …;` or `if (…) x = …;` at token `at`, in the block that declares `x`.
    fn adjusted(
        &self,
        old: Term,
        (declared, at): (usize, usize),
        location: Location<'_, 'a>,
    ) -> Option<Term> {
        let function = self.items[location.item];
        let head = at - usize::from(function[at - 1].is("{"));
        let is_test = |&start: &usize| {
            function[start].is("if") && closing(function, start + 1) == Some(head - 1)
        };
        let test = (declared..head).rev().find(is_test);
        let start = test.unwrap_or(at);
        let depth: i32 = function[declared..start].iter().map(depth_change).sum();
        if depth != 0 || !function[start - 1].is_any(&[";", "}"]) {
            return None;
        }
        let bound = [(function[declared].text, old)];
        let location = Location { bound: &bound, ..location.moved(location.item, at) };
        let new = self.term(expression_at(function, at + 2), location);
        let Some(test) = test else { return Some(new) };
        let condition = self.term(&function[test + 2..head - 1], location);
        Some(Term::Apply(Operation::Conditional, vec![condition, new, self.copy(&bound[0].1)]))
    }

    /// What the function's only caller passes.
    fn parameter(&self, declared: usize, location: Location<'_, 'a>) -> Option<Term> {
        let function = self.items[location.item];
        if function_name(function).is_none_or(|name| name == "main") {
            return Some(Term::Opaque(Vec::new()));
        }
        let passed = self.passed(declared, location);
        Some(passed.map_or(Term::Unknown, |(argument, caller)| self.term(argument, caller)))
    }

    /// The argument for the parameter at token `declared`, and where that stands.
    pub(super) fn passed<'s>(
        &self,
        declared: usize,
        location: Location<'s, 'a>,
    ) -> Option<(&'t [Token<'a>], Location<'s, 'a>)> {
        let function = self.items[location.item];
        let name = function_name(function)?;
        let open = function.iter().position(|token| token.is(name))? + 1;
        let position = split_list(function.get(open + 1..declared)?, true).len().saturating_sub(1);
        let (item, at, arguments) = if self.is_guessing() {
            self.typical_call(location.item)?
        } else {
            let mentions: Vec<_> = self.mentions_in_bodies(name).take(2).collect();
            let [(item, at)] = mentions[..] else { return None };
            let caller = self.items[item];
            let open = (at..caller.len()).find(|&at| caller[at].is("("))?;
            (item, at, split_list(caller.get(open + 1..closing(caller, open)?)?, false))
        };
        Some((arguments.get(position)?, location.moved(item, at)))
    }

    /// Each as an item, and a token in that.
    pub(super) fn mentions_in_bodies(&self, name: &str) -> impl Iterator<Item = (usize, usize)> {
        self.items.iter().enumerate().flat_map(move |(item, tokens)| {
            let body = tokens.iter().position(|token| token.is("{")).unwrap_or(tokens.len());
            (body..tokens.len()).filter(move |&at| tokens[at].is(name)).map(move |at| (item, at))
        })
    }

    /// Each definition of `name` outside functions: its item, and its token in that.
    pub(super) fn definitions(&self, name: &str) -> Vec<(usize, usize)> {
        let outer = self.globals.get(name).into_iter().flatten().map(|&item| (item, 0));
        outer.chain(self.inner_macros.get(name).into_iter().flatten().copied()).collect()
    }

    fn global(&self, name: &str, location: Location<'_, 'a>) -> Term {
        let definitions = self.definitions(name);
        let Some(&(item, at)) = definitions.first() else { return Term::Opaque(Vec::new()) };
        let tokens = self.items[item];
        let value = if tokens[at].kind == Kind::Directive {
            let location = Location { bound: &[], ..location };
            let body = |&(item, at): &(usize, usize)| {
                self.term(
                    self.items[item][at].directive_parts().get(2..).unwrap_or_default(),
                    location,
                )
            };
            // Which branch of an `#if` holds is not known here.
            match &definitions[..] {
                [only] => body(only),
                [first, ..] if self.is_guessing() => {
                    self.guess(format!("`{name}` has its first definition, or that of `-D`"));
                    body(first)
                }
                all => Term::Opaque(all.iter().map(body).collect()),
            }
        } else if tokens.iter().any(|token| token.is_any(&["const", "constexpr"])) {
            let declared = tokens.iter().position(|token| token.is(name));
            let value = declared.and_then(|at| self.initial_value(at, location.moved(item, 0)));
            value.unwrap_or(Term::Unknown)
        } else {
            let place = (item, place_of(tokens, name));
            let first =
                self.is_guessing().then(|| self.initial_value(place.1, location.moved(item, 0)));
            let value = Box::new(self.first_value(name, first.flatten()).unwrap_or(Term::Unknown));
            return Term::Named { name: name.to_owned(), place, is_fixed: false, value };
        };
        let place = (item, at + place_of(tokens, name));
        Term::Named { name: name.to_owned(), place, is_fixed: true, value: Box::new(value) }
    }

    /// A call of a macro, or of a function that is one `return`.
    fn expand(&self, name: &str, operands: Vec<Term>, location: Location<'_, 'a>) -> Term {
        let expanded = || {
            let [(item, at)] = self.definitions(name)[..] else { return None };
            let parts = self.items[item][at].directive_parts();
            let tokens = if parts.is_empty() { self.items[item] } else { &parts[..] };
            let open = tokens.iter().position(|token| token.is(name))? + 1;
            let close = closing(tokens, open)?;
            let names = split_list(tokens.get(open + 1..close)?, true);
            let names: Option<Vec<&str>> = names.iter().map(|p| Some(p.last()?.text)).collect();
            let names = names.filter(|names| names.len() == operands.len())?;
            let bound: Vec<_> = names.into_iter().zip(operands.iter().cloned()).collect();
            match &tokens[close + 1..] {
                body if !parts.is_empty() => {
                    Some(self.term(body, Location { bound: &bound, ..location }))
                }
                [_, keyword, body @ .., _, _] if keyword.is("return") => {
                    let value =
                        self.term(body, Location { bound: &bound, ..location.moved(item, 0) });
                    Some(match type_ending(&tokens[..open - 1]) {
                        Some(cast) => Term::Apply(Operation::Cast(cast), vec![value]),
                        None => value,
                    })
                }
                _ => None,
            }
        };
        let known = expanded().or_else(|| self.division_by_name(name, &operands));
        known.unwrap_or(Term::Opaque(operands))
    }
}

/// The arithmetic type that a declaration gives its name, after words such as `static`.
fn type_ending(words: &[Token<'_>]) -> Option<Type> {
    (0..words.len()).find_map(|start| Type::named(&words[start..]))
}

fn place_of(tokens: &[Token<'_>], name: &str) -> usize {
    tokens.iter().position(|token| token.is(name)).unwrap_or(0)
}

/// The tokens from `start` to the end of the expression there.
fn expression_at<'t, 'a>(tokens: &'t [Token<'a>], start: usize) -> &'t [Token<'a>] {
    let (rest, mut depth) = (tokens.get(start..).unwrap_or_default(), 0);
    let length = rest.iter().position(|token| {
        depth += depth_change(token);
        depth < 0 || (depth == 0 && token.is_any(&[",", ";"]))
    });
    &rest[..length.unwrap_or(rest.len())]
}

/// The words of its type, if the name at `at` is being declared.
fn declared_type<'t, 'a>(tokens: &'t [Token<'a>], at: usize) -> Option<&'t [Token<'a>]> {
    let is_type_word = |token: &&Token<'a>| token.is_word() && !token.is_any(&NOT_TYPES);
    if tokens.get(at.checked_sub(1)?)?.is(",") {
        // A later name of `int a = 1, b = 2;`.
        let mut depth = 0;
        let boundary = tokens[..at].iter().rposition(|token| {
            depth += depth_change(token);
            depth > 0
                || (depth == 0 && token.is(";"))
                || token.is("}")
                || token.kind == Kind::Directive
        });
        let start = boundary.map_or(0, |boundary| boundary + 1);
        let words = tokens[start..at].iter().take_while(is_type_word).count();
        let is_in_call = boundary.is_some_and(|boundary| tokens[boundary].is("("));
        return (words >= 2 && !is_in_call).then(|| &tokens[start..start + words - 1]);
    }
    let end = at - usize::from(tokens[at - 1].is("&") && at >= 3 && tokens[at - 3].is("const"));
    let words = tokens[..end].iter().rev().take_while(is_type_word).count();
    (words > 0).then(|| &tokens[end - words..end])
}

/// The same, but only `value` of `other = value`.
fn assigned_value<'t, 'a>(tokens: &'t [Token<'a>], start: usize) -> &'t [Token<'a>] {
    let mut value = expression_at(tokens, start);
    while let [name, equals, rest @ ..] = value
        && name.is_word()
        && equals.is("=")
    {
        value = rest;
    }
    value
}
