//! Sessions as their journals show them, finished or not.

use std::fs::{self, File};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use serde_json::{Value, json};
use walkdir::{DirEntry, WalkDir};
use warpsmith_session::{Event, JOURNAL, REPORT, readable_entries};

use super::SiteError;

/// Enough for `warpsmith-out/KERNEL/previous/journal.jsonl` below a subfolder.
const DEPTH: usize = 5;

pub(super) struct Session {
    pub(super) name: String,
    folder: PathBuf,
}

/// Links are not followed.
pub(super) fn find(root: &Path) -> impl Iterator<Item = Session> {
    let is_visible =
        |it: &DirEntry| it.depth() == 0 || !it.file_name().as_encoded_bytes().starts_with(b".");
    let files = WalkDir::new(root)
        .max_depth(DEPTH)
        .sort_by_file_name()
        .into_iter()
        .filter_entry(is_visible)
        .flatten();
    files.filter(|it| it.file_type().is_file() && it.file_name() == JOURNAL).filter_map(
        move |journal| {
            let folder = journal.path().parent()?;
            let name = folder.strip_prefix(root).ok()?.to_string_lossy();
            Some(Session {
                name: if name.is_empty() { "." } else { &name }.to_owned(),
                folder: folder.to_owned(),
            })
        },
    )
}

pub(super) fn named(root: &Path, name: &str) -> Result<Session, SiteError> {
    find(root).find(|it| it.name == name).ok_or(SiteError::Missing("there is no such session"))
}

impl Session {
    pub(super) fn read(&self) -> Value {
        let (mut kernel, mut candidates, mut end) = (None, Vec::new(), None);
        let mut failure = None;
        for entry in readable_entries(&self.folder) {
            match &entry.event {
                Event::Start(start) => kernel = Some(start.kernel.clone()),
                Event::Candidate(_) => candidates.push(entry),
                Event::End { .. } => end = Some(entry),
                Event::Failed { error } => failure = Some(error.clone()),
                _ => {}
            }
        }
        json!({
            "name": self.name,
            "kernel": kernel,
            "candidates": candidates,
            "end": end,
            "failure": failure,
            "is_running": self.is_running(),
            "has_report": self.report_path().is_some(),
        })
    }

    /// A running session locks its folder. Trying that lock could turn away a session that is
    /// starting, so this reads the kernel's list, whose lines name a file as `MAJOR:MINOR:INODE`.
    fn is_running(&self) -> bool {
        let Ok(folder) = fs::metadata(&self.folder) else { return false };
        // Btrfs and overlays give `stat` another device than the list has.
        let inode = format!(":{} ", folder.ino());
        let locks = fs::read_to_string("/proc/locks").unwrap_or_default();
        locks.lines().any(|line| line.contains("FLOCK") && line.contains(&inode))
    }

    pub(super) fn report(&self) -> Result<Vec<u8>, SiteError> {
        Ok(fs::read(
            self.report_path().ok_or(SiteError::Missing("the session has no report yet"))?,
        )?)
    }

    fn report_path(&self) -> Option<PathBuf> {
        Some(self.folder.join(REPORT))
            .filter(|path| path.symlink_metadata().is_ok_and(|it| it.is_file()))
            .filter(|path| File::open(path).is_ok())
    }
}
