//! Puts candidates into a copy of the user's files, and shows the difference.

mod beside;
mod diff;
mod left_behind;
mod line_ends;
mod plain_helpers;
mod reformat;
mod scope;
mod splice;
mod together;
mod twins;

pub use beside::{Beside, Mentions, splice_beside};
pub use diff::{lines_from, unified_diff};
pub use left_behind::{left_behind, without_dead_code};
pub use line_ends::keep_trailing_spaces;
pub use reformat::ChangedLines;
pub use scope::with_scoped_names;
pub use splice::{Spliced, splice};
pub use together::splice_together;
pub use twins::Twins;
