//! The chat completions protocol, from both ends.

mod client;
mod mock;
mod spending;
mod wire;

pub use client::{Connection, Endpoint, EndpointError};
pub use mock::{Answers, Fault, MockServer};
pub use spending::{Price, Spending};
pub(crate) use wire::Completion;
