//! A proposal's code, read and vetted: device code plus a plan of launches.

mod composed;
mod declared;
mod inputs;
mod launch;
mod macros;
mod moves;
mod plan;
mod plan_lines;
mod precision;
pub(crate) mod probe;
mod replaced;
mod shared_limit;
mod vet;

use std::collections::HashSet;
use std::path::Path;

use warpsmith_syntax::tokens::{self, Kind, Token, one_line, span};

use crate::source::items::{declared_names, function_name, items};
use crate::source::words::{file_scope_names, renamed};
use crate::{Files, KernelSource, Refusal, refuse};
pub use composed::Base;
use declared::Declared;
pub use declared::fused_kernels;
pub(crate) use inputs::OWN_PREFIX;
pub use launch::{AppendedArg, DeclaredLaunch, Tunable};
pub use moves::Move;
pub use plan::{Plan, Step};
pub use plan_lines::Scratch;
pub use precision::new_fast_intrinsic;
use replaced::Replaced;
pub(crate) use vet::{Role, is_device_function, is_toolkit_header};
pub(crate) use {launch::sizes, macros::constant_macros};

pub(crate) const MAX_CODE_BYTES: usize = 128 << 10;

#[derive(Debug, Clone)]
pub struct Candidate {
    /// Its `// grid:`, `// block:`, `// shared:`, `// arg:` and `// zero:` lines.
    pub launch: DeclaredLaunch,
    #[doc(hidden)]
    pub plan: Plan,
    pub tunables: Vec<Tunable>,
    /// What goes into the file, in order, without the items that it has already.
    pub(crate) items: Vec<Item>,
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
        Self::read_keeping(code, files, original, &[])
    }

    /// The same, but a plan removes none of the kernels `kept`, which other programs use.
    pub(crate) fn read_keeping(
        code: &str,
        files: &Files,
        original: &KernelSource,
        kept: &[String],
    ) -> Result<Self, Refusal> {
        if code.len() > MAX_CODE_BYTES {
            refuse!("the code is over the limit of {} KiB", MAX_CODE_BYTES >> 10);
        }
        let Declared { mut code, launch, mut lines, tunables } =
            Declared::of(code, &original.text)?;
        vet::spelling(&code, &tokens::code(code.as_bytes()))?;
        let has_launches = !lines.launches.is_empty();
        let surroundings = Surroundings::of(files, Some(original).filter(|_| !has_launches));
        let defined = surroundings.new_kernels(&code);
        let replaced = Replaced::of(files, original, (&launch, &lines), &defined, kept)?;
        let mut own_name = original.name.clone();
        for name in &defined {
            let Some(new) = replaced.other_name(name, files, &code) else { continue };
            code = renamed(&code, name, &new);
            let launches = lines.launches.iter_mut().map(|line| &mut line.kernel);
            launches
                .chain([&mut own_name])
                .filter(|it| *it == name)
                .for_each(|it| it.clone_from(&new));
        }
        let taken = taken_words(files, &replaced.kernels);
        let only_kernel = Some(&*own_name).filter(|_| !has_launches);
        let declared = file_scope_names(files);
        let items = new_items(&code, files, &surroundings, only_kernel, |name, item, role| {
            let is_heir = role == Role::Kernel && replaced.removed.iter().any(|it| it.name == name);
            // Only device code can call it, and a change to another kernel is found later.
            let is_overload = is_device_function(item) && !declared.contains(name);
            is_heir || (is_overload || !taken.contains(name)) && !name.starts_with('_')
        })?;
        let kernels = items.iter().filter(|item| item.role == Role::Kernel).map(Item::kernel);
        let Some(kernels) = kernels.collect() else {
            refuse!("a kernel cannot be a specialization; give it a name of its own");
        };
        let mut plan = Plan::new(files, &replaced, kernels, &launch, &lines)?;
        if !plan.is_in_place {
            plan.refuse_own_types_by_value(&names_of(&items, Role::Helper))?;
        }
        macros::refuse_macros_outside_bodies(&items, &plan)?;
        plan.raises_shared_limit =
            shared_limit::must_be_raised(&plan, &replaced.sites, files, &code);
        Ok(Self { launch, plan, tunables, items })
    }

    /// Whether other code in `files` could come to mean something else, as through an overload.
    #[doc(hidden)]
    pub fn can_affect_other_code(&self, files: &Files) -> bool {
        let is_named = |name: &String| files.values().any(|source| tokens::mentions(source, name));
        // Headers call functions that the program never names.
        let is_inert = |item: &Item| match item.role {
            Role::Kernel => true,
            Role::Constant => !item.names.iter().any(is_named),
            Role::Include | Role::Macro | Role::Helper => false,
        };
        !self.items.iter().all(is_inert)
    }

    /// The name and value of each constant of the form `constexpr int NAME = VALUE;`.
    pub fn constants(&self) -> Vec<(String, String)> {
        let constants = self.items.iter().filter(|item| item.role == Role::Constant);
        let value =
            |item: &Item| Some(item.text.split_once('=')?.1.split(';').next()?.trim().to_owned());
        constants.filter_map(|item| Some((item.names.first()?.clone(), value(item)?))).collect()
    }

    /// The name and text of each of its macros.
    #[doc(hidden)]
    pub fn macros(&self) -> Vec<(String, String)> {
        let definition = |item: &Item| match &tokens::code(item.text.as_bytes())
            .first()?
            .directive_parts()[..]
        {
            [_, name, body @ ..] if !body.is_empty() => {
                Some((name.text.to_owned(), tokens::one_line(body)))
            }
            _ => None,
        };
        self.items.iter().filter(|item| item.role == Role::Macro).filter_map(definition).collect()
    }
}

impl Item {
    pub(crate) fn kernel(&self) -> Option<KernelSource> {
        KernelSource::declared_in(Path::new(""), self.text.as_bytes()).pop()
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

/// The user's file-scope items. Models repeat includes, macros and whole functions.
struct Surroundings<'a>(HashSet<Vec<&'a str>>);

impl<'a> Surroundings<'a> {
    fn of(files: &'a Files, without: Option<&KernelSource>) -> Self {
        let without = Vec::from_iter(without.cloned());
        let own = |tokens: Vec<_>| Vec::from_iter(items(&tokens).into_iter().map(spelling));
        Self(tokens_outside(files, &without).flat_map(own).collect())
    }

    fn has(&self, item: &[Token<'_>]) -> bool {
        self.0.contains(&spelling(item))
    }

    /// The names of the kernels that `code` defines, and does not just repeat.
    fn new_kernels(&self, code: &str) -> Vec<String> {
        let tokens = tokens::code(code.as_bytes());
        let mut kernels = items(&tokens);
        kernels.retain(|item| item.iter().any(|it| it.is("__global__")) && !self.has(item));
        kernels.into_iter().filter_map(function_name).map(str::to_owned).collect()
    }
}

/// The tokens of each file, without those of `kernels`.
fn tokens_outside<'a>(
    files: &'a Files,
    kernels: &[KernelSource],
) -> impl Iterator<Item = Vec<Token<'a>>> {
    files.iter().map(|(path, source)| {
        let mut tokens = tokens::code(source);
        tokens.retain(|token| {
            !kernels.iter().any(|it| it.file == *path && it.range.contains(&token.start))
        });
        tokens
    })
}

/// A name that other code uses could change what that code means.
fn taken_words<'a>(files: &'a Files, replaced: &[KernelSource]) -> HashSet<&'a str> {
    tokens_outside(files, replaced).flat_map(|it| Vec::from_iter(tokens::words(&it))).collect()
}

/// The vetted items of `code` that the program does not have yet.
fn new_items(
    code: &str,
    files: &Files,
    surroundings: &Surroundings<'_>,
    only_kernel: Option<&str>,
    is_free: impl Fn(&str, &[Token<'_>], Role) -> bool,
) -> Result<Vec<Item>, Refusal> {
    let (mut kept, mut from) = (Vec::new(), 0);
    let tokens = tokens::code(code.as_bytes());
    let constants = constant_macros(&tokens, files);
    let macros = vet::macro_names(files.values().map(Vec::as_slice).chain([code.as_bytes()]));
    for item in items(&tokens) {
        let range = span(item);
        let rest_of_line = code[range.end..].split('\n').next().unwrap_or_default();
        let end = range.end
            + if rest_of_line.trim_ascii_start().starts_with("//") {
                rest_of_line.len()
            } else {
                0
            };
        let lead = &code[from..range.start];
        let mut lead = lead.strip_prefix('\n').unwrap_or(lead.trim_start_matches(' ')).to_owned();
        while lead.starts_with("\n\n") {
            lead.remove(0);
        }
        from = end;
        if one_line(item) != ";" && !surroundings.has(item) {
            let mut role = vet::role(item, only_kernel, &macros)?;
            let mut names = declared_names(item);
            names.retain(|name| !["operator", "static_assert"].contains(name));
            if item[0].is("using") && !item.iter().any(|it| it.is("=")) {
                names.clear();
            }
            if let Some(name) = names.iter().find(|name| !is_free(name, item, role)) {
                refuse!(
                    "`{name}` is reserved, or the program already uses that name; leave what it has as it is, and choose a new name"
                );
            }
            let mut text = code[range.start..end].to_owned();
            if role == Role::Helper
                && !item.iter().take_while(|it| !it.is("{")).any(|it| it.is("constexpr"))
            {
                text = without_host_mark(text);
            }
            if role == Role::Macro && names.iter().any(|name| constants.contains(name)) {
                (role, text) = (Role::Constant, macros::as_constant(&item[0]));
            }
            let names = names.into_iter().map(str::to_owned).collect();
            kept.push(Item { role, names, lead, text });
        }
    }
    // `__device__ float cache(0);` looks like a prototype, and is a variable.
    let is_function_up_to = |item: &Item, end: &str| {
        let tokens = tokens::code(item.text.as_bytes());
        is_device_function(&tokens) && tokens.last().is_some_and(|last| last.is(end))
    };
    let is_prototype = |it: &&Item| is_function_up_to(it, ";");
    let has_body =
        |own: &Item| kept.iter().any(|it| it.names == own.names && is_function_up_to(it, "}"));
    if let Some(bare) = kept.iter().filter(is_prototype).find(|it| !has_body(it)) {
        refuse!("`{}` has no body", bare.text);
    }
    Ok(kept)
}

fn names_of(items: &[Item], role: Role) -> Vec<&String> {
    items.iter().filter(|item| item.role == role).flat_map(|item| &item.names).collect()
}

pub(crate) fn spelling<'a>(item: &[Token<'a>]) -> Vec<&'a str> {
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
