//! Compiler remarks for a whole project: collected during its own build, stored, and queried.

mod calls;
mod demangle;
mod entry;
mod guidance;
mod query;
mod record;
mod runtime_log;
mod store;
mod wrapper;

use std::io;
use std::path::PathBuf;

pub use entry::{Entry, Kernel, Kind, Remark};
pub use query::{Filter, Remarks, Shown};
pub use record::read_record;
pub use runtime_log::read_runtime_log;
pub use store::Store;
pub use wrapper::{Compile, Compiled};

#[doc(hidden)]
pub use {calls::Unit, query::Within};

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("cannot use {}: {cause}", path.display())]
    File { path: PathBuf, cause: io::Error },
    #[error("cannot read {}: {why}", path.display())]
    Format { path: PathBuf, why: String },
}

impl Error {
    fn file(path: impl Into<PathBuf>) -> impl FnOnce(io::Error) -> Self {
        |cause| Self::File { path: path.into(), cause }
    }
}
