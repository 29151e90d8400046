//! Finds where kernels are launched one after another, with nothing between that forbids fusing them.

use warpsmith_syntax::tokens::{Kind, Token, closing, one_line, split_list};

use super::checks::Checks;
use super::places::Place;
use super::program::{File, Program};
use super::site::{Site, is_size_type};
use crate::{Files, KernelSource, Refusal, refuse};

const MOST_CHARACTERS_QUOTED: usize = 60;

#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct ConsecutiveLaunches {
    /// Positions among all the kernels' parameters, laid end to end, that get the same expression
    /// at every place. The lower comes first.
    pub same_arguments: Vec<[usize; 2]>,
}

/// Whether `kernels` can be fused wherever they are launched in this order, and if not, why.
pub fn consecutive_launches(
    files: &Files,
    kernels: &[String],
) -> Result<ConsecutiveLaunches, Refusal> {
    let sources = kernels.iter().map(|name| KernelSource::find(files, name, None));
    let sources = sources.collect::<Result<Vec<_>, _>>()?;
    let program = Program::of(files);
    Ok(ConsecutiveLaunches { same_arguments: same_arguments(&places(&program, &sources)?) })
}

pub(super) fn same_arguments(places: &[Place<'_, '_>]) -> Vec<[usize; 2]> {
    let spelled = |place: &Place<'_, '_>| -> Vec<Vec<String>> {
        let args = place.sites.iter().flat_map(|site| &site.args);
        args.map(|arg| arg.iter().map(|token| token.text.to_owned()).collect()).collect()
    };
    let arguments: Vec<_> = places.iter().map(spelled).collect();
    let count = arguments.iter().map(Vec::len).min().unwrap_or(0);
    let pairs = (0..count).flat_map(|a| (a + 1..count).map(move |b| [a, b]));
    pairs.filter(|&[a, b]| arguments.iter().all(|args| args[a] == args[b])).collect()
}

/// At least one. A launch of the first kernel that other kernels follow is no such place.
pub(super) fn places<'t, 'a>(
    program: &'t Program<'a>,
    kernels: &[KernelSource],
) -> Result<Vec<Place<'t, 'a>>, Refusal> {
    let names: Vec<&str> = kernels.iter().map(|kernel| &*kernel.name).collect();
    if names.is_empty() {
        refuse!("no kernel is named");
    }
    let mut places = Vec::new();
    for file in &program.files {
        let mut rest = &launch_names(&file.tokens)[..];
        while let Some((run, after)) = rest.split_at_checked(names.len()) {
            let sites = run.iter().zip(&names).map(|(token, name)| {
                token.filter(|it| it.is(name)).and_then(|it| Site::at(&file.tokens, it.start))
            });
            let sites = sites.collect::<Option<Vec<_>>>().filter(|sites| {
                sites.iter().all(|site| std::ptr::eq(site.function, sites[0].function))
            });
            rest = if sites.is_some() { after } else { &rest[1..] };
            if let Some(sites) = sites {
                places.push(vetted(program, file, sites, kernels).map_err(|Refusal(why)| {
                    Refusal(format!("{} cannot be fused: {why}", names.join(", ")))
                })?);
            }
        }
    }
    if places.is_empty() && names.len() > 1 && names.iter().all(|name| *name == names[0]) {
        refuse!(
            "the candidate takes the place of {} launches of {} in a loop, and a loop that moves from the host \
             into a kernel cannot be checked",
            names.len(),
            names[0]
        );
    }
    if places.is_empty() {
        refuse!("no function launches {} one after another, in this order", names.join(", "));
    }
    Ok(places)
}

/// The kernel's name in each launch, if it has a plain one.
fn launch_names<'t, 'a>(tokens: &'t [Token<'a>]) -> Vec<Option<&'t Token<'a>>> {
    let opens = (1..tokens.len())
        .filter(|&at| tokens.get(at..at + 3).is_some_and(|run| run.iter().all(|it| it.is("<"))));
    let name = |open: usize| {
        let mut depth = 0;
        tokens[..open].iter().rev().find(|token| {
            let is_outside = depth == 0 && !token.is(">");
            depth += i32::from(token.is(">")) - i32::from(token.is("<"));
            is_outside
        })
    };
    opens.map(name).collect()
}

fn vetted<'t, 'a>(
    program: &'t Program<'a>,
    file: &'t File<'a>,
    sites: Vec<Site<'t, 'a>>,
    kernels: &[KernelSource],
) -> Result<Place<'t, 'a>, Refusal> {
    let (first, definitions) = (&sites[0], &program.definitions);
    let judge = Checks::new(definitions, first.function, first.stream());
    let (mut checks, mut waits) = (Vec::new(), false);
    let quoted = |tokens: &[Token<'_>]| {
        let text: String = one_line(tokens).chars().take(MOST_CHARACTERS_QUOTED).collect();
        format!("`{text}` at {}", file.line_of(&tokens[0]))
    };
    for (position, (site, kernel)) in sites.iter().zip(kernels).enumerate() {
        let launch =
            format!("the launch of {} at {}", site.kernel, file.line_of(&site.tokens()[0]));
        if !site.is_statement() || !site.is_unconditional() {
            refuse!("{launch} does not stand by itself in the block of the others");
        }
        if site.stream() != first.stream() {
            refuse!("{launch} is on another stream");
        }
        if site.args.len() != kernel.parameters.len() {
            refuse!("{launch} does not spell out each argument");
        }
        for part in site.configuration.iter().chain(&site.args) {
            if !definitions.is_pure(part) {
                refuse!("{} may have a side effect", quoted(part));
            }
            if waits && program.reads_memory(site.function, part) {
                refuse!("{} may read what an earlier launch wrote", quoted(part));
            }
        }
        let Some(next) = sites.get(position + 1) else { break };
        let mut own = Vec::new();
        for statement in statements(&site.function[site.extent.end + 1..next.extent.start]) {
            if statement[0].is("}") || closing(statement, 0).is_none() {
                refuse!("{launch} is not in the same block as that of {}", next.kernel);
            }
            if judge.is_check(statement) && statement.iter().all(|it| it.kind != Kind::Directive) {
                waits |= judge.waits(statement);
                own.push(statement);
                continue;
            }
            // The earlier launches move below it, where its names must not hide theirs.
            let earlier = sites[..=position].iter().flat_map(|it| definitions.reached(it.tokens()));
            let earlier: Vec<&str> = earlier.flatten().map(|token| token.text).collect();
            let is_harmless = |(name, value): &(&str, &[Token<'a>])| {
                !earlier.contains(name)
                    && definitions.is_pure(value)
                    && !(waits && program.reads_memory(site.function, value))
            };
            if !declared_sizes(statement).is_some_and(|sizes| sizes.iter().all(is_harmless)) {
                refuse!(
                    "{} stands between the launches, and could see or change their data",
                    quoted(statement)
                );
            }
        }
        checks.push(own);
    }
    Ok(Place { file, sites, checks, waits, is_indirect: false })
}

/// The last may be cut off.
pub(super) fn statements<'t, 'a>(mut tokens: &'t [Token<'a>]) -> Vec<&'t [Token<'a>]> {
    let mut found = Vec::new();
    while !tokens.is_empty() {
        let mut end = 0;
        while let Some(token) = tokens.get(end) {
            end = closing(tokens, end).map_or(tokens.len(), |close| close + 1);
            let is_block = token.is("{") && !is_size_type(tokens[0].text) && !tokens[0].is("do");
            let ends = is_block || token.is_any(&[";", "}"]) || token.kind == Kind::Directive;
            if ends && !tokens.get(end).is_some_and(|next| next.is("else")) {
                break;
            }
        }
        let (statement, rest) = tokens.split_at(end);
        if !statement[0].is(";") {
            found.push(statement);
        }
        tokens = rest;
    }
    found
}

/// The names and values in a declaration of integers or `dim3`s.
fn declared_sizes<'t, 'a>(statement: &'t [Token<'a>]) -> Option<Vec<(&'a str, &'t [Token<'a>])>> {
    let (end, statement) = statement.split_last()?;
    let types = statement.iter().take_while(|token| is_size_type(token.text)).count();
    if types == 0 || !end.is(";") || statement.iter().any(|it| it.kind == Kind::Directive) {
        return None;
    }
    let declarator = |tokens: &'t [Token<'a>]| match tokens {
        [name, equals, value @ ..] if name.is_word() && equals.is("=") => Some((name.text, value)),
        [name, open, ..] if name.is_word() && open.is_any(&["(", "{"]) => {
            Some((name.text, &tokens[1..]))
        }
        _ => None,
    };
    split_list(&statement[types..], false).into_iter().map(declarator).collect()
}
