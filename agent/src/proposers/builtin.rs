//! Proposes the built-in rewrites that apply to the original, all at once, and then those that build on
//! the best of them.

use warpsmith_error::Error;
use warpsmith_project::Rewrite;
use warpsmith_rewrite::with_constant;
use warpsmith_session::Author;

use super::proposer::{Proposer, SoFar, Turn};
use crate::limits::Stop;
use crate::recipes::is_coarsening;
use crate::trial::Proposal;

const MOST_SPECIALIZED: usize = 4;

pub(crate) struct Builtin {
    rewrites: Vec<Rewrite>,
    rounds_done: usize,
    /// How many more candidates it may give after the first round.
    spare: usize,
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
        Self { spare: most - rewrites.len(), rewrites, rounds_done: 0, stop }
    }
}

impl Proposer for Builtin {
    fn propose(&mut self, so_far: &SoFar<'_>) -> Result<Turn, Error> {
        self.rounds_done += 1;
        let proposals: Vec<Proposal> = match self.rounds_done {
            1 => return Ok(Turn::Try(self.rewrites.iter().map(proposal).collect())),
            2 => self.follow_ups(so_far),
            _ => Vec::new(),
        };
        Ok(if proposals.is_empty() { Turn::Stop(self.stop.clone()) } else { Turn::Try(proposals) })
    }
}

impl Builtin {
    /// Those of the fastest rewrite that has any, with the constants that it was tuned to.
    fn follow_ups(&self, so_far: &SoFar<'_>) -> Vec<Proposal> {
        for leader in so_far.beam.leaders() {
            let Proposal { title, tuned, .. } = &leader.proposal;
            let own =
                self.rewrites.iter().find(|it| it.title == *title && !it.follow_ups.is_empty());
            let retuned = |rewrite: &Rewrite| {
                let code = tuned.iter().fold(rewrite.code.clone(), |code, (name, value)| {
                    with_constant(&code, name, *value).unwrap_or(code)
                });
                Proposal { code, ..proposal(rewrite) }
            };
            if let Some(own) = own {
                return own.follow_ups.iter().take(self.spare).map(retuned).collect();
            }
            if self.rewrites.iter().any(|it| it.title == *title && it.recipe == "specialize") {
                // Several elements for each thread may pay only once the sizes are constants.
                let coarser =
                    self.rewrites.iter().filter(|it| is_coarsening(it) || it.recipe == "vectorize");
                let follow_ups = coarser.flat_map(|it| &it.follow_ups);
                return follow_ups.take(self.spare.min(MOST_SPECIALIZED)).map(proposal).collect();
            }
        }
        Vec::new()
    }
}

fn proposal(rewrite: &Rewrite) -> Proposal {
    Proposal::new(Author::Builtin, String::new(), String::new()).then(rewrite)
}
