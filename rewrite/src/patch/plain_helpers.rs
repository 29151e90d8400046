//! Takes from a new template each parameter that only ever gets one argument.
//!
//! ```text
//! template <int LANES, typename T> T lanes_sum(T value)      float lanes_sum(float value)
//! lanes_sum<TEAM, float>(sum)                                lanes_sum(sum)
//! ```

use std::ops::Range;

use warpsmith_syntax::tokens::{self, Token, one_line, split_list};

use super::scope::{Part, declares, hides, with_name};
use crate::candidate::Role;
use crate::host::INTEGER_WORDS;
use crate::source::edit::{Edit, edited};
use crate::source::items::declared_names;
use crate::source::reusable::items_above;
use crate::{Files, KernelSource};

const OTHER_TYPES: [&str; 6] = ["float", "double", "bool", "char", "short", "signed"];

/// One mention of a template with its arguments.
struct Use {
    part: usize,
    /// From `<` to `>`.
    list: Range<usize>,
    args: Vec<String>,
}

/// Last first, since a helper's own arguments may be those of the helpers that it calls.
pub(super) fn instantiate_helpers(parts: &mut [Part], files: &Files, kernel: &KernelSource) {
    let lexed = Vec::from_iter(files.values().map(|source| tokens::code(source)));
    let above = items_above(files, &lexed, kernel);
    let authors = Vec::from_iter(above.iter().flat_map(|(_, item)| declared_names(item)));
    for at in (0..parts.len()).rev() {
        instantiate(parts, at, &authors);
    }
}

fn instantiate(parts: &mut [Part], at: usize, authors: &[&str]) -> Option<()> {
    let helper = &parts[at];
    let [name] = &helper.names[..] else { return None };
    let own = tokens::code(helper.text.as_bytes());
    let is_alone = own.iter().filter(|it| it.is(name)).count() == 1;
    (helper.role == Some(Role::Helper) && own[0].is("template") && is_alone).then_some(())?;
    let (parameters, close) = plain_list(&own, 1)?;
    let uses = uses(parts, at, name)?;
    let args = uses.first()?.args.clone();

    let is_visible = |word: &str| {
        let is_declared = INTEGER_WORDS.contains(&word)
            || OTHER_TYPES.contains(&word)
            || (authors.contains(&word)
                || parts[..at].iter().any(|it| it.names.iter().any(|own| own == word)))
                && !declares(&helper.text, word);
        let is_hidden =
            |it: &Use| hides(&parts[it.part], word) || declares(&parts[it.part].text, word);
        is_declared && !uses.iter().any(is_hidden)
    };
    let is_plain = |parameter: &&[Token<'_>]| matches!(parameter, [kind, _] if kind.is_any(&["typename", "class", "int"]));
    let is_complete = uses.iter().all(|it| it.args.len() == parameters.len());
    (is_complete && parameters.iter().all(is_plain)).then_some(())?;

    let (mut lead, mut text) =
        (helper.lead.clone(), helper.text[own.get(close + 1)?.start..].to_owned());
    let mut kept = Vec::new();
    for (position, (parameter, arg)) in parameters.iter().zip(&args).enumerate() {
        let (words, name) = (tokens::code(arg.as_bytes()), parameter[1].text);
        let is_type = !parameter[0].is("int");
        // `T(0)` has no form for a type of two words.
        let fits = !is_type
            || words.iter().all(Token::is_word)
                && (words.len() == 1 || !text.contains(&format!("{name}(")));
        let is_settled = uses.iter().all(|it| it.args[position] == *arg)
            && tokens::words(&words)
                .all(|word| is_visible(word) && (word == name || !hides(helper, word)));
        if fits && is_settled {
            let value = if is_type || words.len() == 1 { arg.clone() } else { format!("({arg})") };
            (lead, text) = (with_name(&lead, name, &value), with_name(&text, name, &value));
        } else {
            kept.push(position);
        }
    }
    (kept.len() < parameters.len()).then_some(())?;
    let list =
        |entry: &dyn Fn(usize) -> String| match Vec::from_iter(kept.iter().map(|&at| entry(at))) {
            entries if entries.is_empty() => String::new(),
            entries => format!("<{}>", entries.join(", ")),
        };
    if !kept.is_empty() {
        text = format!("template {}\n{text}", list(&|at| one_line(parameters[at])));
    }
    let edits = Vec::from_iter(uses.iter().map(|it| {
        (it.part, Edit { range: it.list.clone(), text: list(&|at| it.args[at].clone()) })
    }));
    (parts[at].lead, parts[at].text) = (lead, text);
    for (part, edit) in edits.into_iter().rev() {
        parts[part].text = edited(&parts[part].text, vec![edit]);
    }
    Some(())
}

/// `None` if one of them leaves its arguments to be deduced.
fn uses(parts: &[Part], helper: usize, name: &str) -> Option<Vec<Use>> {
    let mut found = Vec::new();
    for (number, part) in parts.iter().enumerate().filter(|(number, _)| *number != helper) {
        let code = tokens::code(part.text.as_bytes());
        for at in (0..code.len()).filter(|&at| code[at].is(name)) {
            let (args, close) = plain_list(&code, at + 1)?;
            let args = args.into_iter().map(one_line).collect();
            found.push(Use { part: number, list: code[at + 1].start..code[close].end, args });
        }
    }
    Some(found)
}

/// The entries of the `<…>` that opens at `open`, and where it closes. `None` if it holds another.
fn plain_list<'t, 'a>(code: &'t [Token<'a>], open: usize) -> Option<(Vec<&'t [Token<'a>]>, usize)> {
    code.get(open).filter(|it| it.is("<"))?;
    let close = (open + 1..code.len()).find(|&at| code[at].is_any(&["<", ">", ";"]))?;
    code[close].is(">").then(|| (split_list(&code[open + 1..close], false), close))
}
