//! What a CUDA file really runs: its launches, with their geometry, arguments and buffers.

mod capture;
mod compiler;
mod element;
mod error;
mod flags;
mod full_disk;
mod makefile;
mod names;
mod nvvm;
mod process;
mod recording;
mod sources;
mod spec;
mod toolchain;
mod working_copy;

pub use capture::{Awaited, Capture, Device, Executor, LibraryCalls, ProgramOutput};
pub use compiler::{Compiler, Program, Resources};
pub use element::Element;
pub use error::{Diagnostics, Error};
pub use flags::{Flags, Limits};
pub use names::{KernelName, is_from_a_library, split_unit, stable_name};
pub use process::{child_command, stop_children};
pub use recording::{Buffer, Fill, LaunchRecord, Recording, Sample};
pub use sources::Sources;
pub use spec::{Parameter, Spec};
pub use toolchain::{NoToolchain, Toolchain};
#[doc(hidden)]
pub use working_copy::WorkingCopy;
