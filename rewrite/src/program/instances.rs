//! How the host code launches one instantiation of a kernel template.

use warpsmith_syntax::integer;
use warpsmith_syntax::tokens::{self, Token, closing, one_line};

use super::constants::Constants;
use super::flow::{Expression, Flow, argument_lists, lex, names_in, variables_in};
use super::site::spelled;
use crate::host::Site;
use crate::source::edit::Edit;
use crate::source::items::function_name;
use crate::source::words::renamed;
use crate::{Files, KernelSource};

const BUILT_IN_TYPES: [&str; 7] = ["float", "double", "int", "half", "long", "short", "char"];

#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct InstanceLaunch {
    /// As in [`Geometry`](crate::Geometry), over the kernel's parameters.
    geometry: [Option<String>; 7],
    parameters: Vec<String>,
    grid_text: Vec<String>,
    is_guarded: bool,
}

impl InstanceLaunch {
    /// The launch of `kernel` with these [`template_arguments`], if it is written out in one way.
    pub fn of(files: &Files, kernel: &KernelSource, arguments: &[String]) -> Option<Self> {
        let lexed = lex(files);
        let flow = Flow::of(&lexed);
        let constants = Constants::of(&flow, &|_| None);
        let mut sites = flow.launches(&kernel.name);
        let fit = |site: &Site<'_, '_>| fit(&constants, site, arguments);
        let best = sites.iter().filter_map(|(.., site)| fit(site)).max()?;
        sites.retain(|(.., site)| fit(site) == Some(best));
        let mut launches = sites.iter().map(|(file, item, site)| {
            let bound = bound_parameters(site, arguments);
            let value = |token: &Token<'_>| Some(bound.iter().find(|it| token.is(it.0))?.1.clone());
            let body = site.function.iter().skip_while(|token| !token.is("{"));
            let edits =
                body.filter_map(|it| Some(Edit { range: it.start..it.end, text: value(it)? }));
            let grid = flow.behind(vec![Expression::new(*item, site.configuration[0])]);
            let grid_tokens = grid.iter().flat_map(|expression| &expression.tokens);
            Self {
                geometry: spelled(files, kernel, (*file, site), edits.collect()).geometry,
                parameters: kernel.parameters.iter().map(|it| it.name.clone()).collect(),
                grid_text: grid_tokens.map(|it| value(it).unwrap_or(it.text.to_owned())).collect(),
                is_guarded: is_guarded(&flow, kernel, *item, site),
            }
        });
        let mut first = launches.next()?;
        for other in launches {
            if other.geometry != first.geometry {
                return None;
            }
            first.is_guarded &= other.is_guarded;
        }
        Some(first)
    }

    /// The sizes that can be worked out from the kernel's integer arguments.
    pub fn geometry(&self, args: &[Option<i64>]) -> [Option<u32>; 7] {
        self.geometry.each_ref().map(|text| {
            let mut text = text.clone()?;
            for (name, value) in self.parameters.iter().zip(args) {
                if let Some(value) = value.filter(|_| !name.is_empty()) {
                    text = renamed(&text, name, &format!("({value})"));
                }
            }
            integer(&text).ok()?.try_into().ok()
        })
    }

    pub fn has_grid_of(&self, other: &Self) -> bool {
        self.grid_text == other.grid_text
    }

    /// Whether the kernel's own integer arguments decide if this launch is made.
    pub fn is_guarded(&self) -> bool {
        self.is_guarded
    }
}

/// Those of a name such as `ops::scale<float, (bool)1>`, with every value as a plain number.
pub fn template_arguments(qualified: &str) -> Vec<String> {
    let tokens = tokens::code(qualified.as_bytes());
    let Some(name) = tokens.windows(2).position(|pair| pair[1].is("<")) else { return Vec::new() };
    let plain = |argument: &[Token<'_>]| match argument {
        [open, .., close, value] if open.is("(") && close.is(")") => plain_argument(&[*value]),
        _ => plain_argument(argument),
    };
    argument_lists(&tokens, name).0.into_iter().map(plain).collect()
}

/// The template arguments of each launch of `kernel` that gives some, as written.
pub fn launched_template_arguments(files: &Files, kernel: &KernelSource) -> Vec<Vec<String>> {
    let lexed = lex(files);
    let flow = Flow::of(&lexed);
    let constants = Constants::of(&flow, &|_| None);
    let sites = flow.launches(&kernel.name).into_iter();
    let lists = sites.map(|(.., site)| written_arguments(&constants, &site));
    lists.filter(|list| !list.is_empty()).collect()
}

fn plain_argument(argument: &[Token<'_>]) -> String {
    match &*one_line(argument) {
        "__half" => "half".to_owned(),
        text => integer(text).map_or(text.to_owned(), |value| value.to_string()),
    }
}

fn written_arguments(constants: &Constants<'_>, site: &Site<'_, '_>) -> Vec<String> {
    let plain = |argument: &&[Token<'_>]| {
        let value = constants.value(&one_line(argument));
        value.map_or_else(|| plain_argument(argument), |value| value.to_string())
    };
    site.template_args.iter().map(plain).collect()
}

/// How many of `arguments` the site spells out; `None` if it spells out others.
fn fit(constants: &Constants<'_>, site: &Site<'_, '_>, arguments: &[String]) -> Option<usize> {
    let is_known = |text: &str| text.parse::<i64>().is_ok() || BUILT_IN_TYPES.contains(&text);
    let mut matches = 0;
    for (written, wanted) in written_arguments(constants, site).iter().zip(arguments) {
        if written == wanted {
            matches += 1;
        } else if is_known(written) && is_known(wanted) {
            return None;
        }
    }
    Some(matches)
}

/// What the template parameters of the function around the launch are, where it passes them on.
fn bound_parameters<'a, 'v>(
    site: &Site<'_, 'a>,
    arguments: &'v [String],
) -> Vec<(&'a str, &'v String)> {
    let is_template = site.function[0].is("template");
    let parameters = if is_template { argument_lists(site.function, 0).0 } else { Vec::new() };
    let is_parameter = |name: &str| parameters.iter().any(|it| it.iter().any(|word| word.is(name)));
    let bound =
        site.template_args.iter().zip(arguments).filter_map(|(written, value)| match written {
            [name] if name.is_word() && is_parameter(name.text) => Some((name.text, value)),
            _ => None,
        });
    bound.collect()
}

fn is_guarded<'a>(
    flow: &Flow<'_, 'a>,
    kernel: &KernelSource,
    item: usize,
    site: &Site<'_, 'a>,
) -> bool {
    let scalars = site.args.iter().zip(&kernel.parameters);
    let scalars = scalars.filter(|(_, parameter)| !parameter.type_text.contains('*'));
    let scalars = scalars.map(|(arg, _)| Expression::new(item, arg)).collect();
    // A flag and a size may both come from the command line, and still not depend on each other.
    let is_variable = |name: &str, _: &[Expression<'_>]| !flow.is_macro(name);
    let sizes = variables_in(&flow.behind_where(scalars, is_variable));

    let mut conditions = choices(flow, (item, site.extent.start), &kernel.name);
    // A wrapper may be chosen in the kernel's place.
    let wrapper = function_name(site.function).unwrap_or_default();
    conditions.extend(flow.calls(item).into_iter().flat_map(|call| choices(flow, call, wrapper)));
    !names_in(&flow.behind_where(conditions, is_variable)).is_disjoint(&sizes)
}

/// The conditions of the `if` and `switch` statements before a token that lead to a use of `name`.
fn choices<'a>(
    flow: &Flow<'_, 'a>,
    (item, before): (usize, usize),
    name: &str,
) -> Vec<Expression<'a>> {
    let function = flow.items[item];
    let statement_end = |start: usize| match function.get(start)? {
        brace if brace.is("{") => closing(function, start),
        _ => (start..function.len()).find(|&at| function[at].is(";")),
    };
    let condition = |head: usize| {
        let close = closing(function, head + 1)?;
        let end = statement_end(close + 1)?;
        let has_else = function.get(end + 1).is_some_and(|token| token.is("else"));
        let decides = has_else || function[close..end].iter().any(|token| token.is(name));
        decides.then(|| Expression::new(item, &function[head + 1..close]))
    };
    (0..before).filter(|&at| function[at].is_any(&["if", "switch"])).filter_map(condition).collect()
}
