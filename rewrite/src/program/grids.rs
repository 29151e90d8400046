//! Whether the host's grid grows with a kernel's arguments. One that is fixed or capped leaves the
//! rest of the work to another launch.

use std::collections::{BTreeSet, HashSet};

use warpsmith_syntax::tokens;

use super::constants::Constants;
use super::flow::{Expression, Flow, argument_lists, is_choice, lex, variables_in};
use super::site::spelled;
use crate::{Files, KernelSource};

/// Every launch site of one kernel. With none, the grid is taken to grow with everything.
#[derive(Debug, Default)]
pub(crate) struct HostGrids(Vec<SiteGrid>);

#[derive(Debug)]
struct SiteGrid {
    /// For the grid and then the block: whether it grows with each argument.
    follows: [Vec<bool>; 2],
    /// For the grid's three sizes and the block's: whether it is a constant.
    is_fixed: Vec<bool>,
    is_constant_argument: Vec<bool>,
    /// Whether the grid is 1 along `y` and `z`.
    is_line: bool,
    block: Vec<Option<String>>,
    /// The constants behind the block that are defined before the kernel, with their values.
    block_constants: BTreeSet<(String, String)>,
}

impl HostGrids {
    pub(crate) const GRID: usize = 0;
    pub(crate) const BLOCK: usize = 1;

    pub(crate) fn of(files: &Files, kernel: &KernelSource) -> Self {
        let lexed = lex(files);
        let flow = Flow::of(&lexed);
        let is_number = |text: &Option<String>| text.as_ref().is_some_and(|it| is_digits(it));
        let constants = Constants::of(&flow, &|_| None);
        let before_kernel = files.get(&kernel.file).map_or(&[][..], |it| &it[..kernel.range.end]);
        let is_visible = |name: &&str| {
            tokens::mentions(before_kernel, name)
                && constants.definitions.iter().all(|it| it.name != *name || !it.is_local)
        };
        let sites = flow.launches(&kernel.name).into_iter().map(|(file, item, site)| {
            let spelled = spelled(files, kernel, (file, &site), Vec::new());
            let block = Expression::new(item, site.configuration[Self::BLOCK]);
            let follows = [Self::GRID, Self::BLOCK].map(|part| {
                // A cap on the block is none on a grid that divides by it.
                let divisors = Vec::from_iter(block.names().filter(|_| part == Self::GRID));
                let size = Expression::new(item, site.configuration[part]);
                let arguments = site.args.iter().map(|arg| Expression::new(item, arg));
                arguments.map(|argument| grows_with(&flow, &size, &argument, &divisors)).collect()
            });
            let names = variables_in(&flow.behind(vec![block])).into_iter().filter(is_visible);
            let valued = |name: &str| Some((name.to_owned(), constants.value(name)?.to_string()));
            SiteGrid {
                block_constants: names.filter_map(valued).collect(),
                follows,
                is_line: spelled.geometry[1..3].iter().all(|it| it.as_deref() == Some("1")),
                block: spelled.geometry[3..6].to_vec(),
                is_fixed: spelled.geometry.iter().map(is_number).collect(),
                is_constant_argument: spelled.args.iter().map(is_number).collect(),
            }
        });
        Self(sites.collect())
    }

    /// Whether every site's grid lies along `x`.
    pub(crate) fn is_always_a_line(&self) -> bool {
        !self.0.is_empty() && self.0.iter().all(|site| site.is_line)
    }

    /// Whether constants give every site this block.
    pub(crate) fn always_has_block(&self, block: [u32; 3]) -> bool {
        let spelled = block.map(|size| Some(size.to_string()));
        !self.0.is_empty() && self.0.iter().all(|site| site.block == spelled)
    }

    /// For each size of that block, the one constant that gives it at every site.
    pub(crate) fn block_names(&self, block: [u32; 3]) -> [Option<String>; 3] {
        let name_of = |size: u32| {
            let (first, others) = self.0.split_first().filter(|_| self.always_has_block(block))?;
            let mut named = first.block_constants.iter().filter(|it| it.1 == size.to_string());
            let (Some(only), None) = (named.next(), named.next()) else { return None };
            others.iter().all(|site| site.block_constants.contains(only)).then(|| only.0.clone())
        };
        block.map(name_of)
    }

    /// Whether, at every site, one of `parts` of the launch grows along `axis` with each of the
    /// arguments at `positions`. Which axis takes which argument is left open, since hosts of square
    /// problems mix them up.
    pub(crate) fn grow_with(&self, parts: &[usize], axis: usize, positions: &[usize]) -> bool {
        let holds = |flags: &[bool], position: &usize| flags.get(*position) == Some(&true);
        if let [only] = &self.0[..]
            && !positions.is_empty()
            && positions.iter().all(|at| holds(&only.is_constant_argument, at))
        {
            return true;
        }
        self.0.iter().all(|site| {
            let varying = || parts.iter().filter(|&&part| !site.is_fixed[3 * part + axis]);
            let is_followed = |at| varying().any(|&part| holds(&site.follows[part], at));
            varying().count() > 0 && positions.iter().all(is_followed)
        })
    }
}

fn is_digits(text: &str) -> bool {
    text.bytes().all(|byte| byte.is_ascii_digit())
}

/// Whether `size` is computed from `argument`, or from what that is computed from, with no cap. The names
/// in `divisors` are not looked into.
fn grows_with<'a>(
    flow: &Flow<'_, 'a>,
    size: &Expression<'a>,
    argument: &Expression<'a>,
    divisors: &[&str],
) -> bool {
    let sources = variables_in(&flow.behind(vec![argument.clone()]));
    let mut is_reassigned = false;
    // A cap on the argument itself is no cap on the grid.
    let steps = flow.behind_where(vec![size.clone()], |name, values| {
        let is_followed = !sources.contains(name) && !divisors.contains(&name);
        is_reassigned |= is_followed && !flow.is_macro(name) && is_overwritten(flow, name, values);
        is_followed
    });
    let is_capped = is_reassigned || steps.iter().any(|step| is_choice(&step.tokens));
    let used = variables_in(&steps);
    !is_capped && is_among(flow, argument, &used)
}

/// Whether all that `value` is computed from is `used`: the grid of one chunk may follow `n`, and still
/// not `n - done`.
fn is_among<'a>(flow: &Flow<'_, 'a>, value: &Expression<'a>, used: &HashSet<&str>) -> bool {
    let (mut is_met, mut is_missed) = (false, false);
    flow.behind_where(vec![value.clone()], |name, values| {
        let is_used = used.contains(name);
        let is_source = values.iter().all(|value| value.names().next().is_none());
        is_met |= is_used;
        is_missed |= !is_used && is_source && !values.is_empty();
        !is_used
    });
    is_met && !is_missed
}

/// As in `if (blocks > most) blocks = most`. The sizes of a `dim3` are often set one by one.
fn is_overwritten(flow: &Flow<'_, '_>, name: &str, values: &[Expression<'_>]) -> bool {
    let is_tested = |value: &Expression<'_>| {
        let function = flow.items[value.item];
        let ifs = (0..function.len()).filter(|&at| function[at].is("if"));
        ifs.flat_map(|at| argument_lists(function, at).1).flatten().any(|token| token.is(name))
    };
    values.len() > 1 && values.iter().any(is_tested)
}
