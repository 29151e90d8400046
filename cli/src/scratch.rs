//! The folder that holds all of a run's temporary files, and the removal of those that killed runs left.

use std::fs::{self, File};
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use tempfile::TempDir;

const PREFIX: &str = "warpsmith-run-";
/// Locked while the run lives, however it ends. A process id could be reused, or be another container's.
const LOCK: &str = "lock";

pub(crate) struct Scratch {
    folder: TempDir,
    _lock: File,
}

impl Scratch {
    pub(crate) fn create_in(parent: &Path) -> io::Result<Self> {
        remove_abandoned(parent, rustix::process::geteuid().as_raw());
        let folder = TempDir::with_prefix_in(PREFIX, parent)?;
        // It gets its name only once it is locked, so that no other run finds it free.
        let unnamed = folder.path().join("new-lock");
        let lock = File::create_new(&unnamed)?;
        if lock.try_lock().is_ok() {
            fs::rename(unnamed, folder.path().join(LOCK))?;
        }
        Ok(Self { folder, _lock: lock })
    }

    pub(crate) fn path(&self) -> &Path {
        self.folder.path()
    }
}

fn remove_abandoned(parent: &Path, user: u32) {
    for entry in fs::read_dir(parent).into_iter().flatten().flatten() {
        // An entry's metadata is that of a link, not of its target.
        let is_own = entry.file_name().to_string_lossy().starts_with(PREFIX)
            && entry.metadata().is_ok_and(|it| it.is_dir() && it.uid() == user);
        if is_own
            && let Ok(lock) = File::options().write(true).open(entry.path().join(LOCK))
            && lock.try_lock().is_ok()
        {
            let _ = fs::remove_dir_all(entry.path());
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_this_users_dead_runs_are_removed() {
        let parent = tempfile::tempdir().unwrap();
        let live = Scratch::create_in(parent.path()).unwrap();
        let [dead, starting, unrelated, link] =
            ["warpsmith-run-dead", "warpsmith-run-starting", "notes", "warpsmith-run-link"]
                .map(|name| parent.path().join(name));
        for folder in [&dead, &starting, &unrelated] {
            fs::create_dir(folder).unwrap();
        }
        for folder in [&dead, &unrelated] {
            fs::write(folder.join(LOCK), "").unwrap();
        }
        std::os::unix::fs::symlink(&unrelated, &link).unwrap();

        remove_abandoned(parent.path(), fs::metadata(&dead).unwrap().uid() + 1);
        assert!(dead.exists());
        Scratch::create_in(parent.path()).unwrap();
        assert!(!dead.exists() && live.path().exists() && starting.exists());
        assert!(link.join(LOCK).exists());
    }
}
