//! An earlier session, read back from its journal.

use std::fs;
use std::path::{Path, PathBuf};

use serde::Deserialize;
use warpsmith_bench::{Speedup, Verdict};

use crate::Error;
use crate::journal::{FORMAT, JOURNAL, Proposer, Settings};
use crate::search::Proposal;

const MOST_LEADERS: usize = 4;

pub struct StoredSession {
    pub file: PathBuf,
    pub kernel: String,
    pub runs: Vec<Vec<String>>,
    pub settings: Settings,
    /// Those that passed, the fastest first.
    candidates: Vec<Candidate>,
}

#[derive(Deserialize)]
struct Line {
    format: u32,
    #[serde(flatten)]
    event: Event,
}

#[derive(Deserialize)]
#[serde(tag = "event", rename_all = "snake_case")]
enum Event {
    Start {
        file: PathBuf,
        kernel: String,
        runs: Vec<Vec<String>>,
        #[serde(default)]
        settings: Box<Settings>,
    },
    Candidate(Box<Candidate>),
    #[serde(other)]
    Other,
}

#[derive(Deserialize)]
struct Candidate {
    kernel: Option<String>,
    proposer: Proposer,
    title: String,
    verdict: Verdict,
    speedup: Option<Speedup>,
    code: String,
    #[serde(default)]
    assumptions: Vec<String>,
}

impl StoredSession {
    /// A file that lies where it lay from the session's working folder is taken, so that a project
    /// can move to another machine with its sessions.
    pub fn read(folder: &Path) -> Result<Self, Error> {
        let path = folder.join(JOURNAL);
        let unreadable = |why: &dyn std::fmt::Display| {
            Error::Usage(format!("cannot read the session's {}: {why}", path.display()))
        };
        let text = fs::read_to_string(&path).map_err(|error| unreadable(&error))?;
        let mut events = Vec::new();
        // A session that was killed may end in half a line.
        for line in text.split_inclusive('\n').filter(|line| line.ends_with('\n')) {
            let Line { format, event } =
                serde_json::from_str(line).map_err(|error| unreadable(&error))?;
            if format != FORMAT {
                return Err(unreadable(&format!(
                    "it has format {format}, and this warpsmith reads {FORMAT}"
                )));
            }
            events.push(event);
        }
        let mut events = events.into_iter();
        let Some(Event::Start { file, kernel, runs, mut settings }) = events.next() else {
            return Err(unreadable(&"it does not begin with a `start` event"));
        };
        let moved = |path: &PathBuf| {
            let relative =
                path.strip_prefix(&settings.folder).map(|rest| Path::new(".").join(rest));
            relative.ok().filter(|path| path.exists()).unwrap_or_else(|| path.clone())
        };
        let file = moved(&file);
        settings.include_dirs = settings.include_dirs.iter().map(moved).collect();
        let passed = events.filter_map(|event| match event {
            Event::Candidate(candidate) if candidate.verdict == Verdict::Pass => Some(*candidate),
            _ => None,
        });
        let mut candidates: Vec<Candidate> = passed.collect();
        if candidates.is_empty() {
            return Err(Error::Usage(format!(
                "no candidate in {} passed, so there is nothing to time",
                folder.display()
            )));
        }
        let speedup =
            |candidate: &Candidate| candidate.speedup.as_ref().map_or(0.0, |speedup| speedup.value);
        candidates.sort_by(|a, b| speedup(b).total_cmp(&speedup(a)));
        Ok(Self { file, kernel, runs, settings: *settings, candidates })
    }

    pub(crate) fn leaders(&self, kernel: &str) -> Vec<Proposal> {
        let own = self
            .candidates
            .iter()
            .filter(|each| each.kernel.as_ref().unwrap_or(&self.kernel) == kernel);
        let proposal = |each: &Candidate| Proposal {
            proposer: each.proposer,
            title: each.title.clone(),
            code: each.code.clone(),
            assumptions: each.assumptions.clone(),
        };
        own.take(MOST_LEADERS).map(proposal).collect()
    }
}
