//! Why a file could not be read into facts.

use std::io;
use std::path::{Path, PathBuf};

const LINES_SHOWN: usize = 12;

#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    #[error("clang 22 was not found; install clang-22, or set WARPSMITH_CLANG to its clang++")]
    ClangMissing,
    /// Holds all of clang's diagnostics.
    #[error("clang refused the file:\n{}", Vec::from_iter(.0.lines().take(LINES_SHOWN)).join("\n"))]
    Refused(String),
    #[error("{}: {source}", path.display())]
    Io { path: PathBuf, source: io::Error },
    #[error("LLVM cannot read the IR: {0}")]
    BadIr(String),
}

impl Error {
    /// For `map_err`: names the file that an I/O error is about.
    pub(crate) fn io(path: &Path) -> impl FnOnce(io::Error) -> Self {
        move |source| Self::Io { path: path.to_owned(), source }
    }
}
