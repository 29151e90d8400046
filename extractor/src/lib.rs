//! Static facts about CUDA kernels, from clang's LLVM IR and AST.

#[cfg(feature = "llvm")]
mod clang;
#[cfg(feature = "llvm")]
mod error;
pub mod facts;
mod request;
#[cfg(feature = "llvm")]
pub mod syntax;

#[cfg(feature = "llvm")]
pub use clang::find_clang;
#[cfg(feature = "llvm")]
pub use error::Error;
pub use request::{ArgValue, LaunchValues, Request};
