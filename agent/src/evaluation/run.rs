//! The ways of searching that are compared, and the result of one search.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};
use warpsmith_bench::Source;
use warpsmith_session::Spending;

use crate::proposers::Briefing;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Arm {
    Features,
    NoFeatures,
    Resampling,
    Builtin,
}

/// One search.
#[derive(Debug, Clone, Serialize)]
pub struct Run {
    pub arm: Arm,
    pub file: PathBuf,
    /// From 1.
    pub repeat: usize,
    pub session: PathBuf,
    /// Why there is no result, which counts as not right and as 1×; or why a replay ended early.
    pub error: Option<String>,
    pub candidates: usize,
    pub right_candidates: usize,
    /// 1 if the kernel is unchanged.
    pub speedup: f64,
    pub source: Option<Source>,
    /// The best speedup after each candidate of the budget.
    pub curve: Vec<f64>,
    pub spent: Spending,
    pub seconds: f64,
}

impl Arm {
    pub const ALL: [Self; 4] = [Self::Features, Self::NoFeatures, Self::Resampling, Self::Builtin];

    pub fn name(self) -> &'static str {
        ["features", "no-features", "resampling", "builtin"][self as usize]
    }

    pub(super) fn briefing(self) -> Option<Briefing> {
        match self {
            Self::Features => Some(Briefing::Everything),
            Self::NoFeatures => Some(Briefing::NoFeatures),
            Self::Resampling => Some(Briefing::Nothing),
            Self::Builtin => None,
        }
    }
}
