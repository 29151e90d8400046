//! Whether a plan's host code must ask for more shared memory than a block gets by default.

use std::collections::HashMap;

use warpsmith_syntax::tokens::{self, Token, one_line};
use warpsmith_syntax::{Expression, integer_with};

use super::plan::{Plan, Step};
use crate::Files;
use crate::host::LaunchSites;
use crate::source::items::items;

const DEFAULT_LIMIT_BYTES: i64 = 48 << 10;
const MOST_THREADS: &str = "1024";
/// Stands for the size of a type that only the compiler knows.
const LARGE_ELEMENT: &str = "16";

/// The call sets a kernel's limit for all its launches, so it is made for every step with dynamic
/// shared memory or for none, and never for a kernel that the program has already.
pub(super) fn must_be_raised(plan: &Plan, sites: &LaunchSites, files: &Files, code: &str) -> bool {
    if sites.count == 0 || !sites.are_statements {
        return false;
    }
    let values = known_values(plan, files, code);
    let may_exceed = |step: &Step| match &step.shared {
        Some(bytes) => most_bytes(bytes, plan, &values).is_none_or(|it| it > DEFAULT_LIMIT_BYTES),
        None => !plan.is_in_place && sites.raise_shared_limit,
    };
    let can_be_named = |step: &Step| {
        let position =
            |arg: &String| plan.generic.template_parameters.iter().position(|it| it.name == *arg);
        let is_spelled =
            |arg: &&String| position(arg).is_none_or(|at| at < sites.template_arguments);
        let spelled = if plan.is_in_place {
            sites.template_arguments
        } else {
            step.template_args.iter().filter(is_spelled).count()
        };
        step.is_new && !sites.are_overloaded && spelled >= step.kernel.template_parameters.len()
    };
    let mut dynamic = plan.steps.iter().filter(|step| step.shared.as_deref() != Some("0"));
    plan.steps.iter().any(may_exceed) && dynamic.all(can_be_named)
}

/// The constants and macros that have only one definition.
fn known_values(plan: &Plan, files: &Files, code: &str) -> HashMap<String, Option<String>> {
    let mut values = HashMap::new();
    for source in files.values().map(Vec::as_slice).chain([code.as_bytes()]) {
        for item in items(&tokens::code(source)) {
            let defined =
                match (&item[0].directive_parts()[..], item.iter().position(|it| it.is("="))) {
                    ([define, name, body @ ..], _) if define.is("define") => {
                        (name.text, one_line(body))
                    }
                    (_, Some(at @ 1..))
                        if item[..at].iter().any(|it| it.is_any(&["const", "constexpr"])) =>
                    {
                        (
                            item[at - 1].text,
                            one_line(item.get(at + 1..item.len() - 1).unwrap_or_default()),
                        )
                    }
                    _ => continue,
                };
            let known = values.entry(defined.0.to_owned()).or_insert(Some(defined.1.clone()));
            known.take_if(|known| *known != defined.1);
        }
    }
    values.retain(|name, _| plan.input_named(name).is_none());
    values
}

/// An upper bound, if one is plain to see.
fn most_bytes(bytes: &str, plan: &Plan, values: &HashMap<String, Option<String>>) -> Option<i64> {
    let mut tokens = tokens::code(bytes.as_bytes());
    let large = tokens::code(LARGE_ELEMENT.as_bytes());
    while let Some(at) = tokens
        .windows(4)
        .position(|it| it[0].is("sizeof") && it[3].is(")") && Expression::parse(it).is_err())
    {
        tokens.splice(at..at + 4, large.clone());
    }
    let parse = |text: &str| Expression::parse(&tokens::code(text.as_bytes()));
    let only_grows = tokens.iter().enumerate().all(|(at, token)| {
        let is_by_number =
            || tokens.get(at + 1).is_some_and(|next| next.text.parse::<u32>().is_ok());
        token.is_word()
            || token.kind == tokens::Kind::Number
            || token.is_any(&["+", "*", "(", ")", "."])
            || token.is_any(&["/", "-"]) && is_by_number()
    });
    let definition = |name: &str| match values.get(name) {
        Some(value) => value.as_deref().map(parse),
        None if !only_grows => None,
        None if name.starts_with("old_block.") => Some(parse(MOST_THREADS)),
        None => bound_in(plan.when.as_deref()?, name).map(|bound| parse(&bound)),
    };
    integer_with(&Expression::parse(&tokens).ok()?, &definition).ok()
}

/// The `BOUND` of a condition such as `name <= BOUND && ...`.
fn bound_in(condition: &str, name: &str) -> Option<String> {
    let tokens = tokens::code(condition.as_bytes());
    if tokens.iter().any(|token| token.is_any(&["||", "?", "!"])) {
        return None;
    }
    let bound = |part: &[Token<'_>]| match part {
        [own, less, bound] if own.is(name) && less.is_any(&["<", "<=", "=="]) => {
            Some(bound.text.to_owned())
        }
        _ => None,
    };
    tokens.split(|token| token.is("&&")).find_map(bound)
}
