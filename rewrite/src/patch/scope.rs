//! Keeps a candidate's names out of its author's way: each moves into the kernel, or is named after it.

use std::collections::HashSet;
use std::ops::Range;

use warpsmith_syntax::tokens::{self, Kind, Token, span, split_list};

use super::plain_helpers::instantiate_helpers;
use crate::candidate::Role;
use crate::source::edit::{Edit, edited};
use crate::source::items::{declared_names, function_name, items};
use crate::source::scoped::Stem;
use crate::source::words::{renamed, words};
use crate::{Candidate, Files, KernelSource};

const LAUNCH_KEYS: [&str; 9] =
    ["grid", "block", "shared", "arg", "zero", "launch", "scratch", "replaces", "when"];
/// Functions of the toolkit that replies overload for vectors, whether or not the program calls them.
const OVERLOADED: [&str; 12] =
    ["min", "max", "abs", "fabs", "fabsf", "fma", "fmaf", "fmin", "fminf", "fmax", "fmaxf", "sqrt"];

/// One file-scope item of the code.
pub(super) struct Part {
    /// The comments and blank lines above it.
    pub(super) lead: String,
    /// With any comment on its last line.
    pub(super) text: String,
    /// `None` if the program has it already.
    pub(super) role: Option<Role>,
    pub(super) names: Vec<String>,
}

/// `code`, a candidate for `kernel`, with no generic name left at file scope. It compiles to the same
/// kernels, and can no longer be tuned.
pub fn with_scoped_names(code: &str, files: &Files, kernel: &KernelSource) -> String {
    let Ok(candidate) = Candidate::read(code, files, kernel) else { return code.to_owned() };
    let (mut launch_lines, rest) = split_launch_lines(&code.replace("\r\n", "\n"), kernel);
    let mut parts = parts(&rest, &candidate);
    instantiate_helpers(&mut parts, files, kernel);
    spell_out_unroll_counts(&mut parts, &launch_lines);
    move_into_kernels(&mut parts, &launch_lines);

    let (stem, taken) = (Stem::of(&kernel.name), words(files));
    let replaced: Vec<Stem> = candidate.plan.replaced.iter().map(|it| Stem::of(&it.name)).collect();
    let mut generic = Vec::new();
    for part in parts.iter().filter(|it| needs_own_name(it)) {
        let is_generic = |name: &&String| {
            !taken.contains(name.as_str())
                && !is_overload(part, name)
                && !replaced.iter().chain([&stem]).any(|stem| stem.is_in(name))
        };
        generic.extend(part.names.iter().filter(is_generic).cloned());
    }

    let mut done = HashSet::new();
    for name in generic.into_iter().filter(|name| done.insert(name.clone())) {
        let is_in_code =
            |new: &str| parts.iter().any(|it| tokens::mentions(it.text.as_bytes(), new));
        // The stem makes a number needless that only kept the name apart from one of the author's.
        let plain = name.strip_suffix('2').filter(|it| taken.contains(*it)).unwrap_or(&name);
        let new =
            stem.free_name(&stem.in_own_style(plain), |new| taken.contains(new) || is_in_code(new));
        for (_, value) in &mut launch_lines {
            *value = renamed(value, &name, &new);
        }
        for part in parts.iter_mut().filter(|it| it.role.is_some() && !hides(it, &name)) {
            part.lead = with_name(&part.lead, &name, &new);
            part.text = with_name(&part.text, &name, &new);
        }
    }
    let launch_lines = launch_lines.iter().map(|(key, value)| format!("{key}:{value}\n"));
    launch_lines.chain(parts.iter().map(|it| format!("{}{}", it.lead, it.text))).collect::<String>()
        + "\n"
}

/// The comments that declare the launch, each split at its colon, and the code without them or `// tune:` lines.
fn split_launch_lines(code: &str, original: &KernelSource) -> (Vec<(String, String)>, String) {
    let (mut lines, mut edits, mut depth) = (Vec::new(), Vec::new(), 0);
    for token in tokens::with_comments(code.as_bytes()) {
        depth += tokens::depth_change(&token);
        let start = tokens::line_start(code.as_bytes(), token.start);
        let may_declare = depth == 0
            && token.text.starts_with("//")
            && code[start..token.start].trim().is_empty()
            && !original.text.contains(token.text);
        let Some((head, value)) = token.text.split_once(':').filter(|_| may_declare) else {
            continue;
        };
        let key = head.trim_start_matches('/').trim().to_lowercase();
        if LAUNCH_KEYS.contains(&key.as_str()) {
            lines.push((head.to_owned(), value.to_owned()));
        } else if key != "tune" {
            continue;
        }
        edits.push(Edit { range: start..(token.end + 1).min(code.len()), text: String::new() });
    }
    (lines, edited(code, edits))
}

fn parts(code: &str, candidate: &Candidate) -> Vec<Part> {
    let (mut parts, mut from) = (Vec::new(), 0);
    let tokens = tokens::code(code.as_bytes());
    for item in items(&tokens) {
        let range = span(item);
        let rest = code[range.end..].split('\n').next().unwrap_or_default();
        let end = range.end + if rest.trim_start().starts_with("//") { rest.len() } else { 0 };
        let declared = declared_names(item);
        let own = candidate.items.iter().find(|it| match it.names.first() {
            Some(name) => declared.contains(&name.as_str()),
            None => it.text.starts_with(&code[range.clone()]),
        });
        // A new kernel may have been given another name, to stand beside the original.
        let is_kernel = item.iter().any(|it| it.is("__global__"));
        let role = own.map(|it| it.role).or(is_kernel.then_some(Role::Kernel));
        let text = match own {
            Some(own) if own.role == Role::Constant && item[0].kind == Kind::Directive => &own.text,
            _ => &code[range.start..end],
        };
        let mut names = own.map(|it| it.names.clone()).unwrap_or_default();
        names.extend(enumerators(item));
        let lead = code[from..range.start].to_owned();
        parts.push(Part { lead, text: text.to_owned(), role, names });
        from = end;
    }
    parts
}

fn enumerators(item: &[Token<'_>]) -> Vec<String> {
    let is_unscoped = item[0].is("enum") && !item.iter().any(|it| it.is_any(&["class", "struct"]));
    let open = item.iter().position(|it| it.is("{")).filter(|_| is_unscoped);
    let list = open.and_then(|open| item.get(open + 1..tokens::closing(item, open)?));
    let entries = split_list(list.unwrap_or_default(), false);
    entries.iter().filter_map(|entry| Some(entry.first()?.text.to_owned())).collect()
}

/// A number that only `#pragma unroll` uses needs no name, once it is tuned.
fn spell_out_unroll_counts(parts: &mut Vec<Part>, launch_lines: &[(String, String)]) {
    for at in (0..parts.len()).rev() {
        let code = tokens::code(parts[at].text.as_bytes());
        let [.., name, equals, number, _] = &code[..] else { continue };
        let is_number = equals.is("=") && number.kind == Kind::Number;
        let [old, new] = [name, number].map(|it| format!("#pragma unroll {}\n", it.text));
        let others = parts.iter().skip(at + 1).map(|it| it.text.replace(&old, ""));
        let mut texts = others.chain(launch_lines.iter().map(|(_, value)| value.clone()));
        let is_needed = texts.any(|it| tokens::mentions(it.as_bytes(), name.text));
        let is_used = parts.iter().any(|it| it.text.contains(&old));
        if parts[at].role == Some(Role::Constant) && is_number && is_used && !is_needed {
            parts.iter_mut().for_each(|it| it.text = it.text.replace(&old, &new));
            let lead = parts.remove(at).lead;
            close_gap(parts, at, split_lead(&lead).0);
        }
    }
}

/// Where the part at `at` was taken out, the larger of its gap and the next one's stays.
fn close_gap(parts: &mut [Part], at: usize, gap: &str) {
    let next = &mut parts[at];
    if gap.len() > next.lead.len() - next.lead.trim_start().len() || at == 0 {
        next.lead = format!("{gap}{}", next.lead.trim_start());
    }
}

/// Last first, so that what only a moved constant uses can follow it.
fn move_into_kernels(parts: &mut Vec<Part>, launch_lines: &[(String, String)]) {
    let mut have_moved = HashSet::new();
    for at in (0..parts.len()).rev() {
        let names = &parts[at].names;
        let uses = |text: &str| names.iter().any(|name| tokens::mentions(text.as_bytes(), name));
        if !can_be_local(&parts[at]) || launch_lines.iter().any(|(_, value)| uses(value)) {
            continue;
        }
        let is_user = |other: &usize| {
            *other != at
                && uses(&parts[*other].text)
                && !names.iter().all(|name| hides(&parts[*other], name))
        };
        let [user] = Vec::from_iter((0..parts.len()).filter(is_user))[..] else { continue };
        let Some(body) = body_of(&parts[user]).filter(|_| user > at) else { continue };
        let text = &parts[user].text;
        if uses(&text[..body.start]) || names.iter().any(|name| declares(&text[body.clone()], name))
        {
            continue;
        }
        let is_first = have_moved.insert(parts[user].names.clone());
        let moved = parts.remove(at);
        let (kept, comment) = split_lead(&moved.lead);
        let kernel = &mut parts[user - 1];
        kernel.text = with_declaration(&kernel.text, body.start, comment, &moved.text, is_first);
        close_gap(parts, at, kept);
    }
}

/// A scalar constant or an alias. A table would be built anew by each thread.
fn can_be_local(part: &Part) -> bool {
    let tokens = tokens::code(part.text.as_bytes());
    let has = |words: &[&str]| tokens.iter().any(|it| it.is_any(words));
    let is_alias = tokens[0].is_any(&["using", "typedef", "namespace"]) && !has(&["{"]);
    let is_scalar = !has(&["[", "template", "__device__", "__constant__"]);
    !part.names.is_empty()
        && match part.role {
            Some(Role::Constant) => is_scalar,
            Some(Role::Helper) => is_alias,
            _ => false,
        }
}

/// Between a kernel's braces.
fn body_of(part: &Part) -> Option<Range<usize>> {
    let tokens = tokens::code(part.text.as_bytes());
    let open = tokens.iter().find(|it| it.is("{")).filter(|_| part.role == Some(Role::Kernel))?;
    Some(open.end..tokens.last()?.start)
}

pub(super) fn declares(code: &str, name: &str) -> bool {
    let tokens = tokens::code(code.as_bytes());
    tokens.windows(3).any(|it| it[0].is_word() && it[1].is(name) && it[2].is("="))
}

/// What stays where the item stood, and the comment directly above the item.
fn split_lead(lead: &str) -> (&str, &str) {
    let after_gap = lead.rfind("\n\n").map_or(0, |at| at + 2);
    lead.split_at(lead.len() - lead[after_gap..].trim_start().len())
}

/// `kernel` with `declaration` first in its body, which starts at `body`.
fn with_declaration(
    kernel: &str,
    body: usize,
    comment: &str,
    declaration: &str,
    needs_gap: bool,
) -> String {
    let declaration = declaration.trim_start_matches("static ").trim_start_matches("inline ");
    let (head, rest) = kernel.split_at(body);
    let (beside, below) = rest.split_once('\n').unwrap_or((rest, ""));
    let (beside, below) = match tokens::code(beside.as_bytes()).is_empty() {
        true => (beside, below),
        false => ("", rest.trim_start()),
    };
    let is_statement = |line: &&str| !line.trim().is_empty() && !line.starts_with('#');
    let first = below.lines().find(is_statement).unwrap_or_default();
    let indentation = &first[..first.len() - first.trim_start().len()];
    let lines = comment.lines().chain(declaration.lines());
    let lines: String = lines.map(|line| format!("{indentation}{line}\n")).collect();
    let gap = if needs_gap && !below.starts_with('\n') { "\n" } else { "" };
    format!("{head}{beside}\n{lines}{gap}{below}")
}

/// A macro is undefined again after the kernel, and a namespace's alias may be repeated.
fn needs_own_name(part: &Part) -> bool {
    matches!(part.role, Some(Role::Constant | Role::Helper | Role::Kernel))
        && !part.text.starts_with("namespace")
}

/// A function that is no template and calls its own name is taken to call another of that name.
fn is_overload(part: &Part, name: &str) -> bool {
    let tokens = tokens::code(part.text.as_bytes());
    let is_known = OVERLOADED.contains(&name)
        || name.strip_prefix("atomic").is_some_and(|rest| rest.starts_with(char::is_uppercase))
        || name.starts_with("make_") && name.ends_with(['2', '3', '4']);
    let calls_namesake =
        !tokens[0].is("template") && tokens.iter().filter(|it| it.is(name)).count() > 1;
    function_name(&tokens).is_some() && (is_known || calls_namesake)
}

/// Whether `name` means one of the part's own template parameters there.
pub(super) fn hides(part: &Part, name: &str) -> bool {
    let tokens = tokens::code(part.text.as_bytes());
    let header = tokens.split(|it| it.is(">")).next().filter(|_| tokens[0].is("template"));
    header.is_some_and(|header| header.windows(2).any(|it| it[0].is_word() && it[1].is(name)))
}

/// Strings stay, and so does a comment's word that could be prose.
pub(super) fn with_name(text: &str, old: &str, new: &str) -> String {
    let could_be_prose = old.len() == 1 || old.chars().skip(1).all(char::is_lowercase);
    let all = tokens::with_comments(text.as_bytes());
    let mut edits = Vec::new();
    for (at, token) in all.iter().enumerate() {
        let is_member = at > 0 && all[at - 1].is_any(&[".", "->"])
            || at > 1 && all[at - 1].is("::") && all[at - 2].is_word();
        let is_renamed = match token.kind {
            Kind::Word => token.is(old) && !is_member,
            Kind::Comment => !could_be_prose,
            kind => kind == Kind::Directive,
        };
        if is_renamed {
            edits.push(Edit { range: token.start..token.end, text: renamed(token.text, old, new) });
        }
    }
    edited(text, edits)
}
