//! The wording sent to a model, and the reading of its replies.

mod launch;
mod render;
mod reply;
mod shown;

#[doc(hidden)]
pub use launch::{ShownLaunch, ShownValue};
#[doc(hidden)]
pub use render::Plans;
pub use render::{Prompt, Rejected, RenderError, Request, Templates, Version, estimated_tokens};
pub use reply::{Change, Reply, Unreadable};
pub use shown::Shown;
