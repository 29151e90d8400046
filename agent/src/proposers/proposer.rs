//! What the loop asks of every source of candidates.

use warpsmith_error::Error;
use warpsmith_session::Attempt;

use crate::beam::Beam;
use crate::judge::Forecaster;
use crate::limits::{Limits, Stop};
use crate::recipes::Recipes;
use crate::trial::{Proposal, Trial};

pub(crate) trait Proposer {
    fn propose(&mut self, so_far: &SoFar<'_>) -> Result<Turn, Error>;

    /// Hears what became of its last proposals.
    fn learn(&mut self, _trials: &[Trial]) {}
}

pub(crate) enum Turn {
    /// These are ranked against each other.
    Try(Vec<Proposal>),
    Stop(Stop),
}

/// What all proposers have found for this kernel, for each to build on.
pub(crate) struct SoFar<'a> {
    pub(crate) beam: &'a Beam,
    pub(crate) attempts: &'a [Attempt],
    /// Candidates are numbered across the session's kernels.
    pub(crate) next_number: usize,
    pub(crate) limits: &'a Limits<'a>,
    pub(crate) recipes: &'a Recipes<'a>,
    pub(crate) judge: &'a dyn Forecaster,
}
