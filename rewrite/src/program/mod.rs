//! What the host code says about a kernel's launches, read from tokens. These are good guesses, not
//! proofs: whoever uses one must stay right if it is wrong.

mod flow;
#[cfg(feature = "llvm")]
mod grids;
mod site;

#[cfg(feature = "llvm")]
pub(crate) use grids::HostGrids;
