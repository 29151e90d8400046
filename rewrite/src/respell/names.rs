//! Drops the definitions that a reply only repeats, and renames those whose names are taken.

use std::collections::HashSet;

use warpsmith_syntax::tokens::{self, Token, span};

use super::launch_lines::launch_comments;
use super::{Program, Respelled};
use crate::candidate::{is_device_function, spelling};
use crate::source::edit::{Edit, edited};
use crate::source::items::{declared_names, function_name, items};
use crate::source::scoped::Stem;
use crate::source::words::{file_scope_names, renamed, words};
use crate::{Files, KernelSource};

/// Whether one of the files has this very item.
pub(super) fn is_in(files: &Files, item: &[Token<'_>]) -> bool {
    let own = spelling(item);
    let has_it =
        |source: &Vec<u8>| items(&tokens::code(source)).iter().any(|it| spelling(it) == own);
    files.values().any(has_it)
}

/// Without a plan, a reply's one new kernel takes the original's place, whatever it is called.
pub(super) fn with_the_kernels_name(code: &str, program: &Program<'_>) -> String {
    let is_launch = |key: &str| key == "launch" && code.contains("<<<");
    let (tokens, name) = (tokens::code(code.as_bytes()), &program.kernel.name);
    let mut kernels = items(&tokens);
    kernels.retain(|item| item.iter().any(|token| token.is("__global__")));
    let (repeated, new): (Vec<_>, Vec<_>) =
        kernels.into_iter().partition(|item| is_in(program.files, item));
    let [kernel] = new[..] else { return code.to_owned() };
    let Some(own) = function_name(kernel).filter(|own| own != name) else { return code.to_owned() };
    if launch_comments(code).iter().any(|it| is_launch(&it.key)) {
        return code.to_owned();
    }
    let erased = repeated.iter().map(|item| Edit::erase(code, span(item)));
    renamed(&edited(code, erased.collect()), own, name)
}

/// The program's own variables, and the types that the host passes, can only be meant as they are.
pub(super) fn without_repeats(code: &str, program: &Program<'_>) -> String {
    let declared = file_scope_names(&program.active.files);
    let signature = program.kernel.text.split('{').next().unwrap_or_default().as_bytes();
    let is_repeat = |item: &&[Token<'_>]| {
        let names = declared_names(item);
        let has = |words: &[&str]| item.iter().any(|token| token.is_any(words));
        let is_function = function_name(item).is_some();
        let is_variable = !is_function && item[0].is_any(&["__constant__", "__device__", "extern"]);
        let is_prototype = is_function && item[item.len() - 1].is(";") && has(&["__device__"]);
        let is_passed = !is_function
            && has(&["struct", "class", "union", "enum", "typedef", "using"])
            && names.iter().any(|name| tokens::mentions(signature, name));
        let is_defined_later = |name: &&str| {
            let tokens = tokens::code(&code.as_bytes()[span(item).end..]);
            items(&tokens).into_iter().any(|later| function_name(later) == Some(name))
        };
        (is_variable || is_prototype || is_passed)
            && !names.is_empty()
            && names.iter().all(|name| declared.contains(name) && !is_defined_later(name))
    };
    let tokens = tokens::code(code.as_bytes());
    let repeats = items(&tokens).into_iter().filter(is_repeat);
    edited(code, repeats.map(|item| Edit::erase(code, span(item))).collect())
}

pub(super) fn with_free_names(code: &str, program: &Program<'_>) -> Respelled {
    let kernel = program.kernel;
    let (mut above, mut around) = (program.active.files.clone(), program.files.clone());
    above.entry(kernel.file.clone()).or_default().truncate(kernel.range.start);
    around.entry(kernel.file.clone()).or_default().drain(kernel.range.clone());
    let (used, declared) = (words(&around), file_scope_names(&around));
    let kernels: HashSet<String> =
        KernelSource::all(program.files).into_iter().map(|it| it.name).collect();
    let is_macro = |name: &str| program.active.macros.contains_key(name);

    let (stem, tokens) = (Stem::of(&kernel.name), tokens::code(code.as_bytes()));
    let mut result = Respelled { code: code.to_owned(), renamed: Vec::new() };
    for item in items(&tokens) {
        let is_host_function = function_name(item).is_some()
            && !item.iter().any(|it| it.is_any(&["__device__", "__global__", "constexpr"]));
        let is_import = item[0].is("using") && !item.iter().any(|it| it.is("="));
        if is_host_function || is_import || is_in(&above, item) {
            continue;
        }
        for name in declared_names(item) {
            // One more overload of the toolkit's function clashes with nothing.
            let taken = if is_device_function(item) { &declared } else { &used };
            let clashes = taken.contains(name) || is_macro(name) || name.starts_with('_');
            let is_settled = kernels.contains(name)
                || ["operator", "static_assert"].contains(&name)
                || result.renamed.iter().any(|(old, _)| old == name);
            if clashes && !is_settled {
                let new = stem.free_name(name, |it| {
                    used.contains(it)
                        || is_macro(it)
                        || tokens::mentions(result.code.as_bytes(), it)
                });
                result.code = renamed(&result.code, name, &new);
                result.renamed.push((name.to_owned(), new));
            }
        }
    }
    result
}
