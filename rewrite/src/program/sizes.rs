//! Tells the constants that are a problem's sizes from those that tune its kernel.

use std::collections::{BTreeSet, HashSet};

use warpsmith_syntax::tokens::{self, Token, closing, depth_change};

use super::constants::{ActiveMacro, Constants};
use super::flow::{Expression, Flow, argument_lists, is_choice, lex, names_in};
use crate::source::items::function_name;
use crate::{Files, KernelSource, definitions_used_by};

/// Smaller constants are more often radii, channel counts or flags.
const SMALLEST_SIZE: i64 = 16;

#[derive(Debug, Clone, Default)]
#[non_exhaustive]
pub struct SizeConstants {
    pub all: Vec<SizeConstant>,
    /// The other macros of the kernel that `-D` can set, each with its value.
    pub settings: Vec<(String, i64)>,
    /// Whether the kernel's grid falls short where a size is no multiple of the block.
    pub grid_rounds_down: bool,
}

/// A macro or constant that sizes an allocation or a grid, and is no block's or tile's size.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct SizeConstant {
    pub name: String,
    pub value: i64,
    /// Whether the kernel is compiled with it.
    pub is_in_kernel: bool,
    /// Whether its definition gives way to `-D`.
    pub is_overridable: bool,
}

impl SizeConstants {
    pub fn of(files: &Files, kernel: &KernelSource, active: ActiveMacro<'_>) -> Self {
        let lexed = lex(files);
        let flow = Flow::of(&lexed);
        let constants = Constants::of(&flow, active);
        let own = Launches::of(&flow, [&*kernel.name]);
        let kernels = KernelSource::all(files);
        let every = Launches::of(&flow, kernels.iter().map(|it| &*it.name));

        let device_code = device_code(files, kernel);
        let mut in_body: HashSet<&str> =
            tokens::words(&tokens::code(device_code.as_bytes())).collect();
        in_body.retain(|word| kernel.parameters.iter().all(|it| it.name != *word));
        let in_template = names_in(&flow.behind(own.template_args.clone()));
        let is_in_kernel = |name: &str| {
            let is_global = constants.definitions.iter().any(|it| it.name == name && !it.is_local);
            is_global && in_body.contains(name) || in_template.contains(name)
        };

        let allocated = flow.behind(allocations(&flow));
        let [in_own, in_every] = [&own, &every].map(|launches| launches.sizes(&flow, &allocated));
        let names: BTreeSet<&str> = constants.definitions.iter().map(|it| &*it.name).collect();
        let is_overridable =
            |name: &str| lexed.iter().flatten().any(|token| tests_macro(token, name));
        let open = names.iter().filter(|name| is_in_kernel(name) && is_overridable(name));
        let mut settings: Vec<(String, i64)> =
            open.filter_map(|&name| Some((name.to_owned(), constants.value(name)?))).collect();
        let sizes: Vec<&str> = names
            .into_iter()
            .filter(|name| if is_in_kernel(name) { &in_own } else { &in_every }.contains(name))
            .collect();
        if !sizes.iter().any(|name| is_in_kernel(name)) {
            return Self { settings, ..Self::default() };
        }
        let value_of = |name: &str| constants.value(name).filter(|&value| value >= SMALLEST_SIZE);
        let valued: Vec<(&str, i64)> =
            sizes.iter().filter_map(|&name| Some((name, value_of(name)?))).collect();
        // `CELLS` in `#define CELLS (N * N)` follows by itself.
        let is_derived = |name: &str| {
            let text = constants.text(name).unwrap_or_default();
            let parts = tokens::code(text.as_bytes());
            tokens::words(&parts).any(|word| valued.iter().any(|(size, _)| *size == word))
        };
        let all = valued.iter().filter(|(name, _)| !is_derived(name)).map(|&(name, value)| {
            SizeConstant {
                name: name.to_owned(),
                value,
                is_in_kernel: is_in_kernel(name),
                is_overridable: is_overridable(name),
            }
        });
        let holds_size = |expression: Expression<'_>| {
            let behind = flow.behind(vec![expression]);
            names_in(&behind).iter().any(|name| valued.iter().any(|(size, _)| size == name))
        };
        let grids = flow.behind(own.grids.clone());
        let grid_rounds_down = grids.iter().flat_map(rounded_down).any(holds_size);
        settings.retain(|(name, _)| valued.iter().all(|(size, _)| size != name));
        Self { all: all.collect(), settings, grid_rounds_down }
    }
}

/// The tokens of a kernel, of what it uses, and of all that decides its launches.
pub fn kernel_and_launch_tokens(files: &Files, kernel: &KernelSource) -> Vec<String> {
    let lexed = lex(files);
    let flow = Flow::of(&lexed);
    let sites = flow.launches(&kernel.name).into_iter();
    let sites = sites.map(|(_, item, site)| Expression::new(item, &site.function[site.extent]));
    let (launches, device_code) = (flow.behind(sites.collect()), device_code(files, kernel));
    let device_tokens = tokens::code(device_code.as_bytes());
    let all = device_tokens.iter().chain(launches.iter().flat_map(|it| &it.tokens));
    all.map(|token| token.text.to_owned()).collect()
}

fn device_code(files: &Files, kernel: &KernelSource) -> String {
    format!("{}\n{}", definitions_used_by(files, kernel, usize::MAX), kernel.text)
}

#[derive(Default)]
struct Launches<'a> {
    grids: Vec<Expression<'a>>,
    blocks: Vec<Expression<'a>>,
    template_args: Vec<Expression<'a>>,
}

impl<'a> Launches<'a> {
    fn of<'k>(flow: &Flow<'_, 'a>, kernels: impl IntoIterator<Item = &'k str>) -> Self {
        let mut launches = Self::default();
        for (_, item, site) in kernels.into_iter().flat_map(|kernel| flow.launches(kernel)) {
            launches.grids.push(Expression::new(item, site.configuration[0]));
            launches.blocks.push(Expression::new(item, site.configuration[1]));
            let template_args = site.template_args.iter().map(|arg| Expression::new(item, arg));
            launches.template_args.extend(template_args);
        }
        launches
    }

    /// The names behind these grids and what is `allocated`, but for blocks and divisors.
    fn sizes(&self, flow: &Flow<'_, 'a>, allocated: &[Expression<'a>]) -> HashSet<&'a str> {
        let grids = flow.behind(self.grids.clone());
        let mut tuning: Vec<_> =
            grids.iter().flat_map(divisors).chain(self.blocks.clone()).collect();
        // `min(N, 256)` threads do not make N a block's size.
        tuning.retain(|it| !is_choice(&it.tokens));
        let tuning =
            flow.behind_where(tuning, |_, values| values.iter().all(|it| !is_choice(&it.tokens)));
        let sizing = &names_in(&grids) | &names_in(allocated);
        &sizing - &names_in(&tuning)
    }
}

/// The arguments of allocations and containers, and the bounds of device arrays.
fn allocations<'a>(flow: &Flow<'_, 'a>) -> Vec<Expression<'a>> {
    let mut found = Vec::new();
    for (position, item) in flow.items.iter().enumerate() {
        let has = |words: &[&str]| item.iter().any(|token| token.is_any(words));
        if function_name(item).is_none() && has(&["__device__", "__managed__"]) {
            found.push(Expression::new(position, item));
        }
        for (at, token) in item.iter().enumerate().skip(1).filter(|(_, token)| token.is_word()) {
            let name = token.text.to_lowercase();
            let is_container = item[at - 1].is(">") && !has(&["__global__", "__device__"]);
            if name.contains("alloc") || name.contains("memcpy") || is_container {
                let (_, args) = argument_lists(item, at);
                found.extend(args.into_iter().map(|arg| Expression::new(position, arg)));
            }
        }
    }
    found
}

/// The position of each `/` and `>>`, and of the operand after it.
fn divisions(tokens: &[Token<'_>]) -> Vec<(usize, usize)> {
    let division = |at: usize| match &tokens[at..] {
        [slash, _, ..] if slash.is("/") => Some((at, at + 1)),
        [first, second, _, ..] if first.is(">") && second.is(">") => Some((at, at + 2)),
        _ => None,
    };
    (0..tokens.len()).filter_map(division).collect()
}

/// Where the operand at `start` ends, with its casts, fields and calls.
fn operand_end(tokens: &[Token<'_>], start: usize) -> usize {
    let mut end = start;
    while let Some(token) = tokens.get(end)
        && (token.kind != tokens::Kind::Punctuation || token.is_any(&["(", ".", "::"]))
    {
        end = closing(tokens, end).map_or(tokens.len(), |close| close + 1);
    }
    end
}

/// With the second arguments of helpers such as `ceil_div`.
fn divisors<'a>(expression: &Expression<'a>) -> Vec<Expression<'a>> {
    let tokens = &expression.tokens;
    let mut divisors: Vec<&[Token<'a>]> = Vec::new();
    for (_, start) in divisions(tokens) {
        divisors.push(&tokens[start..operand_end(tokens, start)]);
    }
    for (at, token) in tokens.iter().enumerate() {
        let name = token.text.to_lowercase();
        if ["div", "ceil", "round", "blocks"].iter().any(|part| name.contains(part)) {
            divisors.extend(argument_lists(tokens, at).1.get(1));
        }
    }
    divisors.into_iter().map(|divisor| Expression::new(expression.item, divisor)).collect()
}

/// What is divided with no care for the remainder.
fn rounded_down<'a>(expression: &Expression<'a>) -> Vec<Expression<'a>> {
    let tokens = &expression.tokens;
    let dividend = |(at, divisor): (usize, usize)| {
        let mut depth = 0;
        let boundary = tokens[..at].iter().rposition(|token| {
            depth += depth_change(token);
            depth > 0 || depth == 0 && token.is_any(&[",", "+", "-", "?", ":"])
        });
        let dividend = &tokens[boundary.map_or(0, |boundary| boundary + 1)..at];
        let is_in_ceil = (0..at).any(|call| {
            tokens[call].is_any(&["ceil", "ceilf"]) && closing(tokens, call + 1) > Some(at)
        });
        let adds_one = match &tokens[operand_end(tokens, divisor)..] {
            [plus, one, ..] if plus.is("+") && one.is("1") => true,
            _ => boundary.is_some_and(|boundary| tokens[boundary].is("+")),
        };
        let is_padded = dividend.iter().any(|token| token.is("+"));
        let has_remainder = tokens.iter().any(|token| token.is("%"));
        (!is_in_ceil && !adds_one && !is_padded && !has_remainder)
            .then(|| Expression::new(expression.item, dividend))
    };
    divisions(tokens).into_iter().filter_map(dividend).collect()
}

/// `#ifndef NAME`, `#ifdef NAME` or `defined(NAME)`.
fn tests_macro(token: &Token<'_>, name: &str) -> bool {
    let mut parts = token.directive_parts();
    parts.retain(Token::is_word);
    parts.windows(2).any(|it| it[0].is_any(&["ifndef", "ifdef", "defined"]) && it[1].is(name))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn sizes(definitions: &str, host: &str) -> (Vec<String>, bool) {
        let source = format!(
            "{definitions}\n__global__ void k(float* x) {{ __shared__ float s[TILE]; x[N] = s[0]; }}\n\
             float* make(int count) {{ float* p; cudaMalloc(&p, count * 4); return p; }}\n\
             int main() {{ {host} }}"
        );
        let files = Files::from([("/k.cu".into(), source.into())]);
        let kernel = KernelSource::find(&files, "k", None).unwrap();
        let found = SizeConstants::of(&files, &kernel, &|_| None);
        let shown = found.all.iter().map(|it| format!("{} = {}", it.name, it.value));
        (shown.collect(), found.grid_rounds_down)
    }

    #[test]
    fn a_tile_is_no_size_and_a_grid_may_round_down() {
        let definitions = "#define TILE 32\nconstexpr int N = 1 << 10;";
        for (grid, rounds_down) in [
            ("(N + TILE - 1) / TILE", false),
            ("ceil((float)N / TILE)", false),
            ("div_up(N, TILE)", false),
            ("1 + (N - 1) / TILE", false),
            ("N / TILE", true),
            ("ceil((float)N) / (float)TILE", true),
        ] {
            let host = format!("dim3 grid({grid}); k<<<grid, 64>>>(make(N));");
            assert_eq!(sizes(definitions, &host), (vec!["N = 1024".into()], rounds_down), "{grid}");
        }
    }

    #[test]
    fn a_derived_size_follows_its_source() {
        let definitions = "#define TILE 32\n#define SIDE 64\n#define N (SIDE * SIDE)";
        assert_eq!(sizes(definitions, "k<<<4, TILE>>>(make(N));").0, ["SIDE = 64"]);
    }
}
