//! A folder of prompts and their replies, in files that are named by the prompt.

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;
use std::{fs, io};

use serde::{Deserialize, Serialize};
use warpsmith_prompts::{Prompt, Shown};
use warpsmith_session::{digest, write_whole};

const FORMAT: u32 = 1;
const ABOUT: &str = "about.json";
const PROMPT: &str = ".prompt.md";
const REPLY: &str = ".reply.md";
const POLL: Duration = Duration::from_millis(200);

#[derive(Serialize, Deserialize)]
struct About {
    format: u32,
    /// Who wrote the replies. It is served as the model's name.
    author: String,
}

pub struct Inbox {
    folder: PathBuf,
    pub(super) author: String,
    /// The names that requests have taken. A prompt that comes again gets a number.
    taken: Arc<Mutex<HashSet<String>>>,
}

/// The files of one request. Unless it was answered, the client's next try gets the same.
pub(super) struct Slot {
    name: String,
    folder: PathBuf,
    is_answered: bool,
    taken: Arc<Mutex<HashSet<String>>>,
}

impl Inbox {
    pub(super) fn is_at(folder: &Path) -> bool {
        folder.join(ABOUT).exists()
    }

    /// Makes the folder if it is not there.
    pub(super) fn open(folder: &Path) -> io::Result<Self> {
        if !Self::is_at(folder) {
            fs::create_dir_all(folder)?;
            let about = About { format: FORMAT, author: "inbox".to_owned() };
            write_whole(&folder.join(ABOUT), &serde_json::to_vec_pretty(&about)?)?;
        }
        let About { format, author } = serde_json::from_slice(&fs::read(folder.join(ABOUT))?)?;
        if format != FORMAT {
            return Err(io::Error::other(format!("this warpsmith reads only format {FORMAT}")));
        }
        Ok(Self { folder: folder.to_owned(), author, taken: Arc::default() })
    }

    /// A prompt in `folder` that awaits its reply, and the file to write that to.
    pub fn unanswered(folder: &Path) -> Option<(String, PathBuf)> {
        fs::read_dir(folder).ok()?.flatten().find_map(|entry| {
            let reply = folder
                .join(format!("{}{REPLY}", entry.file_name().to_str()?.strip_suffix(PROMPT)?));
            (!reply.exists()).then_some(())?;
            Some((fs::read_to_string(entry.path()).ok()?, reply))
        })
    }

    pub(super) fn slot(&self, prompt: &Prompt) -> Slot {
        let kernel = Shown::read(&prompt.user).map_or("prompt".to_owned(), |shown| shown.name);
        let kernel: String = kernel
            .chars()
            .take_while(|c| c.is_ascii_alphanumeric() || *c == '_')
            .take(40)
            .collect();
        let first =
            format!("{kernel}-{}", &digest(text_of(&prompt.without_lessons()).as_bytes())[..12]);
        let mut taken = self.taken.lock().unwrap_or_else(PoisonError::into_inner);
        let mut names =
            [first.clone()].into_iter().chain((2..).map(|number| format!("{first}-{number}")));
        let name = names.find(|name| taken.insert(name.clone())).unwrap_or_default();
        Slot { name, folder: self.folder.clone(), is_answered: false, taken: self.taken.clone() }
    }

    /// The stored reply. A prompt that comes more often than it did gets its replies again, in turn.
    pub(super) fn stored_reply(&self, prompt: &Prompt) -> Option<String> {
        let mut slot = self.slot(prompt);
        if slot.reply().is_none() {
            let first = Vec::from_iter(slot.name.split('-').take(2)).join("-");
            self.taken
                .lock()
                .unwrap_or_else(PoisonError::into_inner)
                .retain(|it| !it.starts_with(&first));
            drop(slot);
            slot = self.slot(prompt);
        }
        slot.is_answered = true;
        slot.reply()
    }
}

impl Slot {
    fn path(&self, ending: &str) -> PathBuf {
        self.folder.join(format!("{}{ending}", self.name))
    }

    fn reply(&self) -> Option<String> {
        let bytes = fs::read(self.path(REPLY)).ok().filter(|bytes| !bytes.is_empty())?;
        Some(String::from_utf8_lossy(&bytes).trim_start_matches('\u{feff}').to_owned())
    }

    /// Writes the prompt, and waits until a reply is there and has stopped growing.
    pub(super) async fn ask(mut self, prompt: &Prompt) -> io::Result<String> {
        write_whole(&self.path(PROMPT), text_of(prompt).as_bytes())?;
        let mut seen = self.reply();
        loop {
            tokio::time::sleep(POLL).await;
            match self.reply() {
                Some(reply) if seen.as_ref() == Some(&reply) => {
                    self.is_answered = true;
                    return Ok(reply);
                }
                now => seen = now,
            }
        }
    }
}

impl Drop for Slot {
    fn drop(&mut self) {
        if !self.is_answered {
            self.taken.lock().unwrap_or_else(PoisonError::into_inner).remove(&self.name);
        }
    }
}

fn text_of(prompt: &Prompt) -> String {
    format!("# System\n\n{}\n\n# User\n\n{}\n", prompt.system, prompt.user)
}
