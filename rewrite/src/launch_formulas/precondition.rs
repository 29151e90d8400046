//! What a user promises of a kernel's inputs, as in `m <= n`, `finite(x)` or `sorted(edges)`.

use warpsmith_syntax::{Error, Expression, Value, tokens};

use crate::{Refusal, refuse};

#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Precondition {
    pub text: String,
    /// The parameters, variables and buffers that it is about.
    pub names: Vec<String>,
    /// `sorted` or `distinct`, which are about a buffer as a whole.
    pub property: Option<String>,
    expression: Expression,
    /// The names that stand for constants.
    constants: Vec<(String, i64)>,
}

impl Precondition {
    pub fn parse(text: &str) -> Result<Self, Refusal> {
        let Ok(parsed) = Expression::parse(&tokens::code(text.as_bytes())) else {
            refuse!(
                "`{text}` is not a condition; write one as in C, such as `m <= n && n % 4 == 0`"
            );
        };
        let (property, expression) = match &parsed {
            Expression::Call(property, operands)
                if let ("sorted" | "distinct", [buffer @ Expression::Name(_)]) =
                    (property.as_str(), &operands[..]) =>
            {
                (Some(property.clone()), buffer.clone())
            }
            other => (None, other.clone()),
        };
        let names = match expression.names() {
            Ok(names) if names.is_empty() => refuse!("`{text}` names no parameter"),
            Ok(names) => names,
            Err(Error::UnknownFunction(name)) => refuse!(
                "`{name}` is unknown here; there are `min`, `max`, `abs` and `finite`, and `sorted(buffer)` and `distinct(buffer)` stand alone"
            ),
            Err(error) => refuse!("{error}"),
        };
        let text = text.trim().to_owned();
        Ok(Self { text, names, property, expression, constants: Vec::new() })
    }

    /// Puts a constant's value in the place of its name.
    pub fn fix(&mut self, name: &str, value: i64) {
        self.names.retain(|own| own != name);
        self.constants.push((name.to_owned(), value));
    }

    /// `values` are those of `names`. Whole numbers divide as integers do.
    pub fn holds(&self, values: &[f64]) -> bool {
        let mut value_of = |name: &str| {
            if let Some(at) = self.names.iter().position(|own| own == name) {
                let value = Value::Float(values[at]);
                return Ok(value.whole().map_or(value, Value::Integer));
            }
            match self.constants.iter().find(|(own, _)| own == name) {
                Some(&(_, value)) => Ok(Value::Integer(value)),
                None => Err(Error::UnknownName(name.to_owned())),
            }
        };
        self.expression.evaluate(&mut value_of).is_ok_and(Value::is_true)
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
    fn a_constant_takes_the_place_of_its_name() {
        let mut condition = Precondition::parse("STEP == 0 || n % STEP == 0").unwrap();
        condition.fix("STEP", 0);
        assert_eq!(condition.names, ["n"]);
        assert!(condition.holds(&[7.0]));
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
