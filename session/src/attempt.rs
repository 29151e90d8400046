//! A proposal and its verdict, as the journal and the summary keep them.

use serde::{Deserialize, Serialize};
use warpsmith_bench::{Judgement, ReasonKind};

/// One proposal and its verdict.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Attempt {
    /// From 1.
    pub number: usize,
    pub kernel: String,
    pub proposer: Author,
    pub title: String,
    /// The constants that tuning changed.
    pub tuned: Vec<(String, i64)>,
    /// Only a candidate that would lead is checked at full size.
    pub fully_checked: bool,
    pub is_best_so_far: bool,
    #[serde(flatten)]
    pub judgement: Judgement,
    pub code: String,
    /// What its proposer takes for granted.
    pub assumptions: Vec<String>,
    #[serde(flatten)]
    pub lineage: Lineage,
    /// The earlier candidate with the same PTX, whose verdict this one has.
    pub same_as: Option<usize>,
    /// From the session's start to the verdict.
    pub seconds: f64,
}

impl Attempt {
    /// The kernels whose launches it replaces together, and its speedup covers. Empty unless they
    /// are several.
    #[doc(hidden)]
    pub fn fused_kernels(&self) -> Vec<String> {
        warpsmith_rewrite::fused_kernels(&self.code)
    }

    /// Whether its forecast was too poor for it to be checked at all.
    #[doc(hidden)]
    pub fn is_passed_over(&self) -> bool {
        let reason = self.judgement.reason.as_ref();
        reason.is_some_and(|it| {
            it.kind == ReasonKind::Unsupported && it.message.starts_with("not checked")
        })
    }
}

/// Where a model's proposal comes from.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Lineage {
    /// The candidate that it builds on or mends; `None` for the original.
    pub parent: Option<usize>,
    /// The `number` of its prompt and reply in the journal.
    pub request: Option<usize>,
    /// The kind of change that was asked for.
    pub aim: Option<String>,
}

/// Who wrote a proposal. One that is tuned, or judged again, keeps its author.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Author {
    Builtin,
    Model,
}
