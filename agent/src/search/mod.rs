//! From a file to a patch: the loop for each kernel, and what comes before and after it.

mod evidence;
mod finish;
mod kernel_search;
mod log;
mod optimize;
mod patch;
mod summary;

pub use optimize::{Extras, Search, Seeds};
