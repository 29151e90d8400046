//! What a CUDA file really runs: its launches, with their geometry, arguments and buffers.

mod toolchain;

pub use toolchain::{NoToolchain, Toolchain};
