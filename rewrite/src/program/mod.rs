//! What the host code says about a kernel's launches, read from tokens. These are good guesses, not
//! proofs: whoever uses one must stay right if it is wrong.

mod constants;
mod flow;
#[cfg(feature = "llvm")]
mod grids;
mod instances;
mod site;
mod sizes;
mod special_values;

pub use constants::with_constants;
#[cfg(feature = "llvm")]
pub(crate) use grids::HostGrids;
pub use instances::{InstanceLaunch, launched_template_arguments, template_arguments};
pub use sizes::{SizeConstant, SizeConstants, kernel_and_launch_tokens};
pub use special_values::stored_special_values;
