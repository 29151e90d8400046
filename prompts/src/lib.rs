//! The wording sent to a model, and the reading of its replies.

mod render;
mod reply;
mod shown;

pub use render::{Prompt, Rejected, RenderError, Request, Templates, Version, estimated_tokens};
pub use reply::{Change, Reply, Unreadable};
pub use shown::Shown;
