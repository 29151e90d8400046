//! Proposes what a model replies, with several requests under way, until a budget is spent.

use warpsmith_bench::Reason;
use warpsmith_endpoint::{Endpoint, spending};
use warpsmith_error::{EndpointError, Error};
use warpsmith_prompts::{Prompt, Rejected, is_done};
use warpsmith_session::{Attempt, Completion, Exchanges, Journal, Spending, exchanges};

use super::prompter::{Prompter, Question, Repair};
use super::proposer::{Proposer, SoFar, Turn};
use super::reading::proposal;
use super::requests::Requests;
use crate::limits::Stop;
use crate::trial::{NEAR_ROOFLINE, Trial};

const MOST_REPAIRS: usize = 2;

/// A session's dealings with its endpoint, over all kernels.
pub(crate) struct Account {
    pub(crate) spent: Spending,
    /// Why the endpoint is asked no more.
    pub(crate) failure: Option<String>,
    pub(crate) is_key_refused: bool,
    journal: Journal,
    /// What an earlier run of this session was answered.
    received: Exchanges,
}

pub(crate) struct Model<'a> {
    endpoint: &'a Endpoint,
    account: &'a mut Account,
    prompter: Prompter<'a>,
    requests: Requests<Question>,
    /// That of the question whose reply was compiled last.
    repairs: usize,
    has_passed: bool,
    without_gain: usize,
}

impl Account {
    pub(crate) fn open(journal: &Journal) -> Result<Self, Error> {
        Ok(Self {
            spent: Spending::default(),
            failure: None,
            is_key_refused: false,
            journal: journal.clone(),
            received: exchanges(&journal.folder)?,
        })
    }

    /// The last prompt of request `number` and its reply, if an earlier run got one.
    fn recall(&mut self, number: usize) -> Option<(Prompt, Completion)> {
        let (mut prompts, completion) = self.received.remove(&number)?;
        Some((prompts.pop()?, completion))
    }
}

impl Proposer for Model<'_> {
    fn propose(&mut self, so_far: &SoFar<'_>) -> Result<Turn, Error> {
        loop {
            let stop = self.send_requests(so_far)?;
            let (kernel, model) = (&self.prompter.selection.source.name, self.endpoint.model());
            self.prompter.original.context.progress.stage(&format!("{kernel}: asking {model}"));
            let (question, answer) = match self.requests.next(so_far.limits) {
                Ok(Some(answered)) => answered,
                Ok(None) => return Ok(Turn::Stop(stop.unwrap_or(Stop::Candidates))),
                Err(halt) => return Ok(Turn::Stop(halt)),
            };
            match answer {
                Ok((prompt, completion)) => {
                    self.pay(&prompt, &completion, so_far);
                    if is_done(&completion.text) {
                        return Ok(Turn::Stop(Stop::Exhausted(
                            "the model had nothing more to try",
                        )));
                    }
                    self.repairs = question.repairs;
                    let proposal = proposal(&completion, question, &self.prompter, so_far.recipes);
                    return Ok(Turn::Try(vec![proposal]));
                }
                // Once the model has answered, what was found is worth more than the error.
                Err(Error::Endpoint(error)) if self.account.spent.replies > 0 => {
                    self.account.is_key_refused |= matches!(error, EndpointError::Key(_));
                    self.account.failure.get_or_insert(error.to_string());
                }
                Err(error) => return Err(error),
            }
        }
    }

    fn learn(&mut self, trials: &[Trial]) {
        for trial in trials {
            self.without_gain = if trial.is_best_so_far { 0 } else { self.without_gain + 1 };
            match trial.feedback() {
                None => self.has_passed = true,
                Some(verdict) if self.repairs < MOST_REPAIRS => {
                    let code = Some(trial.proposal.code.clone()).filter(|it| !it.is_empty());
                    self.prompter.repairs.push_back(Repair {
                        of: trial.number,
                        rejected: Rejected { code, verdict },
                        repairs: self.repairs + 1,
                    });
                }
                Some(_) => {}
            }
        }
    }
}

impl<'a> Model<'a> {
    pub(crate) fn new(
        endpoint: &'a Endpoint,
        account: &'a mut Account,
        prompter: Prompter<'a>,
    ) -> Self {
        Self {
            endpoint,
            account,
            prompter,
            requests: Requests::new(),
            repairs: 0,
            has_passed: false,
            without_gain: 0,
        }
    }

    /// Sends as many as may be under way, and gives the limit that holds back another, if one does.
    fn send_requests(&mut self, so_far: &SoFar<'_>) -> Result<Option<Stop>, Error> {
        // Until a model has been right once, more requests at a time only cost more.
        let width = if self.has_passed { self.prompter.asking.parallel } else { 1 };
        loop {
            let stop = self.limit_reached(so_far);
            if stop.is_some() || self.requests.len() >= width {
                return Ok(stop);
            }
            // A request has the number that its candidate gets, if all before it are answered.
            let number = so_far.next_number + self.requests.len();
            let (question, prompts) = self.prompter.next(number, so_far)?;
            match self.account.recall(number) {
                Some((prompt, completion)) => self.requests.recall(question, prompt, completion),
                None => self.requests.send(
                    question,
                    number,
                    prompts,
                    self.endpoint,
                    &self.account.journal,
                ),
            }
        }
    }

    /// Why no request should join those under way.
    fn limit_reached(&self, so_far: &SoFar<'_>) -> Option<Stop> {
        let (limits, pending) = (so_far.limits, self.requests.len());
        let estimate = self.prompter.estimate(so_far.beam.leaders().first().copied());
        let reasons = [
            self.account.failure.clone().map(Stop::Endpoint),
            limits.halt(),
            so_far.attempts.iter().any(is_too_large).then_some(Stop::Exhausted(Reason::TOO_LARGE)),
            (so_far.attempts.len() + pending >= limits.candidates).then_some(Stop::Candidates),
            (self.without_gain + pending >= limits.patience)
                .then_some(Stop::Plateau(limits.patience)),
            estimate.filter(|it| it.roofline_share >= NEAR_ROOFLINE).map(|_| Stop::Roofline),
            limits.overspent(&self.account.spent, pending),
        ];
        reasons.into_iter().flatten().next()
    }

    fn pay(&mut self, prompt: &Prompt, completion: &Completion, so_far: &SoFar<'_>) {
        let spent = spending(prompt, completion, self.prompter.asking.price);
        self.account.spent += spent;
        let seems_cut =
            spent.prompt_tokens > 0 && 3 * spent.prompt_tokens < prompt.estimated_tokens();
        if seems_cut && self.account.spent.replies == 1 {
            self.prompter.original.context.progress.note("the endpoint counted few tokens, and may have cut the prompt, as Ollama does; enlarge its window, or give `--context-tokens`");
        }
        if completion.finish_reason.as_deref() == Some("length") {
            self.prompter.original.context.progress.note("a reply was cut off at the endpoint's limit on output; later requests ask for a higher one, unless `--request-fields '{\"max_tokens\": N}'` sets it");
        }
        if so_far.limits.cost.is_some() && spent.cost.is_none() {
            self.account.failure =
                Some("the endpoint reports no cost, so `--max-cost` needs `--price`".into());
        }
    }
}

/// No other reply could be judged either, so none is paid for.
fn is_too_large(attempt: &Attempt) -> bool {
    attempt.judgement.reason.as_ref().is_some_and(|it| it.message == Reason::TOO_LARGE)
}
