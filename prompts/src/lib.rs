//! The wording sent to a model, and the reading of its replies.

mod render;
mod reply;

pub use render::{Prompt, Rejected, RenderError, Request, Version};
pub use reply::{Change, Reply, Unreadable};
