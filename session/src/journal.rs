//! Makes a session folder, and writes each step to it.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError};

use warpsmith_error::Error;

use crate::event::{Entry, Event};
use crate::files::{
    CHANGES, EVIDENCE, FORMAT, JOURNAL, OPTIONS, PATCH, REPORT, SUMMARY, write_whole,
};
use crate::lock::FolderLock;
use crate::summary::Summary;

const SESSION_FILES: [&str; 7] = [JOURNAL, PATCH, REPORT, SUMMARY, EVIDENCE, OPTIONS, CHANGES];
const DEFAULT_PARENT: &str = "warpsmith-out";

#[derive(Clone)]
pub struct Journal {
    pub folder: PathBuf,
    file: Arc<Mutex<File>>,
    _lock: Arc<FolderLock>,
}

impl Journal {
    /// With no `folder`, makes a new one named after the kernel. An earlier session in `folder`
    /// moves to a subfolder, so that its patch is neither lost nor taken for this one's.
    pub fn create(
        folder: Option<&Path>,
        kernel: &str,
        options: Option<&serde_json::Value>,
    ) -> Result<Self, Error> {
        let unwritable = |cause| Error::Write {
            path: folder.unwrap_or(Path::new(DEFAULT_PARENT)).to_owned(),
            cause,
        };
        let folder = match folder {
            Some(folder) => fs::create_dir_all(folder).map(|()| folder.to_owned()),
            None => new_folder(Path::new(DEFAULT_PARENT), kernel),
        };
        let folder = folder.map_err(unwritable)?;
        let lock = Arc::new(FolderLock::take(&folder)?);
        let create = || -> io::Result<Self> {
            let earlier: Vec<&str> =
                SESSION_FILES.into_iter().filter(|name| folder.join(name).exists()).collect();
            if !earlier.is_empty() {
                let archive = new_folder(&folder, "previous")?;
                earlier
                    .iter()
                    .try_for_each(|name| fs::rename(folder.join(name), archive.join(name)))?;
            }
            if let Some(options) = options {
                let stored = serde_json::json!({"format": FORMAT, "options": options});
                write_whole(&folder.join(OPTIONS), format!("{stored:#}\n").as_bytes())?;
            }
            let file = Arc::new(File::create_new(folder.join(JOURNAL))?.into());
            Ok(Self { file, folder, _lock: lock })
        };
        create().map_err(unwritable)
    }

    /// To go on with a session. A last line that was cut short is dropped.
    pub fn reopen(folder: &Path) -> Result<Self, Error> {
        let path = folder.join(JOURNAL);
        let lock = Arc::new(FolderLock::take(folder)?);
        let reopen = || -> io::Result<Self> {
            let file = File::options().create(true).append(true).open(&path)?;
            let end = fs::read(&path)?.iter().rposition(|&byte| byte == b'\n');
            file.set_len(end.map_or(0, |at| at as u64 + 1))?;
            Ok(Self { file: Arc::new(file.into()), folder: folder.to_owned(), _lock: lock })
        };
        reopen().map_err(|cause| Error::Write { path: path.clone(), cause })
    }

    pub fn write(&self, event: Event) -> Result<(), Error> {
        let line = serde_json::to_string(&Entry { format: FORMAT, event }).map_err(io::Error::from);
        let mut file = self.file.lock().unwrap_or_else(PoisonError::into_inner);
        line.and_then(|line| file.write_all((line + "\n").as_bytes()))
            .map_err(|cause| Error::Write { path: self.folder.join(JOURNAL), cause })
    }

    pub fn write_summary(&self, summary: &Summary) -> Result<(), Error> {
        let (path, mut stored) = (self.folder.join(SUMMARY), serde_json::json!(summary));
        stored["format"] = FORMAT.into();
        write_whole(&path, format!("{stored:#}\n").as_bytes())
            .map_err(|cause| Error::Write { path, cause })
    }

    pub fn write_patch(&self, patch: &[u8]) -> Result<PathBuf, Error> {
        let path = self.folder.join(PATCH);
        write_whole(&path, patch).map_err(|cause| Error::Write { path: path.clone(), cause })?;
        Ok(path)
    }
}

/// `parent/name`, or `parent/name-2` and so on if that exists.
fn new_folder(parent: &Path, name: &str) -> io::Result<PathBuf> {
    fs::create_dir_all(parent)?;
    let (mut path, mut number) = (parent.join(name), 1);
    loop {
        match fs::create_dir(&path) {
            Err(error) if error.kind() == io::ErrorKind::AlreadyExists => number += 1,
            other => return other.map(|()| path),
        }
        path = parent.join(format!("{name}-{number}"));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_earlier_session_is_kept_out_of_the_way() {
        let folder = tempfile::tempdir().unwrap();
        Journal::create(Some(folder.path()), "k", None).unwrap().write_patch(b"old").unwrap();
        Journal::create(Some(folder.path()), "k", None).unwrap();
        assert!(!folder.path().join("best.patch").exists());
        assert_eq!(fs::read(folder.path().join("previous/best.patch")).unwrap(), b"old");
    }
}
