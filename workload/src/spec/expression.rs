//! The integer expressions of a spec: `+ - * / %`, parentheses, `min`, `max` and names.

const MAX_DEPTH: usize = 64;

/// What a name stands for: more text to evaluate, or nothing.
pub(super) type Names<'a> = &'a dyn Fn(&str) -> Option<String>;

pub(super) fn evaluate(text: &str, names: Names<'_>) -> Result<i64, String> {
    evaluate_at(text, names, 0)
}

fn evaluate_at(text: &str, names: Names<'_>, depth: usize) -> Result<i64, String> {
    let mut parser = Parser { rest: text, names, depth };
    let value = parser.sum()?;
    match parser.rest.trim() {
        "" => Ok(value),
        extra => Err(format!("unexpected `{extra}`")),
    }
}

struct Parser<'a> {
    rest: &'a str,
    names: Names<'a>,
    depth: usize,
}

impl Parser<'_> {
    fn take(&mut self, choices: &str) -> Option<char> {
        let text = self.rest.trim_start();
        let next = text.chars().next().filter(|c| choices.contains(*c))?;
        self.rest = &text[1..];
        Some(next)
    }

    fn expect(&mut self, wanted: &str) -> Result<(), String> {
        self.take(wanted).map(drop).ok_or_else(|| format!("missing `{wanted}`"))
    }

    fn sum(&mut self) -> Result<i64, String> {
        let mut value = self.product()?;
        while let Some(operator) = self.take("+-") {
            value = apply(operator, value, self.product()?)?;
        }
        Ok(value)
    }

    fn product(&mut self) -> Result<i64, String> {
        let mut value = self.nested_operand()?;
        while let Some(operator) = self.take("*/%") {
            value = apply(operator, value, self.nested_operand()?)?;
        }
        Ok(value)
    }

    fn nested_operand(&mut self) -> Result<i64, String> {
        if self.depth == MAX_DEPTH {
            return Err("it is nested too deeply, or a name refers to itself".into());
        }
        self.depth += 1;
        let value = self.operand();
        self.depth -= 1;
        value
    }

    fn operand(&mut self) -> Result<i64, String> {
        match self.take("-(") {
            Some('-') => return apply('-', 0, self.nested_operand()?),
            Some(_) => return self.sum().and_then(|value| self.expect(")").map(|()| value)),
            None => {}
        }
        let text = self.rest.trim_start();
        let end = text.find(|c: char| !c.is_ascii_alphanumeric() && c != '_').unwrap_or(text.len());
        let (word, rest) = text.split_at(end);
        self.rest = rest;
        match word {
            "" => Err("a number or a name is missing".into()),
            "min" | "max" => {
                self.expect("(")?;
                let left = self.sum()?;
                self.expect(",")?;
                let right = self.sum()?;
                self.expect(")")?;
                Ok(if word == "min" { left.min(right) } else { left.max(right) })
            }
            _ if word.starts_with(|c: char| c.is_ascii_digit()) => {
                let digits = word.trim_end_matches(['u', 'U', 'l', 'L']).replace('_', "");
                digits.parse().map_err(|_| format!("`{word}` is not a whole number"))
            }
            _ => match (self.names)(word) {
                Some(text) => evaluate_at(&text, self.names, self.depth),
                None => Err(format!("`{word}` is neither an integer argument nor a macro")),
            },
        }
    }
}

fn apply(operator: char, left: i64, right: i64) -> Result<i64, String> {
    let value = match operator {
        '+' => left.checked_add(right),
        '-' => left.checked_sub(right),
        '*' => left.checked_mul(right),
        '/' => left.checked_div(right),
        _ => left.checked_rem(right),
    };
    value.ok_or_else(|| format!("{left} {operator} {right} has no value"))
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    fn value(text: &str) -> Result<i64, String> {
        evaluate(text, &|name| match name {
            "n" => Some("1_000".into()),
            "TILE" => Some("(16u)".into()),
            "itself" => Some("itself + 1".into()),
            _ => None,
        })
    }

    #[test]
    fn follows_c_precedence() {
        assert_eq!(value("(n + TILE - 1) / TILE"), Ok(63));
        assert_eq!(value("2 + 3 * -4 % 5 - min(n, 7)"), Ok(-7));
    }

    #[test]
    fn names_what_is_wrong() {
        assert!(value("m").unwrap_err().contains("`m`"));
        assert!(value("n / 0").unwrap_err().contains("no value"));
        assert!(value("itself").unwrap_err().contains("refers to itself"));
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn parentheses_change_nothing(text in "[-+*/%()n0-9é ]{0,30}") {
            if let Ok(plain) = value(&text) {
                prop_assert_eq!(value(&format!("({text})")), Ok(plain));
            }
        }

        #[test]
        fn agrees_with_rust(a in -999i64..999, b in 1i64..999, c in 1i64..999) {
            prop_assert_eq!(value(&format!("{a} - {b} * {c} + {a} / {b} % {c}")), Ok(a - b * c + a / b % c));
        }
    }
}
