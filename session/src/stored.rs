//! An earlier session, read back from its journal.

use std::path::{Path, PathBuf};

use warpsmith_bench::Verdict;
use warpsmith_error::Error;

use crate::attempt::Attempt;
use crate::event::{Event, Settings, Start};
use crate::files::{OPTIONS, read_versioned, unreadable};
use crate::history::latest_run;

const MOST_LEADERS: usize = 4;

pub struct StoredSession {
    pub file: PathBuf,
    pub kernel: String,
    pub runs: Vec<Vec<String>>,
    pub settings: Settings,
    assumed: Vec<String>,
    /// Those that passed, the fastest first.
    candidates: Vec<Attempt>,
}

impl StoredSession {
    /// A file that lies where it lay from the session's working folder is taken, so that a project
    /// can move to another machine with its sessions.
    pub fn read(folder: &Path) -> Result<Self, Error> {
        let mut events = latest_run(folder)?.into_iter();
        let Some(Event::Start(start)) = events.next() else {
            return Err(unreadable(folder, &"it has no `start` event"));
        };
        let Start { file, kernel, runs, assume, mut settings, .. } = *start;
        let moved = |path: &PathBuf| {
            let relative =
                path.strip_prefix(&settings.folder).map(|rest| Path::new(".").join(rest));
            relative.ok().filter(|path| path.exists()).unwrap_or_else(|| path.clone())
        };
        let file = moved(&file);
        let mut flags = settings.flags.clone();
        let paths = [&mut flags.include_dirs, &mut flags.linked, &mut flags.forced_includes];
        paths
            .into_iter()
            .flatten()
            .chain(&mut flags.working_folder)
            .for_each(|path| *path = moved(path));
        settings.flags = flags;
        let passed = events.filter_map(|event| match event {
            Event::Candidate(candidate) if candidate.judgement.verdict == Verdict::Pass => {
                Some(*candidate)
            }
            _ => None,
        });
        let mut candidates: Vec<Attempt> = passed.collect();
        if candidates.is_empty() {
            return Err(Error::Usage(format!(
                "no candidate in {} passed, so there is nothing to time",
                folder.display()
            )));
        }
        // A ratio says little where one candidate replaces more launches than another.
        let saved_us = |candidate: &Attempt| {
            let speedup = candidate.judgement.speedup.as_ref();
            speedup.map_or(f64::MIN, |it| it.original_us - it.candidate_us)
        };
        candidates.sort_by(|a, b| saved_us(b).total_cmp(&saved_us(a)));
        Ok(Self { file, kernel, runs, settings, assumed: assume, candidates })
    }

    /// With only the candidates that have these numbers.
    pub fn keeping(mut self, numbers: &[usize]) -> Self {
        self.candidates.retain(|candidate| numbers.contains(&candidate.number));
        self
    }

    /// What `--assume` gave.
    #[doc(hidden)]
    pub fn assumed(&self) -> &[String] {
        &self.assumed
    }

    /// The fastest few candidates for `kernel`.
    #[doc(hidden)]
    pub fn leaders(&self, kernel: &str) -> Vec<&Attempt> {
        self.candidates.iter().filter(|it| it.kernel == kernel).take(MOST_LEADERS).collect()
    }
}

/// What the session's caller stored, to start it again.
pub fn stored_options(folder: &Path) -> Result<serde_json::Value, Error> {
    Ok(read_versioned::<serde_json::Value>(&folder.join(OPTIONS))?["options"].take())
}
