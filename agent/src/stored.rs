//! An earlier session, read back from its journal.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use serde::Deserialize;
use serde::de::DeserializeOwned;
use sha2::{Digest, Sha256};
use warpsmith_bench::{Speedup, Verdict};
use warpsmith_prompts::Prompt;

use crate::endpoint::Completion;
use crate::journal::{FORMAT, JOURNAL, Lineage, OPTIONS, Proposer, SUMMARY, Settings};
use crate::search::Proposal;
use crate::{Context, Error, Project, Summary};

const MOST_LEADERS: usize = 4;

pub struct StoredSession {
    pub file: PathBuf,
    pub kernel: String,
    pub runs: Vec<Vec<String>>,
    pub settings: Settings,
    /// What `--assume` gave.
    pub(crate) assumed: Vec<String>,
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
        assume: Vec<String>,
        #[serde(default)]
        settings: Box<Settings>,
    },
    Candidate(Box<Candidate>),
    Prompt {
        number: usize,
        prompt: Prompt,
    },
    Reply {
        number: usize,
        #[serde(flatten)]
        completion: Completion,
    },
    #[serde(other)]
    Other,
}

#[derive(Deserialize)]
struct Candidate {
    number: usize,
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
        let mut events = latest_run(folder)?.into_iter();
        let Some(Event::Start { file, kernel, runs, assume, mut settings }) = events.next() else {
            return Err(unreadable(folder, &"it has no `start` event"));
        };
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
        Ok(Self { file, kernel, runs, settings: *settings, assumed: assume, candidates })
    }

    /// With only the candidates that have these numbers.
    pub fn keeping(mut self, numbers: &[usize]) -> Self {
        self.candidates.retain(|candidate| numbers.contains(&candidate.number));
        self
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
            lineage: Lineage::default(),
        };
        own.take(MOST_LEADERS).map(proposal).collect()
    }
}

/// What was given as [`Search::options`](crate::Search).
pub fn stored_options(folder: &Path) -> Result<serde_json::Value, Error> {
    Ok(read_versioned::<serde_json::Value>(&folder.join(OPTIONS))?["options"].take())
}

impl Summary {
    pub fn read(folder: &Path) -> Result<Self, Error> {
        if folder.join(JOURNAL).exists() && !folder.join(SUMMARY).exists() {
            return Err(Error::Usage(format!(
                "the session has not ended; if it is not running, `warpsmith resume {}` finishes it",
                folder.display()
            )));
        }
        read_versioned(&folder.join(SUMMARY))
    }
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

/// By request: each prompt that was tried, and the reply to the last.
pub(crate) type Exchanges = BTreeMap<usize, (Vec<Prompt>, Completion)>;

pub(crate) fn exchanges(session: &Path) -> Result<Exchanges, Error> {
    let (mut asked, mut answered) = (BTreeMap::<usize, Vec<Prompt>>::new(), Exchanges::new());
    for event in events(session)? {
        match event {
            Event::Start { .. } => asked.clear(),
            Event::Prompt { number, prompt } => asked.entry(number).or_default().push(prompt),
            Event::Reply { number, completion } => {
                answered.insert(number, (asked.remove(&number).unwrap_or_default(), completion));
            }
            _ => {}
        }
    }
    Ok(answered)
}

pub(crate) fn digests(context: &Context<'_>, project: &Project) -> BTreeMap<PathBuf, String> {
    let sources =
        project.build.sources.files.iter().map(|(path, bytes)| (path.clone(), digest(bytes)));
    let spec = project.spec.iter().filter_map(|spec| {
        Some((std::path::absolute(&spec.path).ok()?, digest(spec.text.as_bytes())))
    });
    let linked = context
        .compiler
        .flags
        .linked
        .iter()
        .filter_map(|path| Some((path.clone(), digest(&fs::read(path).ok()?))));
    sources.chain(spec).chain(linked).collect()
}

/// Fails, naming the file, if one that the session read is no longer the same.
pub(crate) fn require_unchanged(folder: &Path) -> Result<(), Error> {
    let Some(Event::Start { settings, .. }) = latest_run(folder)?.into_iter().next() else {
        return Ok(());
    };
    let has_changed =
        |(path, old): &(&PathBuf, &String)| !fs::read(path).is_ok_and(|now| digest(&now) == **old);
    match settings.digests.iter().find(has_changed) {
        Some((path, _)) => Err(Error::Usage(format!(
            "{} has changed since the session; run `warpsmith optimize` again",
            path.display()
        ))),
        None => Ok(()),
    }
}

pub(crate) fn digest(bytes: &[u8]) -> String {
    Sha256::digest(bytes).iter().map(|byte| format!("{byte:02x}")).collect()
}

/// A session that was resumed starts over in the same journal.
fn latest_run(folder: &Path) -> Result<Vec<Event>, Error> {
    let mut events = events(folder)?;
    let start = events.iter().rposition(|event| matches!(event, Event::Start { .. }));
    Ok(events.split_off(start.unwrap_or(0)))
}

/// `session` is its folder or its journal.
fn events(session: &Path) -> Result<Vec<Event>, Error> {
    let path = if session.is_file() { session.to_owned() } else { session.join(JOURNAL) };
    let text = fs::read(&path).map_err(|error| unreadable(&path, &error))?;
    let event = |line: &[u8]| match serde_json::from_slice(line)
        .map_err(|error| unreadable(&path, &error))?
    {
        Line { format: FORMAT, event } => Ok(event),
        Line { format, .. } => Err(unreadable(
            &path,
            &format!("it has format {format}, and this warpsmith reads {FORMAT}"),
        )),
    };
    // A session that was killed may end in half a line.
    text.split_inclusive(|&byte| byte == b'\n')
        .filter(|line| line.ends_with(b"\n"))
        .map(event)
        .collect()
}

fn unreadable(path: &Path, why: &dyn std::fmt::Display) -> Error {
    Error::Usage(format!("cannot read the session {}: {why}", path.display()))
}
