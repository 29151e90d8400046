//! The session folder, and the record of every step in it.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use warpsmith_bench::{Estimate, Judgement, Reason, Rules, Speedup};
use warpsmith_prompts::Prompt;

use crate::Error;

pub(crate) const FORMAT: u32 = 1;
pub(crate) const JOURNAL: &str = "journal.jsonl";
const SESSION_FILES: [&str; 3] = [JOURNAL, "best.patch", "report.html"];
const DEFAULT_PARENT: &str = "warpsmith-out";

/// One proposal and its verdict.
#[derive(Debug, Clone, Serialize)]
pub struct Attempt {
    /// From 1.
    pub number: usize,
    pub kernel: String,
    pub proposer: Proposer,
    pub title: String,
    /// The constants that tuning changed.
    pub tuned: Vec<(String, i64)>,
    /// Only a candidate that would lead is checked at full size.
    pub fully_checked: bool,
    pub is_best_so_far: bool,
    #[serde(flatten)]
    pub judgement: Judgement,
    pub code: String,
    /// What its proposer takes for granted.
    pub assumptions: Vec<String>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Proposer {
    Builtin,
    Model,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Outcome {
    Improved,
    Unchanged,
}

/// The result of a session.
#[derive(Debug, Clone, Serialize)]
pub struct Summary {
    pub outcome: Outcome,
    pub kernel: String,
    pub speedup: Option<Speedup>,
    pub patch: Option<PathBuf>,
    /// The folder that the patch applies from, if that is not the one that the command ran in.
    pub patch_root: Option<PathBuf>,
    pub assumptions: Vec<String>,
    pub coverage: Vec<String>,
    /// The number of the winning candidate.
    pub best: Option<usize>,
    pub stop_reason: String,
    /// Why built-in rewrites did not apply.
    pub declined: Vec<String>,
    pub session: PathBuf,
    pub candidates: Vec<Attempt>,
    /// The costliest first.
    pub kernels: Vec<KernelResult>,
}

#[derive(Debug, Clone, Serialize)]
pub struct KernelResult {
    pub name: String,
    pub outcome: Outcome,
    /// Over all of its launches, from the same source as the session's speedup.
    pub original_us: Option<f64>,
    /// The cost model's view of the original's costliest launch.
    pub estimate: Option<Estimate>,
    pub speedup: Option<Speedup>,
    pub best: Option<usize>,
    pub stop_reason: String,
}

/// What else it takes to judge a session's candidates again.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Settings {
    /// Where the command ran.
    pub folder: PathBuf,
    pub include_dirs: Vec<PathBuf>,
    pub defines: Vec<String>,
    pub budget: Option<u64>,
    pub rules: Rules,
    pub all_kernels: bool,
}

#[derive(Serialize)]
#[serde(tag = "event", rename_all = "snake_case")]
pub(crate) enum Event<'a> {
    Start {
        version: &'a str,
        file: &'a Path,
        kernel: &'a str,
        gpu: &'a str,
        runs: &'a [Vec<String>],
        model: Option<&'a str>,
        settings: &'a Settings,
    },
    Prompt {
        number: usize,
        prompt: &'a Prompt,
    },
    Reply {
        number: usize,
        text: &'a str,
        finish_reason: Option<&'a str>,
    },
    /// Compiled, and estimated or timed, but not checked.
    Variant {
        number: usize,
        constants: &'a [(String, i64)],
        speedup: Option<&'a Speedup>,
        reason: Option<&'a Reason>,
    },
    Candidate(&'a Attempt),
    Confirmation {
        number: usize,
        failure: Option<&'a str>,
    },
    End {
        outcome: Outcome,
        best: Option<usize>,
        speedup: Option<&'a Speedup>,
        assumptions: &'a [String],
        stop_reason: &'a str,
    },
}

pub(crate) struct Journal {
    pub(crate) folder: PathBuf,
    file: File,
}

impl Journal {
    /// With no `folder`, makes a new one named after the kernel. An earlier session in `folder`
    /// moves to a subfolder, so that its patch is neither lost nor taken for this one's.
    pub(crate) fn create(folder: Option<&Path>, kernel: &str) -> Result<Self, Error> {
        let create = || -> io::Result<Self> {
            let folder = match folder {
                Some(folder) => fs::create_dir_all(folder).map(|()| folder.to_owned())?,
                None => new_folder(Path::new(DEFAULT_PARENT), kernel)?,
            };
            let earlier: Vec<&str> =
                SESSION_FILES.into_iter().filter(|name| folder.join(name).exists()).collect();
            if !earlier.is_empty() {
                let archive = new_folder(&folder, "previous")?;
                earlier
                    .iter()
                    .try_for_each(|name| fs::rename(folder.join(name), archive.join(name)))?;
            }
            Ok(Self { file: File::create_new(folder.join(JOURNAL))?, folder })
        };
        create().map_err(|cause| Error::Write {
            path: folder.unwrap_or(Path::new(DEFAULT_PARENT)).to_owned(),
            cause,
        })
    }

    pub(crate) fn write(&mut self, event: &Event<'_>) -> Result<(), Error> {
        #[derive(Serialize)]
        struct Line<'a> {
            format: u32,
            #[serde(flatten)]
            event: &'a Event<'a>,
        }
        let line = serde_json::to_string(&Line { format: FORMAT, event }).map_err(io::Error::from);
        line.and_then(|line| self.file.write_all((line + "\n").as_bytes()))
            .map_err(|cause| Error::Write { path: self.folder.join(JOURNAL), cause })
    }

    pub(crate) fn write_patch(&self, patch: &[u8]) -> Result<PathBuf, Error> {
        let path = self.folder.join(SESSION_FILES[1]);
        fs::write(&path, patch).map_err(|cause| Error::Write { path: path.clone(), cause })?;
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
        Journal::create(Some(folder.path()), "k").unwrap().write_patch(b"old").unwrap();
        Journal::create(Some(folder.path()), "k").unwrap();
        assert!(!folder.path().join("best.patch").exists());
        assert_eq!(fs::read(folder.path().join("previous/best.patch")).unwrap(), b"old");
    }
}
