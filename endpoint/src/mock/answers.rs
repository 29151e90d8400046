//! Where the mock's replies come from.

use std::collections::{HashMap, VecDeque};
use std::path::Path;

use warpsmith_error::Error;
use warpsmith_prompts::Prompt;
use warpsmith_session::{Completion, exchanges};
use warpsmith_workload::Compiler;

use super::builtin::Rewriter;

pub struct Answers(Source);

enum Source {
    Script(VecDeque<String>),
    /// A prompt that was sent several times gets its replies in turn, and then again.
    Replay(HashMap<Prompt, VecDeque<Completion>>),
    Builtin(Box<Rewriter>),
}

impl Answers {
    pub fn script(replies: Vec<String>) -> Self {
        Self(Source::Script(replies.into()))
    }

    /// From session folders, or their journals.
    pub fn replay(sessions: &[impl AsRef<Path>]) -> Result<Self, Error> {
        let mut replies: HashMap<Prompt, VecDeque<Completion>> = HashMap::new();
        for session in sessions {
            for (prompts, completion) in exchanges(session.as_ref())?.into_values() {
                for prompt in prompts {
                    replies.entry(prompt).or_default().push_back(completion.clone());
                }
            }
        }
        Ok(Self(Source::Replay(replies)))
    }

    /// The built-in rewrites of the kernel in each prompt.
    pub fn builtin(compiler: Compiler) -> Self {
        Self(Source::Builtin(Box::new(Rewriter::new(compiler))))
    }

    /// The error is a code and a message.
    pub(super) fn next(&mut self, prompt: &Prompt) -> Result<Completion, (&'static str, String)> {
        let written = |text| Completion { text, ..Completion::default() };
        match &mut self.0 {
            Source::Script(replies) => replies
                .pop_front()
                .map(written)
                .ok_or(("script_ended", "the mock's script has no more replies".into())),
            Source::Replay(replies) => {
                let known = replies.get_mut(prompt);
                let known = known.ok_or((
                    "unknown_prompt",
                    "the recording has no reply to this prompt".into(),
                ))?;
                let reply = known[0].clone();
                known.rotate_left(1);
                Ok(reply)
            }
            Source::Builtin(rewriter) => Ok(written(rewriter.reply(&prompt.user))),
        }
    }
}
