//! The wording sent to a model, and the reading of its replies.

mod background;
mod launch;
mod orders;
mod render;
mod reply;
mod shown;

pub use render::{Prompt, Rejected, RenderError, Request, Templates, Version, estimated_tokens};
pub use reply::{Change, Reply, Unreadable};
pub use shown::Shown;

#[doc(hidden)]
pub use {
    background::{Background, Lesson, Plans, Recipe},
    launch::{ShownLaunch, ShownValue},
    orders::{DONE, is_done, mentioned_recipe, named_recipes},
    reply::without_reasoning,
};
