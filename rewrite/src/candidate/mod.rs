//! A proposal's code, read and vetted: device code plus a declared launch.

mod launch;
mod moves;
mod precision;
pub(crate) mod probe;
mod vet;

use std::collections::HashSet;
use std::path::Path;

use warpsmith_syntax::tokens::{self, Kind, Token, one_line, span};

use crate::source::items::{declared_names, items};
use crate::{Files, KernelSource, Refusal, refuse};
pub use launch::{AppendedArg, DeclaredLaunch, Tunable};
pub use moves::Move;
pub use precision::new_fast_intrinsic;
pub(crate) use vet::Role;

const MAX_CODE_BYTES: usize = 128 << 10;

#[derive(Debug, Clone)]
pub struct Candidate {
    pub launch: DeclaredLaunch,
    pub tunables: Vec<Tunable>,
    /// What goes into the file, in order, without the items that it has already.
    pub(crate) items: Vec<Item>,
    pub(crate) kernel: KernelSource,
}

#[derive(Debug, Clone)]
pub(crate) struct Item {
    pub(crate) role: Role,
    pub(crate) names: Vec<String>,
    /// The comments and blank lines above it.
    pub(crate) lead: String,
    /// With any comment on its last line.
    pub(crate) text: String,
}

impl Candidate {
    /// Reads `code` as a replacement for `original`, which is in `files`.
    pub fn read(code: &str, files: &Files, original: &KernelSource) -> Result<Self, Refusal> {
        if code.len() > MAX_CODE_BYTES {
            refuse!("the code is over the limit of {} KiB", MAX_CODE_BYTES >> 10);
        }
        let (code, launch, tunables) = take_declarations(&code.replace("\r\n", "\n"), original)?;
        let tokens = tokens::code(code.as_bytes());
        vet::spelling(&code, &tokens)?;
        let surroundings = Surroundings::of(files, original);
        let (mut kept, mut from) = (Vec::new(), 0);
        for item in items(&tokens) {
            let range = span(item);
            let rest_of_line = code[range.end..].split('\n').next().unwrap_or_default();
            let end = range.end
                + if rest_of_line.trim_start().starts_with("//") { rest_of_line.len() } else { 0 };
            let lead = code[from..range.start]
                .strip_prefix('\n')
                .unwrap_or(&code[from..range.start])
                .to_owned();
            from = end;
            if one_line(item) != ";" && !surroundings.has(item) {
                let role = vet::role(item, &original.name)?;
                let names =
                    if role == Role::Kernel { Vec::new() } else { surroundings.new_names(item)? };
                let mut text = code[range.start..end].to_owned();
                if role == Role::Helper
                    && !item.iter().take_while(|it| !it.is("{")).any(|it| it.is("constexpr"))
                {
                    text = without_host_mark(text);
                }
                kept.push(as_constant(item, Item { role, names, lead, text }));
            }
        }
        let kernel = the_kernel(&kept, original, &launch)?;
        refuse_macros_outside_bodies(&kept, &launch)?;
        Ok(Self { launch, tunables, items: kept, kernel })
    }

    /// The name and value of each constant of the form `constexpr int NAME = VALUE;`.
    pub fn constants(&self) -> Vec<(String, String)> {
        let constants = self.items.iter().filter(|item| item.role == Role::Constant);
        let value =
            |item: &Item| Some(item.text.split_once('=')?.1.split(';').next()?.trim().to_owned());
        constants.filter_map(|item| Some((item.names.first()?.clone(), value(item)?))).collect()
    }
}

/// `code` with another value for the constant `name`; `None` if it has that value or no such constant.
pub fn with_constant(code: &str, name: &str, value: i64) -> Option<String> {
    let tokens = tokens::code(code.as_bytes());
    let defined = tokens.iter().find_map(|token| match &token.directive_parts()[..] {
        [define, defined, body @ ..]
            if define.is("define") && defined.is(name) && !body.is_empty() =>
        {
            Some(token.start + 1 + span(body).start..token.start + 1 + span(body).end)
        }
        _ => None,
    });
    let range = defined.or_else(|| {
        let at = tokens.windows(2).position(|pair| pair[0].is(name) && pair[1].is("="))? + 2;
        let length = tokens[at..]
            .iter()
            .position(|token| token.is_any(&[";", ","]))
            .filter(|&length| length > 0)?;
        Some(span(&tokens[at..at + length]))
    })?;
    (code[range.clone()] != value.to_string())
        .then(|| format!("{}{value}{}", &code[..range.start], &code[range.end..]))
}

/// Separates the launch and tuning comments from the code.
fn take_declarations(
    code: &str,
    original: &KernelSource,
) -> Result<(String, DeclaredLaunch, Vec<Tunable>), Refusal> {
    let (mut launch, mut tunables) = (DeclaredLaunch::default(), Vec::new());
    let (mut rest, mut copied, mut depth) = (String::new(), 0, 0);
    for token in tokens::with_comments(code.as_bytes()) {
        depth += tokens::depth_change(&token);
        if token.kind != Kind::Comment {
            continue;
        }
        let line_start = tokens::line_start(code.as_bytes(), token.start);
        let is_own_line = code[line_start..token.start].trim().is_empty();
        if !is_own_line || original.text.contains(token.text) {
            continue;
        }
        // With a capital, or inside a function, a comment that is no valid declaration is prose.
        let may_be_prose =
            depth > 0 || token.text.trim_start_matches(['/', ' ']).starts_with(char::is_uppercase);
        let read = launch.read_comment(token.text, &mut tunables);
        if if may_be_prose { read.unwrap_or(false) } else { read? } {
            rest += &code[copied..line_start];
            copied = (token.end + 1).min(code.len());
        }
    }
    Ok((rest + &code[copied..], launch, tunables))
}

/// The user's code, apart from the kernel that is replaced.
struct Surroundings<'a> {
    items: HashSet<Vec<&'a str>>,
    words: HashSet<&'a str>,
}

impl<'a> Surroundings<'a> {
    fn of(files: &'a Files, original: &KernelSource) -> Self {
        let mut surroundings = Self { items: HashSet::new(), words: HashSet::new() };
        for (path, source) in files {
            let mut tokens = tokens::code(source);
            tokens.retain(|token| *path != original.file || !original.range.contains(&token.start));
            surroundings.items.extend(items(&tokens).into_iter().map(spelling));
            surroundings.words.extend(tokens::words(&tokens));
        }
        surroundings
    }

    /// Models repeat includes, macros and whole functions.
    fn has(&self, item: &[Token<'_>]) -> bool {
        self.items.contains(&spelling(item))
    }

    /// A name that other code uses could change what that code means.
    fn new_names(&self, item: &[Token<'_>]) -> Result<Vec<String>, Refusal> {
        let mut names = declared_names(item);
        names.retain(|name| !["operator", "static_assert"].contains(name));
        match names.iter().find(|name| self.words.contains(*name) || name.starts_with('_')) {
            Some(name) => refuse!(
                "`{name}` is reserved, or the program already uses that name; leave what it has as it is, and choose a new name"
            ),
            None => Ok(names.into_iter().map(str::to_owned).collect()),
        }
    }
}

fn spelling<'a>(item: &[Token<'a>]) -> Vec<&'a str> {
    let parts = |token: &Token<'a>| {
        if token.kind == Kind::Directive { token.directive_parts() } else { vec![*token] }
    };
    item.iter().flat_map(parts).map(|token| token.text).collect()
}

/// The compiler itself calls functions such as `puts`, so a helper gets no body on the host.
fn without_host_mark(mut text: String) -> String {
    let marks: Vec<_> = tokens::code(text.as_bytes())
        .iter()
        .filter(|it| it.is("__host__"))
        .map(|it| (it.start, it.end))
        .collect();
    for (start, end) in marks.into_iter().rev() {
        text.replace_range(start..end + usize::from(text[end..].starts_with(' ')), "");
    }
    text
}

/// Turns `#define TILE 16` into a constant, which has a scope and so cannot rewrite later code.
fn as_constant(tokens: &[Token<'_>], item: Item) -> Item {
    match &tokens[0].directive_parts()[..] {
        [_, name, body @ ..]
            if item.role == Role::Macro && body.first().is_some_and(|b| b.start > name.end) =>
        {
            let is_number = |token: &Token<'_>| {
                !token.is_word() || token.text.chars().all(|c| !c.is_lowercase())
            };
            let is_whole =
                |token: &Token<'_>| token.kind != Kind::Number || token.text.parse::<i32>().is_ok();
            match launch::expression(body) {
                Ok(value) if body.iter().all(is_number) && body.iter().any(|t| !t.is_word()) => {
                    let kind = if body.iter().all(|t| is_whole(t) && !t.is_word()) {
                        "int"
                    } else {
                        "auto"
                    };
                    Item {
                        role: Role::Constant,
                        text: format!("constexpr {kind} {} = {value};", name.text),
                        ..item
                    }
                }
                _ => item,
            }
        }
        _ => item,
    }
}

fn the_kernel(
    items: &[Item],
    original: &KernelSource,
    launch: &DeclaredLaunch,
) -> Result<KernelSource, Refusal> {
    let kernels = items.iter().filter(|item| item.role == Role::Kernel);
    let mut kernels =
        kernels.flat_map(|item| KernelSource::declared_in(Path::new(""), item.text.as_bytes()));
    let (Some(kernel), None) = (kernels.next(), kernels.next()) else {
        refuse!("the code must define the kernel {} exactly once", original.name);
    };
    let appended = kernel.parameters.iter().skip(original.parameters.len()).map(|p| &p.name);
    if kernel.parameters.len() < original.parameters.len()
        || !appended.eq(launch.args.iter().map(|arg| &arg.name))
    {
        refuse!(
            "keep the kernel's {} parameters; after them comes one for each `// arg:` line, and no other",
            original.parameters.len()
        );
    }
    if kernel.template_parameters.len() != original.template_parameters.len() {
        refuse!(
            "keep the kernel's template parameters as they are; use `constexpr int` constants for new sizes"
        );
    }
    let is_pointer = |name: &String| {
        kernel.parameters.iter().any(|p| p.name == *name && p.type_text.contains('*'))
    };
    if let Some((name, _)) = launch.zeroed.iter().find(|(name, _)| !is_pointer(name)) {
        refuse!("`// zero:` names `{name}`, which is not a pointer parameter");
    }
    Ok(kernel)
}

/// Outside a function's body, a macro could expand to host code.
fn refuse_macros_outside_bodies(items: &[Item], launch: &DeclaredLaunch) -> Result<(), Refusal> {
    let macros: Vec<&String> =
        items.iter().filter(|item| item.role == Role::Macro).flat_map(|item| &item.names).collect();
    let exposed = items.iter().filter(|item| item.role != Role::Macro).map(|item| &item.text);
    for text in exposed.chain(launch.expressions()) {
        let tokens = tokens::code(text.as_bytes());
        let has_body = crate::source::items::function_name(&tokens).is_some();
        let mut outside = tokens.iter().take_while(|token| !(has_body && token.is("{")));
        if let Some(used) = outside.find(|token| macros.iter().any(|name| token.is(name))) {
            refuse!(
                "the new macro `{}` can be used only inside a function; write it out, or use a `constexpr` constant",
                used.text
            );
        }
    }
    Ok(())
}
