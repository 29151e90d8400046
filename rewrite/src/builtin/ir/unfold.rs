//! Writes out the macros that hide what a step must change: a thread's index, a variable that is not
//! among their arguments, or the head of a loop.

use std::collections::HashMap;

use warpsmith_extractor::syntax::{
    Expression, ExpressionKind, Kernel, Span, StatementKind, Storage, VariableId, text::identifiers,
};
use warpsmith_syntax::tokens::{self, Token, closing, span, split_list};

use crate::builtin::Attempt;

/// Where each use of such a macro starts.
pub(super) fn obstacles(kernel: &Kernel) -> Vec<usize> {
    let nodes = kernel.body.expressions();
    let target = |node: &&Expression| match node.kind {
        ExpressionKind::Assign(_) | ExpressionKind::Increment(_) => node.operands[0].as_variable(),
        _ => None,
    };
    let assigned: Vec<VariableId> = nodes.iter().filter_map(target).collect();
    let is_hidden = |node: &&&Expression| match node.kind {
        ExpressionKind::Builtin(..) => !is_spelled(kernel, node),
        ExpressionKind::Variable(id) => {
            let is_own =
                kernel[id].declarator.is_some() && kernel[id].storage != Storage::Parameter;
            (is_own || assigned.contains(&id) && kernel[id].storage == Storage::Parameter)
                && !is_spelled(kernel, node)
        }
        _ => false,
    };
    let mut starts: Vec<usize> = nodes.iter().filter(is_hidden).map(|it| it.span.start).collect();
    for statement in kernel.body.statements().into_iter().filter(|it| !it.is_exact) {
        let is_head = matches!(statement.kind, StatementKind::For(_) | StatementKind::If { .. });
        let first = identifiers(kernel.text(statement.span)).next().unwrap_or_default();
        let has_body_apart =
            statement.children().iter().any(|it| it.span.start > statement.span.start);
        if is_head && has_body_apart && !["for", "if", "pragma"].contains(&first) {
            starts.push(statement.span.start);
        }
    }
    starts.sort_unstable();
    starts.dedup();
    starts
}

fn is_spelled(kernel: &Kernel, name: &Expression) -> bool {
    let text = kernel.text(name.span);
    name.is_exact
        && match name.kind {
            ExpressionKind::Variable(id) => text == kernel[id].name,
            ExpressionKind::Builtin(builtin, _) => text.starts_with(builtin.name()),
            _ => true,
        }
}

/// The kernel's file with the macros that are used at `starts` expanded once.
pub(super) fn unfolded(
    kernel: &Kernel,
    starts: &[usize],
    macros: &HashMap<String, Vec<String>>,
) -> Attempt<String> {
    let (mut text, mut done) = (String::new(), 0);
    for &start in starts {
        if start < done {
            continue;
        }
        let rest = kernel.text(Span { start, end: kernel.span.end });
        let used = tokens::code(rest.as_bytes());
        let Some((length, expansion)) = expand(rest, &used, macros) else {
            let name = used.first().map_or("", |token| token.text);
            decline!("the macro {name} on line {} cannot be written out", kernel.line_of(start));
        };
        text += &kernel.source[done..start];
        text += &expansion;
        done = start + length;
    }
    Ok(text + &kernel.source[done..])
}

/// The length of the use that `text` starts with, and what it stands for.
fn expand(
    text: &str,
    used: &[Token<'_>],
    macros: &HashMap<String, Vec<String>>,
) -> Option<(usize, String)> {
    let (definition, others) = macros.get(used.first()?.text)?.split_first()?;
    if others.iter().any(|other| other != definition) || definition.contains('#') {
        return None;
    }
    let Some(rest) = definition.strip_prefix('(') else {
        return Some((used[0].end, definition.trim().to_owned()));
    };
    let (parameters, body) = rest.split_once(')')?;
    let parameters: Vec<&str> = parameters.split_terminator(',').map(str::trim).collect();
    let close = closing(used, 1)?;
    let arguments = split_list(used.get(2..close)?, false);
    if arguments.len() != parameters.len() || parameters.iter().any(|it| it.ends_with("...")) {
        return None;
    }
    let (mut expansion, mut done) = (String::new(), 0);
    for token in tokens::code(body.as_bytes()) {
        if let Some(position) = parameters.iter().position(|name| token.is(name)) {
            expansion += &body[done..token.start];
            expansion += &text[span(arguments[position])];
            done = token.end;
        }
    }
    Some((used[close].end, (expansion + &body[done..]).trim().to_owned()))
}
