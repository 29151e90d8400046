//! `evidence.json`, and the evidence that the journal holds.

use std::path::Path;

use warpsmith_error::Error;

use crate::event::Event;
use crate::evidence::{Evidence, Exchange, Request};
use crate::files::{EVIDENCE, FORMAT, OPTIONS, read_versioned, write_whole};
use crate::history::{exchanges, readable_entries};

impl Evidence {
    /// The part that the journal holds.
    #[doc(hidden)]
    pub fn from_journal(session: &Path) -> Result<Self, Error> {
        let mut evidence = Self { request: Request::read(session), ..Self::default() };
        for (request, (mut prompts, reply)) in exchanges(session)? {
            evidence.exchanges.push(Exchange { request, prompt: prompts.pop(), reply: reply.text });
        }
        Ok(evidence)
    }

    /// Release 0.1 stored none.
    #[doc(hidden)]
    pub fn is_stored(session: &Path) -> bool {
        session.join(EVIDENCE).exists()
    }

    /// As much as can be read. A patch can be reviewed and applied without any.
    #[doc(hidden)]
    pub fn read(session: &Path) -> Self {
        let stored = read_versioned(&session.join(EVIDENCE));
        stored.or_else(|_| Self::from_journal(session)).unwrap_or_default()
    }

    #[doc(hidden)]
    pub fn write(&self, session: &Path) -> Result<(), Error> {
        let (path, mut stored) = (session.join(EVIDENCE), serde_json::json!(self));
        stored["format"] = FORMAT.into();
        write_whole(&path, stored.to_string().as_bytes())
            .map_err(|cause| Error::Write { path, cause })
    }
}

impl Request {
    fn read(session: &Path) -> Self {
        let first = readable_entries(session).into_iter().next();
        let Some(Event::Start(start)) = first.map(|entry| entry.event) else {
            return Self::default();
        };
        Self {
            file: start.file.strip_prefix(&start.settings.folder).unwrap_or(&start.file).into(),
            run: start.runs.first().cloned().unwrap_or_default(),
            gpu: start.gpu,
            has_model: start.model.is_some(),
            can_resume: session.join(OPTIONS).exists(),
        }
    }
}
