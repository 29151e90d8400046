//! The integer expressions of a spec: those of C, but for two habits that format 1 allows.

use warpsmith_syntax::tokens::{self, Kind};
use warpsmith_syntax::{Error, Expression, integer_with};

/// What a name stands for: more text to evaluate, or nothing.
pub(super) type Names<'a> = &'a dyn Fn(&str) -> Option<String>;

pub(super) fn evaluate(text: &str, names: Names<'_>) -> Result<i64, String> {
    let definition = |name: &str| names(name).map(|text| parse(&text));
    parse(text).and_then(|it| integer_with(&it, &definition)).map_err(|error| match error {
        Error::UnknownName(name) => format!("`{name}` is neither an integer argument nor a macro"),
        other => other.to_string(),
    })
}

/// The same expression in C. In a spec, `--` is two signs, and a leading zero does not mean octal.
pub(super) fn in_c(text: &str) -> String {
    let spaced = text.replace(char::is_whitespace, " ").replace("--", "- - ");
    let mut plain = spaced.clone();
    let tokens = tokens::code(spaced.as_bytes());
    for number in tokens.iter().rev().filter(|token| token.kind == Kind::Number) {
        let digits = number.text.trim_start_matches(['0', '_']);
        if digits.starts_with(|c: char| c.is_ascii_digit()) {
            plain.replace_range(number.start..number.end, digits);
        }
    }
    plain
}

/// Comments stay, as errors: `n // 2` is meant as a division.
fn parse(text: &str) -> Result<Expression, Error> {
    Expression::parse(&tokens::with_comments(in_c(text).as_bytes()))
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
            "WIDE" => Some("1 << 0x4".into()),
            "half" => Some("n / 2".into()),
            "itself" => Some("itself + 1".into()),
            _ => None,
        })
    }

    #[test]
    fn follows_c_precedence() {
        assert_eq!(value("(n + TILE - 1) / TILE"), Ok(63));
        assert_eq!(value("2 + 3 * -4 % 5 - min(n, 7)"), Ok(-7));
        assert_eq!(value("WIDE * sizeof(float) << 1"), Ok(128));
    }

    #[test]
    fn what_the_first_release_read_keeps_its_value() {
        for (text, expected) in [
            ("010 + 0_9 + 00", 19),
            ("n--1", 1001),
            ("---n", -1000),
            ("TILE - 17", -1),
            ("65536 * 65536", 1 << 32),
            ("(half) - 1", 499),
            ("n\u{a0}+\n1", 1001),
        ] {
            assert_eq!(value(text), Ok(expected), "{text}");
        }
        assert_eq!(value(&format!("{}n{}", "(".repeat(62), ")".repeat(62))), Ok(1000));
    }

    #[test]
    fn host_code_gets_the_same_meaning() {
        assert_eq!(warpsmith_syntax::integer(&in_c("010--0x010")), Ok(26));
    }

    #[test]
    fn names_what_is_wrong() {
        assert!(value("m").unwrap_err().contains("`m` is neither"));
        assert!(value("n / 0").unwrap_err().contains("no value"));
        assert!(value("n // 2").unwrap_err().contains("unexpected `// 2`"));
        assert!(value("itself").unwrap_err().contains("refers to itself"));
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn agrees_with_rust(a in -999i64..999, b in 1i64..999, c in 1i64..999) {
            prop_assert_eq!(value(&format!("{b}-{a}*{c:04} + {a} / {b} % {c}")), Ok(b - a * c + a / b % c));
        }
    }
}
