//! One launch as `main` would most likely make it, for a draft of a spec. Where the resolver would
//! give up, this takes the likely value, and lists that as a guess.

use warpsmith_syntax::tokens::{self, Token, closing, one_line, split_list};
use warpsmith_syntax::{Operation, Value};

use super::resolver::{Location, Resolver};
use super::spelling::spell;
use super::term::{Evaluator, Term};
use super::{Formula, SiteFormulas, SpelledLaunch};
use crate::host::Site;
use crate::source::items::function_name;

const MOST_CALLS_FOLLOWED: usize = 16;

#[doc(hidden)]
#[derive(Debug, Clone)]
pub struct TypicalLaunch {
    pub spelled: SpelledLaunch,
    /// Each a number if it comes to one, and otherwise as written.
    pub template_args: Vec<String>,
    /// These two are for each parameter.
    pub numbers: Vec<Option<f64>>,
    pub allocations: Vec<Option<Allocation>>,
    pub guesses: Vec<String>,
}

/// The size of the buffer that a pointer argument starts, over the kernel's integer parameters.
#[doc(hidden)]
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Allocation {
    Bytes(String),
    /// Of a type whose size is not known here.
    Elements(String),
}

impl TypicalLaunch {
    /// The first of the launches of `kernel` that say most. `names` holds those of the integer
    /// parameters. A macro gets its first definition in `sources`.
    pub fn of(sources: &[&[u8]], kernel: &str, names: &[Option<&str>]) -> Option<Self> {
        let lexed: Vec<_> = sources.iter().map(|source| tokens::code(source)).collect();
        let resolver = Resolver::guessing(&lexed);
        let sites = lexed.iter().flat_map(|tokens| {
            let mentions = tokens.iter().filter(|token| token.is(kernel));
            mentions.filter_map(|token| Site::at(tokens, token.start))
        });
        let sites = sites.filter(|site| site.args.len() == names.len());
        let launches: Vec<Self> = sites.filter_map(|it| Self::at(&resolver, &it, names)).collect();
        launches.into_iter().rev().max_by_key(|it| it.spelled.geometry.iter().flatten().count())
    }

    fn at<'a>(
        resolver: &Resolver<'_, 'a>,
        site: &Site<'_, 'a>,
        names: &[Option<&str>],
    ) -> Option<Self> {
        let location = resolver.location_of(site)?;
        let formulas = SiteFormulas::without_conditions(resolver, site, location);
        let text =
            |term: &Term| Some(spell(&Formula::of(term, &formulas.args, true).term, names)?.0);
        let allocation = |pointer: &&[Token<'a>]| {
            let (size, location) = resolver.allocated_size(pointer, location)?;
            match text(&resolver.term(size, location)) {
                Some(bytes) => Some(Allocation::Bytes(bytes)),
                None => {
                    text(&resolver.term(without_sizeof(size)?, location)).map(Allocation::Elements)
                }
            }
        };
        let template_arg = |written: &&[Token<'a>]| {
            let is_flag = written.iter().any(|token| token.is_any(&["true", "false"]));
            let value = constant(&resolver.term(written, location)).filter(|_| !is_flag);
            value.map_or_else(|| one_line(written), |value| value.integer().to_string())
        };
        let number = |arg: &Term| match constant(arg)? {
            Value::Float(value) => Some(value),
            whole => Some(whole.integer() as f64),
        };
        let mut spelled = formulas.spelled(names);
        for equation in asserted_equations(&site.function[..site.extent.start]) {
            let sides = equation
                .map(|side| Formula::of(&resolver.term(side, location), &formulas.args, true));
            solve(&mut spelled.args, &sides, names);
        }
        Some(Self {
            spelled,
            template_args: site.template_args.iter().map(template_arg).collect(),
            numbers: formulas.args.iter().map(number).collect(),
            allocations: site.args.iter().map(allocation).collect(),
            guesses: resolver.take_guesses(),
        })
    }
}

impl<'t, 'a> Resolver<'t, 'a> {
    /// The call to follow out of the function `own`: one in `main` if there is, and else the first.
    /// Gives its item, its token and its arguments.
    pub(super) fn typical_call(&self, own: usize) -> Option<(usize, usize, Vec<&'t [Token<'a>]>)> {
        let name = function_name(self.items[own])?;
        let mut calls = Vec::new();
        for (item, at) in self.mentions_in_bodies(name).filter(|(item, _)| *item != own) {
            let caller = self.items[item];
            calls.extend(arguments_after(caller, at).map(|arguments| (item, at, arguments)));
        }
        let in_main = calls.iter().position(|it| function_name(self.items[it.0]) == Some("main"));
        calls.into_iter().nth(in_main.unwrap_or(0))
    }

    /// The middle one of `{128, 256, 512}`, for `sizes[i]`.
    pub(super) fn listed_value(
        &self,
        tokens: &[Token<'a>],
        location: Location<'_, 'a>,
    ) -> Option<Term> {
        let [array, open, index @ .., _] = tokens else { return None };
        if !self.is_guessing() || !open.is("[") || closing(tokens, 1) != Some(tokens.len() - 1) {
            return None;
        }
        let outside_functions = self.items.iter().filter(|item| function_name(item).is_none());
        let mut scopes = [&self.items[location.item]].into_iter().chain(outside_functions);
        let values = scopes.find_map(|scope| initializer_list(scope, array.text))?;
        if values.iter().flat_map(|value| value.iter()).any(|token| token.is("[")) {
            return None;
        }
        if let [position] = index
            && let Ok(position) = position.text.parse::<usize>()
        {
            return Some(self.term(values.get(position)?, location));
        }
        let middle = values.get(values.len() / 2)?;
        self.guess(format!("of the values in `{}`, {} is taken", array.text, one_line(middle)));
        Some(self.term(middle, location))
    }

    /// A variable that changes, as in a loop over sizes, is taken as it starts, unless that is at 0.
    pub(super) fn first_value(&self, name: &str, first: Option<Term>) -> Option<Term> {
        let first = first.filter(|_| self.is_guessing())?;
        let value = constant(&first).filter(|value| value.is_true())?;
        self.guess(format!("`{name}` keeps its first value, {value}"));
        Some(first)
    }

    /// Nearly every project has such a helper, often in a header that is absent here.
    pub(super) fn division_by_name(&self, name: &str, operands: &[Term]) -> Option<Term> {
        let letters = name.to_lowercase().replace('_', "");
        let rounds_up = letters == "cdiv"
            || letters.contains("div") && (letters.contains("ceil") || letters.contains("up"));
        let [dividend, divisor] = operands else { return None };
        if !self.is_guessing() || !rounds_up {
            return None;
        }
        self.guess(format!("`{name}` divides and rounds up, as its name suggests"));
        let sum = Term::Apply(Operation::Add, vec![self.copy(dividend), self.copy(divisor)]);
        let raised = Term::Apply(Operation::Subtract, vec![sum, Term::integer(1)]);
        Some(Term::Apply(Operation::Divide, vec![raised, self.copy(divisor)]))
    }

    /// The size in the `cudaMalloc` that `pointer` comes from, through the calls that pass it on.
    fn allocated_size<'s>(
        &self,
        mut pointer: &'t [Token<'a>],
        mut location: Location<'s, 'a>,
    ) -> Option<(&'t [Token<'a>], Location<'s, 'a>)> {
        for _ in 0..MOST_CALLS_FOLLOWED {
            let name = variable_in(pointer)?;
            let function = self.items[location.item];
            if let Some((at, size)) = allocation_in(function, name) {
                return Some((size, location.moved(location.item, at)));
            }
            let head = function.iter().take_while(|token| !token.is("{"));
            let Some(declared) = head.into_iter().position(|token| token.is(name)) else {
                return self.global_allocation(name, location);
            };
            (pointer, location) = self.passed(declared, location)?;
        }
        None
    }

    fn global_allocation<'s>(
        &self,
        name: &str,
        location: Location<'s, 'a>,
    ) -> Option<(&'t [Token<'a>], Location<'s, 'a>)> {
        self.definitions(name).first()?;
        self.items.iter().enumerate().find_map(|(item, function)| {
            let (at, size) = allocation_in(function, name)?;
            Some((size, location.moved(item, at)))
        })
    }
}

/// The two sides of each `a == b` in an `assert`, `TORCH_CHECK` or the like.
fn asserted_equations<'t, 'a>(code: &'t [Token<'a>]) -> Vec<[&'t [Token<'a>]; 2]> {
    let is_assertion = |at: &usize| {
        let name = code[*at].text.to_lowercase();
        name.contains("assert") || name.ends_with("_check")
    };
    let tests = (0..code.len())
        .filter(is_assertion)
        .filter_map(|at| arguments_after(code, at)?.first().copied());
    let parts = tests
        .filter(|test| !test.iter().any(|it| it.is("||")))
        .flat_map(|test| test.split(|it| it.is("&&")));
    parts.filter_map(|part| Vec::from_iter(part.split(|it| it.is("=="))).try_into().ok()).collect()
}

/// If one side of an equation is an argument that nothing else gives, the other side does.
fn solve(args: &mut [Option<String>], sides: &[Formula; 2], names: &[Option<&str>]) {
    for (own, other) in [(&sides[0], &sides[1]), (&sides[1], &sides[0])] {
        let is_free = |at: &usize| args[*at].as_ref().is_none_or(|it| it.parse::<i64>().is_ok());
        if let Term::Argument(positions) = &own.term
            && let [at] = positions[..]
            && args[at].is_none()
            && !other.follows.contains(&at)
            && other.follows.iter().all(is_free)
            && let Some((text, _)) = spell(&other.term, names)
        {
            args[at] = Some(text);
            return;
        }
    }
}

fn constant(term: &Term) -> Option<Value> {
    Evaluator::new(&[]).value(term)
}

/// Of `f(a, b)` or `f<T>(a, b)`, or of `benchmark(10, f, a, b)`, where `f` is at `name`.
fn arguments_after<'t, 'a>(tokens: &'t [Token<'a>], name: usize) -> Option<Vec<&'t [Token<'a>]>> {
    let next = tokens.get(name + 1)?;
    let (start, end) = if next.is(",") {
        let is_around = |&open: &usize| {
            tokens[open].is("(") && closing(tokens, open).is_some_and(|close| close > name)
        };
        (name + 1, closing(tokens, (0..name).rev().find(is_around)?)?)
    } else if next.is_any(&["(", "<"]) {
        let open = (name..tokens.len()).find(|&at| tokens[at].is("("))?;
        (open, closing(tokens, open)?)
    } else {
        return None;
    };
    Some(split_list(tokens.get(start + 1..end)?, false))
}

fn initializer_list<'t, 'a>(scope: &'t [Token<'a>], name: &str) -> Option<Vec<&'t [Token<'a>]>> {
    let list_after = |at: usize| {
        let mut next = at + 1;
        if scope.get(next)?.is("[") {
            next = closing(scope, next)? + 1;
        }
        next += usize::from(scope.get(next)?.is("="));
        let list = scope.get(next + 1..closing(scope, next)?).filter(|_| scope[next].is("{"))?;
        Some(split_list(list, false))
    };
    (0..scope.len()).filter(|&at| scope[at].is(name)).find_map(list_after)
}

/// The one variable in `p`, `(float4*)p` or `reinterpret_cast<float4*>(p)`.
fn variable_in<'a>(tokens: &[Token<'a>]) -> Option<&'a str> {
    match tokens {
        [name] => name.is_word().then_some(name.text),
        [open, .., close, name] if open.is("(") && close.is(")") => variable_in(&[*name]),
        [cast, .., open, name, _] if cast.text.ends_with("_cast") && open.is("(") => {
            variable_in(&[*name])
        }
        _ => None,
    }
}

/// Where a call such as `cudaMalloc((void**)&name, size)` stands, and its size.
fn allocation_in<'t, 'a>(
    function: &'t [Token<'a>],
    name: &str,
) -> Option<(usize, &'t [Token<'a>])> {
    let calls = (0..function.len())
        .filter(|&at| function[at].is_any(&["cudaMalloc", "cudaMallocManaged", "cudaMallocAsync"]));
    calls.into_iter().find_map(|at| {
        let arguments = arguments_after(function, at)?;
        let names_it = arguments.first()?.windows(2).any(|it| it[0].is("&") && it[1].is(name));
        Some((at, *arguments.get(1).filter(|_| names_it)?))
    })
}

/// `count`, from `count * sizeof(T)` or `sizeof(T) * count`.
fn without_sizeof<'t, 'a>(size: &'t [Token<'a>]) -> Option<&'t [Token<'a>]> {
    let at = size.iter().position(|token| token.is("sizeof"))?;
    match (&size[..at], size.get(closing(size, at + 1)? + 1..)?) {
        ([count @ .., times], []) | ([], [times, count @ ..]) if times.is("*") => Some(count),
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    const PROGRAM: &str = "
        void forward(float* out, floatX* in, int B, int T, int C, int threads) {
            const int N = B * T * C;
            k<4><<<ceil_div(N, threads), threads>>>(out, (float*)in, B, T, C, 1e-5f);
        }
        int main(int argc, char** argv) {
            int B = 8, T = 1024;
            int C = argc > 1 ? atoi(argv[1]) : 768;
            float* d_out; floatX* d_in;
            check(cudaMalloc(&d_out, B * T * C * sizeof(float)));
            cudaMalloc((void**)&d_in, sizeof(floatX) * C);
            int sizes[] = {64, 128, 256};
            for (int j = 0; j < 3; j++) time(10, forward, d_out, d_in, B, T, C, sizes[j]);
        }";
    const NAMES: [Option<&str>; 6] = [None, None, Some("B"), Some("T"), Some("C"), None];

    #[test]
    fn follows_a_wrapper_up_to_main() {
        let launch = TypicalLaunch::of(&[PROGRAM.as_bytes()], "k", &NAMES).unwrap();
        let geometry = launch.spelled.geometry.map(Option::unwrap);
        assert_eq!(geometry[..4], ["(B * T * C + 128 - 1) / 128", "1", "1", "128"]);
        assert_eq!(launch.numbers[2..5], [Some(8.0), Some(1024.0), Some(768.0)]);
        assert_eq!(launch.allocations[0], Some(Allocation::Bytes("B * T * C * 4".into())));
        assert_eq!(launch.allocations[1], Some(Allocation::Elements("C".into())));
        assert_eq!(launch.template_args, ["4"]);
        assert_eq!(launch.guesses.len(), 2, "{:?}", launch.guesses);
    }

    #[test]
    fn an_assertion_gives_one_size_from_the_others() {
        let program = "void run(int B, int C, int H, int T) {
            assert(B > 0 && H * 64 == C);
            TORCH_CHECK(T == 2 || T == 4, \"two or four\");
            k<<<B * H, 64>>>(B, C, H, T);
        }";
        let names = ["B", "C", "H", "T"].map(Some);
        let launch = TypicalLaunch::of(&[program.as_bytes()], "k", &names).unwrap();
        assert_eq!(launch.spelled.args, [None, Some("H * 64".into()), None, None]);
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn damaged_host_code_is_read_to_an_end(
            at in 0..PROGRAM.len(), length in 0..12usize, put in r"[(){}\[\],;&*]{0,2}"
        ) {
            let mut source = PROGRAM.to_owned();
            source.replace_range(at..(at + length).min(PROGRAM.len()), &put);
            let launch = TypicalLaunch::of(&[source.as_bytes()], "k", &NAMES);
            prop_assert!(launch.is_none_or(|it| it.allocations.len() == NAMES.len()));
        }
    }
}
