//! Static facts for a file that nvcc accepts and clang does not: what clang's errors point at is left
//! out, until it has none.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};

use warpsmith_emulator::Kernel;
use warpsmith_rewrite::{Files, leave_out, with_nvcc_branches};
use warpsmith_workload::{KernelName, Sources, is_from_a_library};

use crate::context::Context;
use crate::static_facts::{StaticFacts, first_error, split_error};

/// Leaving out a declaration gives its users errors, which take another round.
const MOST_ROUNDS: usize = 8;

/// As [`StaticFacts::extract`], with the first error if code was left out for it. `kernels` are those
/// that nvcc made of `unit`.
pub(crate) fn extract(
    context: &Context<'_>,
    unit: &Sources,
    kernels: &[&Kernel],
    instantiation: &str,
    edited: Files,
) -> Result<(StaticFacts, Option<String>), String> {
    let main = &unit.main;
    let compile = |edited| StaticFacts::compile(context, main, instantiation, edited);
    let first = match compile(edited.clone()) {
        Ok(facts) => return Ok((facts, None)),
        Err(refusal) => refusal,
    };
    let mut files = unit.files.clone();
    files.extend(edited);
    let mut diagnostics = first.diagnostics;
    // Such as `#ifdef __NVCC__` around the macro that marks device functions.
    let as_for_nvcc: Files =
        files.iter().map(|(path, text)| (path.clone(), with_nvcc_branches(text))).collect();
    if as_for_nvcc != files {
        files = as_for_nvcc;
        match compile(files.clone()) {
            Ok(facts) => return Ok((facts, None)),
            Err(refusal) => diagnostics = refusal.diagnostics,
        }
    }
    let Some(why) = first_error(&diagnostics) else { return Err(first.message) };
    // A launch that is left out may be the only use of its kernel.
    let uses = uses_of(kernels);
    files.entry(main.clone()).or_default().extend(uses.bytes());
    for _ in 0..MOST_ROUNDS {
        if !leave_out_errors(&mut files, &diagnostics) {
            break;
        }
        match compile(files.clone()) {
            Ok(facts) => return Ok((facts, Some(why))),
            Err(refusal) => diagnostics = refusal.diagnostics,
        }
        tracing::debug!(diagnostics, "clang refuses what is left");
    }
    Err(first.message)
}

/// Code that makes clang emit each of `kernels`.
pub(crate) fn uses_of(kernels: &[&Kernel]) -> String {
    let own = kernels.iter().filter(|kernel| !is_from_a_library(&kernel.symbol));
    let mut names: Vec<KernelName> = own.map(|kernel| KernelName::of(&kernel.symbol)).collect();
    // A lambda's type cannot be written.
    names.retain(|name| !name.qualified.contains(['{', '}']));
    let mut text = "\n".to_owned();
    for (number, KernelName { qualified, parameter_types, .. }) in names.iter().enumerate() {
        let is_overloaded = names.iter().filter(|it| it.qualified == *qualified).count() > 1;
        let choice = format!("(void (*)({}))", parameter_types.join(", "));
        let choice = if is_overloaded { &choice } else { "" };
        text += &format!("void* warpsmith_used_{number} = (void*){choice}{qualified};\n");
    }
    text
}

/// Whether anything changed.
fn leave_out_errors(files: &mut Files, diagnostics: &str) -> bool {
    let real_path = |path: &Path| fs::canonicalize(path).ok();
    let own: BTreeMap<PathBuf, PathBuf> =
        files.keys().filter_map(|path| Some((real_path(path)?, path.clone()))).collect();
    let mut offsets: BTreeMap<&PathBuf, BTreeSet<usize>> = BTreeMap::new();
    for places in error_places(diagnostics) {
        let in_own_file = |place: &Place<'_>| {
            let path = own.get(&real_path(place.file.as_ref())?)?;
            Some((path, place.offset_in(&files[path])?))
        };
        if let Some((path, offset)) = places.iter().find_map(in_own_file) {
            offsets.entry(path).or_default().insert(offset);
        }
    }
    let mut has_changed = false;
    for (path, offsets) in offsets {
        let left = leave_out(&files[path], &Vec::from_iter(offsets));
        has_changed |= left != files[path];
        files.insert(path.clone(), left);
    }
    has_changed
}

#[derive(Debug, PartialEq)]
struct Place<'a> {
    file: &'a str,
    line: usize,
    /// In bytes, from 1. An `#include` has none.
    column: Option<usize>,
}

impl<'a> Place<'a> {
    fn with_column(text: &'a str) -> Option<Self> {
        let (rest, column) = text.rsplit_once(':')?;
        Some(Self { column: Some(column.parse().ok()?), ..Self::of_line(rest)? })
    }

    fn of_line(text: &'a str) -> Option<Self> {
        let (file, line) = text.rsplit_once(':')?;
        Some(Self { file, line: line.parse().ok()?, column: None })
    }

    fn offset_in(&self, source: &[u8]) -> Option<usize> {
        let mut lines = source.split_inclusive(|&byte| byte == b'\n');
        let start: usize = lines.by_ref().take(self.line.checked_sub(1)?).map(<[u8]>::len).sum();
        let in_line = match self.column {
            Some(column) => column.checked_sub(1)?,
            None => lines.next()?.iter().position(|&byte| byte == b'#')?,
        };
        Some(start + in_line)
    }
}

/// For each error: its own place, those that asked for the code that it is in, and then the
/// `#include` lines that led to it, the nearest first.
fn error_places(diagnostics: &str) -> Vec<Vec<Place<'_>>> {
    let mut errors: Vec<(Vec<Place<'_>>, Vec<Place<'_>>)> = Vec::new();
    let mut includes = Vec::new();
    for line in diagnostics.lines().filter(|line| !line.starts_with(' ')) {
        if let Some(place) = line.strip_prefix("In file included from ") {
            includes.extend(Place::of_line(place.trim_end_matches(':')));
            continue;
        }
        let includes = std::mem::take(&mut includes);
        if let Some((place, _)) = split_error(line) {
            errors.push((Vec::from_iter(Place::with_column(place)), includes));
        } else if let Some((place, note)) = line.split_once(": note: ")
            && ["requested here", "required here", "called by"].iter().any(|it| note.contains(it))
            && let Some((places, _)) = errors.last_mut()
        {
            places.extend(Place::with_column(place));
        }
    }
    let joined = errors
        .into_iter()
        .map(|(places, includes)| places.into_iter().chain(includes.into_iter().rev()).collect());
    joined.collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_error_in_a_header_leads_back_to_what_asked_for_it() {
        let diagnostics = "In file included from k.cu:1:\nIn file included from a.h:2:\n\
            b.h:3:4: error: no\n    3 | c.h:9:9: error: quoted\nb.h:1:1: note: declared here\n\
            k.cu:5:6: note: in instantiation of 'f<int>' requested here\n";
        let places = error_places(diagnostics);
        let lines = Vec::from_iter(places.iter().flatten().map(|it| (it.file, it.line)));
        assert_eq!(lines, [("b.h", 3), ("k.cu", 5), ("a.h", 2), ("k.cu", 1)]);
    }
}
