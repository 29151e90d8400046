//! The built-in types that casts and `sizeof` name.

use std::fmt;

use crate::Value;
use crate::tokens::Token;

const POINTER_BYTES: i64 = 8;
const INTEGER_KEYWORDS: [&str; 6] = ["signed", "unsigned", "char", "short", "int", "long"];

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum Type {
    Bool,
    Integer { bytes: u8, is_signed: bool },
    Float { bytes: u8 },
}

impl Type {
    /// The arithmetic type that all of `tokens` name.
    pub fn named(tokens: &[Token<'_>]) -> Option<Self> {
        Self::of_words(&words(tokens))
    }

    pub fn is_integer(self) -> bool {
        !matches!(self, Self::Float { .. })
    }

    /// Integers wrap. `None` where C gives no value, or one that a `long long` cannot hold.
    pub(crate) fn convert(self, value: Value) -> Option<Value> {
        let (bits, is_signed) = match self {
            Self::Bool => return Some(value.is_true().into()),
            Self::Float { .. } => return Some(Value::Float(value.float())),
            Self::Integer { bytes, is_signed } => (8 * u32::from(bytes), is_signed),
        };
        let count = 1_i128 << bits;
        let least = if is_signed { -count / 2 } else { 0 };
        let converted = match value {
            Value::Integer(value) => (i128::from(value) - least).rem_euclid(count) + least,
            Value::Float(value) => Some(Value::Float(value.trunc()).whole()?.into())
                .filter(|whole| (least..least + count).contains(whole))?,
        };
        converted.try_into().ok().map(Value::Integer)
    }

    fn of_words(words: &[&str]) -> Option<Self> {
        let integer = |bytes, is_signed| Some(Self::Integer { bytes, is_signed });
        match words {
            [] => None,
            ["bool"] => Some(Self::Bool),
            ["float"] => Some(Self::Float { bytes: 4 }),
            ["double"] => Some(Self::Float { bytes: 8 }),
            ["long", "double"] => Some(Self::Float { bytes: 16 }),
            _ if words.iter().all(|word| INTEGER_KEYWORDS.contains(word)) => {
                let widths = [("char", 1), ("short", 2), ("long", 8)];
                let width = widths.iter().find(|(word, _)| words.contains(word));
                integer(width.map_or(4, |&(_, bytes)| bytes), !words.contains(&"unsigned"))
            }
            ["uint"] => integer(4, false),
            ["size_t"] => integer(8, false),
            ["ssize_t" | "ptrdiff_t"] => integer(8, true),
            [name] => {
                let signed_name = name.strip_prefix('u').unwrap_or(name);
                let bytes = match signed_name {
                    "int8_t" => 1,
                    "int16_t" => 2,
                    "int32_t" => 4,
                    "int64_t" | "intptr_t" | "intmax_t" => 8,
                    _ => return None,
                };
                integer(bytes, signed_name == *name)
            }
            _ => None,
        }
    }

    fn bytes(self) -> i64 {
        match self {
            Self::Bool => 1,
            Self::Integer { bytes, .. } | Self::Float { bytes } => bytes.into(),
        }
    }
}

impl fmt::Display for Type {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self::Bool => write!(f, "bool"),
            Self::Integer { bytes, is_signed: true } => write!(f, "int{}_t", 8 * bytes),
            Self::Integer { bytes, is_signed: false } => write!(f, "uint{}_t", 8 * bytes),
            Self::Float { bytes: 4 } => write!(f, "float"),
            Self::Float { .. } => write!(f, "double"),
        }
    }
}

/// The bytes of an arithmetic type, a pointer, or one of CUDA's half and vector types.
pub(crate) fn size_of(tokens: &[Token<'_>]) -> Option<i64> {
    let words = words(tokens);
    match words[..] {
        [_, .., "*"] => Some(POINTER_BYTES),
        [name] if let Some(element) = name.strip_suffix(['1', '2', '3', '4']) => {
            let lanes: i64 = name[element.len()..].parse().ok()?;
            Some(lanes * element_bytes(element)?)
        }
        [name] => element_bytes(name),
        _ => Type::of_words(&words).map(Type::bytes),
    }
}

fn element_bytes(name: &str) -> Option<i64> {
    match name {
        "uchar" => Some(1),
        "ushort" | "half" | "__half" | "nv_bfloat16" | "__nv_bfloat16" => Some(2),
        "ulong" | "longlong" | "ulonglong" => Some(8),
        _ => Type::of_words(&[name]).map(Type::bytes),
    }
}

fn words<'a>(tokens: &[Token<'a>]) -> Vec<&'a str> {
    let own = tokens.iter().filter(|token| !token.is_any(&["const", "volatile", "std", "::"]));
    own.map(|token| token.text).collect()
}
