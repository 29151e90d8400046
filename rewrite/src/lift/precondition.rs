//! What a user promises of a kernel's inputs, as in `m <= n`, `finite(x)` or `sorted(edges)`.

use super::syntax::{Syntax, parse};
use super::term::{Evaluator, Term, Value};
use crate::{Refusal, refuse, tokens};

#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Precondition {
    pub text: String,
    /// The parameters, variables and buffers that it is about.
    pub names: Vec<String>,
    /// `sorted` or `distinct`, which are about a buffer as a whole.
    pub property: Option<String>,
    term: Term,
}

impl Precondition {
    pub fn parse(text: &str) -> Result<Self, Refusal> {
        let Some(syntax) = parse(&tokens::code(text.as_bytes())) else {
            refuse!(
                "`{text}` is not a condition; write one as in C, such as `m <= n && n % 4 == 0`"
            );
        };
        let mut names = Vec::new();
        let (property, term) = match &syntax {
            Syntax::Apply(property @ ("sorted" | "distinct"), buffer)
                if let [Syntax::Name(_)] = buffer[..] =>
            {
                (Some((*property).to_owned()), term_of(&buffer[0], &mut names)?)
            }
            _ => (None, term_of(&syntax, &mut names)?),
        };
        if names.is_empty() {
            refuse!("`{text}` names no parameter");
        }
        Ok(Self { text: text.trim().to_owned(), names, property, term })
    }

    /// Puts a constant's value in the place of its name.
    pub fn fix(&mut self, name: &str, value: i64) {
        let Some(fixed) = self.names.iter().position(|own| own == name) else { return };
        self.names.remove(fixed);
        self.term = substituted(&self.term, &|at| {
            if at == fixed {
                Term::integer(value)
            } else {
                Term::Argument(vec![at - usize::from(at > fixed)])
            }
        });
    }

    /// `values` are those of `names`. Whole numbers divide as integers do.
    pub fn holds(&self, values: &[f64]) -> bool {
        let number = |at: usize| match values[at] {
            whole if whole.fract() == 0.0 && whole.abs() < 9e18 => Term::integer(whole as i64),
            other => Term::Value(Value::Float(other)),
        };
        let value = Evaluator::new(&[]).value(&substituted(&self.term, &number));
        value.is_some_and(|value| value.integer() != 0)
    }
}

fn term_of(syntax: &Syntax<'_>, names: &mut Vec<String>) -> Result<Term, Refusal> {
    Ok(match syntax {
        Syntax::Integer(value) => Term::integer(*value),
        Syntax::Float(value) => Term::Value(Value::Float(*value)),
        Syntax::Name(_) | Syntax::Member(..) => {
            let Some(name) = path(syntax) else { refuse!("only a parameter has fields") };
            if !names.contains(&name) {
                names.push(name.clone());
            }
            Term::Argument(Vec::from_iter(names.iter().position(|known| *known == name)))
        }
        Syntax::Apply(name, parts) => {
            let arity = match *name {
                "abs" | "finite" | "int" | "float" => 1,
                "min" | "max" => 2,
                _ if name.starts_with(|c: char| c.is_ascii_punctuation() && c != '_') => {
                    parts.len()
                }
                _ => refuse!(
                    "`{name}` is unknown here; there are `min`, `max`, `abs` and `finite`, and `sorted(buffer)` and `distinct(buffer)` stand alone"
                ),
            };
            if parts.len() != arity {
                refuse!("`{name}` takes {arity} of its operands, not {}", parts.len());
            }
            let parts: Result<_, _> = parts.iter().map(|part| term_of(part, names)).collect();
            Term::Apply((*name).to_owned(), parts?)
        }
    })
}

fn path(syntax: &Syntax<'_>) -> Option<String> {
    match syntax {
        Syntax::Name(name) => Some((*name).to_owned()),
        Syntax::Member(whole, field) => Some(format!("{}.{field}", path(whole)?)),
        _ => None,
    }
}

fn substituted(term: &Term, meaning: &dyn Fn(usize) -> Term) -> Term {
    match term {
        Term::Argument(at) => meaning(at[0]),
        Term::Apply(name, parts) => {
            Term::Apply(name.clone(), parts.iter().map(|part| substituted(part, meaning)).collect())
        }
        _ => term.clone(),
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    #[test]
    fn reads_conditions_on_sizes_and_on_values() {
        let sizes = Precondition::parse("p.m <= n && n % 4 == 0").unwrap();
        assert_eq!(sizes.names, ["p.m", "n"]);
        assert!(sizes.holds(&[3.0, 8.0]) && !sizes.holds(&[9.0, 8.0]) && !sizes.holds(&[3.0, 6.0]));
        let values = Precondition::parse("finite(x) && abs(x) < 0.5").unwrap();
        assert!(values.holds(&[-0.25]) && !values.holds(&[0.75]) && !values.holds(&[f64::NAN]));
        assert_eq!(Precondition::parse("sorted(edges)").unwrap().property.unwrap(), "sorted");
    }

    #[test]
    fn names_what_it_cannot_read() {
        for (text, why) in
            [("n <", "not a condition"), ("even(n)", "`even`"), ("1 < 2", "no parameter")]
        {
            assert!(Precondition::parse(text).unwrap_err().0.contains(why), "{text}");
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn a_condition_and_its_opposite_never_both_hold(text in "[nm0-3<=%&!(). -]{1,16}", n in -5..5, m in -5..5) {
            if let (Ok(own), Ok(opposite)) = (Precondition::parse(&text), Precondition::parse(&format!("!({text})"))) {
                let values: Vec<f64> = [n, m].into_iter().cycle().take(own.names.len()).map(f64::from).collect();
                prop_assert!(!(own.holds(&values) && opposite.holds(&values)));
            }
        }
    }
}
