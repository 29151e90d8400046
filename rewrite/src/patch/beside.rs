//! Adds a new kernel beside one that files outside the build still use.

use std::collections::{BTreeSet, HashSet};
use std::ops::Range;

use warpsmith_syntax::tokens::{self, Token, span};

use super::together::splice_keeping;
use crate::host::Site;
use crate::source::edit::{self, Edit};
use crate::source::items::{declared_names, items};
use crate::source::words::{renamed, words};
use crate::{Files, KernelSource, Refusal, refuse};

/// What one file does with a kernel's name.
#[derive(Debug, Clone, Default)]
#[non_exhaustive]
pub struct Mentions {
    pub defines: bool,
    pub declares: bool,
    pub launches: bool,
    /// Whether the name occurs at all, outside comments and strings.
    pub names: bool,
    /// The last part of each path that the file includes.
    pub includes: Vec<String>,
}

/// How a candidate is named where its original stays.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Beside {
    pub name: String,
    /// What its constants and helpers must not be called.
    taken: HashSet<String>,
    /// What nothing in it may be called, not even a local variable.
    macros: HashSet<String>,
}

impl Beside {
    /// `others` are the files outside the build that will see the new code.
    pub fn new<'a>(name: String, others: impl Iterator<Item = &'a [u8]>) -> Self {
        let tokens = Vec::from_iter(others.flat_map(tokens::code));
        let defined = |token: &Token<'_>| match &token.directive_parts()[..] {
            [define, name, ..] if define.is("define") => Some(name.text.to_owned()),
            _ => None,
        };
        let taken = tokens::words(&tokens).map(str::to_owned).collect();
        Self { name, taken, macros: tokens.iter().filter_map(defined).collect() }
    }

    /// `code`, a candidate for the kernel `old_name` of `files`, with names that are free.
    fn renamed(&self, code: &str, old_name: &str, files: &Files) -> String {
        let code = renamed(code, old_name, &self.name);
        let own = words(files);
        let tokens = tokens::code(code.as_bytes());
        let declared = items(&tokens).into_iter().flat_map(declared_names);
        // A word that follows a type is being declared.
        let inner = tokens.windows(2).filter(|pair| {
            pair[0].is_word()
                && !pair[0].is_any(&["return", "else", "case", "const"])
                && self.macros.contains(pair[1].text)
        });
        let declared = BTreeSet::from_iter(declared.chain(inner.map(|pair| pair[1].text)));
        let clashing = declared.into_iter().filter(|name| {
            self.taken.contains(*name)
                && !own.contains(name)
                && !["operator", "static_assert"].contains(name)
        });
        clashing.fold(code.clone(), |code, name| {
            let mut numbered = (2..).map(|number| format!("{name}_{number}"));
            let free = numbered.find(|new| {
                !self.taken.contains(new) && !own.contains(&**new) && !code.contains(new)
            });
            renamed(&code, name, &free.unwrap_or_default())
        })
    }
}

impl Mentions {
    pub fn of(source: &[u8], kernel: &str) -> Self {
        let tokens = tokens::code(source);
        let included = |token: &Token<'_>| {
            token.directive_parts().first().filter(|it| it.is("include"))?;
            Some(token.text.split(['<', '>', '"']).nth(1)?.rsplit('/').next()?.to_owned())
        };
        let includes = tokens.iter().filter_map(included).collect();
        let uses = uses(&tokens, kernel);
        if uses.is_empty() {
            return Self { includes, ..Self::default() };
        }
        let mut declared = KernelSource::declared_in("".as_ref(), source);
        declared.retain(|it| it.name == kernel);
        Self {
            defines: declared.iter().any(|it| it.is_definition),
            declares: !declared.is_empty(),
            launches: uses.iter().any(|it| Site::at(&tokens, it.start).is_some()),
            names: true,
            includes,
        }
    }
}

/// As [`crate::splice_together`], but a kernel that comes with a new name stays as it is. Its candidate
/// follows it under that name, and takes over its launches in these files. No plan removes
/// one of the kernels `kept`.
pub fn splice_beside(
    original: &Files,
    codes: &[(&KernelSource, &str, Option<&Beside>)],
    kept: &[String],
) -> Result<Files, Refusal> {
    let mut files = original.clone();
    for &(kernel, _, beside) in codes {
        let Some(beside) = beside else { continue };
        for source in files.values_mut() {
            *source = with_copy(source, &kernel.name, &beside.name)?;
        }
    }
    let mut moved = Vec::new();
    for &(kernel, code, beside) in codes {
        let name = beside.map_or(&kernel.name, |beside| &beside.name);
        let definitions = |files: &Files, name: &str| {
            let mut all = KernelSource::declared_in(&kernel.file, &files[&kernel.file]);
            all.retain(|other| other.is_definition && other.name == name);
            all
        };
        let place =
            definitions(original, &kernel.name).iter().position(|it| it.range == kernel.range);
        let Some(copy) = place.and_then(|at| definitions(&files, name).into_iter().nth(at)) else {
            refuse!("{} is no longer in its file", kernel.name);
        };
        let code = beside.map_or(code.to_owned(), |it| it.renamed(code, &kernel.name, original));
        moved.push((copy, code));
    }
    splice_keeping(&files, moved.iter().map(|(kernel, code)| (kernel, &**code)).collect(), kept)
}

/// Repeats each declaration of the kernel under `new_name`, and gives that name to its other uses.
fn with_copy(source: &[u8], name: &str, new_name: &str) -> Result<Vec<u8>, Refusal> {
    let tokens = tokens::code(source);
    let known = KernelSource::declared_in("".as_ref(), source);
    // Specializations and explicit instantiations count too.
    let declaration = |item: &[Token<'_>]| {
        let head = item.split(|token| token.is("{")).next()?;
        let is_named = |pair: &[Token<'_>]| pair[0].is(name) && pair[1].is_any(&["(", "<"]);
        let is_kernel = head.iter().any(|it| it.is("__global__")) && head.windows(2).any(is_named);
        let exact = known.iter().find(|it| it.range.end == span(item).end);
        is_kernel.then(|| exact.map_or(span(item), |it| it.range.clone()))
    };
    let declarations: Vec<Range<usize>> =
        items(&tokens).into_iter().filter_map(declaration).collect();
    let mut edits = Vec::new();
    for range in &declarations {
        let text = String::from_utf8_lossy(&source[range.clone()]).replace("\r\n", "\n");
        let gap = if text.ends_with('}') { "\n\n" } else { "\n" };
        edits.push(Edit::insert(range.end, gap.to_owned() + &renamed(&text, name, new_name)));
    }
    let mut uses = uses(&tokens, name);
    uses.retain(|it| !declarations.iter().any(|range| range.contains(&it.start)));
    edits.extend(uses.into_iter().map(|range| Edit { range, text: new_name.to_owned() }));
    edit::apply(source, edits)
}

/// Where `name` stands in code or in a macro's body, other than as a member.
fn uses(tokens: &[Token<'_>], name: &str) -> Vec<Range<usize>> {
    let mut found = Vec::new();
    for (at, token) in tokens.iter().enumerate() {
        let parts = token.directive_parts();
        if parts.first().is_some_and(|it| it.is("define")) {
            let offset = token.start + 1;
            found.extend(
                uses(&parts, name).into_iter().map(|it| offset + it.start..offset + it.end),
            );
        } else if token.is(name) && !(at > 0 && tokens[at - 1].is_any(&[".", "->"])) {
            found.push(token.start..token.end);
        }
    }
    found
}
