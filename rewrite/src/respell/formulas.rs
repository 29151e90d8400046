//! Writes out macros, one-line functions and variables, so that an expression is plain arithmetic.

use std::collections::HashMap;

use warpsmith_syntax::tokens::{self, Kind, Token, closing, one_line, split_list};

use crate::source::items::function_name;

const MOST_ROUNDS: usize = 16;
pub(super) const LONGEST_EXPRESSION: usize = 1000;

#[derive(Clone)]
pub(super) struct Formula {
    /// `None` for what is not called.
    pub(super) parameters: Option<Vec<String>>,
    body: String,
}

pub(super) type Formulas = HashMap<String, Formula>;

impl Formula {
    pub(super) fn of_value(value: &[Token<'_>]) -> Self {
        Self { parameters: None, body: one_line(value) }
    }

    /// For a `#define`, or a function whose body is one `return`. Its name comes with it.
    pub(super) fn of_item(item: &[Token<'_>]) -> Option<(String, Self)> {
        if let [define, name, rest @ ..] = &item[0].directive_parts()[..] {
            let is_called = rest.first().is_some_and(|open| open.start == name.end);
            let head = closing(rest, 0).filter(|_| is_called).map_or(0, |close| close + 1);
            let parameters = is_called.then(|| last_words(rest.get(1..head.max(1) - 1)));
            let formula = Self { parameters, body: one_line(&rest[head..]) };
            return define.is("define").then(|| (name.text.to_owned(), formula));
        }
        let name = function_name(item)?;
        let open = item.iter().position(|token| token.is(name))? + 1;
        let close = closing(item, open)?;
        let body = &item[close + item[close..].iter().position(|token| token.is("{"))?..];
        let [_, first, value @ .., _, _] = body else { return None };
        let is_one_return = first.is("return") && !value.iter().any(|token| token.is(";"));
        let parameters = Some(last_words(item.get(open + 1..close)));
        is_one_return.then(|| (name.to_owned(), Self { parameters, body: one_line(value) }))
    }

    fn applied_to(&self, arguments: &[&[Token<'_>]]) -> String {
        let parameters = self.parameters.as_deref().unwrap_or_default();
        let text = replaced(&tokens::code(self.body.as_bytes()), |rest| {
            let position = parameters.iter().position(|name| rest[0].is(name))?;
            Some((operand(&one_line(arguments.get(position)?)), 1))
        });
        operand(&text)
    }
}

fn last_words(list: Option<&[Token<'_>]>) -> Vec<String> {
    let parts = split_list(list.unwrap_or_default(), true);
    parts.iter().filter_map(|part| Some(part.last()?.text.to_owned())).collect()
}

/// `text` with none of the `formulas` left in it, as far as they can be written out.
pub(super) fn written_out(text: &str, formulas: &Formulas) -> String {
    let mut text = text.to_owned();
    for _ in 0..MOST_ROUNDS {
        let mut has_changed = false;
        let next = replaced(&tokens::code(text.as_bytes()), |rest| {
            let formula = formulas.get(rest[0].text)?;
            let (arguments, length) = match formula.parameters {
                None => (Vec::new(), 1),
                Some(_) => {
                    let close = closing(rest, 1).filter(|_| rest[1].is("("))?;
                    (split_list(&rest[2..close], false), close + 1)
                }
            };
            has_changed = true;
            Some((formula.applied_to(&arguments), length))
        });
        if !has_changed || next.len() > LONGEST_EXPRESSION {
            break;
        }
        text = next;
    }
    text
}

/// The tokens on one line. At each word that is no member, `replacement` may give new text for some tokens.
pub(super) fn replaced(
    tokens: &[Token<'_>],
    mut replacement: impl FnMut(&[Token<'_>]) -> Option<(String, usize)>,
) -> String {
    let (mut text, mut at) = (String::new(), 0);
    while let Some(token) = tokens.get(at) {
        if at > 0 && tokens[at - 1].end != token.start {
            text.push(' ');
        }
        let is_name = token.is_word() && !(at > 0 && tokens[at - 1].is_any(&[".", "->"]));
        let new = is_name.then(|| replacement(&tokens[at..])).flatten();
        let (new, length) = new.unwrap_or_else(|| (token.text.to_owned(), 1));
        text += &new;
        at += length;
    }
    text
}

/// In parentheses, unless it needs none.
pub(super) fn operand(text: &str) -> String {
    let tokens = tokens::code(text.as_bytes());
    let head = tokens.iter().take_while(|it| it.is_word() || it.kind == Kind::Number || it.is("."));
    let rest = &tokens[head.count()..];
    let is_whole = rest.is_empty() || rest[0].is("(") && closing(rest, 0) == Some(rest.len() - 1);
    if is_whole { text.to_owned() } else { format!("({text})") }
}
