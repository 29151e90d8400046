//! Keeps what nvcc, NVRTC and ptxas made on disk, for the next run that asks for the same.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::{Duration, SystemTime};

use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use crate::Error;

/// The number is the version of the entries' format.
const FOLDER: &str = "warpsmith/compiled-1";
const MOST_BYTES: u64 = 512 << 20;
/// They change what nvcc does, and are not on its command line.
const VARIABLES: [&str; 7] = [
    "CPATH",
    "CPLUS_INCLUDE_PATH",
    "C_INCLUDE_PATH",
    "NVCC_APPEND_FLAGS",
    "NVCC_CCBIN",
    "NVCC_PREPEND_FLAGS",
    "PATH",
];

/// A cache is only an aid, so none of its failures is an error.
#[derive(Debug)]
pub(super) struct Cache {
    folder: Option<PathBuf>,
}

/// What one run of a tool gave.
#[derive(Serialize, Deserialize)]
pub(super) struct Entry {
    pub(super) printed: String,
    pub(super) took: Duration,
    /// The files that it read beside those in its key, such as system headers.
    read: Vec<Stamp>,
    /// They follow the entry's line of JSON.
    #[serde(skip)]
    pub(super) outputs: Vec<Vec<u8>>,
    output_lengths: Vec<usize>,
}

#[derive(PartialEq, Serialize, Deserialize)]
struct Stamp {
    path: PathBuf,
    bytes: u64,
    modified: SystemTime,
}

pub(super) struct Key(String);

impl Cache {
    pub(super) fn of_user() -> Self {
        let is_wanted = std::env::var_os("WARPSMITH_NO_CACHE").is_none();
        Self::at(dirs::cache_dir().filter(|_| is_wanted).map(|it| it.join(FOLDER)))
    }

    fn at(folder: Option<PathBuf>) -> Self {
        folder.iter().for_each(|folder| drop(remove_oldest(folder, MOST_BYTES)));
        Self { folder }
    }

    pub(super) fn get(&self, Key(name): &Key) -> Option<Entry> {
        let path = self.folder.as_ref()?.join(name);
        let bytes = fs::read(&path).ok()?;
        let (head, rest) = bytes.split_at(bytes.iter().position(|&byte| byte == b'\n')?);
        let (mut entry, mut rest): (Entry, _) = (serde_json::from_slice(head).ok()?, &rest[1..]);
        for &length in &entry.output_lengths {
            entry.outputs.push(rest.split_off(..length)?.to_vec());
        }
        let _ = File::open(&path).and_then(|file| file.set_modified(SystemTime::now()));
        entry.read.iter().all(|old| Stamp::of(&old.path).as_ref() == Some(old)).then_some(entry)
    }

    /// The text that `make` gives, if nothing but the key decides it.
    pub(super) fn text(
        &self,
        key: &Key,
        make: impl FnOnce() -> Result<String, Error>,
    ) -> Result<String, Error> {
        if let Some(entry) = self.get(key) {
            return Ok(entry.printed);
        }
        let text = make()?;
        Entry::new(text.clone(), Duration::ZERO, &[], Vec::new()).inspect(|it| self.put(key, it));
        Ok(text)
    }

    pub(super) fn put(&self, Key(name): &Key, entry: &Entry) {
        let write = |folder: &PathBuf| -> io::Result<()> {
            fs::create_dir_all(folder)?;
            let mut draft = tempfile::NamedTempFile::new_in(folder)?;
            draft.write_all((serde_json::to_string(entry)? + "\n").as_bytes())?;
            entry.outputs.iter().try_for_each(|output| draft.write_all(output))?;
            draft.persist(folder.join(name))?;
            Ok(())
        };
        if let Some(Err(error)) = self.folder.as_ref().map(write) {
            tracing::debug!(%error, "not cached");
        }
    }
}

impl Entry {
    /// `None` if a file of `read` is not there.
    pub(super) fn new(
        printed: String,
        took: Duration,
        read: &[PathBuf],
        outputs: Vec<Vec<u8>>,
    ) -> Option<Self> {
        let read = read.iter().map(|path| Stamp::of(path)).collect::<Option<_>>()?;
        let output_lengths = outputs.iter().map(Vec::len).collect();
        Some(Self { printed, took, read, outputs, output_lengths })
    }
}

impl Key {
    /// `command` runs in the temporary `folder`, on `inputs`.
    pub(super) fn of<'a>(
        command: &Command,
        folder: &Path,
        inputs: impl IntoIterator<Item = &'a [u8]>,
    ) -> Self {
        let mut hasher = Sha256::new();
        let mut add = |bytes: &[u8]| {
            hasher.update(bytes.len().to_le_bytes());
            hasher.update(bytes);
        };
        for tool in [command.get_program(), "gcc".as_ref()] {
            let stamp = which::which(tool).ok().and_then(|path| Stamp::of(&path));
            add(&serde_json::to_vec(&stamp).unwrap_or_default());
        }
        for variable in VARIABLES {
            add(std::env::var_os(variable).unwrap_or_default().as_encoded_bytes());
        }
        for arg in command.get_args().map(Path::new) {
            add(arg.strip_prefix(folder).unwrap_or(arg).as_os_str().as_encoded_bytes());
        }
        inputs.into_iter().for_each(add);
        Self(hasher.finalize().iter().map(|byte| format!("{byte:02x}")).collect())
    }
}

impl Stamp {
    fn of(path: &Path) -> Option<Self> {
        let metadata = fs::metadata(path).ok()?;
        Some(Self {
            path: path.to_owned(),
            bytes: metadata.len(),
            modified: metadata.modified().ok()?,
        })
    }
}

fn remove_oldest(folder: &Path, most_bytes: u64) -> io::Result<()> {
    let entries = fs::read_dir(folder)?.filter_map(|entry| Stamp::of(&entry.ok()?.path()));
    let mut stamps: Vec<Stamp> = entries.collect();
    stamps.sort_by_key(|stamp| std::cmp::Reverse(stamp.modified));
    let mut total = 0;
    for stamp in stamps {
        total += stamp.bytes;
        if total > most_bytes {
            fs::remove_file(stamp.path)?;
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_entry_is_found_only_while_it_is_whole_and_its_headers_are_unchanged() {
        let folder = tempfile::tempdir().unwrap();
        let (header, kept) = (folder.path().join("a.h"), folder.path().join("cache"));
        fs::write(&header, "1").unwrap();
        let key = |input: &[u8]| Key::of(&Command::new("gcc"), folder.path(), [input]);
        let (cache, outputs) = (Cache::at(Some(kept.clone())), vec![b"a\n".to_vec(), vec![0, 255]]);
        let put = || {
            let read = [header.clone()];
            let entry = Entry::new("x\ny".into(), Duration::ZERO, &read, outputs.clone());
            cache.put(&key(b"old"), &entry.unwrap());
            assert_eq!(cache.get(&key(b"old")).unwrap().outputs, outputs);
        };
        put();
        assert!(cache.get(&key(b"new")).is_none());
        fs::write(&header, "22").unwrap();
        assert!(cache.get(&key(b"old")).is_none());

        put();
        let file = File::options().write(true).open(kept.join(key(b"old").0)).unwrap();
        file.set_len(file.metadata().unwrap().len() - 1).unwrap();
        assert!(cache.get(&key(b"old")).is_none());

        put();
        remove_oldest(&kept, 1).unwrap();
        assert!(cache.get(&key(b"old")).is_none());
    }
}
