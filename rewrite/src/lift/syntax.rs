//! The arithmetic that host code does to size a launch, parsed from tokens.

use crate::tokens::{Kind, Token, closing, split_list};

const MAX_DEPTH: usize = 48;
/// Loosest first.
const PRECEDENCE: [&[&str]; 10] = [
    &["||"],
    &["&&"],
    &["|"],
    &["^"],
    &["&"],
    &["==", "!="],
    &["<", ">", "<=", ">="],
    &["<<", ">>"],
    &["+", "-"],
    &["*", "/", "%"],
];

#[derive(Debug, Clone, PartialEq)]
pub(super) enum Syntax<'a> {
    Integer(i64),
    Float(f64),
    Name(&'a str),
    Member(Box<Self>, &'a str),
    /// An operator, a function, a macro, or a cast to `int` or `float`.
    Apply(&'a str, Vec<Self>),
}

/// `None` for anything but arithmetic, casts and calls.
pub(super) fn parse<'a>(tokens: &[Token<'a>]) -> Option<Syntax<'a>> {
    parse_at(tokens, 0)
}

fn parse_at<'a>(tokens: &[Token<'a>], depth: usize) -> Option<Syntax<'a>> {
    let mut parser = Parser { tokens, at: 0, depth };
    parser.conditional().filter(|_| parser.at == tokens.len())
}

/// The cast that converts to an arithmetic type.
pub(super) fn cast_to(words: &[Token<'_>]) -> Option<&'static str> {
    let integers = ["int", "unsigned", "long", "short", "size_t", "uint", "ptrdiff_t"];
    let is_integer = |word: &Token<'_>| {
        word.is_any(&integers) || (word.text.contains("int") && word.text.ends_with("_t"))
    };
    let mut words = words.iter().filter(|word| !word.is_any(&["const", "std", "::"])).peekable();
    let cast = if words.peek()?.is_any(&["float", "double"]) { "float" } else { "int" };
    words.all(|word| cast == "float" && word.is_word() || is_integer(word)).then_some(cast)
}

struct Parser<'t, 'a> {
    tokens: &'t [Token<'a>],
    at: usize,
    depth: usize,
}

impl<'t, 'a> Parser<'t, 'a> {
    fn take(&mut self, text: &str) -> bool {
        let is_next = self.tokens.get(self.at).is_some_and(|token| token.is(text));
        self.at += usize::from(is_next);
        is_next
    }

    fn nested(&mut self, rule: fn(&mut Self) -> Option<Syntax<'a>>) -> Option<Syntax<'a>> {
        self.depth += 1;
        let parsed = (self.depth < MAX_DEPTH).then(|| rule(self))?;
        self.depth -= 1;
        parsed
    }

    fn conditional(&mut self) -> Option<Syntax<'a>> {
        let condition = self.binary(0)?;
        if !self.take("?") {
            return Some(condition);
        }
        let then = self.nested(Self::conditional).filter(|_| self.take(":"))?;
        Some(Syntax::Apply("?", vec![condition, then, self.nested(Self::conditional)?]))
    }

    fn binary(&mut self, level: usize) -> Option<Syntax<'a>> {
        let Some(operators) = PRECEDENCE.get(level) else { return self.nested(Self::unary) };
        let mut left = self.binary(level + 1)?;
        for _ in 0..MAX_DEPTH {
            let (operator, length) = match &self.tokens[self.at..] {
                [first, second, ..] if first.is("<") && second.is("<") => ("<<", 2),
                [first, second, ..] if first.is(">") && second.is(">") => (">>", 2),
                [first, ..] => (first.text, 1),
                [] => break,
            };
            if !operators.contains(&operator) {
                break;
            }
            self.at += length;
            left = Syntax::Apply(operator, vec![left, self.binary(level + 1)?]);
        }
        Some(left)
    }

    /// What is between the brackets that open here.
    fn bracketed(&mut self) -> Option<&'t [Token<'a>]> {
        let (open, close) = (self.at, closing(self.tokens, self.at)?);
        self.at = close + 1;
        self.tokens.get(open + 1..close)
    }

    fn arguments(&mut self) -> Option<Vec<Syntax<'a>>> {
        let list = split_list(self.bracketed()?, false);
        list.into_iter().map(|argument| parse_at(argument, self.depth)).collect()
    }

    fn unary(&mut self) -> Option<Syntax<'a>> {
        let token = *self.tokens.get(self.at)?;
        if token.is_any(&["-", "!", "~"]) {
            self.at += 1;
            return Some(Syntax::Apply(token.text, vec![self.nested(Self::unary)?]));
        }
        let mut value = match token.kind {
            Kind::Number => {
                self.at += 1;
                number(token.text)?
            }
            Kind::Word => self.named()?,
            _ if token.is("{") => Syntax::Apply("dim3", self.arguments()?),
            _ if token.is("(") => {
                let inner = self.bracketed()?;
                match cast_to(inner) {
                    Some(cast) => Syntax::Apply(cast, vec![self.nested(Self::unary)?]),
                    None => parse_at(inner, self.depth)?,
                }
            }
            _ => return None,
        };
        for _ in 0..MAX_DEPTH {
            if !(self.take(".") || self.take("->")) {
                break;
            }
            value = Syntax::Member(Box::new(value), self.tokens.get(self.at)?.text);
            self.at += 1;
        }
        Some(value)
    }

    fn named(&mut self) -> Option<Syntax<'a>> {
        while self.tokens.get(self.at + 1).is_some_and(|token| token.is("::")) {
            self.at += 2;
        }
        let name = *self.tokens.get(self.at)?;
        self.at += 1;
        let mut function = cast_to(&[name]).unwrap_or(name.text);
        if name.is_any(&["static_cast", "min", "max"]) && self.take("<") {
            let length = self.tokens[self.at..].iter().position(|token| token.is(">"))?;
            if name.is("static_cast") {
                function = cast_to(&self.tokens[self.at..self.at + length])?;
            }
            self.at += length + 1;
        }
        if !self.tokens.get(self.at).is_some_and(|token| token.is_any(&["(", "{"])) {
            return Some(Syntax::Name(name.text));
        }
        if name.is("sizeof") {
            let bytes = match self.bracketed()?.last()?.text {
                "float" | "int" | "unsigned" => 4,
                "double" | "long" | "size_t" => 8,
                "half" | "__half" | "short" => 2,
                "char" => 1,
                _ => return None,
            };
            return Some(Syntax::Integer(bytes));
        }
        Some(Syntax::Apply(function, self.arguments()?))
    }
}

fn number<'a>(text: &str) -> Option<Syntax<'a>> {
    let text = text.to_ascii_lowercase().replace(['\'', '_'], "");
    let digits = text.trim_end_matches(['u', 'l']);
    if let Some(hexadecimal) = digits.strip_prefix("0x") {
        return i64::from_str_radix(hexadecimal, 16).ok().map(Syntax::Integer);
    }
    let float = || digits.trim_end_matches('f').parse().ok().map(Syntax::Float);
    digits.parse().ok().map(Syntax::Integer).or_else(float)
}
