//! Tokens and integer expressions of C++, without a compiler.
//!
//! Operators, literals, casts and `sizeof` mean what they do in C on 64-bit Linux. Operands have no
//! types of their own, though: every integer is a `long long`, and every other number a `double`.
//! What would overflow is an error.

#![doc(hidden)]

mod error;
mod expression;
mod literal;
mod macros;
mod operation;
mod parser;
pub mod tokens;
mod types;
mod value;

pub use error::Error;
pub use expression::Expression;
pub use macros::{integer, integer_with};
pub use operation::Operation;
pub use types::Type;
pub use value::Value;
