//! The candidates for one kernel: each is judged and recorded, and the fastest are kept.

use std::collections::{BTreeMap, HashMap};

use warpsmith_bench::{Depth, Judgement, Reason, Speedup};
use warpsmith_error::Error;
use warpsmith_project::Selection;
use warpsmith_prompts::Prompt;
use warpsmith_session::{Attempt, Completion, Event, Journal, Spending};

use super::trial::{Standard, Trial, Trials};
use super::{Limits, Proposal};

/// A proposal this far behind the best is not worth tuning, nor building on.
const HOPELESS_SHARE: f64 = 0.5;
const BEAM_WIDTH: usize = 3;

/// What all kernels of a session share.
pub(super) struct Log {
    pub(super) journal: Journal,
    pub(super) attempts: Vec<Attempt>,
    pub(super) spent: Spending,
    /// By request, what an earlier run of this session was answered.
    pub(super) received: BTreeMap<usize, (Prompt, Completion)>,
    /// Why the endpoint is asked no more.
    pub(super) endpoint_failure: Option<String>,
    pub(super) is_key_refused: bool,
}

impl Log {
    /// The number that a reply's candidate gets, if all that are `pending` are answered.
    pub(super) fn next_request(&self, pending: usize) -> usize {
        self.attempts.len() + pending + 1
    }
}

/// What the search for one kernel found.
pub(super) struct Searched<'a> {
    pub(super) selection: &'a Selection,
    /// Kept only for a lone kernel, since the cases can be large.
    pub(super) trials: Option<Trials<'a>>,
    /// By number, the candidates that are faster than the original: the best, then the fastest.
    pub(super) finalists: Vec<(usize, Trial)>,
    /// The original's time, where the total of several kernels needs it.
    pub(super) baseline: Option<Speedup>,
    pub(super) lockstep_assumption: Option<String>,
    pub(super) stop_reason: String,
    pub(super) declined: Vec<String>,
}

impl<'a> Searched<'a> {
    pub(super) fn untried(
        selection: &'a Selection,
        stop_reason: String,
        declined: Vec<String>,
    ) -> Self {
        let (trials, finalists, baseline, lockstep_assumption) = Default::default();
        Self { selection, trials, finalists, baseline, lockstep_assumption, stop_reason, declined }
    }
}

pub(super) struct Session<'a, 'l> {
    pub(super) trials: Trials<'a>,
    pub(super) log: &'l mut Log,
    pub(super) limits: Limits<'a>,
    /// How many of the log's attempts are other kernels'.
    earlier: usize,
    best: Option<(usize, Trial)>,
    /// The fastest first.
    runners_up: Vec<(usize, Trial)>,
    /// The first candidate that compiled to each PTX.
    seen: HashMap<u64, usize>,
}

impl<'a, 'l> Session<'a, 'l> {
    pub(super) fn new(trials: Trials<'a>, log: &'l mut Log, limits: Limits<'a>) -> Self {
        let (best, runners_up, seen) = Default::default();
        Self { trials, earlier: log.attempts.len(), log, limits, best, runners_up, seen }
    }

    pub(super) fn attempts(&self) -> &[Attempt] {
        &self.log.attempts[self.earlier..]
    }

    /// The right candidates that are worth building on, the best first.
    pub(super) fn beam(&self) -> impl Iterator<Item = &(usize, Trial)> {
        let is_close =
            |(_, trial): &&(usize, Trial)| trial.speedup() >= HOPELESS_SHARE * self.best_speedup();
        self.best.iter().chain(&self.runners_up).filter(is_close).take(BEAM_WIDTH)
    }

    fn best_speedup(&self) -> f64 {
        self.best.as_ref().map_or(1.0, |(_, trial)| trial.speedup())
    }

    /// Ranks `proposals`, spends `variants` on the leaders, and checks in full only the one that would
    /// win. Gives the last one's feedback, and whether there is a new best.
    pub(super) fn try_together(
        &mut self,
        proposals: Vec<Proposal>,
        mut variants: usize,
    ) -> Result<(Option<String>, bool), Error> {
        if proposals.is_empty() {
            return Ok((None, false));
        }
        let (trials, first_number) = (&self.trials, self.log.attempts.len() + 1);
        trials.stage("compiling and ranking");
        let mut untuned = trials
            .forecast(proposals.iter().map(|each| (each.code.clone(), Vec::new())).collect())?;
        trials.rank(&mut untuned)?;
        let mut untuned: Vec<_> = (first_number..).zip(untuned).collect();
        untuned.sort_by(|a, b| b.1.score().total_cmp(&a.1.score()));
        let (mut tried, mut to_beat) = (Vec::new(), self.best_speedup());
        for (number, variant) in untuned {
            let print = variant.proposed.as_ref().map(|proposed| proposed.fingerprint());
            let first = print.map_or(number, |print| *self.seen.entry(print).or_insert(number));
            if let Some(earlier) = self.log.attempts.get(first - 1) {
                let judgement = Judgement { coverage: Vec::new(), ..earlier.judgement.clone() };
                tried.push((
                    number,
                    Trial { same_as: Some(first), ..Trial::unchecked(variant.code, judgement) },
                ));
                continue;
            }
            trials.stage(&format!("checking candidate {number}"));
            let is_worth_tuning = variant.score() >= HOPELESS_SHARE * to_beat;
            let budget = if is_worth_tuning { variants.div_ceil(2) } else { 0 };
            let (trial, spent) =
                trials.tune(number, variant, (budget, &self.limits), &self.log.journal)?;
            (variants, to_beat) = (variants - spent, to_beat.max(trial.speedup()));
            tried.push((number, trial));
        }
        tried.sort_by_key(|(number, _)| *number);

        let (mut winner, mut best) = (None, self.best.as_ref().map(|(_, trial)| trial.standard()));
        while let Some((number, trial)) = preferred(&mut tried, best) {
            trials.check_fully(*number, trial)?;
            if trial.displaces(best) {
                (winner, best) = (Some(*number), Some(trial.standard()));
                if !trial.needs_finite_data {
                    break;
                }
            }
        }
        let feedback = tried.last().and_then(|(_, trial)| trial.feedback());
        for (proposal, (number, trial)) in proposals.into_iter().zip(tried) {
            self.record(proposal, trial, winner == Some(number))?;
        }
        Ok((feedback, winner.is_some()))
    }

    /// Records a proposal that is not worth compiling, and gives its feedback.
    pub(super) fn refuse(
        &mut self,
        proposal: Proposal,
        reason: Reason,
    ) -> Result<Option<String>, Error> {
        let trial = Trial::unchecked(proposal.code.clone(), reason.into());
        let feedback = trial.feedback();
        self.record(proposal, trial, false).map(|()| feedback)
    }

    fn record(
        &mut self,
        proposal: Proposal,
        trial: Trial,
        is_best_so_far: bool,
    ) -> Result<(), Error> {
        let number = self.log.attempts.len() + 1;
        let attempt = Attempt {
            number,
            kernel: self.trials.selection.source.name.clone(),
            proposer: proposal.proposer,
            title: proposal.title,
            tuned: trial.tuned.clone(),
            fully_checked: trial.depth == Depth::Full,
            is_best_so_far,
            judgement: trial.judgement.clone(),
            code: trial.code.clone(),
            assumptions: proposal.assumptions,
            lineage: proposal.lineage,
            same_as: trial.same_as,
            seconds: self.limits.began.elapsed().as_secs_f64(),
        };
        self.log.journal.write(Event::Candidate(Box::new(attempt.clone())))?;
        self.trials.original.context.progress.attempt(&attempt);
        self.log.attempts.push(attempt);
        if is_best_so_far {
            self.runners_up.extend(self.best.replace((number, trial)));
        } else if trial.beats(1.0) {
            self.runners_up.push((number, trial));
        }
        self.runners_up.sort_by(|a, b| b.1.speedup().total_cmp(&a.1.speedup()));
        Ok(())
    }

    pub(super) fn end(
        self,
        stop_reason: String,
        declined: Vec<String>,
        is_one_of_many: bool,
    ) -> Result<Searched<'a>, Error> {
        Ok(Searched {
            selection: self.trials.selection,
            finalists: self.best.into_iter().chain(self.runners_up).collect(),
            baseline: if is_one_of_many { self.trials.judge.baseline()? } else { None },
            lockstep_assumption: self.trials.judge.oracle.lockstep_assumption(),
            trials: (!is_one_of_many).then_some(self.trials),
            stop_reason,
            declined,
        })
    }
}

/// Of the trials that may beat `best` and await a full check, the shortest that is as fast as any.
fn preferred(tried: &mut [(usize, Trial)], best: Option<Standard>) -> Option<&mut (usize, Trial)> {
    let is_open = |trial: &Trial| trial.depth == Depth::Quick && trial.displaces(best);
    let fastest = tried
        .iter()
        .filter(|(_, trial)| is_open(trial))
        .map(|(_, trial)| trial.speedup())
        .reduce(f64::max)?;
    let equals = tried.iter_mut().filter(|(_, trial)| is_open(trial) && trial.matches(fastest));
    equals.min_by_key(|(_, trial)| trial.code.len())
}
