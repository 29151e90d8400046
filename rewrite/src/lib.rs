//! Edits CUDA source: puts a new kernel and its launch into a file, and proposes new kernels.

#[cfg(feature = "llvm")]
pub mod builtin;
