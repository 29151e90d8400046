//! The places in the host code where a plan takes over.

use std::ops::Range;

use warpsmith_syntax::tokens::{Token, depth_change, one_line, span};

use super::consecutive;
use super::program::{File, Program};
use super::site::Site;
use crate::{Files, KernelSource, Refusal, refuse};

const NOT_EDITABLE: &str =
    "hands the kernel on in a way that cannot be edited safely; keep the old launch";

/// Launches that a plan replaces as one.
pub(super) struct Place<'t, 'a> {
    pub(super) file: &'t File<'a>,
    pub(super) sites: Vec<Site<'t, 'a>>,
    /// The error checks and waits after each launch but the last.
    pub(super) checks: Vec<Vec<&'t [Token<'a>]>>,
    /// Whether one of them waits for the device.
    pub(super) waits: bool,
    /// Whether it launches a pointer, which may be to the kernel or to another.
    pub(super) is_indirect: bool,
}

/// What holds at all the places where some kernels are launched.
#[derive(Debug, Default)]
pub(crate) struct LaunchSites {
    pub(crate) count: usize,
    pub(crate) same_arguments: Vec<[usize; 2]>,
    /// The kernels that other code names too.
    pub(crate) used_elsewhere: Vec<String>,
    pub(crate) are_statements: bool,
    pub(crate) some_are_indirect: bool,
    pub(crate) are_overloaded: bool,
    /// How many every launch of a template spells out.
    pub(crate) template_arguments: usize,
    /// Whether the program may ask for more dynamic shared memory than the default for them.
    pub(crate) raise_shared_limit: bool,
}

impl LaunchSites {
    pub(crate) fn of(files: &Files, kernels: &[KernelSource]) -> Result<Self, Refusal> {
        let program = Program::of(files);
        let places = places(&program, kernels)?;
        let sites = || places.iter().flat_map(|place| &place.sites);
        let is_used_elsewhere = |name: &String| {
            let own = sites().filter(|site| site.kernel == name).count();
            program.files.iter().map(|file| uses(file, name).count()).sum::<usize>() > own
        };
        let is_template = |site: &&Site<'_, '_>| {
            kernels.iter().any(|it| it.name == site.kernel && !it.template_parameters.is_empty())
        };
        let spelled = sites().filter(is_template).map(|site| site.template_args.len());
        Ok(Self {
            count: places.len(),
            same_arguments: consecutive::same_arguments(&places),
            used_elsewhere: kernels
                .iter()
                .map(|it| it.name.clone())
                .filter(is_used_elsewhere)
                .collect(),
            are_statements: sites().all(Site::is_statement),
            some_are_indirect: places.iter().any(|place| place.is_indirect),
            are_overloaded: kernels
                .iter()
                .any(|it| KernelSource::find(files, &it.name, None).is_err()),
            template_arguments: spelled.min().unwrap_or(0),
            raise_shared_limit: sites().any(|site| site.configuration.len() > 2)
                && program.words().any(|word| word == super::SHARED_LIMIT_ATTRIBUTE),
        })
    }
}

/// Every launch of one kernel, or every run of launches of several.
pub(super) fn places<'t, 'a>(
    program: &'t Program<'a>,
    kernels: &[KernelSource],
) -> Result<Vec<Place<'t, 'a>>, Refusal> {
    let [kernel] = kernels else { return consecutive::places(program, kernels) };
    let files = || program.files.iter().filter(|it| !kernel.is_hidden_in(it.path, it.source));
    let (mut places, mut passed_at) = (Vec::new(), None);
    for file in files() {
        for at in uses(file, &kernel.name).filter(|&at| !launches_nothing(&file.tokens[..at])) {
            let token = &file.tokens[at];
            if !token.is_word() {
                let Some(sites) = in_macro(file, token, &kernel.name) else {
                    refuse!("{} {NOT_EDITABLE}", file.line_of(token));
                };
                places.extend(sites.into_iter().map(|site| Place::of(file, site, false)));
            } else if let Some(site) = Site::at(&file.tokens, token.start) {
                places.push(Place::of(file, site, false));
            } else {
                passed_at.get_or_insert(file.line_of(token));
            }
        }
    }
    if let Some(line) = passed_at {
        let named = places.len();
        let declared =
            program.files.iter().flat_map(|it| KernelSource::declared_in(it.path, it.source));
        let kernel_names = Vec::from_iter(declared.map(|it| it.name));
        for file in files() {
            let sites = through_pointers(file, kernel, &kernel_names);
            places.extend(sites.into_iter().map(|site| Place::of(file, site, true)));
        }
        // Which instantiation a pointer is to, the launch does not say.
        if places.len() == named || !kernel.template_parameters.is_empty() {
            refuse!("{line} {NOT_EDITABLE}");
        }
    }
    Ok(places)
}

/// The launches of `kernel` in a macro's definition. `None` if that does anything else with it.
fn in_macro<'t, 'a>(
    file: &'t File<'a>,
    directive: &Token<'_>,
    kernel: &str,
) -> Option<Vec<Site<'t, 'a>>> {
    let parts = file.macros.iter().find(|parts| parts[0].start > directive.start)?;
    let is_spelled_out =
        |site: &Site<'_, '_>| !site.tokens().iter().any(|it| it.is_any(&["__VA_ARGS__", "##"]));
    let names =
        (1..parts.len()).filter(|&at| parts[at].is(kernel) && !launches_nothing(&parts[..at]));
    names.map(|at| Site::within(parts, at).filter(is_spelled_out)).collect()
}

/// The launches of a variable that have as many arguments as `kernel` has parameters.
fn through_pointers<'t, 'a>(
    file: &'t File<'a>,
    kernel: &KernelSource,
    kernel_names: &[String],
) -> Vec<Site<'t, 'a>> {
    let is_launch = |run: &&[Token<'_>]| {
        !run[0].is_any(&[".", "->", "::"])
            && run[1].is_word()
            && run[2..].iter().all(|it| it.is("<"))
    };
    let sites = file.tokens.windows(5).filter(is_launch);
    sites
        .filter_map(|run| Site::at(&file.tokens, run[1].start))
        .filter(|site| kernel_names.iter().all(|name| name != site.kernel))
        .filter(|site| site.args.len() == kernel.parameters.len())
        .collect()
}

impl<'t, 'a> Place<'t, 'a> {
    fn of(file: &'t File<'a>, site: Site<'t, 'a>, is_indirect: bool) -> Self {
        Self { file, sites: vec![site], checks: Vec::new(), waits: false, is_indirect }
    }

    /// Whether it is another launch in the same function, with a grid and a block that are spelled the same.
    pub(super) fn is_sibling_of(&self, other: &Self) -> bool {
        let sizes = |place: &Self| {
            Vec::from_iter(place.sites[0].configuration[..2].iter().map(|it| one_line(it)))
        };
        !std::ptr::eq(self, other)
            && (self.file.path, self.function_start()) == (other.file.path, other.function_start())
            && sizes(self) == sizes(other)
    }

    /// The byte at which the function around it starts.
    pub(super) fn function_start(&self) -> usize {
        span(self.sites[0].function).start
    }
}

/// The positions of the tokens and macros that name `kernel`, outside declarations of kernels.
fn uses(file: &File<'_>, kernel: &str) -> impl Iterator<Item = usize> {
    let declarations = KernelSource::declared_in(file.path, file.source);
    let namesakes = namesake_scopes(&file.tokens, kernel);
    (0..file.tokens.len()).filter(move |&at| {
        let token = &file.tokens[at];
        let is_in_macro = matches!(&token.directive_parts()[..], [define, body @ ..] if define.is("define") && body.iter().any(|t| t.is(kernel)));
        let is_member = at > 0 && file.tokens[at - 1].is_any(&[".", "->"]);
        (token.is(kernel) && !is_function_or_namespace(&file.tokens, at) || is_in_macro)
            && !is_member
            && !namesakes.iter().any(|scope| scope.contains(&token.start))
            && !declarations.iter().any(|it| it.range.contains(&token.start))
    })
}

/// Whether the name at `at` is used as only that of a host function or a namespace can be.
fn is_function_or_namespace(tokens: &[Token<'_>], at: usize) -> bool {
    let mut statement = tokens[..at].iter().rev().take_while(|it| !it.is_any(&[";", "{", "}"]));
    tokens.get(at + 1).is_some_and(|next| next.is_any(&["(", "::"]))
        && !statement.any(|it| it.is("__global__"))
}

/// The stretches in which a variable or a parameter hides the kernel's name.
fn namesake_scopes(tokens: &[Token<'_>], kernel: &str) -> Vec<Range<usize>> {
    let declares = |at: &usize| {
        let is_type =
            |it: &Token<'_>| it.is("*") || it.is_word() && !it.is_any(&["return", "else", "do"]);
        let ends_declarator =
            tokens.get(at + 1).is_some_and(|it| it.is_any(&["=", ",", ";", ")", "["]));
        tokens[*at].is(kernel) && is_type(&tokens[at - 1]) && ends_declarator
    };
    let scope = |at: usize| {
        let mut depth = 0;
        // A parameter's scope goes on past its list, to the end of the body.
        let end = tokens[at..].iter().enumerate().find(|(offset, token)| {
            depth += depth_change(token);
            depth < 0
                && !(token.is(")") && tokens.get(at + offset + 1).is_some_and(|next| next.is("{")))
        });
        tokens[at].start..end.map_or(tokens[at].end, |(_, token)| token.end)
    };
    (1..tokens.len()).filter(declares).map(scope).collect()
}

/// Whether a name after `before` is handed to a runtime call that only asks or configures.
fn launches_nothing(before: &[Token<'_>]) -> bool {
    let mut statement = before.iter().rev().take_while(|token| !token.is_any(&[";", "{", "}"]));
    statement.any(|it| it.text.starts_with("cudaFunc") || it.text.starts_with("cudaOccupancy"))
}
