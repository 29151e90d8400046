//! The places in the host code where a plan takes over.

use std::ops::Range;

use warpsmith_syntax::tokens::{Token, depth_change, one_line, span};

use super::consecutive;
use super::program::{File, Program};
use super::site::Site;
use crate::{Files, KernelSource, Refusal, refuse};

/// Launches that a plan replaces as one.
pub(super) struct Place<'t, 'a> {
    pub(super) file: &'t File<'a>,
    pub(super) sites: Vec<Site<'t, 'a>>,
    /// The error checks and waits after each launch but the last.
    pub(super) checks: Vec<Vec<&'t [Token<'a>]>>,
    /// Whether one of them waits for the device.
    pub(super) waits: bool,
}

/// What holds at all the places where some kernels are launched.
#[derive(Debug, Default)]
pub(crate) struct LaunchSites {
    pub(crate) count: usize,
    pub(crate) same_arguments: Vec<[usize; 2]>,
    /// The kernels that other code names too.
    pub(crate) used_elsewhere: Vec<String>,
    pub(crate) are_statements: bool,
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
    let mut places = Vec::new();
    for file in program.files.iter().filter(|it| !kernel.is_hidden_in(it.path, it.source)) {
        for at in uses(file, &kernel.name).filter(|&at| !launches_nothing(&file.tokens[..at])) {
            let token = &file.tokens[at];
            let Some(site) = Site::at(&file.tokens, token.start).filter(|_| token.is_word()) else {
                refuse!(
                    "{} reaches the kernel through a macro or a pointer, which cannot be edited safely; keep the old launch",
                    file.line_of(token)
                );
            };
            places.push(Place { file, sites: vec![site], checks: Vec::new(), waits: false });
        }
    }
    Ok(places)
}

impl Place<'_, '_> {
    /// The byte at which the function around it starts.
    /// Whether it is another launch in the same function, with a grid and a block that are spelled the same.
    pub(super) fn is_sibling_of(&self, other: &Self) -> bool {
        let sizes = |place: &Self| {
            Vec::from_iter(place.sites[0].configuration[..2].iter().map(|it| one_line(it)))
        };
        !std::ptr::eq(self, other)
            && (self.file.path, self.function_start()) == (other.file.path, other.function_start())
            && sizes(self) == sizes(other)
    }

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
        (token.is(kernel) || is_in_macro)
            && !is_member
            && !namesakes.iter().any(|scope| scope.contains(&token.start))
            && !declarations.iter().any(|it| it.range.contains(&token.start))
    })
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
