//! How the host code computes a launch's geometry from the kernel's arguments, so that checks at other
//! sizes launch what the program would. It is read from tokens, and trusted only where it gives back
//! the geometry that was recorded.

mod assignments;
mod fitted;
mod precondition;
mod resolver;
mod spelling;
mod term;
#[cfg(test)]
mod tests;
mod typical;

use std::collections::BTreeSet;

use warpsmith_syntax::tokens::{self, Token, closing};

use crate::host::Site;
pub use fitted::{FittedLaunch, HostVariable, OtherSize};
pub use precondition::Precondition;
use resolver::{Location, Resolver};
pub use spelling::SpelledLaunch;
use term::{Evaluator, Term};
pub use typical::{Allocation, TypicalLaunch};

/// The grid's three sizes, the block's three, and the bytes of dynamic shared memory.
pub type Geometry = [u32; 7];

/// The size at which a grid that rounds up has a block, and one that rounds down has none.
const TINY_SIZE: i64 = 3;

/// The geometry and arguments of every launch site of one kernel.
#[derive(Debug, Clone, Default)]
pub struct LaunchFormulas(Vec<SiteFormulas>);

/// What the host would do with other arguments.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Followed {
    /// With the values of any arguments past those given.
    Launch(Geometry, Vec<i64>),
    /// A condition around the launch goes the other way.
    Elsewhere,
    /// The grid rounds down, and leaves work undone at these sizes.
    RoundedDown(Geometry, Vec<i64>),
    Unknown,
}

#[derive(Debug, Clone)]
struct SiteFormulas {
    args: Vec<Term>,
    geometry: [Term; 7],
    conditions: Vec<Term>,
}

/// A term over the kernel's arguments.
struct Formula {
    term: Term,
    /// The arguments that it follows, and those that it depends on in some other way.
    follows: BTreeSet<usize>,
    pinned: BTreeSet<usize>,
}

impl LaunchFormulas {
    /// The launches of `kernel` in the last `searched` of `sources`.
    pub fn of<'a>(sources: &[&'a [u8]], searched: usize, kernel: &str) -> Self {
        let lexed: Vec<_> = sources.iter().map(|source| tokens::code(source)).collect();
        let resolver = Resolver::of(&lexed);
        let formulas = |site: Site<'_, 'a>| {
            let location = resolver.location_of(&site)?;
            let conditions = conditions(site.function, site.extent.start).into_iter();
            Some(SiteFormulas {
                conditions: conditions.map(|it| resolver.term(it, location)).collect(),
                ..SiteFormulas::without_conditions(&resolver, &site, location)
            })
        };
        let sites = lexed.iter().rev().take(searched).flat_map(|tokens| {
            let mentions = tokens.iter().filter(|token| token.is(kernel));
            mentions.filter_map(|token| Site::at(tokens, token.start))
        });
        Self(sites.filter_map(formulas).collect())
    }

    #[doc(hidden)]
    pub fn site_count(&self) -> usize {
        self.0.len()
    }

    /// `old` are the arguments of a launch with the `recorded` geometry, and `new` are the first of
    /// them changed. What is no integer is `None`, unless a change to it should count.
    pub fn follow(&self, recorded: Geometry, old: &[Option<i64>], new: &[Option<i64>]) -> Followed {
        agreed(self.0.iter().filter_map(|site| site.follow(recorded, old, new)))
    }
}

/// What all the sites that may have made a launch say.
fn agreed(mut answers: impl Iterator<Item = Followed>) -> Followed {
    let first = answers.next().unwrap_or(Followed::Unknown);
    if answers.all(|other| other == first) { first } else { Followed::Unknown }
}

impl SiteFormulas {
    fn without_conditions<'a>(
        resolver: &Resolver<'_, 'a>,
        site: &Site<'_, 'a>,
        location: Location<'_, 'a>,
    ) -> Self {
        let term = |part: &[Token<'a>]| resolver.term(part, location);
        let [grid, block] = [0, 1].map(|position| term(site.configuration[position]));
        let shared = site.configuration.get(2).map_or(Term::integer(0), |bytes| term(bytes));
        Self {
            args: site.args.iter().map(|arg| term(arg)).collect(),
            geometry: std::array::from_fn(|position| match position {
                0..3 => grid.axis(position),
                3..6 => block.axis(position - 3),
                _ => shared.clone(),
            }),
            conditions: Vec::new(),
        }
    }

    /// `None` if the recorded launch is not from here.
    fn follow(
        &self,
        recorded: Geometry,
        old: &[Option<i64>],
        new: &[Option<i64>],
    ) -> Option<Followed> {
        let given = self.args.get(..new.len())?;
        let appended = self.args[new.len()..].iter().zip(old.get(new.len()..)?);
        let geometry = self.geometry.iter().zip(recorded).enumerate();
        let mut formulas: Vec<(Formula, i64)> = geometry
            .map(|(position, (term, size))| (Formula::of(term, given, position < 3), size.into()))
            .collect();
        for (term, value) in appended {
            let Some(value) = value else { return Some(Followed::Unknown) };
            formulas.push((Formula::of(term, given, true), *value));
        }
        let value = |formula: &Formula, args| Evaluator::new(args).value(&formula.term);
        if formulas
            .iter()
            .any(|(formula, size)| value(formula, old).is_some_and(|v| v.integer() != *size))
        {
            return None;
        }

        let is_changed = |at: &usize| old[*at] != new[*at];
        let flips = |condition: &Term| {
            let formula = Formula::of(condition, given, true);
            let truth = |args| value(&formula, args).map(|value| value.is_true());
            truth(old).zip(truth(new)).is_some_and(|(before, after)| before != after)
        };
        if self.conditions.iter().any(flips) {
            return Some(Followed::Elsewhere);
        }
        let evaluator = Evaluator::new(new);
        let follow = |(formula, size): &(Formula, i64)| {
            if formula.pinned.iter().any(is_changed) {
                None
            } else if formula.follows.iter().any(is_changed) {
                Some(evaluator.value(&formula.term)?.integer())
            } else {
                Some(*size)
            }
        };
        let sizes = formulas.iter().map(follow).collect::<Option<Vec<i64>>>();
        let Some((geometry, appended)) = sizes.and_then(|mut sizes| {
            let appended = sizes.split_off(recorded.len());
            let sizes: Option<Vec<u32>> = sizes.into_iter().map(|s| s.try_into().ok()).collect();
            Some((sizes?.try_into().ok()?, appended))
        }) else {
            return Some(Followed::Unknown);
        };
        let tiny: Vec<_> = (0..new.len())
            .map(|at| if is_changed(&at) { Some(TINY_SIZE) } else { new[at] })
            .collect();
        let rounds_down = formulas[..3]
            .iter()
            .any(|(formula, _)| value(formula, &tiny).is_some_and(|blocks| blocks.integer() == 0));
        Some(if rounds_down && !evaluator.is_exact.get() {
            Followed::RoundedDown(geometry, appended)
        } else {
            Followed::Launch(geometry, appended)
        })
    }
}

impl Formula {
    /// Device code may count on a macro or constant too, so only a grid follows one that is passed.
    fn of(term: &Term, args: &[Term], follows_constants: bool) -> Self {
        let mut formula =
            Self { term: Term::Unknown, follows: BTreeSet::new(), pinned: BTreeSet::new() };
        formula.term = formula.bind(term, args, follows_constants);
        formula
    }

    fn bind(&mut self, term: &Term, args: &[Term], follows_constants: bool) -> Term {
        let passed = term.passed_as(args);
        if matches!(term, Term::Named { .. }) && passed.is_empty() {
            // An argument that is computed from this name cannot change while the name stays.
            self.pinned
                .extend((0..args.len()).filter(|&at| args[at].any(&mut |t| term.is_same(t))));
        }
        match term {
            Term::Named { is_fixed: true, .. } if !follows_constants => self.pinned.extend(&passed),
            _ if !passed.is_empty() => {
                self.follows.extend(&passed);
                return Term::Argument(passed);
            }
            _ => {}
        }
        let mut parts = term.parts().iter().map(|part| self.bind(part, args, follows_constants));
        match term {
            Term::Named { .. } => parts.next().unwrap_or(Term::Unknown),
            Term::Apply(operation, _) => Term::Apply(*operation, parts.collect()),
            Term::Dim3(_) => Term::Dim3(parts.collect()),
            Term::Field(_, field) => {
                Term::Field(Box::new(parts.next().unwrap_or(Term::Unknown)), field.clone())
            }
            Term::Opaque(_) => Term::Opaque(parts.collect()),
            Term::Unknown => {
                self.pinned.extend(0..args.len());
                Term::Unknown
            }
            Term::Value(_) | Term::Argument(_) => term.clone(),
        }
    }
}

/// The conditions that decide whether the token at `site` is reached: of each `assert` before it, and
/// of each `if` that holds it, has it in its `else`, or leaves.
fn conditions<'t, 'a>(function: &'t [Token<'a>], site: usize) -> Vec<&'t [Token<'a>]> {
    let statement_end = |start: usize| match function.get(start)? {
        brace if brace.is("{") => closing(function, start),
        _ => (start..function.len()).find(|&at| function[at].is(";")),
    };
    let condition = |at: usize| {
        let close = closing(function, at + 1)?;
        let decides = || {
            let mut end = statement_end(close + 1)?;
            let leaves =
                function[close..end].iter().any(|token| token.is_any(&["return", "exit", "throw"]));
            while function.get(end + 1).is_some_and(|token| token.is("else")) {
                let is_chain = function.get(end + 2)?.is("if");
                end = statement_end(if is_chain {
                    closing(function, end + 3)? + 1
                } else {
                    end + 2
                })?;
            }
            Some(leaves || site < end)
        };
        (function[at].is("assert") || decides()?).then_some(function.get(at + 2..close)?)
    };
    let heads = (0..site).filter(|&at| function[at].is_any(&["if", "assert"]));
    heads.filter_map(condition).filter(|tokens| !tokens.is_empty()).collect()
}
