//! The integer value of an expression whose names stand for other expressions, as macros do.

use std::collections::HashMap;

use crate::{Error, Expression, Value, tokens};

/// The longest chain of names that each need the next.
const MAX_DEPTH: usize = 64;

type Definition<'a> = &'a dyn Fn(&str) -> Option<Result<Expression, Error>>;

/// The value of arithmetic on numbers alone.
pub fn integer(text: &str) -> Result<i64, Error> {
    integer_with(&Expression::parse(&tokens::code(text.as_bytes()))?, &|_| None)
}

/// A name has the value of its `definition`, as if that stood in parentheses.
pub fn integer_with(expression: &Expression, definition: Definition<'_>) -> Result<i64, Error> {
    let known = [("true", true), ("false", false)].map(|(name, it)| (name.into(), Ok(it.into())));
    let mut names = Names { definition, values: known.into() };
    let value = names.evaluate(expression, 0)?;
    value.whole().ok_or_else(|| Error::NotWhole(value.to_string()))
}

struct Names<'a> {
    definition: Definition<'a>,
    /// Names that use others twice over would otherwise take exponential time.
    values: HashMap<String, Result<Value, Error>>,
}

impl Names<'_> {
    /// The names come first, so that the stack holds only one expression's depth at a time.
    fn evaluate(&mut self, expression: &Expression, depth: usize) -> Result<Value, Error> {
        if depth > MAX_DEPTH {
            return Err(Error::TooDeep);
        }
        for name in expression.names()? {
            if self.values.contains_key(&name) {
                continue;
            }
            self.values.insert(name.clone(), Err(Error::Circular(name.clone())));
            let value = match (self.definition)(&name) {
                Some(parsed) => parsed.and_then(|it| self.evaluate(&it, depth + 1)),
                None => Err(Error::UnknownName(name.clone())),
            };
            self.values.insert(name, value);
        }
        expression.evaluate(&mut |name| self.values[name].clone())
    }
}
