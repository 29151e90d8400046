//! Tells a full temporary folder from a fault in the code, which the tools' own messages do not.

use crate::Diagnostics;

/// A compiler deletes what it had written as it fails, so some room may be free again.
const ROOM_AFTER_CLEANING_UP: u64 = 256 << 20;
const TOO_LITTLE_TO_COMPILE: u64 = 4 << 20;

/// Whether that is why a tool failed with this `output`.
pub(crate) fn explains(output: &Diagnostics) -> bool {
    let Ok(disk) = rustix::fs::statvfs(tempfile::env::temp_dir()) else { return false };
    let has_inodes = disk.f_files == 0 || disk.f_favail > 0;
    let free_bytes = if has_inodes { disk.f_bavail.saturating_mul(disk.f_frsize) } else { 0 };
    explains_with(output, free_bytes)
}

fn explains_with(output: &Diagnostics, free_bytes: u64) -> bool {
    if output.0.contains("No space left on device") {
        return free_bytes < ROOM_AFTER_CLEANING_UP;
    }
    free_bytes < TOO_LITTLE_TO_COMPILE && output.errors().all(|(place, _)| place.is_none())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Error;

    #[test]
    fn a_full_disk_is_named_and_takes_no_blame_for_the_code() {
        let explains = |text: &str, free| explains_with(&Diagnostics(text.into()), free);
        let unwritten = "k.cu:9:1: fatal error: error writing to k.ii: No space left on device";
        assert!(explains(unwritten, 200 << 10) && explains("", 0));
        assert!(!explains(unwritten, 1 << 40) && !explains("k.cu(2): error: expected a \";\"", 0));

        let error = Error::from(std::fs::write("/dev/full", "text").unwrap_err());
        assert!(error.to_string().contains("is full; free some space, or set TMPDIR"));
    }
}
