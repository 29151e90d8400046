//! A launch site in the words of a spec: integer arithmetic over the kernel's parameters.

use std::collections::BTreeSet;

use warpsmith_syntax::Operation::{
    Add, Cast, Ceil, Conditional, Divide, Floor, Max, Min, Multiply, Remainder, Subtract,
};

use super::term::{Evaluator, Term};
use super::{Formula, LaunchFormulas, SiteFormulas};

/// `None` stands for what the host computes in some other way.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct SpelledLaunch {
    /// As in [`Geometry`](super::Geometry).
    pub geometry: [Option<String>; 7],
    /// For each parameter: a number, or an expression over parameters that have none.
    pub args: Vec<Option<String>>,
}

/// Text, and how tightly it binds.
type Spelled = (String, u8);
const SUM: u8 = 0;
const PRODUCT: u8 = 1;
const ATOM: u8 = 2;

impl LaunchFormulas {
    /// The site that says most. `names` holds those of the integer parameters.
    pub fn spelled(&self, names: &[Option<&str>]) -> SpelledLaunch {
        let sites = self
            .0
            .iter()
            .rev()
            .filter(|site| site.args.len() == names.len())
            .map(|site| site.spelled(names));
        let unknown =
            || SpelledLaunch { args: vec![None; names.len()], ..SpelledLaunch::default() };
        sites.max_by_key(|it| it.geometry.iter().flatten().count()).unwrap_or_else(unknown)
    }
}

impl SiteFormulas {
    pub(super) fn spelled(&self, names: &[Option<&str>]) -> SpelledLaunch {
        let geometry = std::array::from_fn(|at| {
            Some(spell(&Formula::of(&self.geometry[at], &self.args, at < 3).term, names)?.0)
        });
        let (mut derived, mut used, mut args) = (BTreeSet::new(), BTreeSet::new(), Vec::new());
        for (at, term) in self.args.iter().enumerate() {
            let mut others = self.args.clone();
            others[at] = Term::Unknown;
            let Formula { term, follows, .. } = Formula::of(term, &others, true);
            let is_free =
                follows.is_empty() || follows.is_disjoint(&derived) && !used.contains(&at);
            // Terms lose the arguments of a method, so `a.size(0)` would pass for `a.size(1)`.
            args.push(
                spell(&term, names)
                    .filter(|it| is_free && (follows.is_empty() || it.1 < ATOM))
                    .map(|it| it.0),
            );
            if args[at].is_some() && !follows.is_empty() {
                derived.insert(at);
                used.extend(follows);
            }
        }
        SpelledLaunch { geometry, args }
    }
}

pub(super) fn spell(term: &Term, names: &[Option<&str>]) -> Option<Spelled> {
    match (Evaluator::new(&[]).value(term), term) {
        (Some(value), _) => Some((value.whole()?.to_string(), ATOM)),
        (_, Term::Argument(positions)) => {
            positions.iter().find_map(|&at| Some((names[at]?.to_owned(), ATOM)))
        }
        (_, Term::Apply(name, parts)) => {
            let part = |term: &Term, least: u8| {
                spell(term, names)
                    .map(|(text, own)| if own < least { format!("({text})") } else { text })
            };
            match (name, &parts[..]) {
                (Cast(_) | Floor, [only]) => spell(only, names),
                (Ceil, [Term::Apply(Divide, pair)]) => {
                    let divisor = part(pair.get(1)?, ATOM)?;
                    Some((
                        format!("({} + {divisor} - 1) / {divisor}", part(&pair[0], SUM)?),
                        PRODUCT,
                    ))
                }
                (Min | Max, [left, right]) => {
                    Some((format!("{name}({}, {})", part(left, SUM)?, part(right, SUM)?), ATOM))
                }
                (Add | Subtract, [left, right]) => {
                    Some((format!("{} {name} {}", part(left, SUM)?, part(right, PRODUCT)?), SUM))
                }
                (Multiply | Divide | Remainder, [left, right]) => Some((
                    format!("{} {name} {}", part(left, PRODUCT)?, part(right, ATOM)?),
                    PRODUCT,
                )),
                (Conditional, [test, yes, no]) => {
                    let [test, yes, no] = [part(test, SUM)?, part(yes, SUM)?, part(no, SUM)?];
                    Some((format!("({test} ? {yes} : {no})"), ATOM))
                }
                (_, [left, right]) if name.precedence().is_some() => {
                    Some((format!("({} {name} {})", part(left, ATOM)?, part(right, ATOM)?), ATOM))
                }
                _ => None,
            }
        }
        _ => None,
    }
}
