//! The search for one kernel: the seeds together, then a model's replies in turn.

use warpsmith_bench::{Depth, Reason, ReasonKind, Speedup};
use warpsmith_prompts::{Change, Rejected, Reply, Request, Version};
use warpsmith_rewrite::{Move, definitions_used_by, replace_unique};

use super::trial::{Trial, Trials};
use super::{Limits, Original, Proposal};
use crate::endpoint::Completion;
use crate::journal::{Attempt, Event, Journal, Proposer};
use crate::{Endpoint, Error, Selection, brief};

const MAX_DEFINITION_BYTES: usize = 12_000;
/// A proposal this far behind the best is not worth tuning.
const HOPELESS_SHARE: f64 = 0.5;

/// What all kernels of a session share.
pub(super) struct Log {
    pub(super) journal: Journal,
    pub(super) attempts: Vec<Attempt>,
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

pub(super) struct Session<'a, 'l> {
    trials: Trials<'a>,
    log: &'l mut Log,
    limits: Limits,
    /// How many of the log's attempts are other kernels'.
    earlier: usize,
    best: Option<(usize, Trial)>,
    runners_up: Vec<(usize, Trial)>,
}

impl<'a, 'l> Session<'a, 'l> {
    pub(super) fn new(trials: Trials<'a>, log: &'l mut Log, limits: Limits) -> Self {
        Self {
            trials,
            earlier: log.attempts.len(),
            log,
            limits,
            best: None,
            runners_up: Vec::new(),
        }
    }

    fn attempts(&self) -> &[Attempt] {
        &self.log.attempts[self.earlier..]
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
            trials.stage(&format!("checking candidate {number}"));
            let is_worth_tuning = variant.score() >= HOPELESS_SHARE * to_beat;
            let budget = if is_worth_tuning { variants.div_ceil(2) } else { 0 };
            let (trial, spent) = trials.tune(number, variant, budget, &mut self.log.journal)?;
            (variants, to_beat) = (variants - spent, to_beat.max(trial.speedup()));
            tried.push((number, trial));
        }
        tried.sort_by_key(|(number, _)| *number);

        let mut winner = None;
        while winner.is_none()
            && let Some((number, trial)) = preferred(&mut tried, self.best_speedup())
        {
            trials.check_fully(*number, trial)?;
            winner = trial.beats(self.best_speedup()).then_some(*number);
        }
        let feedback = tried.last().and_then(|(_, trial)| trial.feedback());
        for (proposal, (number, trial)) in proposals.into_iter().zip(tried) {
            self.record(proposal, trial, winner == Some(number))?;
        }
        Ok((feedback, winner.is_some()))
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
        };
        self.log.journal.write(&Event::Candidate(&attempt))?;
        self.trials.original.context.progress.attempt(&attempt);
        self.log.attempts.push(attempt);
        if is_best_so_far {
            self.runners_up.extend(self.best.replace((number, trial)));
        } else if trial.beats(1.0) {
            self.runners_up.push((number, trial));
        }
        Ok(())
    }

    pub(super) fn end(
        mut self,
        stop_reason: String,
        declined: Vec<String>,
        is_one_of_many: bool,
    ) -> Result<Searched<'a>, Error> {
        self.runners_up.sort_by(|a, b| b.1.speedup().total_cmp(&a.1.speedup()));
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

    /// Asks the model until a limit is reached, and returns which.
    pub(super) fn converse(
        &mut self,
        endpoint: &Endpoint,
        features: String,
        only: &[Move],
    ) -> Result<String, Error> {
        let (Original { context, project, recordings }, selection) =
            (self.trials.original, self.trials.selection);
        let mut request = Request {
            kernel_name: selection.source.name.clone(),
            gpu: format!(
                "NVIDIA {} (sm_{}, {} SMs)",
                context.target.model.id.to_uppercase(),
                context.target.model.arch,
                context.target.model.sms
            ),
            definitions: definitions_used_by(
                &project.build.sources.files,
                &selection.source,
                MAX_DEFINITION_BYTES,
            ),
            original: Version {
                code: selection.source.text.clone(),
                performance: brief::performance(None, selection.estimate.as_ref()),
            },
            first_line: selection.source.first_line,
            launches: brief::launches(selection, recordings),
            features,
            allowed_moves: only.iter().map(Move::to_string).collect(),
            tolerance: context.rules.tolerance,
            ..Request::default()
        };
        let (limits, mut without_gain) = (self.limits, 0);
        while self.attempts().len() < limits.candidates && without_gain < limits.patience {
            let number = self.log.attempts.len() + 1;
            request.history = self.attempts().iter().map(history_line).collect();
            request.best = self.best.as_ref().map(|(_, Trial { code, judgement, .. })| Version {
                code: code.clone(),
                performance: brief::performance(
                    judgement.speedup.as_ref(),
                    judgement.estimate.as_ref(),
                ),
            });
            let prompt = request.render()?;
            self.log.journal.write(&Event::Prompt { number, prompt: &prompt })?;
            context.progress.stage(&format!("candidate {number}: asking {}", endpoint.model()));
            let completion = match endpoint.complete(&prompt) {
                // Once the model has answered, what was found is worth more than the error.
                Err(error)
                    if self
                        .log
                        .attempts
                        .iter()
                        .any(|attempt| attempt.proposer == Proposer::Model) =>
                {
                    return Ok(error.to_string());
                }
                other => other?,
            };
            self.log.journal.write(&Event::Reply {
                number,
                text: &completion.text,
                finish_reason: completion.finish_reason.as_deref(),
            })?;

            let (title, code, refusal) = match read_completion(&completion, request.current_code())
            {
                Ok((title, code)) => {
                    let refusal = Move::refuse_others(only, &code, &selection.source).err();
                    (title, code, refusal.map(|why| why.0))
                }
                Err(why) => ("unusable reply".to_owned(), String::new(), Some(why)),
            };
            let proposal = Proposal {
                proposer: Proposer::Model,
                title,
                code: code.clone(),
                assumptions: Vec::new(),
            };
            let (feedback, has_gained) = match refusal {
                None => self.try_together(vec![proposal], limits.variants)?,
                Some(why) => {
                    let trial = Trial::refused(code.clone(), Reason::new(ReasonKind::Compile, why));
                    let feedback = trial.feedback();
                    self.record(proposal, trial, false)?;
                    (feedback, false)
                }
            };
            let judged = self.attempts().last().map(|attempt| attempt.code.clone());
            request.rejected = feedback
                .map(|verdict| Rejected { code: judged.filter(|code| !code.is_empty()), verdict });
            without_gain = if has_gained { 0 } else { without_gain + 1 };
        }
        Ok(if without_gain < limits.patience {
            "the limit on candidates was reached".to_owned()
        } else {
            format!("{without_gain} replies in a row brought no gain")
        })
    }
}

/// Of the trials that may beat `best` and await a full check, the shortest that is as fast as any.
fn preferred(tried: &mut [(usize, Trial)], best: f64) -> Option<&mut (usize, Trial)> {
    let is_open = |trial: &Trial| trial.depth == Depth::Quick && trial.beats(best);
    let fastest = tried
        .iter()
        .filter(|(_, trial)| is_open(trial))
        .map(|(_, trial)| trial.speedup())
        .reduce(f64::max)?;
    let equals = tried.iter_mut().filter(|(_, trial)| is_open(trial) && trial.matches(fastest));
    equals.min_by_key(|(_, trial)| trial.code.len())
}

/// The reply's title and the whole code that it proposes.
fn read_completion(completion: &Completion, current: &str) -> Result<(String, String), String> {
    if completion.finish_reason.as_deref() == Some("length") {
        return Err("the reply was cut off at the length limit; be briefer".to_owned());
    }
    let Reply { summary, change } = Reply::read(&completion.text).map_err(|why| why.to_string())?;
    match change {
        Change::Whole(code) => Ok((summary, code)),
        Change::Edits(edits) => {
            Ok((summary, replace_unique(current, &edits).map_err(|why| why.0)?))
        }
    }
}

fn history_line(attempt: &Attempt) -> String {
    let result = match (&attempt.judgement.speedup, &attempt.judgement.reason) {
        (Some(speedup), _) => speedup.to_string(),
        (_, Some(reason)) => format!("rejected ({})", reason.kind),
        _ => "right".to_owned(),
    };
    format!("{}: {result}", attempt.title.trim_end_matches('.'))
}
