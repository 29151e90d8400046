//! Writes out the member functions of plain structs that only pick an element, so that the steps can see it.
//!
//! ```text
//! float& operator()(int r, int c) { return data[r * cols + c]; }
//! sum += a(i, k);                     sum += a.data[i * a.cols + k];
//! ```

use warpsmith_extractor::syntax::{Expression, ExpressionKind, Kernel};
use warpsmith_syntax::tokens::{self, Token, closing, one_line, split_list};

use crate::source::items::items;
use crate::structs::definition;
use crate::{Files, declared_struct};

/// The kernel's file with each such call written out. `None` if it has none.
pub(super) fn written_out(kernel: &Kernel, files: &Files) -> Option<String> {
    let mut calls = kernel.body.expressions();
    calls.sort_by_key(|it| it.span.start);
    let (mut text, mut done) = (String::new(), 0);
    for call in calls {
        if call.span.start >= done
            && let Some(element) = element_of(call, kernel, files)
        {
            text += &kernel.source[done..call.span.start];
            text += &element;
            done = call.span.end;
        }
    }
    (done > 0).then(|| text + &kernel.source[done..])
}

fn element_of(call: &Expression, kernel: &Kernel, files: &Files) -> Option<String> {
    let (ExpressionKind::Call { name, .. }, [object, args @ ..]) = call.parts() else {
        return None;
    };
    // A function that may write gets the object's address.
    let object =
        if object.kind == ExpressionKind::AddressOf { &object.operands[0] } else { object };
    let object = &kernel[object.as_variable()?];
    let has_effect = |node: &&Expression| {
        use ExpressionKind::{Assign, Call, Increment, Unknown};
        matches!(node.kind, Assign(_) | Increment(_) | Call { .. } | Unknown(_))
    };
    let is_plain = |arg: &Expression| arg.is_exact && !arg.nodes().iter().any(has_effect);
    let is_member = kernel.text(call.span).starts_with(&object.name);
    (call.is_exact && is_member && args.iter().all(is_plain)).then_some(())?;

    let fields = declared_struct(files, &object.ty.name)?.fields;
    let lexed = Vec::from_iter(files.values().map(|source| tokens::code(source)));
    let whole = definition(&lexed, &object.ty.name)?;
    let open = whole.iter().position(|it| it.is("{"))?;
    let members = items(whole.get(open + 1..closing(whole, open)?)?);
    let overloads = members.into_iter().filter_map(|it| parameters_and_body(it, name));
    let mut spellings = Vec::new();
    for (parameters, body) in overloads.filter(|(it, _)| it.len() == args.len()) {
        let value_of = |word: &str| {
            let is_field = fields.iter().any(|(_, name)| name.split('[').next() == Some(word));
            let Some(at) = parameters.iter().position(|it| it.last().is_some_and(|it| it.is(word)))
            else {
                return is_field.then(|| format!("{}.{word}", object.name));
            };
            Some(passed(kernel.text(args[at].span), &args[at].ty.name, parameters[at]))
        };
        spellings.push(returned_element(body, value_of)?);
    }
    spellings.dedup();
    <[String; 1]>::try_from(spellings).ok().map(|[only]| only)
}

type Tokens<'t, 'a> = &'t [Token<'a>];

/// Of a member that defines the function `name`, which may be `operator()` or `operator[]`.
fn parameters_and_body<'t, 'a>(
    member: Tokens<'t, 'a>,
    name: &str,
) -> Option<(Vec<Tokens<'t, 'a>>, Tokens<'t, 'a>)> {
    let words = tokens::code(name.as_bytes());
    let is_name =
        |found: Tokens<'_, '_>| found.iter().map(|it| it.text).eq(words.iter().map(|it| it.text));
    let body = member.iter().position(|it| it.is("{"))?;
    let open = member[..body].windows(words.len()).position(is_name)? + words.len();
    let close = closing(member, open).filter(|_| member[open].is("("))?;
    Some((split_list(&member[open + 1..close], true), &member[body..]))
}

/// An argument as the function sees it: in the type of its `parameter`.
fn passed(text: &str, ty: &str, parameter: Tokens<'_, '_>) -> String {
    let words = parameter[..parameter.len() - 1].iter().filter(|it| !it.is_any(&["const", "&"]));
    let declared = one_line(&Vec::from_iter(words.copied()));
    let cast = if declared == ty { String::new() } else { format!("({declared})") };
    match tokens::code(text.as_bytes()).len() {
        1 => format!("{cast}{text}"),
        _ => format!("{cast}({text})"),
    }
}

/// The element in `{ return data[…]; }`. `None` if `value_of` does not know one of its words.
fn returned_element(
    body: Tokens<'_, '_>,
    value_of: impl Fn(&str) -> Option<String>,
) -> Option<String> {
    let [_, keyword, element @ .., end, _] = body else { return None };
    let is_element = element.get(1)?.is("[") && closing(element, 1) == Some(element.len() - 1);
    (keyword.is("return") && end.is(";") && is_element).then_some(())?;
    let (mut text, mut last_end) = (String::new(), element[0].start);
    for token in element {
        text += if token.start > last_end { " " } else { "" };
        last_end = token.end;
        match token.text {
            "." | "->" | "++" | "--" | "=" => return None,
            word if token.is_word() && word != "size_t" => text += &value_of(word)?,
            other => text += other,
        }
    }
    Some(text)
}
