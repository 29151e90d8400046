//! Prints new code in the words and the style of the kernel's author.

mod code;
mod comments;
mod copier;
mod domain;
mod draft;
mod edits;
mod names;
mod phases;
mod types;
mod vectors;

pub(super) use code::{Code, plus};
pub(super) use copier::Copier;
pub(super) use domain::Domain;
pub(super) use draft::Draft;
pub(super) use edits::Edits;
pub(super) use phases::{Phases, cell_name, cell_value};
pub(super) use types::{ValueType, index_type};
pub(super) use vectors::{VECTOR_BYTES, Vectors, load_floats};

/// Static shared memory is limited to this on every GPU.
pub(super) const SHARED_BYTES: i64 = 48 * 1024;
/// The most blocks that a grid has along `y` or `z`.
pub(super) const MAX_GRID_YZ: i64 = 65_535;
/// Defaults are chosen to occupy a GPU of this many multiprocessors, as an H100 has.
pub(super) const MULTIPROCESSORS: i64 = 132;
/// The threads that such a GPU holds at once.
pub(super) const RESIDENT_THREADS: i64 = MULTIPROCESSORS * 2048;
pub(super) const MAX_BLOCK_THREADS: i64 = 1024;
pub(super) const WARP_LANES: i64 = 32;
pub(super) const AXES: [&str; 3] = ["x", "y", "z"];
