//! Puts a candidate into a copy of the user's files.

use std::collections::BTreeMap;
use std::path::PathBuf;

use warpsmith_syntax::tokens::{self, Kind, line_number, line_start};

use crate::candidate::{Item, Role, probe};
use crate::source::edit::{self, Edit};
use crate::{Candidate, Files, KernelSource, Refusal, host, refuse};

#[derive(Debug, Clone)]
pub struct Spliced {
    /// What the user would get.
    pub files: Files,
    /// The same, with the launch probe after the kernel if the launch changes.
    pub probed_files: Files,
    /// The probe's line in the kernel's file.
    pub probe_line: Option<u32>,
    /// The old grid and block of each launch that was edited, as written.
    pub edited_launches: Vec<String>,
}

/// Replaces `original` by `candidate`, and makes every launch of it the declared one.
pub fn splice(
    files: &Files,
    original: &KernelSource,
    candidate: &Candidate,
) -> Result<Spliced, Refusal> {
    let source = &files[&original.file];
    let sites = host::edit_launch_sites(files, original, candidate)?;
    let is_launched_elsewhere = sites.geometries.is_empty() && !candidate.launch.is_unchanged();
    if is_launched_elsewhere && !candidate.launch.zeroed.is_empty() {
        refuse!("`// zero:` needs a launch site to edit, and these files have none");
    }
    let mut edits = sites.edits;
    let mut add = |file: &PathBuf, edit: Edit| edits.entry(file.clone()).or_default().push(edit);

    let mut prototypes: Vec<KernelSource> =
        files.iter().flat_map(|(path, text)| KernelSource::declared_in(path, text)).collect();
    prototypes.retain(|p| {
        !p.is_definition
            && p.name == original.name
            && p.parameters.len() == original.parameters.len()
    });
    // Launches that see only a prototype must see the constants too.
    let early = prototypes
        .iter()
        .find(|p| p.file != original.file || p.range.start < original.range.start)
        .filter(|_| !sites.geometries.is_empty());
    let is_nested =
        tokens::code(&source[..original.range.start]).iter().map(tokens::depth_change).sum::<i32>()
            > 0;
    let position = candidate.items.iter().position(|item| item.role == Role::Kernel).unwrap_or(0);
    let (kernel, after) = (&candidate.items[position], &candidate.items[position + 1..]);
    let (mut includes, mut constants, mut before) = (Vec::new(), Vec::new(), Vec::new());
    for item in &candidate.items[..position] {
        match item.role {
            Role::Include if is_nested => includes.push(item),
            Role::Constant if early.is_some() => constants.push(item),
            _ => before.push(item),
        }
    }
    add(&original.file, Edit::insert(tokens::text_start(source), paragraph(&includes)));
    if let Some(prototype) = early {
        add(
            &prototype.file,
            Edit::insert(comment_start(&files[&prototype.file], prototype), paragraph(&constants)),
        );
    }
    for prototype in
        prototypes.iter().filter(|_| signature(&candidate.kernel) != signature(original))
    {
        let list: Vec<&str> = candidate.kernel.parameters.iter().map(|p| &*p.declaration).collect();
        add(
            &prototype.file,
            Edit { range: prototype.parameters_range.clone(), text: list.join(", ") },
        );
    }
    let above = comment_start(source, original);
    add(&original.file, Edit::insert(above, paragraph(&before)));

    let old_comment = String::from_utf8_lossy(&source[above..original.range.start]);
    let mut text = if old_comment.trim().is_empty() {
        kernel.lead.trim_start().to_owned()
    } else {
        String::new()
    };
    if is_launched_elsewhere {
        text += &host::describe(&candidate.launch);
    }
    for specifier in ["extern \"C\" ", "static "] {
        if original.text.starts_with(specifier) && !kernel.text.contains(specifier.trim_end()) {
            text += specifier;
        }
    }
    text += &candidate.kernel.text;
    for item in after {
        text += &format!("\n{}{}", item.lead, item.text);
    }
    let macros =
        candidate.items.iter().filter(|item| item.role == Role::Macro).flat_map(|item| &item.names);
    text.extend(macros.map(|name| format!("\n#undef {name}")));
    if !text.ends_with('}') {
        text.push('\n');
    }
    add(&original.file, Edit { range: original.range.clone(), text });

    if let Some(width) = indent_width(&candidate.kernel.text)
        .filter(|_| original.text.contains("\n\t") && !original.text.contains("\n  "))
    {
        edits.values_mut().flatten().for_each(|edit| edit.text = with_tabs(&edit.text, width));
    }
    let patched = apply_all(files, &edits)?;
    if candidate.launch.is_unchanged() {
        return Ok(Spliced {
            probed_files: patched.clone(),
            files: patched,
            probe_line: None,
            edited_launches: Vec::new(),
        });
    }
    let probe = Edit::insert(original.range.end, format!("\n{}\n", probe::definition(candidate)));
    edits.entry(original.file.clone()).or_default().push(probe);
    let probed_files = apply_all(files, &edits)?;
    let probed = &probed_files[&original.file];
    let probe_start = tokens::code(probed)
        .iter()
        .find(|token| token.is(probe::PROBE_NAME))
        .map(|token| token.start);
    let probe_line = probe_start.map(|start| line_number(probed, start));
    Ok(Spliced { files: patched, probed_files, probe_line, edited_launches: sites.geometries })
}

fn apply_all(files: &Files, edits: &BTreeMap<PathBuf, Vec<Edit>>) -> Result<Files, Refusal> {
    let edited = |(path, source): (&PathBuf, &Vec<u8>)| {
        Ok((path.clone(), edit::apply(source, edits.get(path).cloned().unwrap_or_default())?))
    };
    files.iter().map(edited).collect()
}

/// The spaces before the first statement of a function, if it is indented with spaces.
fn indent_width(function: &str) -> Option<usize> {
    let line = function.split_once("{\n")?.1.lines().find(|line| !line.trim().is_empty())?;
    Some(line.len() - line.trim_start_matches(' ').len()).filter(|&width| width > 0)
}

fn with_tabs(text: &str, width: usize) -> String {
    let line = |line: &str| {
        let levels = (line.len() - line.trim_start_matches(' ').len()) / width;
        "\t".repeat(levels) + &line[levels * width..]
    };
    text.split_inclusive('\n').map(line).collect()
}

fn signature(kernel: &KernelSource) -> Vec<String> {
    kernel.parameters.iter().map(|parameter| parameter.type_text.replace(' ', "")).collect()
}

/// Items as the proposal laid them out, then a blank line.
fn paragraph(items: &[&Item]) -> String {
    let text: String = items.iter().map(|item| format!("{}{}\n", item.lead, item.text)).collect();
    if text.is_empty() { text } else { format!("{}\n", text.trim_start()) }
}

/// Where the comment directly above a declaration starts, or else the declaration.
fn comment_start(source: &[u8], declaration: &KernelSource) -> usize {
    let mut start = declaration.range.start;
    for token in tokens::with_comments(&source[..start]).iter().rev() {
        let is_adjacent =
            source[token.end..start].iter().filter(|&&byte| byte == b'\n').count() <= 1;
        let starts_line =
            source[line_start(source, token.start)..token.start].trim_ascii().is_empty();
        if token.kind != Kind::Comment || !is_adjacent || !starts_line {
            break;
        }
        start = token.start;
    }
    if source[line_start(source, start)..start].trim_ascii().is_empty() {
        line_start(source, start)
    } else {
        start
    }
}
