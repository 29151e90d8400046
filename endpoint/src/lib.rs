//! The chat completions protocol, from both ends.

mod client;
mod dialect;
mod mock;
mod patience;
mod price;
mod responses_api;
mod wire;

pub use client::{Connection, Endpoint};
pub use mock::{Answers, Fault, MockServer};
pub use price::Price;

#[doc(hidden)]
pub use {
    mock::{CHANGED_PROMPT, Inbox},
    price::spending,
};
