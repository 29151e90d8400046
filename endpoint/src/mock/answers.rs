//! Where the mock's replies come from.

use std::collections::{HashMap, VecDeque};
use std::path::Path;

use warpsmith_error::Error;
use warpsmith_prompts::Prompt;
use warpsmith_session::{Completion, exchanges};
use warpsmith_workload::Compiler;

use super::builtin::Rewriter;
use super::inbox::{Inbox, Slot};

/// What a replay answers to a prompt that it does not know.
pub const CHANGED_PROMPT: &str = "the prompt has changed, so the recording has no reply to it";

pub(super) enum Answer {
    Ready(Completion),
    /// Someone is to write it there.
    Awaited(Slot),
}

pub struct Answers(Source);

enum Source {
    Script(VecDeque<String>),
    /// A prompt that was sent several times gets its replies in turn, and then again.
    Replay(HashMap<Prompt, VecDeque<Completion>>, Vec<Inbox>),
    Inbox(Inbox),
    Builtin(Box<Rewriter>),
}

impl Answers {
    pub fn script(replies: Vec<String>) -> Self {
        Self(Source::Script(replies.into()))
    }

    /// From session folders, their journals, or the folders of earlier inboxes.
    pub fn replay(sessions: &[impl AsRef<Path>]) -> Result<Self, Error> {
        let mut replies: HashMap<Prompt, VecDeque<Completion>> = HashMap::new();
        let (inboxes, sessions): (Vec<&Path>, Vec<&Path>) =
            sessions.iter().map(AsRef::as_ref).partition(|folder| Inbox::is_at(folder));
        for session in sessions {
            for (prompts, completion) in exchanges(session)?.into_values() {
                for prompt in prompts {
                    replies
                        .entry(prompt.without_lessons())
                        .or_default()
                        .push_back(completion.clone());
                }
            }
        }
        Ok(Self(Source::Replay(replies, inboxes.into_iter().map(open).collect::<Result<_, _>>()?)))
    }

    /// Writes each prompt to a file in `folder`, and waits for its reply in another.
    pub fn inbox(folder: &Path) -> Result<Self, Error> {
        Ok(Self(Source::Inbox(open(folder)?)))
    }

    /// Who writes the replies, if that is not the mock itself.
    pub(super) fn author(&self) -> Option<&str> {
        match &self.0 {
            Source::Inbox(inbox) => Some(&inbox.author),
            Source::Replay(_, inboxes) => inboxes.first().map(|inbox| &*inbox.author),
            Source::Script(_) | Source::Builtin(_) => None,
        }
    }

    /// The built-in rewrites of the kernel in each prompt.
    pub fn builtin(compiler: Compiler) -> Self {
        Self(Source::Builtin(Box::new(Rewriter::new(compiler))))
    }

    /// The error is a code and a message.
    pub(super) fn next(&mut self, prompt: &Prompt) -> Result<Answer, (&'static str, String)> {
        let written = |text| Answer::Ready(Completion { text, ..Completion::default() });
        match &mut self.0 {
            Source::Script(replies) => replies
                .pop_front()
                .map(written)
                .ok_or(("script_ended", "the mock's script has no more replies".into())),
            Source::Replay(replies, inboxes) => {
                let Some(known) = replies.get_mut(&prompt.without_lessons()) else {
                    let stored = inboxes.iter().find_map(|inbox| inbox.stored_reply(prompt));
                    return stored.map(written).ok_or(("unknown_prompt", CHANGED_PROMPT.into()));
                };
                let reply = known[0].clone();
                known.rotate_left(1);
                Ok(Answer::Ready(reply))
            }
            Source::Inbox(inbox) => Ok(Answer::Awaited(inbox.slot(prompt))),
            Source::Builtin(rewriter) => Ok(written(rewriter.reply(&prompt.user))),
        }
    }
}

fn open(folder: &Path) -> Result<Inbox, Error> {
    Inbox::open(folder).map_err(|error| {
        Error::Usage(format!("cannot open the inbox {}: {error}", folder.display()))
    })
}
