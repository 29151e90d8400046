//! Why an expression cannot be read, or has no value.

#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    #[error("unexpected `{0}`")]
    Unexpected(String),
    #[error("missing `{0}`")]
    Missing(&'static str),
    #[error("a number or a name is missing")]
    MissingOperand,
    #[error("`{0}` is not a number that fits in 64 bits")]
    BadNumber(String),
    #[error("`{0}` is not a whole number")]
    NotWhole(String),
    #[error("`{0}` is not a built-in type")]
    UnknownType(String),
    #[error("`{0}` is unknown")]
    UnknownName(String),
    #[error("there is no function `{0}`")]
    UnknownFunction(String),
    #[error("only a name has fields")]
    FieldOfValue,
    #[error("`{name}` takes {wanted} of its operands, not {given}")]
    OperandCount { name: String, wanted: usize, given: usize },
    /// An overflow, a division by zero or the like, written out.
    #[error("{0} has no value")]
    Undefined(String),
    #[error("`{0}` refers to itself")]
    Circular(String),
    #[error("it is too long, or nested too deeply")]
    TooDeep,
}
