//! A launch site fitted to one recorded launch: the sizes that the host has beside the kernel's
//! arguments, and the arguments that it computes from others.

use super::term::{Evaluator, Term};
use super::{Followed, Formula, Geometry, LaunchFormulas, SiteFormulas, agreed};

/// With more variables of unknown value, a fit would be chance.
const MOST_UNKNOWNS: usize = 3;
const MOST_GUESSES: usize = 24;

/// A variable by position, and the values that it may have had.
type Choices = (usize, Vec<i64>);

#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct FittedLaunch {
    /// Those that may have made the launch.
    sites: Vec<FittedSite>,
    recorded: Geometry,
    /// The recorded arguments. The first `given` are the caller's to change, and the rest follow.
    old: Vec<Option<i64>>,
    given: usize,
}

/// A variable that sizes a launch, and that the kernel does not get as an argument.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct HostVariable {
    pub name: String,
    pub value: i64,
    /// A macro or a constant.
    pub is_fixed: bool,
    /// Whether the program's input may decide it.
    pub is_input: bool,
    pub is_in_block: bool,
}

/// A size that is no argument. With no name, it stands for the variables that had its old value.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct OtherSize {
    name: Option<String>,
    field: String,
    old: i64,
    new: i64,
}

#[derive(Debug, Clone)]
struct FittedSite {
    site: SiteFormulas,
    variables: Vec<(Term, HostVariable)>,
}

impl OtherSize {
    pub fn new(name: Option<String>, old: i64, new: i64) -> Self {
        Self { name, field: String::new(), old, new }
    }

    /// Tells it from other fields that held the same value.
    pub fn in_field(self, field: &str) -> Self {
        Self { field: field.to_owned(), ..self }
    }
}

impl LaunchFormulas {
    /// `other_sizes` are integers that the kernel finds in structs and in memory.
    #[doc(hidden)]
    pub fn fitted(
        &self,
        recorded: Geometry,
        old: &[Option<i64>],
        given: usize,
        other_sizes: &[i64],
    ) -> FittedLaunch {
        let unchanged = &old[..given];
        let mut sites: Vec<&SiteFormulas> =
            self.0.iter().filter(|site| site.follow(recorded, old, unchanged).is_some()).collect();
        if sites.iter().any(|site| site.may_pass(old)) {
            sites.retain(|site| site.may_pass(old));
        }
        let guesses = guesses(recorded, unchanged, other_sizes);
        let fit = |site: &SiteFormulas| FittedSite {
            variables: site.fit_variables(recorded, old, given, &guesses),
            site: site.clone(),
        };
        FittedLaunch {
            sites: sites.into_iter().map(fit).collect(),
            recorded,
            old: old.to_vec(),
            given,
        }
    }
}

impl FittedLaunch {
    pub fn variables(&self) -> Vec<HostVariable> {
        let all = self.sites.iter().take(1).flat_map(|site| &site.variables);
        all.map(|(_, variable)| variable.clone()).collect()
    }

    /// The arguments that [`Self::follow`] sets from the others.
    pub fn computed_arguments(&self) -> Vec<usize> {
        let Some(site) = self.sites.first() else { return Vec::new() };
        let (terms, values) = site.with_variables(&self.old[..self.given]);
        let is_computed = |&at: &usize| {
            let value =
                derivation(&terms, at).and_then(|it| Evaluator::new(&values).value(&it.term));
            value.is_some_and(|value| Some(value.integer()) == self.old[at])
        };
        (0..self.given).filter(is_computed).collect()
    }

    /// The arguments that the host ties to each other in a way that cannot be followed.
    pub fn coupled_arguments(&self) -> Vec<usize> {
        let Some(site) = self.sites.first() else { return Vec::new() };
        let (terms, computed) = (&site.site.args[..self.given], self.computed_arguments());
        let mut coupled = Vec::new();
        for at in (0..self.given).filter(|at| self.old[*at].is_some() && !computed.contains(at)) {
            let sources = derivation(terms, at).map(|formula| formula.follows).unwrap_or_default();
            // What is read from a buffer, as a count of entries is, goes with the data.
            if !sources.is_empty() && sources.iter().all(|&source| self.old[source].is_some()) {
                coupled.extend(sources.into_iter().chain([at]));
            }
        }
        coupled.sort_unstable();
        coupled.dedup();
        coupled
    }

    /// The macros and constants that this argument only repeats.
    pub fn constants_passed_as(&self, argument: usize) -> Vec<String> {
        let terms = self.sites.iter().filter_map(|fitted| fitted.site.args.get(argument));
        let aliases = terms.flat_map(|term| std::iter::successors(Some(term), |it| it.source()));
        aliases
            .filter(|it| matches!(it, Term::Named { is_fixed: true, .. }))
            .filter_map(name_of)
            .collect()
    }

    /// Whether the program's input may decide this argument.
    pub fn is_input(&self, argument: usize) -> bool {
        self.sites.iter().any(|fitted| fitted.site.args.get(argument).is_some_and(Term::is_input))
    }

    /// What the host launches with these arguments and other sizes. It corrects the computed arguments.
    pub fn follow(&self, new: &mut [Option<i64>], others: &[OtherSize]) -> Followed {
        if let Some(site) = self.sites.first() {
            let (terms, _) = site.with_variables(new);
            let computed = self.computed_arguments();
            // One may be computed from another.
            for &at in computed.iter().cycle().take(computed.len().pow(2)) {
                let changed = site.variables.iter().map(|(_, variable)| {
                    Some(variable.among(others).map_or(variable.value, |other| other.new))
                });
                let values: Vec<_> = new.iter().copied().chain(changed).collect();
                let value =
                    derivation(&terms, at).and_then(|it| Evaluator::new(&values).value(&it.term));
                let Some(value) = value else { return Followed::Elsewhere };
                new[at] = Some(value.integer());
            }
        }
        agreed(self.sites.iter().map(|site| self.follow_site(site, new, others)))
    }

    fn follow_site(
        &self,
        fitted: &FittedSite,
        new: &[Option<i64>],
        others: &[OtherSize],
    ) -> Followed {
        let is_absent = |name: &String| fitted.variables.iter().all(|(_, it)| it.name != *name);
        if others.iter().any(|it| it.old != it.new && it.name.as_ref().is_some_and(is_absent)) {
            return Followed::Unknown;
        }
        // Each variable that changes stands as one more argument.
        let (mut site, mut old, mut new) = (fitted.site.clone(), self.old.clone(), new.to_vec());
        for (term, variable) in &fitted.variables {
            if let Some(other) = variable.among(others) {
                site.args.insert(new.len(), term.clone());
                old.insert(new.len(), Some(other.old));
                new.push(Some(other.new));
            }
        }
        site.follow(self.recorded, &old, &new).unwrap_or(Followed::Unknown)
    }
}

impl HostVariable {
    fn among<'a>(&self, others: &'a [OtherSize]) -> Option<&'a OtherSize> {
        let matching = others.iter().filter(|other| match &other.name {
            Some(name) => *name == self.name,
            None => other.old == self.value && !self.is_in_block,
        });
        matching.min_by_key(|other| self.name.rsplit('.').next() != Some(&other.field))
    }
}

impl FittedSite {
    /// The terms and values of `args`, and then of the variables.
    fn with_variables(&self, args: &[Option<i64>]) -> (Vec<Term>, Vec<Option<i64>>) {
        let own = self.site.args.iter().cloned().zip(args.iter().copied());
        own.chain(self.variables.iter().map(|(term, it)| (term.clone(), Some(it.value)))).unzip()
    }
}

impl SiteFormulas {
    /// False if it passes another number than was recorded.
    fn may_pass(&self, old: &[Option<i64>]) -> bool {
        self.args.iter().zip(old).all(|(term, old)| {
            let value = Evaluator::new(&[]).value(term);
            value.zip(*old).is_none_or(|(value, old)| value.integer() == old)
        })
    }

    fn fit_variables(
        &self,
        recorded: Geometry,
        old: &[Option<i64>],
        given: usize,
        guesses: &[i64],
    ) -> Vec<(Term, HostVariable)> {
        let (args, mut roots) = (&self.args[..given], Vec::new());
        let mut equations: Vec<(Option<usize>, &Term, i64)> = self
            .geometry
            .iter()
            .zip(recorded)
            .map(|(term, size)| (None, term, size.into()))
            .collect();
        let integers = self.args.iter().zip(old).enumerate();
        let integers = integers.filter_map(|(at, (term, value))| Some((Some(at), term, (*value)?)));
        equations.extend(integers.clone().filter(|(at, ..)| *at >= Some(given)));
        equations.iter().for_each(|(_, term, _)| find_roots(term, args, &mut roots));
        let known = [args, &roots].concat();
        for equation @ (at, term, _) in integers.filter(|(at, ..)| *at < Some(given)) {
            if at.and_then(|at| derivation(&known, at)).is_some() {
                term.parts()
                    .iter()
                    .for_each(|part| find_roots(part, &without(args, at), &mut roots));
                equations.push(equation);
            }
        }

        let terms = [args, &roots].concat();
        let formulas: Vec<(Formula, i64)> = equations
            .iter()
            .map(|&(at, term, value)| {
                (Formula::of(term, &without(&terms, at.filter(|&at| at < given)), true), value)
            })
            .collect();
        let mut values = old[..given].to_vec();
        values.extend(
            roots.iter().map(|root| Evaluator::new(&[]).value(root).map(|it| it.integer())),
        );
        let unknowns: Vec<usize> =
            (given..values.len()).filter(|&at| values[at].is_none()).collect();
        let choices = |at: usize, others: &[i64]| {
            (at, roots[at - given].default().into_iter().chain(others.iter().copied()).collect())
        };
        let (by_default, rest): (Vec<usize>, Vec<usize>) =
            unknowns.iter().partition(|&&at| roots[at - given].default().is_some());
        let mut likely: Vec<Choices> = by_default.iter().map(|&at| choices(at, &[])).collect();
        likely.extend(rest.iter().take(MOST_UNKNOWNS).map(|&at| choices(at, guesses)));
        if !solve(&formulas, &mut values, &likely) {
            let all: Vec<Choices> =
                unknowns.iter().take(MOST_UNKNOWNS).map(|&at| choices(at, guesses)).collect();
            solve(&formulas, &mut values, &all);
        }
        let describe = |(root, value): (Term, &Option<i64>)| {
            let variable = HostVariable {
                name: name_of(&root)?,
                value: (*value)?,
                is_fixed: matches!(root, Term::Named { is_fixed: true, .. }),
                is_input: root.is_input(),
                is_in_block: self.geometry[3..6]
                    .iter()
                    .any(|it| it.any(&mut |part| root.is_same(part))),
            };
            Some((root, variable))
        };
        roots.into_iter().zip(&values[given..]).filter_map(describe).collect()
    }
}

/// Gives the `unknowns` guesses that make every formula come out as recorded, or else leaves them unknown.
fn solve(formulas: &[(Formula, i64)], values: &mut [Option<i64>], unknowns: &[Choices]) -> bool {
    let Some((&(unknown, ref guesses), rest)) = unknowns.split_first() else { return true };
    // It may be the one factor that the kernel is not told, as the batch is in `batch * height * width`.
    values[unknown] = Some(1);
    let factor = |(formula, recorded): &(Formula, i64)| {
        let rest = Evaluator::new(values).value(&formula.term)?.integer();
        (formula.follows.contains(&unknown) && rest > 0 && recorded % rest == 0)
            .then(|| recorded / rest)
    };
    let factors: Vec<i64> =
        formulas.iter().filter_map(factor).filter(|_| guesses.len() > 1).collect();
    for &guess in guesses.iter().chain(&factors) {
        values[unknown] = Some(guess);
        let holds = |(formula, recorded): &(Formula, i64)| {
            Evaluator::new(values).value(&formula.term).is_none_or(|it| it.integer() == *recorded)
        };
        if formulas.iter().all(holds) && solve(formulas, values, rest) {
            let is_evidence = |(formula, _): &(Formula, i64)| {
                formula.follows.contains(&unknown)
                    && Evaluator::new(values).value(&formula.term).is_some()
            };
            if !formulas.iter().any(is_evidence) {
                values[unknown] = None;
            }
            return true;
        }
    }
    values[unknown] = None;
    false
}

/// What a variable may have held, the likeliest first.
fn guesses(recorded: Geometry, args: &[Option<i64>], other_sizes: &[i64]) -> Vec<i64> {
    let geometry = recorded.map(i64::from);
    let sizes: Vec<i64> =
        args.iter().flatten().chain(&geometry).copied().filter(|&it| it > 1).collect();
    let quotients =
        sizes.iter().flat_map(|a| sizes.iter().filter(move |&b| a % b == 0).map(move |b| a / b));
    let threads = (0..3).map(|axis| geometry[axis] * geometry[axis + 3]);
    let mut all = Vec::new();
    for guess in other_sizes
        .iter()
        .copied()
        .chain(geometry.into_iter().filter(|&it| it > 0))
        .chain(threads)
        .chain(0..=4)
        .chain(quotients)
    {
        if guess >= 0 && !all.contains(&guess) && all.len() < MOST_GUESSES {
            all.push(guess);
        }
    }
    all
}

/// How the argument `at` is computed from the other `terms`, if it is more than a copy of one.
fn derivation(terms: &[Term], at: usize) -> Option<Formula> {
    let formula = Formula::of(&terms[at], &without(terms, Some(at)), true);
    let is_copy = matches!(
        std::iter::successors(Some(&formula.term), |it| it.source()).last(),
        Some(Term::Argument(_))
    );
    (!formula.follows.is_empty() && !is_copy).then_some(formula)
}

fn without(terms: &[Term], at: Option<usize>) -> Vec<Term> {
    let mut others = terms.to_vec();
    at.into_iter().for_each(|at| others[at] = Term::Unknown);
    others
}

/// Adds the variables and fields in `term` that are neither `args` nor computed from other names.
fn find_roots(term: &Term, args: &[Term], roots: &mut Vec<Term>) {
    if !term.passed_as(args).is_empty() {
        return;
    }
    let is_root = match term {
        Term::Named { value, .. } => !value.any(&mut |part| matches!(part, Term::Named { .. })),
        _ => name_of(term).is_some(),
    };
    if !is_root {
        term.parts().iter().for_each(|part| find_roots(part, args, roots));
    } else if !roots.iter().any(|root| root.is_same(term)) {
        roots.push(term.clone());
    }
}

fn name_of(term: &Term) -> Option<String> {
    match term {
        Term::Named { name, .. } => Some(name.clone()),
        Term::Field(whole, field) => Some(format!("{}.{field}", name_of(whole)?)),
        _ => None,
    }
}
