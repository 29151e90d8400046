//! Reads a journal back.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;

use warpsmith_error::Error;
use warpsmith_prompts::Prompt;

use crate::event::{Entry, Event};
use crate::files::{FORMAT, JOURNAL, first_changed, unreadable};
use crate::replies::Completion;

/// By request: each prompt that was tried, and the reply to the last.
pub type Exchanges = BTreeMap<usize, (Vec<Prompt>, Completion)>;

pub fn exchanges(session: &Path) -> Result<Exchanges, Error> {
    let (mut asked, mut answered) = (BTreeMap::<usize, Vec<Prompt>>::new(), Exchanges::new());
    for entry in entries(session)? {
        match entry?.event {
            Event::Start(_) => asked.clear(),
            Event::Prompt { number, prompt } => asked.entry(number).or_default().push(prompt),
            Event::Reply { number, completion } => {
                answered.insert(number, (asked.remove(&number).unwrap_or_default(), completion));
            }
            _ => {}
        }
    }
    Ok(answered)
}

/// Fails, naming the file, if one that the session read is no longer the same.
pub fn require_unchanged(folder: &Path) -> Result<(), Error> {
    let Some(Event::Start(start)) = latest_run(folder)?.into_iter().next() else {
        return Ok(());
    };
    match first_changed(&start.settings.digests) {
        Some(path) => Err(Error::Usage(format!(
            "{} has changed since the session; run `warpsmith optimize` again",
            path.display()
        ))),
        None => Ok(()),
    }
}

/// The latest run without its damaged lines, to show a session whatever its state.
pub fn readable_entries(folder: &Path) -> Vec<Entry> {
    from_last_start(entries(folder).into_iter().flatten().flatten().collect())
}

pub(crate) fn latest_run(folder: &Path) -> Result<Vec<Event>, Error> {
    let all = entries(folder)?.into_iter().collect::<Result<_, _>>()?;
    Ok(from_last_start(all).into_iter().map(|entry| entry.event).collect())
}

/// A session that was resumed starts over in the same journal.
fn from_last_start(mut entries: Vec<Entry>) -> Vec<Entry> {
    let start = entries.iter().rposition(|entry| matches!(entry.event, Event::Start(_)));
    entries.split_off(start.unwrap_or(0))
}

/// `session` is its folder or its journal. The inner errors are those of single lines.
fn entries(session: &Path) -> Result<Vec<Result<Entry, Error>>, Error> {
    let path = if session.is_file() { session.to_owned() } else { session.join(JOURNAL) };
    let text = fs::read(&path).map_err(|error| unreadable(&path, &error))?;
    let entry = |line: &[u8]| {
        let entry: Entry =
            serde_json::from_slice(line).map_err(|error| unreadable(&path, &error))?;
        if entry.format != FORMAT {
            let why = format!("it has format {}, and this warpsmith reads {FORMAT}", entry.format);
            return Err(unreadable(&path, &why));
        }
        Ok(entry)
    };
    // A session that was killed may end in half a line.
    let lines = text.split_inclusive(|&byte| byte == b'\n').filter(|line| line.ends_with(b"\n"));
    Ok(lines.map(entry).collect())
}
