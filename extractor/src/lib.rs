//! Static facts about CUDA kernels, from clang's LLVM IR and AST.

#[cfg(feature = "llvm")]
mod analysis;
#[cfg(feature = "llvm")]
mod clang;
#[cfg(feature = "llvm")]
mod dependence;
#[cfg(feature = "llvm")]
mod effects;
#[cfg(feature = "llvm")]
mod error;
pub mod facts;
#[cfg(feature = "llvm")]
mod flow;
#[cfg(feature = "llvm")]
mod ir;
#[cfg(feature = "llvm")]
mod llvm;
#[cfg(feature = "llvm")]
mod memory;
#[cfg(feature = "llvm")]
mod mlir;
#[cfg(feature = "llvm")]
mod program;
mod request;
#[cfg(feature = "llvm")]
mod symbolic;
#[cfg(feature = "llvm")]
pub mod syntax;
mod views;

#[cfg(feature = "llvm")]
pub use clang::find_clang;
#[cfg(feature = "llvm")]
#[doc(hidden)]
pub use dependence::has_integer_point;
#[cfg(feature = "llvm")]
#[doc(hidden)]
pub use effects::{Callees, Effects};
#[cfg(feature = "llvm")]
pub use error::Error;
#[cfg(feature = "llvm")]
pub use program::Program;
pub use request::{ArgValue, LaunchValues, Request};
pub use views::json_schema;
