//! A session's edits to the user's files: kept whole, written all or none, and taken back.

use std::collections::BTreeMap;
use std::io::{self, Write};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::{env, fs};

use serde::{Deserialize, Serialize};
use tempfile::NamedTempFile;
use warpsmith_error::Error;

use crate::files::{CHANGES, FORMAT, first_changed, read_versioned, write_whole};

const INDEX: &str = "index.json";
const CHOICE: &str = "choice.json";

pub struct Change {
    /// With links resolved.
    pub path: PathBuf,
    pub before: Vec<u8>,
    pub after: Vec<u8>,
}

pub struct Changes {
    files: Vec<Change>,
    /// The SHA-256 of each other file that the verdict rests on.
    depends: BTreeMap<PathBuf, String>,
}

#[derive(Serialize, Deserialize)]
struct Index {
    format: u32,
    /// Where the command ran, and where the session was.
    folder: PathBuf,
    session: PathBuf,
    /// Beside the index lie `0.before`, `0.after` and so on.
    files: Vec<PathBuf>,
    depends: BTreeMap<PathBuf, String>,
}

#[derive(Serialize, Deserialize)]
struct Choice {
    format: u32,
    /// `None` for the search's own winner.
    candidate: Option<usize>,
}

impl Changes {
    #[doc(hidden)]
    pub fn write(
        session: &Path,
        files: &[Change],
        mut depends: BTreeMap<PathBuf, String>,
    ) -> Result<(), Error> {
        let folder = session.join(CHANGES);
        depends.retain(|path, _| {
            files.iter().all(|it| path.canonicalize().ok().as_ref() != Some(&it.path))
        });
        let write = || -> io::Result<()> {
            fs::create_dir_all(&folder)?;
            for (number, Change { before, after, .. }) in files.iter().enumerate() {
                write_whole(&folder.join(format!("{number}.before")), before)?;
                write_whole(&folder.join(format!("{number}.after")), after)?;
            }
            let files = files.iter().map(|it| it.path.clone()).collect();
            let index = Index {
                format: FORMAT,
                folder: env::current_dir()?,
                session: session.canonicalize()?,
                files,
                depends,
            };
            write_whole(&folder.join(INDEX), &serde_json::to_vec_pretty(&index)?)
        };
        write().map_err(|cause| Error::Write { path: folder.clone(), cause })
    }

    pub fn read(session: &Path) -> Result<Self, Error> {
        let index: Index = read_versioned(&session.join(CHANGES).join(INDEX))?;
        let unreadable = |path: PathBuf| |cause| warpsmith_workload::Error::Read { path, cause };
        let here = session.canonicalize().map_err(unreadable(session.to_owned()))?;
        let copy = |name: String| {
            fs::read(session.join(CHANGES).join(&name))
                .map_err(unreadable(session.join(CHANGES).join(name)))
        };
        let mut files = Vec::new();
        for (number, path) in index.files.iter().enumerate() {
            let (before, after) =
                (copy(format!("{number}.before"))?, copy(format!("{number}.after"))?);
            files.push(Change { path: index.moved(path, &here), before, after });
        }
        Ok(Self {
            files,
            depends: index
                .depends
                .iter()
                .map(|(path, sum)| (index.moved(path, &here), sum.clone()))
                .collect(),
        })
    }

    /// Gives the files that were written. One that is patched already is left, so that an
    /// interrupted run can be finished.
    pub fn apply(&self) -> Result<Vec<&Path>, Error> {
        let advice = "since the session, so nothing was written; run `warpsmith optimize` again";
        if let Some(path) = first_changed(&self.depends) {
            return Err(changed(path, advice));
        }
        replace(self.files.iter().map(|it| (&*it.path, &it.before[..], &it.after[..])), advice)
    }

    pub fn undo(&self) -> Result<Vec<&Path>, Error> {
        let advice = "since it was patched, so nothing was written; `git apply -R` can undo the patch around your edits";
        replace(self.files.iter().map(|it| (&*it.path, &it.after[..], &it.before[..])), advice)
    }

    pub fn is_applied(&self) -> bool {
        self.files.iter().any(|it| fs::read(&it.path).is_ok_and(|now| now == it.after))
    }
}

impl Index {
    /// A project that was copied or moved with its session is patched in its new place.
    fn moved(&self, path: &Path, session: &Path) -> PathBuf {
        let moved = || {
            let top = self.folder.ancestors().find(|top| path.starts_with(top))?;
            let inside =
                self.session.strip_prefix(top).ok().filter(|inside| session.ends_with(inside))?;
            Some(session.ancestors().nth(inside.iter().count())?.join(path.strip_prefix(top).ok()?))
        };
        moved().filter(|it| it.exists()).unwrap_or_else(|| path.to_owned())
    }
}

fn changed(path: &Path, advice: &str) -> Error {
    Error::Usage(format!("{} has changed {advice}", path.display()))
}

/// Turns each file's old bytes into its new ones. All drafts are on the disk before the first rename.
fn replace<'a>(
    files: impl Iterator<Item = (&'a Path, &'a [u8], &'a [u8])>,
    advice: &str,
) -> Result<Vec<&'a Path>, Error> {
    let failed = |path: &Path, cause| Error::Write { path: path.to_owned(), cause };
    let mut drafts = Vec::new();
    for (path, old, new) in files {
        match fs::read(path) {
            Ok(now) if now == new => {}
            Ok(now) if now == old => {
                let [forth, back] =
                    [new, old].map(|bytes| draft(path, bytes).map_err(|cause| failed(path, cause)));
                drafts.push((path, forth?, back?));
            }
            _ => return Err(changed(path, advice)),
        }
    }
    let mut done: Vec<(&Path, NamedTempFile)> = Vec::new();
    for (path, forth, back) in drafts {
        if let Err(failure) = forth.persist(path) {
            done.into_iter().try_for_each(|(path, back)| {
                back.persist(path).map(drop).map_err(|it| failed(path, it.error))
            })?;
            return Err(failed(path, failure.error));
        }
        done.push((path, back));
    }
    Ok(done.into_iter().map(|(path, _)| path).collect())
}

fn draft(beside: &Path, bytes: &[u8]) -> io::Result<NamedTempFile> {
    let (mut draft, old) =
        (NamedTempFile::new_in(beside.with_file_name(""))?, fs::metadata(beside)?);
    draft.write_all(bytes)?;
    // Only root may give a file away, and only root needs to.
    let _ = std::os::unix::fs::fchown(&draft, Some(old.uid()), Some(old.gid()));
    draft.as_file().set_permissions(old.permissions())?;
    draft.as_file().sync_all().map(|()| draft)
}

/// Where a candidate that the user picked is judged again, as a session of its own.
pub fn picked_session(session: &Path, candidate: usize) -> PathBuf {
    session.join(format!("candidate-{candidate}"))
}

/// The candidate that the user picked in place of the winner.
pub fn choice(session: &Path) -> Result<Option<usize>, Error> {
    let path = session.join(CHANGES).join(CHOICE);
    if path.exists() { read_versioned(&path).map(|it: Choice| it.candidate) } else { Ok(None) }
}

pub fn choose(session: &Path, candidate: Option<usize>) -> Result<(), Error> {
    let (folder, choice) =
        (session.join(CHANGES), serde_json::json!(Choice { format: FORMAT, candidate }));
    let written = fs::create_dir_all(&folder)
        .and_then(|()| write_whole(&folder.join(CHOICE), choice.to_string().as_bytes()));
    written.map_err(|cause| Error::Write { path: folder, cause })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn all_files_or_none_are_written_and_a_half_applied_patch_can_go_either_way() {
        let folder = tempfile::tempdir().unwrap();
        let [a, b] = ["a", "b"].map(|name| folder.path().join(name));
        let change = |path: &PathBuf| Change {
            path: path.clone(),
            before: b"old".into(),
            after: b"new".into(),
        };
        let changes = Changes { files: vec![change(&a), change(&b)], depends: BTreeMap::new() };
        let set = |texts: [&str; 2]| {
            [&a, &b].iter().zip(texts).for_each(|(path, text)| fs::write(path, text).unwrap())
        };
        let texts = || [&a, &b].map(|path| fs::read_to_string(path).unwrap());
        set(["old", "edited"]);
        assert!(changes.apply().unwrap_err().to_string().contains("b has changed"));
        assert_eq!(
            (texts(), fs::read_dir(&folder).unwrap().count()),
            (["old".into(), "edited".into()], 2)
        );
        set(["new", "old"]);
        assert_eq!(changes.apply().unwrap(), [&b]);
        assert_eq!((changes.undo().unwrap().len(), texts()), (2, ["old".into(), "old".into()]));
    }
}
