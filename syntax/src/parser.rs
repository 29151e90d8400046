//! Parses arithmetic, casts and calls from tokens.

use crate::tokens::{Kind, Token, one_line};
use crate::{Error, Expression, Operation, Type, Value, literal, types};

/// The two limits keep the parser, and whatever walks its trees, within the stack.
const MAX_NESTING: usize = 96;
const MAX_TOKENS: usize = 1024;

type Parsed = Result<Expression, Error>;

pub(crate) fn parse(tokens: &[Token<'_>]) -> Parsed {
    if tokens.len() > MAX_TOKENS {
        return Err(Error::TooDeep);
    }
    let mut parser = Parser { rest: tokens, nesting: 0 };
    let expression = parser.conditional()?;
    match parser.rest {
        [] => Ok(expression),
        extra => Err(Error::Unexpected(one_line(extra))),
    }
}

struct Parser<'t, 'a> {
    rest: &'t [Token<'a>],
    nesting: usize,
}

impl<'t, 'a> Parser<'t, 'a> {
    fn conditional(&mut self) -> Parsed {
        let condition = self.binary(0)?;
        if !self.take("?") {
            return Ok(condition);
        }
        let then = self.nested(Self::conditional)?;
        self.expect(":")?;
        let otherwise = self.nested(Self::conditional)?;
        Ok(Expression::Apply(Operation::Conditional, vec![condition, then, otherwise]))
    }

    /// Operands joined by operators of at least the `least` precedence.
    fn binary(&mut self, least: usize) -> Parsed {
        let mut left = self.nested(Self::unary)?;
        while let Some((operation, length)) = self.binary_operator()
            && let Some(precedence) = operation.precedence().filter(|&own| own >= least)
        {
            self.rest = &self.rest[length..];
            left = Expression::Apply(operation, vec![left, self.binary(precedence + 1)?]);
        }
        Ok(left)
    }

    /// The one that comes next, and how many tokens it is.
    fn binary_operator(&self) -> Option<(Operation, usize)> {
        match self.rest {
            [a, b, ..] if a.is("<") && b.is("<") => Some((Operation::ShiftLeft, 2)),
            [a, b, ..] if a.is(">") && b.is(">") => Some((Operation::ShiftRight, 2)),
            [first, ..] => Some((Operation::binary(first.text)?, 1)),
            [] => None,
        }
    }

    fn unary(&mut self) -> Parsed {
        if self.take("+") {
            return self.nested(Self::unary);
        }
        if let Some(operation) = self.prefix_operator() {
            return Ok(Expression::Apply(operation, vec![self.nested(Self::unary)?]));
        }
        let mut value = self.operand()?;
        while self.take(".") || self.take("->") {
            value = Expression::Field(Box::new(value), self.word()?.text.to_owned());
        }
        Ok(value)
    }

    /// Takes a sign, a negation or a cast in parentheses.
    fn prefix_operator(&mut self) -> Option<Operation> {
        let (first, after) = self.rest.split_first()?;
        let (operation, length) = if first.is("(") {
            let close = after.iter().position(|token| token.is(")"))?;
            (Operation::Cast(Type::named(&after[..close])?), close + 2)
        } else {
            (Operation::unary(first.text)?, 1)
        };
        self.rest = &self.rest[length..];
        Some(operation)
    }

    fn operand(&mut self) -> Parsed {
        if self.take("(") {
            let inner = self.conditional()?;
            self.expect(")")?;
            return Ok(inner);
        }
        if self.take("{") {
            return Ok(Expression::Call("dim3".to_owned(), self.arguments("}")?));
        }
        if self.take("sizeof") {
            self.expect("(")?;
            let bytes = self.type_before(")", types::size_of)?;
            return Ok(Expression::Number(Value::Integer(bytes)));
        }
        match self.rest {
            [number, rest @ ..] if number.kind == Kind::Number => {
                self.rest = rest;
                literal::number(number.text).map(Expression::Number)
            }
            _ => self.name_or_call(),
        }
    }

    fn name_or_call(&mut self) -> Parsed {
        let mut name = self.word()?;
        while self.take("::") {
            name = self.word()?;
        }
        let operation = if name.is("static_cast") {
            self.expect("<")?;
            Some(Operation::Cast(self.type_before(">", Type::named)?))
        } else {
            Type::named(&[name]).map(Operation::Cast).or_else(|| Operation::function(name.text))
        };
        // `std::min<T>(a, b)`, but not `min < max`.
        if name.is_any(&["min", "max"])
            && self.rest.first().is_some_and(|next| next.is("<"))
            && let Some(close) = self.rest.windows(2).position(|it| it[0].is(">") && it[1].is("("))
        {
            self.rest = &self.rest[close + 1..];
        }
        let arguments = if self.take("(") {
            self.arguments(")")?
        } else if self.take("{") {
            self.arguments("}")?
        } else {
            return Ok(Expression::Name(name.text.to_owned()));
        };
        Ok(match operation {
            Some(operation) => Expression::Apply(operation, arguments),
            None => Expression::Call(name.text.to_owned(), arguments),
        })
    }

    fn arguments(&mut self, close: &'static str) -> Result<Vec<Expression>, Error> {
        if self.take(close) {
            return Ok(Vec::new());
        }
        let mut arguments = vec![self.conditional()?];
        while self.take(",") {
            arguments.push(self.conditional()?);
        }
        self.expect(close)?;
        Ok(arguments)
    }

    /// Takes the name of a type, and the `close` after it.
    fn type_before<T>(
        &mut self,
        close: &'static str,
        read: fn(&[Token<'_>]) -> Option<T>,
    ) -> Result<T, Error> {
        let length = self.rest.iter().position(|it| it.is(close)).ok_or(Error::Missing(close))?;
        let name = &self.rest[..length];
        self.rest = &self.rest[length + 1..];
        read(name).ok_or_else(|| Error::UnknownType(one_line(name)))
    }

    fn nested(&mut self, rule: fn(&mut Self) -> Parsed) -> Parsed {
        if self.nesting == MAX_NESTING {
            return Err(Error::TooDeep);
        }
        self.nesting += 1;
        let parsed = rule(self);
        self.nesting -= 1;
        parsed
    }

    fn word(&mut self) -> Result<Token<'a>, Error> {
        let (first, rest) = self.rest.split_first().ok_or(Error::MissingOperand)?;
        if !first.is_word() {
            return Err(Error::Unexpected(one_line(self.rest)));
        }
        self.rest = rest;
        Ok(*first)
    }

    fn take(&mut self, text: &str) -> bool {
        let is_next = self.rest.first().is_some_and(|token| token.is(text));
        self.rest = &self.rest[usize::from(is_next)..];
        is_next
    }

    fn expect(&mut self, text: &'static str) -> Result<(), Error> {
        if self.take(text) { Ok(()) } else { Err(Error::Missing(text)) }
    }
}
