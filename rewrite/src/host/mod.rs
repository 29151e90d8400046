//! Edits every launch of a kernel to the declared one. This is the only host code that changes.

mod binding;
mod checks;
mod consecutive;
mod program;
mod purity;
mod site;

use std::collections::{BTreeMap, HashMap, HashSet};
use std::ops::Range;
use std::path::PathBuf;

use warpsmith_syntax::tokens::{self, Token, line_number, line_start, one_line, span};

use crate::source::edit::Edit;
use crate::{Candidate, DeclaredLaunch, Files, KernelSource, Refusal, refuse};
use binding::Binder;
pub use consecutive::{ConsecutiveLaunches, consecutive_launches};
use purity::Definitions;
pub(crate) use site::Site;

#[derive(Default)]
pub(crate) struct SiteEdits {
    pub(crate) edits: BTreeMap<PathBuf, Vec<Edit>>,
    /// The grid and block of each, as written.
    pub(crate) geometries: Vec<String>,
}

pub(crate) fn edit_launch_sites(
    files: &Files,
    original: &KernelSource,
    candidate: &Candidate,
) -> Result<SiteEdits, Refusal> {
    let mut result = SiteEdits::default();
    if candidate.launch.is_unchanged() {
        return Ok(result);
    }
    let lexed: Vec<_> =
        files.iter().map(|(path, source)| (path, source, tokens::code(source))).collect();
    let definitions = Definitions::of(lexed.iter().map(|(_, _, tokens)| &tokens[..]));
    let mut reserved: HashSet<String> =
        candidate.items.iter().flat_map(|item| item.names.clone()).collect();
    for (_, _, tokens) in &lexed {
        let file_scope = crate::source::items::items(tokens)
            .into_iter()
            .flat_map(crate::source::items::declared_names);
        reserved.extend(file_scope.map(str::to_owned));
    }
    for (path, source, tokens) in &lexed {
        let declarations = KernelSource::declared_in(path, source);
        let mut taken_by_function: HashMap<usize, HashSet<String>> = HashMap::new();
        for (at, token) in tokens.iter().enumerate() {
            let is_in_macro = matches!(&token.directive_parts()[..], [define, body @ ..] if define.is("define") && body.iter().any(|t| t.is(&original.name)));
            let is_declaration =
                declarations.iter().any(|kernel| kernel.range.contains(&token.start));
            if !(token.is(&original.name) || is_in_macro)
                || is_declaration
                || is_harmless_mention(&tokens[..at])
            {
                continue;
            }
            let place = format!(
                "{}:{}",
                path.file_name().unwrap_or_default().display(),
                line_number(source, token.start)
            );
            let Some(site) = Site::at(tokens, token.start).filter(|_| !is_in_macro) else {
                refuse!(
                    "{place} reaches the kernel through a macro or a pointer, which cannot be edited safely; keep the old launch"
                );
            };
            let taken = taken_by_function.entry(site.function[0].start).or_insert_with(|| {
                tokens::words(site.function)
                    .map(str::to_owned)
                    .chain(reserved.iter().cloned())
                    .collect()
            });
            let (prelude, hoisted_args) = Default::default();
            // The new constants stand beside the kernel, in its namespace.
            let bound = candidate
                .items
                .iter()
                .flat_map(|item| &item.names)
                .map(|name| (name.clone(), format!("{}{name}", original.namespaces)))
                .collect();
            let binder = Binder {
                site: &site,
                kernel: &candidate.kernel,
                definitions: &definitions,
                taken,
                prelude,
                bound,
                hoisted_args,
            };
            let edits = edit_site(source, binder, &candidate.launch)
                .map_err(|why| Refusal(format!("{place}: {why}")))?;
            result.edits.entry((*path).clone()).or_default().extend(edits);
            result.geometries.push(
                site.configuration[..2]
                    .iter()
                    .flat_map(|part| part.iter().map(|token| token.text))
                    .collect(),
            );
        }
    }
    Ok(result)
}

/// A comment that tells whoever launches the kernel from another file how to.
pub(crate) fn describe(launch: &DeclaredLaunch) -> String {
    let mut text = "// Launch this kernel with:\n".to_owned();
    let shared = Vec::from_iter(launch.shared.clone());
    for (what, sizes) in
        [("grid", &launch.grid), ("block", &launch.block), ("shared bytes", &shared)]
    {
        if !sizes.is_empty() {
            text += &format!("//   {what} = {}\n", sizes.join(", "));
        }
    }
    text.extend(launch.args.iter().map(|arg| format!("//   {} = {}\n", arg.name, arg.value)));
    text
}

/// Whether a name after `before` is a member, or is handed to a runtime call that launches nothing.
fn is_harmless_mention(before: &[Token<'_>]) -> bool {
    let statement = before.iter().rev().take_while(|token| !token.is_any(&[";", "{", "}"]));
    before.last().is_some_and(|token| token.is_any(&[".", "->"]))
        || statement.into_iter().any(|token| {
            token.text.starts_with("cudaFunc") || token.text.starts_with("cudaOccupancy")
        })
}

fn edit_site(
    source: &[u8],
    mut binder: Binder<'_, '_, '_>,
    launch: &DeclaredLaunch,
) -> Result<Vec<Edit>, Refusal> {
    let site = binder.site;
    let own_parameters = binder.kernel.parameters.len() - launch.args.len();
    if site.args.len() > own_parameters
        || (site.args.len() < own_parameters && !launch.args.is_empty())
    {
        refuse!("this launch's arguments cannot be matched to the parameters; keep the old launch");
    }
    let mut appended = String::new();
    for arg in &launch.args {
        let value = binder.translate(&arg.value)?;
        let name = binder.declare(&arg.type_text, &arg.name, &value);
        appended += &format!(", {name}");
        binder.bound.insert(arg.name.clone(), name);
    }
    let shared = Vec::from_iter(launch.shared.clone());
    let mut changed: BTreeMap<usize, String> = BTreeMap::new();
    for (position, sizes) in [&launch.grid, &launch.block, &shared].into_iter().enumerate() {
        let sizes =
            sizes.iter().map(|size| binder.translate(size)).collect::<Result<Vec<_>, _>>()?;
        if !sizes.is_empty() {
            changed.insert(position, sizes.join(", "));
        }
    }
    let mut configuration: Vec<String> =
        site.configuration.iter().map(|part| one_line(part)).collect();
    clear_buffers(&mut binder, launch, &mut configuration)?;
    for (position, old_name) in ["old_grid", "old_block", "old_shared"].into_iter().enumerate() {
        let Some(&old) = site.configuration.get(position) else { continue };
        match (binder.bound.get(old_name), changed.contains_key(&position)) {
            (Some(name), false) => configuration[position] = name.clone(),
            (None, true) if !binder.definitions.is_pure(old) => {
                binder.prelude.push(format!("(void)({});", one_line(old)))
            }
            _ => {}
        }
    }

    let dropped: Vec<&[Token<'_>]> =
        changed.keys().filter_map(|&position| site.configuration.get(position).copied()).collect();
    let new_code =
        binder.prelude.iter().chain(changed.values()).cloned().collect::<Vec<_>>().join(" ");
    let kept: Vec<&str> = tokens::words(&tokens::code(new_code.as_bytes())).collect();
    let dead = site.dead_locals(&dropped, &kept, binder.definitions);
    let mut edits = removals(source, dead.iter().map(|local| span(local.statement)).collect());

    configuration
        .resize(configuration.len().max(if shared.is_empty() { 2 } else { 3 }), String::new());
    for (&position, sizes) in changed.iter().rev() {
        configuration[position] = if position == 2 {
            sizes.clone()
        } else if site.is_statement() {
            let freed = dead.iter().find(|local| local.name == configuration[position]);
            let name = freed.map_or_else(
                || binder.fresh(["grid", "block"][position]),
                |local| local.name.to_owned(),
            );
            binder.prelude.push(format!("dim3 {name}({sizes});"));
            name
        } else {
            format!("dim3({sizes})")
        };
    }
    let (first, last) = (site.configuration[0], site.configuration[site.configuration.len() - 1]);
    edits.push(Edit { range: span(first).start..span(last).end, text: configuration.join(", ") });
    edits.extend(
        binder
            .hoisted_args
            .iter()
            .map(|(&at, name)| Edit { range: span(site.args[at]), text: name.clone() }),
    );
    let appended =
        if site.args.is_empty() { appended.trim_start_matches(", ").to_owned() } else { appended };
    edits.push(Edit::insert(site.function[site.extent.end - 1].start, appended));
    edits.extend(insert_prelude(source, site, &binder.prelude)?);
    Ok(edits)
}

fn clear_buffers(
    binder: &mut Binder<'_, '_, '_>,
    launch: &DeclaredLaunch,
    configuration: &mut [String],
) -> Result<(), Refusal> {
    if !launch.zeroed.is_empty()
        && binder.site.configuration.get(3).is_some_and(|s| !binder.definitions.is_pure(s))
    {
        configuration[3] = binder.declare("cudaStream_t", "stream", &configuration[3]);
    }
    let stream = configuration.get(3).map_or(String::new(), |stream| format!(", {stream}"));
    for (pointer, count) in &launch.zeroed {
        let (pointer, count) = (binder.translate(pointer)?, binder.translate(count)?);
        let count = if count.contains(|c: char| !c.is_alphanumeric() && c != '_') {
            format!("({count})")
        } else {
            count
        };
        binder
            .prelude
            .push(format!("cudaMemsetAsync({pointer}, 0, sizeof(*{pointer}) * {count}{stream});"));
    }
    Ok(())
}

fn insert_prelude(
    source: &[u8],
    site: &Site<'_, '_>,
    prelude: &[String],
) -> Result<Vec<Edit>, Refusal> {
    if prelude.is_empty() {
        return Ok(Vec::new());
    }
    if !site.is_statement() {
        refuse!(
            "this launch is part of a larger expression, so only its grid and block can change, and only by its plain arguments"
        );
    }
    let start = site.function[site.extent.start].start;
    let line = String::from_utf8_lossy(&source[line_start(source, start)..start]);
    let gap = if line.trim().is_empty() { format!("\n{line}") } else { " ".to_owned() };
    let statements = prelude.join(&gap) + &gap;
    if site.is_in_block() {
        return Ok(vec![Edit::insert(start, statements)]);
    }
    // Under an `if` or a loop, the launch is indented already, and the braces go where that is.
    let (head, end) = (&site.function[site.extent.start - 1], site.function[site.extent.end].end);
    let head_line = String::from_utf8_lossy(&source[line_start(source, head.start)..head.start]);
    let outer = &head_line[..head_line.len() - head_line.trim_start().len()];
    if line.trim().is_empty() && head.is_any(&[")", "else"]) && outer.len() < line.len() {
        return Ok(vec![
            Edit::insert(head.end, " {".into()),
            Edit::insert(start, statements),
            Edit::insert(end, format!("\n{outer}}}")),
        ]);
    }
    Ok(vec![
        Edit::insert(start, format!("{{{gap}{statements}")),
        Edit::insert(end, format!("{gap}}}")),
    ])
}

/// Deletes statements, and one of the two blank lines that a deleted paragraph would leave.
fn removals(source: &[u8], mut statements: Vec<Range<usize>>) -> Vec<Edit> {
    statements.sort_by_key(|range| range.start);
    let lines: Vec<Range<usize>> =
        statements.into_iter().map(|range| whole_lines(source, range)).collect();
    let remove = |run: &[Range<usize>]| {
        let (start, end) = (run[0].start, run[run.len() - 1].end);
        let above = &source[line_start(source, start.saturating_sub(1))..start];
        let below = source[end..].split_inclusive(|&byte| byte == b'\n').next().unwrap_or_default();
        let is_blank = |line: &[u8]| line.ends_with(b"\n") && line.trim_ascii().is_empty();
        let is_paragraph = source[..end].ends_with(b"\n") && is_blank(above) && is_blank(below);
        Edit { range: start..end + if is_paragraph { below.len() } else { 0 }, text: String::new() }
    };
    lines.chunk_by(|a, b| a.end == b.start).map(remove).collect()
}

/// `range`, widened to its lines if nothing but a comment shares them.
fn whole_lines(source: &[u8], range: Range<usize>) -> Range<usize> {
    let start = line_start(source, range.start);
    let end = source[range.end..]
        .iter()
        .position(|&byte| byte == b'\n')
        .map_or(source.len(), |at| range.end + at + 1);
    let after = source[range.end..end].trim_ascii();
    let is_alone = source[start..range.start].trim_ascii().is_empty()
        && (after.is_empty() || after.starts_with(b"//"));
    if is_alone { start..end } else { range }
}
