//! The chat completions protocol, from both ends.

mod client;
mod mock;
mod price;
mod wire;

pub use client::{Connection, Endpoint};
pub use mock::{Answers, Fault, MockServer};
pub use price::Price;
#[doc(hidden)]
pub use price::spending;
