//! Proposes the built-in rewrites that apply to the original, all at once.

use warpsmith_error::Error;
use warpsmith_project::Rewrite;
use warpsmith_session::Author;

use super::proposer::{Proposer, SoFar, Turn};
use crate::limits::Stop;
use crate::trial::Proposal;

pub(crate) struct Builtin {
    rewrites: Option<Vec<Rewrite>>,
    stop: Stop,
}

impl Builtin {
    pub(crate) const NONE_APPLIES: Stop = Stop::Exhausted("no built-in rewrite applies");

    /// Takes at most the first `most` of `rewrites`.
    pub(crate) fn new(mut rewrites: Vec<Rewrite>, most: usize) -> Self {
        let stop = match rewrites.len() {
            0 => Self::NONE_APPLIES,
            count if count > most => Stop::Candidates,
            _ => Stop::Exhausted("every built-in rewrite that applies was tried"),
        };
        rewrites.truncate(most);
        Self { rewrites: Some(rewrites), stop }
    }
}

impl Proposer for Builtin {
    fn propose(&mut self, _: &SoFar<'_>) -> Result<Turn, Error> {
        let Some(rewrites) = self.rewrites.take() else { return Ok(Turn::Stop(self.stop.clone())) };
        let proposal = |Rewrite { title, code, assumptions }| Proposal {
            assumptions,
            ..Proposal::new(Author::Builtin, title, code)
        };
        Ok(Turn::Try(rewrites.into_iter().map(proposal).collect()))
    }
}
