//! Puts candidates into a copy of the user's files, and shows the difference.

mod beside;
mod diff;
mod splice;
mod together;

pub use beside::{Beside, Mentions, splice_beside};
pub use diff::{lines_from, unified_diff};
pub use splice::{Spliced, splice};
pub use together::splice_together;
