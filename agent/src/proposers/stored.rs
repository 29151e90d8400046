//! Proposes an earlier session's fastest candidates again, to time them on a GPU or to pick one.

use warpsmith_error::Error;
use warpsmith_session::Attempt;

use super::proposer::{Proposer, SoFar, Turn};
use crate::limits::Stop;
use crate::trial::Proposal;

pub(crate) struct Stored<'a> {
    leaders: Option<Vec<&'a Attempt>>,
}

impl<'a> Stored<'a> {
    /// Takes at most the first `most` of `leaders`.
    pub(crate) fn new(mut leaders: Vec<&'a Attempt>, most: usize) -> Self {
        leaders.truncate(most);
        Self { leaders: Some(leaders) }
    }
}

impl Proposer for Stored<'_> {
    fn propose(&mut self, _: &SoFar<'_>) -> Result<Turn, Error> {
        let Some(leaders) = self.leaders.take() else {
            return Ok(Turn::Stop(Stop::Exhausted("the session's leading candidates were timed")));
        };
        let proposal = |it: &Attempt| Proposal {
            assumptions: it.assumptions.clone(),
            ..Proposal::new(it.proposer, it.title.clone(), it.code.clone())
        };
        Ok(Turn::Try(leaders.into_iter().map(proposal).collect()))
    }
}
