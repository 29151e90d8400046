//! The value of a number as it is written.

use crate::{Error, Value};

/// `_` separates digits as `'` does, because it does so in the TOML of a spec.
pub(crate) fn number(text: &str) -> Result<Value, Error> {
    let plain = text.to_ascii_lowercase().replace(['\'', '_'], "");
    let plain = plain.trim_end_matches(['u', 'l']);
    let integer = |digits, radix| i64::from_str_radix(digits, radix).ok().map(Value::Integer);
    let value = if let Some(digits) = plain.strip_prefix("0x") {
        integer(digits, 16)
    } else if let Some(digits) = plain.strip_prefix("0b") {
        integer(digits, 2)
    } else if plain.contains(['.', 'e']) {
        plain.strip_suffix('f').unwrap_or(plain).parse().ok().map(Value::Float)
    } else if plain.starts_with('0') {
        integer(plain, 8)
    } else {
        integer(plain, 10)
    };
    value.ok_or_else(|| Error::BadNumber(text.to_owned()))
}
