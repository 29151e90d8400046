//! Static facts about CUDA kernels, from clang's LLVM IR and AST.

pub mod facts;
mod request;

pub use request::{ArgValue, LaunchValues, Request};
