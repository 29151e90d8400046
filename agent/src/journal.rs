//! The session folder, and the record of every step in it.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError};

use serde::{Deserialize, Serialize};
use warpsmith_bench::{Estimate, Judgement, Reason, Rules, Speedup};
use warpsmith_prompts::Prompt;

use crate::changes::CHANGES;
use crate::endpoint::Completion;
use crate::{Error, Evidence, Spending};

pub(crate) const FORMAT: u32 = 1;
pub(crate) const JOURNAL: &str = "journal.jsonl";
pub(crate) const OPTIONS: &str = "options.json";
const PATCH: &str = "best.patch";
pub(crate) const SUMMARY: &str = "summary.json";
const SESSION_FILES: [&str; 6] = [JOURNAL, PATCH, "report.html", SUMMARY, OPTIONS, CHANGES];
const DEFAULT_PARENT: &str = "warpsmith-out";

/// One proposal and its verdict.
#[derive(Debug, Clone, Serialize, Deserialize)]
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
    #[serde(flatten)]
    pub lineage: Lineage,
    /// The earlier candidate with the same PTX, whose verdict this one has.
    pub same_as: Option<usize>,
    /// From the session's start to the verdict.
    pub seconds: f64,
}

/// Where a model's proposal comes from.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Lineage {
    /// The candidate that it builds on or mends; `None` for the original.
    pub parent: Option<usize>,
    /// The `number` of its prompt and reply in the journal.
    pub request: Option<usize>,
    /// The kind of change that was asked for.
    pub aim: Option<String>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Proposer {
    Builtin,
    Model,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Outcome {
    Improved,
    Unchanged,
}

/// The result of a session.
#[derive(Debug, Clone, Serialize, Deserialize)]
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
    pub spent: Spending,
    pub seconds: f64,
    #[serde(skip)]
    pub is_key_refused: bool,
    #[serde(skip)]
    pub evidence: Evidence,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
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
    #[serde(flatten)]
    pub flags: warpsmith_workload::Flags,
    pub budget: Option<u64>,
    pub rules: Rules,
    pub all_kernels: bool,
    /// The SHA-256 of each file that the program is made of.
    pub digests: BTreeMap<PathBuf, String>,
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
        assume: &'a [String],
        model: Option<&'a str>,
        settings: &'a Settings,
    },
    Prompt {
        number: usize,
        prompt: &'a Prompt,
    },
    Reply {
        number: usize,
        #[serde(flatten)]
        completion: &'a Completion,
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

#[derive(Clone)]
pub(crate) struct Journal {
    pub(crate) folder: PathBuf,
    file: Arc<Mutex<File>>,
}

impl Journal {
    /// With no `folder`, makes a new one named after the kernel. An earlier session in `folder`
    /// moves to a subfolder, so that its patch is neither lost nor taken for this one's.
    pub(crate) fn create(
        folder: Option<&Path>,
        kernel: &str,
        options: Option<&serde_json::Value>,
    ) -> Result<Self, Error> {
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
            if let Some(options) = options {
                let stored = serde_json::json!({"format": FORMAT, "options": options});
                write_whole(&folder.join(OPTIONS), format!("{stored:#}\n").as_bytes())?;
            }
            Ok(Self { file: Arc::new(File::create_new(folder.join(JOURNAL))?.into()), folder })
        };
        create().map_err(|cause| Error::Write {
            path: folder.unwrap_or(Path::new(DEFAULT_PARENT)).to_owned(),
            cause,
        })
    }

    /// To go on with a session. A last line that was cut short is dropped.
    pub(crate) fn reopen(folder: &Path) -> Result<Self, Error> {
        let path = folder.join(JOURNAL);
        let reopen = || -> io::Result<Self> {
            let file = File::options().create(true).append(true).open(&path)?;
            let end = fs::read(&path)?.iter().rposition(|&byte| byte == b'\n');
            file.set_len(end.map_or(0, |at| at as u64 + 1))?;
            Ok(Self { file: Arc::new(file.into()), folder: folder.to_owned() })
        };
        reopen().map_err(|cause| Error::Write { path: path.clone(), cause })
    }

    pub(crate) fn write(&self, event: &Event<'_>) -> Result<(), Error> {
        #[derive(Serialize)]
        struct Line<'a> {
            format: u32,
            #[serde(flatten)]
            event: &'a Event<'a>,
        }
        let line = serde_json::to_string(&Line { format: FORMAT, event }).map_err(io::Error::from);
        let mut file = self.file.lock().unwrap_or_else(PoisonError::into_inner);
        line.and_then(|line| file.write_all((line + "\n").as_bytes()))
            .map_err(|cause| Error::Write { path: self.folder.join(JOURNAL), cause })
    }

    pub(crate) fn write_summary(&self, summary: &Summary) -> Result<(), Error> {
        let (path, mut stored) = (self.folder.join(SUMMARY), serde_json::json!(summary));
        stored["format"] = FORMAT.into();
        write_whole(&path, format!("{stored:#}\n").as_bytes())
            .map_err(|cause| Error::Write { path, cause })
    }

    pub(crate) fn write_patch(&self, patch: &[u8]) -> Result<PathBuf, Error> {
        let path = self.folder.join(PATCH);
        write_whole(&path, patch).map_err(|cause| Error::Write { path: path.clone(), cause })?;
        Ok(path)
    }
}

/// A reader finds the old contents or the new, whenever the process ends.
pub fn write_whole(path: &Path, contents: &[u8]) -> io::Result<()> {
    let mut draft = path.as_os_str().to_owned();
    draft.push(".partial");
    let written = fs::write(&draft, contents).and_then(|()| fs::rename(&draft, path));
    written.inspect_err(|_| drop(fs::remove_file(&draft)))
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
