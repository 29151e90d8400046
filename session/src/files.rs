//! The files of a session folder, and how each is written and read.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::{fs, io};

use serde::de::DeserializeOwned;
use sha2::{Digest, Sha256};
use warpsmith_error::Error;

pub(crate) const FORMAT: u32 = 1;
pub const JOURNAL: &str = "journal.jsonl";
pub const PATCH: &str = "best.patch";
pub const REPORT: &str = "report.html";
pub(crate) const OPTIONS: &str = "options.json";
pub(crate) const SUMMARY: &str = "summary.json";
pub(crate) const EVIDENCE: &str = "evidence.json";
pub(crate) const CHANGES: &str = "changes";

/// A reader finds the old contents or the new, whenever the process ends.
pub fn write_whole(path: &Path, contents: &[u8]) -> io::Result<()> {
    let mut draft = path.as_os_str().to_owned();
    draft.push(".partial");
    let written = fs::write(&draft, contents).and_then(|()| fs::rename(&draft, path));
    written.inspect_err(|_| drop(fs::remove_file(&draft)))
}

pub(crate) fn read_versioned<T: DeserializeOwned>(path: &Path) -> Result<T, Error> {
    let text = fs::read(path).map_err(|error| unreadable(path, &error))?;
    let stored: serde_json::Value =
        serde_json::from_slice(&text).map_err(|error| unreadable(path, &error))?;
    if stored["format"] != FORMAT {
        return Err(unreadable(path, &format!("this warpsmith reads only format {FORMAT}")));
    }
    serde_json::from_value(stored).map_err(|error| unreadable(path, &error))
}

pub fn digest(bytes: &[u8]) -> String {
    Sha256::digest(bytes).iter().map(|byte| format!("{byte:02x}")).collect()
}

/// The first file that no longer has its digest.
pub(crate) fn first_changed(digests: &BTreeMap<PathBuf, String>) -> Option<&Path> {
    let is_same = |path: &Path, old: &str| fs::read(path).is_ok_and(|now| digest(&now) == old);
    digests.iter().find(|(path, old)| !is_same(path, old)).map(|(path, _)| path.as_path())
}

pub(crate) fn unreadable(path: &Path, why: &dyn std::fmt::Display) -> Error {
    Error::Usage(format!("cannot read the session {}: {why}", path.display()))
}
