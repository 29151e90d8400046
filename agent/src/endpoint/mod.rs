//! The chat completions protocol, from both ends.

mod client;
mod mock;
mod wire;

pub use client::{Endpoint, EndpointError};
pub use mock::MockServer;
pub(crate) use wire::Completion;
