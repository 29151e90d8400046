//! Where candidates come from: built-in rewrites, a stored session, a model, and the tuner.

mod aims;
mod brief;
mod builtin;
mod model;
mod neighbours;
mod prompter;
mod proposer;
mod reading;
mod requests;
mod setting;
mod stored;
mod tuner;

pub(crate) use builtin::Builtin;
pub(crate) use model::{Account, Model};
pub(crate) use prompter::Prompter;
pub use prompter::{Asking, Briefing};
pub(crate) use proposer::{Proposer, SoFar, Turn};
pub(crate) use stored::Stored;
pub(crate) use tuner::Tuner;
