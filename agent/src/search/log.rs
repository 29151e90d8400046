//! The record of a session's candidates: in its journal, on the terminal, and for its summary.

use std::time::Instant;

use warpsmith_bench::Depth;
use warpsmith_error::Error;
use warpsmith_project::Progress;
use warpsmith_session::{Attempt, Event, Journal};

use crate::trial::Trial;

pub(super) struct Log<'a> {
    pub(super) journal: Journal,
    /// Of all kernels, by number.
    pub(super) attempts: Vec<Attempt>,
    pub(super) began: Instant,
    progress: &'a dyn Progress,
}

impl<'a> Log<'a> {
    pub(super) fn new(journal: Journal, began: Instant, progress: &'a dyn Progress) -> Self {
        Self { journal, attempts: Vec::new(), began, progress }
    }

    pub(super) fn next_number(&self) -> usize {
        self.attempts.len() + 1
    }

    pub(super) fn record(&mut self, kernel: &str, trial: &Trial) -> Result<(), Error> {
        let proposal = trial.proposal.clone();
        let attempt = Attempt {
            number: trial.number,
            kernel: kernel.to_owned(),
            proposer: proposal.author,
            title: proposal.title,
            tuned: proposal.tuned,
            fully_checked: trial.checked == Some(Depth::Full),
            is_best_so_far: trial.is_best_so_far,
            judgement: trial.judgement.clone(),
            code: proposal.code,
            assumptions: proposal.assumptions,
            lineage: proposal.lineage,
            same_as: trial.same_as,
            seconds: self.began.elapsed().as_secs_f64(),
        };
        self.journal.write(Event::Candidate(Box::new(attempt.clone())))?;
        self.progress.attempt(&attempt);
        self.attempts.push(attempt);
        Ok(())
    }

    pub(super) fn record_variant(&self, variant: &Trial) -> Result<(), Error> {
        self.journal.write(Event::Variant {
            number: variant.number,
            constants: variant.proposal.tuned.clone(),
            speedup: variant.judgement.speedup.clone(),
            reason: variant.judgement.reason.clone(),
        })
    }
}
