//! Asks a model for better versions of one kernel, until a limit is reached.

use std::collections::{HashMap, VecDeque};

use warpsmith_bench::{Reason, ReasonKind};
use warpsmith_endpoint::{Endpoint, Price, spending};
use warpsmith_error::{EndpointError, Error};
use warpsmith_prompts::{Change, Prompt, Rejected, Reply, Request, Templates, Version};
use warpsmith_rewrite::{Move, replace_unique};
use warpsmith_session::{Attempt, Author, Completion, Lineage};

use super::Proposal;
use super::aims::aim;
use super::limits::Stop;
use super::requests::Requests;
use super::session::Session;
use super::trial::Trial;
use crate::brief;

const MOST_REPAIRS: usize = 2;
const HISTORY_LINES: usize = 12;
/// The rest of the window is for the reply.
const PROMPT_SHARE: f64 = 0.6;
const ROOFLINE_SHARE: f64 = 0.85;

/// How to talk to a model.
#[derive(Clone)]
pub struct Asking {
    pub templates: Templates,
    pub note: Option<String>,
    pub briefing: Briefing,
    /// The most requests under way at once.
    pub parallel: usize,
    pub context_tokens: Option<u64>,
    pub price: Option<Price>,
}

/// What prompts hold beside the kernel and its launch.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Briefing {
    Everything,
    /// Verdicts and speedups, but no facts, counters or aims.
    NoFeatures,
    /// Nothing, so every prompt is the first.
    Nothing,
}

/// What one request was about.
struct Plan {
    lineage: Lineage,
    /// What a diff in the reply is against.
    base: String,
    repairs: usize,
}

struct Repair {
    of: usize,
    rejected: Rejected,
    repairs: usize,
}

pub(super) struct Conversation<'c, 'a, 'l> {
    session: &'c mut Session<'a, 'l>,
    asking: &'c Asking,
    only: &'c [Move],
    /// What all requests share.
    opening: Request,
    repairs: VecDeque<Repair>,
    /// How often each version was built on; `None` is the original.
    asked: HashMap<Option<usize>, usize>,
    has_passed: bool,
    without_gain: usize,
}

impl<'c, 'a, 'l> Conversation<'c, 'a, 'l> {
    pub(super) fn new(
        session: &'c mut Session<'a, 'l>,
        asking: &'c Asking,
        only: &'c [Move],
        features: String,
    ) -> Self {
        let mut opening = brief::opening(session.trials.original, session.trials.selection, only);
        opening.note.clone_from(&asking.note);
        match asking.briefing {
            Briefing::Everything => {
                (opening.features, opening.remarks) =
                    (features, brief::remarks(session.trials.original, session.trials.selection))
            }
            _ => opening.original.performance.clear(),
        }
        let (repairs, asked) = Default::default();
        Self { session, asking, only, opening, repairs, asked, has_passed: false, without_gain: 0 }
    }

    pub(super) fn first_prompt(&mut self) -> Result<Option<Prompt>, Error> {
        Ok(self.plan(0)?.1.into_iter().next())
    }

    pub(super) fn run(&mut self, endpoint: &Endpoint) -> Result<Stop, Error> {
        let (limits, mut requests) = (self.session.limits, Requests::new());
        loop {
            // Until a model has been right once, more requests at a time only cost more.
            let width = if self.has_passed { self.asking.parallel } else { 1 };
            let mut stop = self.stop(requests.len());
            while stop.is_none() && requests.len() < width {
                let number = self.session.log.next_request(requests.len());
                let (plan, prompts) = self.plan(number)?;
                match self.session.log.received.remove(&number) {
                    Some((prompt, completion)) => requests.recall(plan, prompt, completion),
                    None => {
                        requests.send(plan, number, prompts, (endpoint, &self.session.log.journal))
                    }
                }
                stop = self.stop(requests.len());
            }
            self.session.trials.stage(&format!("asking {}", endpoint.model()));
            match requests.next(&limits) {
                Ok(None) => return Ok(stop.unwrap_or(Stop::Candidates)),
                Err(halt) => return Ok(halt),
                Ok(Some((plan, Ok((prompt, completion))))) => {
                    self.judge(plan, &prompt, &completion)?
                }
                // Once the model has answered, what was found is worth more than the error.
                Ok(Some((_, Err(Error::Endpoint(error)))))
                    if self.session.log.spent.replies > 0 =>
                {
                    self.session.log.is_key_refused |= matches!(error, EndpointError::Key(_));
                    self.session.log.endpoint_failure.get_or_insert(error.to_string());
                }
                Ok(Some((_, Err(error)))) => return Err(error),
            }
        }
    }

    /// Why no request should join those that are `pending`.
    fn stop(&self, pending: usize) -> Option<Stop> {
        let Session { limits, log, trials, .. } = &*self.session;
        let best = self.session.beam().next().map(|(_, trial)| &trial.judgement.estimate);
        let estimate = best.unwrap_or(&trials.selection.estimate).as_ref();
        let reasons = [
            log.endpoint_failure.clone().map(Stop::Endpoint),
            limits.halt(),
            (self.session.attempts().len() + pending >= limits.candidates)
                .then_some(Stop::Candidates),
            (self.without_gain + pending >= limits.patience)
                .then_some(Stop::Plateau(limits.patience)),
            estimate.filter(|it| it.roofline_share >= ROOFLINE_SHARE).map(|_| Stop::Roofline),
            limits.overspent(&log.spent, pending),
        ];
        reasons.into_iter().flatten().next()
    }

    /// A repair if one waits, and else a new aim for a version in the beam.
    fn plan(&mut self, number: usize) -> Result<(Plan, Vec<Prompt>), Error> {
        let (briefing, mut request) = (self.asking.briefing, self.opening.clone());
        let (mut lineage, mut repairs) =
            (Lineage { request: Some(number), ..Lineage::default() }, 0);
        if briefing != Briefing::Nothing {
            let has_features = briefing == Briefing::Everything;
            let (attempts, repair) = (self.session.attempts(), self.repairs.pop_front());
            let recent = &attempts[attempts.len().saturating_sub(HISTORY_LINES)..];
            request.history = recent.iter().map(|it| history_line(it, has_features)).collect();
            // Every third fresh request goes to a runner-up, in turn.
            let (beam, fresh) =
                (Vec::from_iter(self.session.beam()), self.asked.values().sum::<usize>());
            let is_runners_turn = repair.is_none() && beam.len() > 1 && fresh % 3 == 2;
            let parent =
                beam.get(if is_runners_turn { 1 + fresh / 3 % (beam.len() - 1) } else { 0 });
            request.is_runner_up = is_runners_turn;
            request.best = parent.map(|(_, Trial { code, judgement, .. })| Version {
                code: code.clone(),
                performance: brief::performance(
                    judgement.speedup.as_ref(),
                    judgement.estimate.as_ref().filter(|_| has_features),
                ),
            });
            if let Some(repair) = repair {
                (lineage.parent, request.rejected, repairs) =
                    (Some(repair.of), Some(repair.rejected), repair.repairs);
            } else {
                lineage.parent = parent.map(|(number, _)| *number);
                let estimate = parent.map_or(&self.session.trials.selection.estimate, |(_, it)| {
                    &it.judgement.estimate
                });
                let nth = self.asked.entry(lineage.parent).or_default();
                let remedy = estimate.as_ref().map_or("", |it| &it.remedy);
                request.aim =
                    aim(remedy, self.only, *nth).filter(|_| has_features).map(str::to_owned);
                (lineage.aim, *nth) = (request.aim.clone(), *nth + 1);
            }
        }
        let mut prompts = request.prompts(&self.asking.templates)?;
        let room =
            self.asking.context_tokens.map_or(f64::INFINITY, |window| PROMPT_SHARE * window as f64);
        prompts.retain(|prompt| prompt.estimated_tokens() as f64 <= room);
        Ok((Plan { lineage, base: request.current_code().to_owned(), repairs }, prompts))
    }

    fn judge(&mut self, plan: Plan, prompt: &Prompt, completion: &Completion) -> Result<(), Error> {
        let session = &mut *self.session;
        let spent = spending(prompt, completion, self.asking.price);
        session.log.spent += spent;
        let progress = session.trials.original.context.progress;
        if spent.prompt_tokens > 0
            && 3 * spent.prompt_tokens < prompt.estimated_tokens()
            && session.log.spent.replies == 1
        {
            progress.note("the endpoint counted few tokens, and may have cut the prompt, as Ollama does; enlarge its window, or give `--context-tokens`");
        }
        if session.limits.cost.is_some() && spent.cost.is_none() {
            session.log.endpoint_failure =
                Some("the endpoint reports no cost, so `--max-cost` needs `--price`".into());
        }
        let (title, code, refusal) = match read_completion(completion, &plan.base) {
            Ok((title, code)) => {
                let refusal =
                    Move::refuse_others(self.only, &code, &session.trials.selection.source).err();
                (title, code, refusal.map(|why| why.0))
            }
            Err(why) => ("unusable reply".to_owned(), String::new(), Some(why)),
        };
        let (proposer, lineage) = (Author::Model, plan.lineage);
        let proposal = Proposal { proposer, title, code, assumptions: Vec::new(), lineage };
        let (feedback, has_gained) = match refusal {
            None => session.try_together(vec![proposal], session.limits.variants)?,
            Some(why) => (session.refuse(proposal, Reason::new(ReasonKind::Compile, why))?, false),
        };
        self.without_gain = if has_gained { 0 } else { self.without_gain + 1 };
        self.has_passed |= feedback.is_none();
        if let Some((verdict, attempt)) = feedback.zip(session.attempts().last())
            && plan.repairs < MOST_REPAIRS
        {
            let rejected =
                Rejected { code: Some(attempt.code.clone()).filter(|it| !it.is_empty()), verdict };
            self.repairs.push_back(Repair {
                of: attempt.number,
                rejected,
                repairs: plan.repairs + 1,
            });
        }
        Ok(())
    }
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

fn history_line(attempt: &Attempt, has_features: bool) -> String {
    let judgement = &attempt.judgement;
    let result = match (
        &judgement.speedup,
        &judgement.reason,
        judgement.estimate.as_ref().filter(|_| has_features),
    ) {
        _ if attempt.same_as.is_some() => "the same code as an earlier attempt".to_owned(),
        (Some(speedup), _, Some(estimate)) => {
            format!("{speedup}, limited by {}", estimate.bottleneck)
        }
        (Some(speedup), ..) => speedup.to_string(),
        (_, Some(reason), _) => format!("rejected ({})", reason.kind),
        _ => "right".to_owned(),
    };
    format!("{}: {result}", attempt.title.trim_end_matches('.'))
}
