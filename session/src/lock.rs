//! Keeps a second session out of a folder while the first runs.

use std::fs::{File, TryLockError};
use std::path::Path;

use warpsmith_error::Error;

/// On the folder itself, so it adds no file, and ends with the process however that ends.
pub(crate) struct FolderLock(File);

impl FolderLock {
    pub(crate) fn take(folder: &Path) -> Result<Self, Error> {
        let file =
            File::open(folder).map_err(|cause| Error::Write { path: folder.to_owned(), cause })?;
        match file.try_lock() {
            Err(TryLockError::WouldBlock) => Err(Error::Usage(format!(
                "another session is running in {}; wait for it to end, or give another `--out`",
                folder.display()
            ))),
            // A file system with no locks must not stop the only session.
            Ok(()) | Err(TryLockError::Error(_)) => Ok(Self(file)),
        }
    }
}

impl Drop for FolderLock {
    /// Closing is not enough while a child that is being started shares the descriptor.
    fn drop(&mut self) {
        let _ = self.0.unlock();
    }
}
