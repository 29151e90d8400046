//! A parsed expression, and its value once its names have theirs.

use crate::tokens::Token;
use crate::{Error, Operation, Value, parser};

#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub enum Expression {
    Number(Value),
    /// Without its namespaces.
    Name(String),
    Field(Box<Self>, String),
    Apply(Operation, Vec<Self>),
    /// Of a function or macro that is not built in. A list in braces is a call of `dim3`.
    Call(String, Vec<Self>),
}

impl Expression {
    pub fn parse(tokens: &[Token<'_>]) -> Result<Self, Error> {
        parser::parse(tokens)
    }

    /// `name` gives the value of each of [`Self::names`].
    pub fn evaluate(
        &self,
        name: &mut dyn FnMut(&str) -> Result<Value, Error>,
    ) -> Result<Value, Error> {
        match self {
            Self::Number(value) => Ok(*value),
            Self::Name(own) => name(own),
            Self::Field(..) => name(&self.path()?),
            Self::Apply(operation, operands) => {
                operation.evaluate(operands, |it| it.evaluate(name))
            }
            Self::Call(function, _) => Err(Error::UnknownFunction(function.clone())),
        }
    }

    /// Each name once, in the order of the text, with a field as `p.n`. It fails where no values
    /// for them would give the expression one.
    pub fn names(&self) -> Result<Vec<String>, Error> {
        let mut names = Vec::new();
        self.add_names(&mut names)?;
        Ok(names)
    }

    fn add_names(&self, names: &mut Vec<String>) -> Result<(), Error> {
        match self {
            Self::Number(_) => {}
            Self::Name(_) | Self::Field(..) => {
                let path = self.path()?;
                if !names.contains(&path) {
                    names.push(path);
                }
            }
            Self::Apply(operation, operands) => {
                operation.check_operand_count(operands.len())?;
                operands.iter().try_for_each(|operand| operand.add_names(names))?;
            }
            Self::Call(function, _) => return Err(Error::UnknownFunction(function.clone())),
        }
        Ok(())
    }

    fn path(&self) -> Result<String, Error> {
        match self {
            Self::Name(name) => Ok(name.clone()),
            Self::Field(whole, field) => Ok(format!("{}.{field}", whole.path()?)),
            _ => Err(Error::FieldOfValue),
        }
    }
}
