//! Puts a candidate into a copy of the user's files.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use warpsmith_syntax::tokens::{self, Kind, line_number, line_start};

use crate::candidate::{Item, Role, probe};
use crate::source::edit::{self, Edit};
use crate::{Candidate, Files, KernelSource, Refusal, host};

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

#[derive(Default)]
struct Edits(BTreeMap<PathBuf, Vec<Edit>>);

/// Replaces `original` by `candidate`, and makes every launch of it the declared one.
pub fn splice(
    files: &Files,
    original: &KernelSource,
    candidate: &Candidate,
) -> Result<Spliced, Refusal> {
    let plan = &candidate.plan;
    let original = if plan.is_in_place { original } else { &plan.generic };
    let sites = host::edit_launch_sites(files, candidate)?;
    let is_launched_elsewhere = sites.geometries.is_empty() && !plan.is_unchanged();
    let mut edits = Edits(sites.edits);
    // The new code may use whatever any of the kernels that it replaces could.
    let anchor = last_beside(original, plan.replaced.iter());
    let mut items: Vec<&Item> = candidate.items.iter().collect();
    let source = &files[&anchor.file];
    if tokens::code(&source[..anchor.range.start]).iter().map(tokens::depth_change).sum::<i32>() > 0
    {
        let includes = take_leading(&mut items, Role::Include);
        edits.add(&anchor.file, Edit::insert(tokens::text_start(source), paragraph(&includes)));
    }
    let prototypes = prototypes_of(files, &plan.replaced);
    let is_early =
        |it: &&KernelSource| it.file != anchor.file || it.range.start < anchor.range.start;
    let is_launched_early =
        |(file, start): &(PathBuf, usize)| *file != anchor.file || *start < anchor.range.start;
    let needs_prototype = match plan.is_in_place {
        true => !sites.functions.is_empty(),
        false => sites.functions.iter().any(is_launched_early),
    };
    // Launches that see only a prototype must see the constants and the new kernels too.
    if let Some(early) = prototypes.iter().find(is_early).filter(|_| needs_prototype) {
        let mut text = paragraph(&take_leading(&mut items, Role::Constant));
        if !plan.is_in_place {
            text.extend(items.iter().filter_map(|item| Some(prototype(&item.kernel()?))));
        }
        edits.add(&early.file, Edit::insert(comment_start(&files[&early.file], early), text));
    }
    if plan.is_in_place {
        let kernel = &plan.steps[0].kernel;
        let list: Vec<&str> = kernel.parameters.iter().map(|p| &*p.declaration).collect();
        // The definition's own line breaks serve, unless it has a default, which only one declaration may.
        let range = &kernel.parameters_range;
        let written =
            &kernel.text[range.start - kernel.range.start..range.end - kernel.range.start];
        let list = if written.contains('\n') && !written.contains(['=', '/']) {
            written.to_owned()
        } else {
            list.join(", ")
        };
        for prototype in prototypes.iter().filter(|_| signature(kernel) != signature(original)) {
            edits.add(
                &prototype.file,
                Edit { range: prototype.parameters_range.clone(), text: list.clone() },
            );
        }
        let note =
            if is_launched_elsewhere { host::describe(&candidate.launch) } else { String::new() };
        replace_kernel(&mut edits, source, original, &items, &note);
    } else {
        add_kernels(&mut edits, files, anchor, &plan.removed, &items);
    }

    let indented = plan.steps.iter().find_map(|step| indent_width(&step.kernel.text));
    if let Some(width) =
        indented.filter(|_| original.text.contains("\n\t") && !original.text.contains("\n  "))
    {
        edits.0.values_mut().flatten().for_each(|edit| edit.text = with_tabs(&edit.text, width));
    }
    let patched = edits.applied_to(files)?;
    if plan.is_unchanged() {
        return Ok(Spliced {
            probed_files: patched.clone(),
            files: patched,
            probe_line: None,
            edited_launches: Vec::new(),
        });
    }
    let existing = plan.steps.iter().filter(|step| !step.is_new).map(|step| &step.kernel);
    let probe = format!("\n{}\n", probe::definition(plan));
    edits.add(&anchor.file, Edit::insert(last_beside(anchor, existing).range.end, probe));
    let probed_files = edits.applied_to(files)?;
    let probed = &probed_files[&original.file];
    let probe_start = tokens::code(probed)
        .iter()
        .find(|token| token.is(probe::PROBE_NAME))
        .map(|token| token.start);
    let probe_line = probe_start.map(|start| line_number(probed, start));
    Ok(Spliced { files: patched, probed_files, probe_line, edited_launches: sites.geometries })
}

impl Edits {
    fn add(&mut self, file: &Path, edit: Edit) {
        self.0.entry(file.to_owned()).or_default().push(edit);
    }

    fn applied_to(&self, files: &Files) -> Result<Files, Refusal> {
        let edited = |(path, source): (&PathBuf, &Vec<u8>)| {
            Ok((path.clone(), edit::apply(source, self.0.get(path).cloned().unwrap_or_default())?))
        };
        files.iter().map(edited).collect()
    }
}

/// Of `own` and those `others` that share its file and namespace, the one that is defined last.
fn last_beside<'a>(
    own: &'a KernelSource,
    others: impl Iterator<Item = &'a KernelSource>,
) -> &'a KernelSource {
    let beside = others.filter(|it| it.file == own.file && it.namespaces == own.namespaces);
    beside.chain([own]).max_by_key(|it| it.range.start).unwrap_or(own)
}

fn prototypes_of(files: &Files, kernels: &[KernelSource]) -> Vec<KernelSource> {
    let declared = files.iter().flat_map(|(path, text)| KernelSource::declared_in(path, text));
    let is_own = |it: &KernelSource| {
        kernels.iter().any(|own| {
            own.name == it.name
                && own.parameters.len() == it.parameters.len()
                && !own.is_hidden_in(&it.file, &files[&it.file])
        })
    };
    declared.filter(|it| !it.is_definition && is_own(it)).collect()
}

fn prototype(kernel: &KernelSource) -> String {
    format!("{});\n", kernel.text[..kernel.parameters_range.end - kernel.range.start].trim_end())
}

/// Takes out the items with this role that stand before the last kernel.
fn take_leading<'a>(items: &mut Vec<&'a Item>, role: Role) -> Vec<&'a Item> {
    let end = items.iter().rposition(|item| item.role == Role::Kernel).unwrap_or(items.len());
    items.extract_if(..end, |item| item.role == role).collect()
}

/// The one new kernel takes the old one's place and comment. `note` goes directly above it.
fn replace_kernel(
    edits: &mut Edits,
    source: &[u8],
    original: &KernelSource,
    items: &[&Item],
    note: &str,
) {
    let position = items.iter().position(|item| item.role == Role::Kernel).unwrap_or(0);
    let (kernel, above) = (items[position], comment_start(source, original));
    edits.add(&original.file, Edit::insert(above, paragraph(&items[..position])));
    let has_comment = !source[above..original.range.start].trim_ascii().is_empty();
    let mut text = if has_comment { "" } else { kernel.lead.trim_start() }.to_owned() + note;
    for specifier in ["extern \"C\" ", "static "] {
        if original.text.starts_with(specifier) && !kernel.text.contains(specifier.trim_end()) {
            text += specifier;
        }
    }
    text.extend(kernel.kernel().map(|it| it.text));
    for item in &items[position + 1..] {
        text += &format!("\n{}{}", item.lead, item.text);
    }
    edits.add(&original.file, Edit { range: original.range.clone(), text: closed(text, items) });
}

/// Puts `items` at `anchor`, and deletes the kernels `removed` with their comments and prototypes.
fn add_kernels(
    edits: &mut Edits,
    files: &Files,
    anchor: &KernelSource,
    removed: &[KernelSource],
    items: &[&Item],
) {
    let with_comment = |kernel: &KernelSource| {
        let (source, own) = (&files[&kernel.file], kernel.range.start);
        // A comment at the very top is about the file.
        let start =
            Some(comment_start(source, kernel)).filter(|&at| at > tokens::text_start(source));
        start.unwrap_or(own)..kernel.range.end
    };
    let text = closed(paragraph(items).trim_end().to_owned(), items);
    let is_anchor = |it: &KernelSource| it.file == anchor.file && it.range == anchor.range;
    if removed.iter().any(is_anchor) {
        edits.add(&anchor.file, Edit { range: with_comment(anchor), text });
    } else if !items.is_empty() {
        edits.add(&anchor.file, Edit::insert(anchor.range.end, format!("\n\n{text}")));
    }
    let prototypes = prototypes_of(files, removed);
    for (path, source) in files {
        let gone =
            removed.iter().chain(&prototypes).filter(|it| it.file == *path && !is_anchor(it));
        for edit in host::removals(source, gone.map(with_comment).collect()) {
            edits.add(path, edit);
        }
    }
}

/// `text`, ended so that no macro of `items` and no comment reaches the code after it.
fn closed(mut text: String, items: &[&Item]) -> String {
    let macros = items.iter().filter(|item| item.role == Role::Macro).flat_map(|item| &item.names);
    text.extend(macros.map(|name| format!("\n#undef {name}")));
    let last = tokens::with_comments(text.as_bytes()).pop();
    if last.is_some_and(|token| !token.is("}")) {
        text.push('\n');
    }
    text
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

fn comment_start(source: &[u8], declaration: &KernelSource) -> usize {
    start_with_comment(source, declaration.range.start)
}

/// Where the comment directly above the declaration at `start` starts, or else the declaration.
pub(super) fn start_with_comment(source: &[u8], mut start: usize) -> usize {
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
