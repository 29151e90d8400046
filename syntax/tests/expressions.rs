use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use warpsmith_syntax::{Error, Expression, integer, integer_with, tokens};

/// Each operator with its precedence, as the C standard lists them.
const OPERATORS: [(&str, u8); 18] = [
    ("*", 10),
    ("/", 10),
    ("%", 10),
    ("+", 9),
    ("-", 9),
    ("<<", 8),
    (">>", 8),
    ("<", 7),
    ("<=", 7),
    (">", 7),
    (">=", 7),
    ("==", 6),
    ("!=", 6),
    ("&", 5),
    ("^", 4),
    ("|", 3),
    ("&&", 2),
    ("||", 1),
];

fn parse(text: &str) -> Result<Expression, Error> {
    Expression::parse(&tokens::code(text.as_bytes()))
}

fn with_names(text: &str, definition: impl Fn(&str) -> Option<String>) -> Result<i64, Error> {
    integer_with(&parse(text)?, &|name| definition(name).map(|text| parse(&text)))
}

#[track_caller]
fn assert_values(cases: &[(&str, i64)]) {
    for &(text, value) in cases {
        assert_eq!(integer(text), Ok(value), "{text}");
    }
}

#[test]
fn literals() {
    assert_values(&[
        ("0", 0),
        ("16ULL", 16),
        ("0xFFu", 255),
        ("0x1e", 30),
        ("0b101", 5),
        ("010", 8),
        ("1'000'000", 1_000_000),
        ("1_000", 1000),
        ("1e6", 1_000_000),
        ("2.f", 2),
        ("true", 1),
    ]);
}

#[test]
fn operators() {
    assert_values(&[
        ("-7 / 2", -3),
        ("-7 % 2", -1),
        ("-7 >> 1", -4),
        ("1 << 2 + 1", 8),
        ("(1000 + 255) & ~255", 1024),
        ("!3 + +2", 2),
        ("0 ? 1 : 0 ? 2 : 3", 3),
        ("0 && 1 / 0", 0),
        ("2 || 1 / 0", 1),
        ("1 ? 5 : 1 / 0", 5),
        ("9007199254740993 > 9007199254740992", 1),
        ("std::min<long>(3, 4) + max(1, abs(-2))", 5),
    ]);
}

#[test]
fn casts() {
    assert_values(&[
        ("(int)2.9", 2),
        ("(int)-2.9", -2),
        ("(unsigned char)300", 44),
        ("(signed char)200", -56),
        ("(unsigned)-1", 0xffff_ffff),
        ("(long int)1 << 40", 1 << 40),
        ("static_cast<std::uint16_t>(65537)", 1),
        ("bool(7)", 1),
        ("ceil((float)1000 / 256)", 4),
        ("(size_t)1.5 * 4", 4),
    ]);
}

#[test]
fn sizes_of_types() {
    assert_values(&[
        ("sizeof(long int)", 8),
        ("sizeof(short int)", 2),
        ("sizeof(unsigned)", 4),
        ("sizeof(const unsigned char)", 1),
        ("sizeof(uint64_t)", 8),
        ("sizeof(char*)", 8),
        ("sizeof(float3)", 12),
        ("sizeof(__half2)", 4),
        ("sizeof(__nv_bfloat16)", 2),
    ]);
}

#[test]
fn errors_say_what_is_wrong() {
    for (text, message) in [
        ("", "a number or a name is missing"),
        ("(1 + 2", "missing `)`"),
        ("1 2 3", "unexpected `2 3`"),
        ("2 ** 3", "unexpected `* 3`"),
        ("n", "`n` is unknown"),
        ("f(1)", "there is no function `f`"),
        ("min(1)", "`min` takes 2 of its operands, not 1"),
        ("sizeof(T)", "`T` is not a built-in type"),
        ("08", "`08` is not a number that fits in 64 bits"),
        ("9223372036854775808", "`9223372036854775808` is not a number that fits in 64 bits"),
        ("3 / 2.0", "`1.5` is not a whole number"),
        ("1 % 0", "1 % 0 has no value"),
        ("1 << 63", "1 << 63 has no value"),
        ("1 >> 64", "1 >> 64 has no value"),
        ("1 << -1", "1 << -1 has no value"),
        ("(-9223372036854775807 - 1) / -1", "-9223372036854775808 / -1 has no value"),
        ("(size_t)-1", "uint64_t(-1) has no value"),
        ("(int)1e10", "int32_t(10000000000.0) has no value"),
    ] {
        assert_eq!(integer(text).unwrap_err().to_string(), message, "{text}");
    }
}

#[test]
fn depth_is_an_error_and_never_overflows_the_stack() {
    for (before, after) in
        [("(", ")"), ("!", ""), ("1+", ""), ("1?1:", ""), ("min(1,", ")"), ("1|1^1&1<1+1*(", ")")]
    {
        for count in [30, 70, 95, 500, 100_000] {
            let value = integer(&format!("{}1{}", before.repeat(count), after.repeat(count)));
            match value {
                Ok(_) => assert!(count <= 500, "{before}"),
                Err(error) => assert!(error == Error::TooDeep && count > 30, "{before}"),
            }
        }
    }
    let endless = |name: &str| Some(format!("{name}x{}", " + 1".repeat(500)));
    assert_eq!(with_names("x", endless), Err(Error::TooDeep));
}

#[test]
fn a_name_is_evaluated_whole_and_once() {
    assert_eq!(with_names("N * 2", |_| Some("1 + 2".into())), Ok(6));
    assert_eq!(with_names("p.n", |name| (name == "p.n").then(|| "7".into())), Ok(7));
    let doubled =
        |name: &str| Some(if name.len() > 60 { "1".into() } else { format!("{name}x + {name}x") });
    assert_eq!(with_names("x", doubled), Ok(1 << 60));
    assert_eq!(with_names("N", |_| Some("N + 1".into())), Err(Error::Circular("N".into())));
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), cases: 2000, ..ProptestConfig::default() })]

    #[test]
    fn operators_group_as_in_c(
        [a, b, c] in prop::array::uniform3(-9..9),
        [(first, first_binds), (second, second_binds)] in prop::array::uniform2(prop::sample::select(&OPERATORS)),
    ) {
        let grouped = if first_binds >= second_binds {
            format!("({a} {first} {b}) {second} {c}")
        } else {
            format!("{a} {first} ({b} {second} {c})")
        };
        prop_assert_eq!(parse(&format!("{a} {first} {b} {second} {c}")).unwrap(), parse(&grouped).unwrap());
    }

    #[test]
    fn arithmetic_is_exact_or_an_error(a: i64, b: i64, shifts in [0..64, 0..64]) {
        let (a, b) = (i128::from(a >> shifts[0]), i128::from(b >> shifts[1]));
        for (symbol, exact) in [
            ("+", Some(a + b)),
            ("-", Some(a - b)),
            ("*", Some(a * b)),
            ("/", a.checked_div(b)),
            ("%", a.checked_rem(b)),
            ("&", Some(a & b)),
            ("|", Some(a | b)),
            ("^", Some(a ^ b)),
            ("<", Some((a < b).into())),
            ("<<", (0..64).contains(&b).then(|| a << b)),
            (">>", (0..64).contains(&b).then(|| a >> b)),
        ] {
            let fitting = exact.and_then(|it| i64::try_from(it).ok());
            prop_assert_eq!(integer(&format!("{a} {symbol} {b}")).ok(), fitting, "{}", symbol);
        }
    }

    #[test]
    fn casts_wrap_as_rusts_do(n in 0..i64::MAX) {
        prop_assert_eq!(integer(&format!("(int){n:#x}")), Ok((n as i32).into()));
        prop_assert_eq!(integer(&format!("(uint16_t)-0{n:o}")), Ok((-n as u16).into()));
        prop_assert_eq!(integer(&format!("int8_t({n:#b}ll)")), Ok((n as i8).into()));
    }

    #[test]
    fn parentheses_change_nothing(
        words in prop::collection::vec(prop::sample::select(
            "1 0 63 2.5 ( ) { } , . - ~ / < > ? : :: int min sizeof static_cast é '".split(' ').collect::<Vec<_>>()), 0..8),
    ) {
        let text = words.join(" ");
        if let Ok(plain) = integer(&text) {
            prop_assert_eq!(integer(&format!("({text})")), Ok(plain));
        }
    }
}
