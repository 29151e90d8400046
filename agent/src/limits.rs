//! What ends a search.

use std::fmt;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use warpsmith_session::Spending;

#[derive(Debug, Clone, Copy)]
pub struct Limits<'a> {
    /// Proposals judged for each kernel; tuning variants are not counted.
    pub candidates: usize,
    /// Variants compiled for a kernel's built-in rewrites together; a reply gets half as many.
    pub variants: usize,
    /// Replies in a row that bring no gain.
    pub patience: usize,
    /// These three are for the whole session.
    pub time: Option<Duration>,
    pub tokens: Option<u64>,
    pub cost: Option<f64>,
    pub began: Instant,
    /// Set by Ctrl-C.
    pub is_interrupted: &'a AtomicBool,
}

#[derive(Debug, Clone, PartialEq)]
pub(crate) enum Stop {
    /// A proposer has nothing more, for this reason.
    Exhausted(&'static str),
    Candidates,
    Plateau(usize),
    Roofline,
    Time,
    Tokens,
    Cost,
    Interrupted,
    Endpoint(String),
}

impl Limits<'_> {
    /// Why no more work should start.
    pub(crate) fn halt(&self) -> Option<Stop> {
        let is_late = self.time.is_some_and(|time| self.began.elapsed() >= time);
        self.is_interrupted
            .load(Relaxed)
            .then_some(Stop::Interrupted)
            .or(is_late.then_some(Stop::Time))
    }

    /// Why one more request may not go. It, and each that is `pending`, counts as an average one.
    pub(crate) fn overspent(&self, spent: &Spending, pending: usize) -> Option<Stop> {
        let growth = 1.0 + (pending + 1) as f64 / spent.replies.max(1) as f64;
        let exceeds =
            |spent: f64, limit: Option<f64>| limit.is_some_and(|limit| growth * spent > limit);
        let tokens = exceeds(spent.tokens() as f64, self.tokens.map(|limit| limit as f64));
        tokens
            .then_some(Stop::Tokens)
            .or(exceeds(spent.cost.unwrap_or(0.0), self.cost).then_some(Stop::Cost))
    }
}

impl fmt::Display for Stop {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Exhausted(why) => f.write_str(why),
            Self::Candidates => write!(f, "the limit on candidates was reached"),
            Self::Plateau(count) => write!(f, "{count} replies in a row brought no gain"),
            Self::Roofline => write!(f, "by the cost model, the kernel is at the GPU's roofline"),
            Self::Time => write!(f, "the time budget is spent; `--max-seconds` sets it"),
            Self::Tokens => {
                write!(f, "another request would pass the token budget; `--max-tokens` sets it")
            }
            Self::Cost => {
                write!(f, "another request would pass the cost budget; `--max-cost` sets it")
            }
            Self::Interrupted => write!(f, "it was interrupted; `warpsmith resume` goes on"),
            Self::Endpoint(why) => f.write_str(why),
        }
    }
}
