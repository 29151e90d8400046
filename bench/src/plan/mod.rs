//! The launches that a version of the program makes for one case, with their scratch memory.

mod chain;
mod geometry;
mod reads;
mod run;

use serde::{Deserialize, Serialize};

use crate::case::{Call, Origin};
use crate::oracle::host::Variation;
use crate::{CandidateBuild, Reason, ReasonKind};
pub use chain::Chain;
pub(crate) use chain::{ChainHost, Chained, integer};
pub(crate) use geometry::{LeadGeometry, follow_geometry};
pub use reads::HostReads;
pub(crate) use run::{POISON, Run};

/// Above the program's memory, and every buffer that a case moves.
const FIRST_SCRATCH_ADDRESS: u64 = 0x7d00_0000_0000;
const SCRATCH_SPACING: u64 = 1 << 34;

#[doc(hidden)]
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct LaunchPlan {
    /// In order, on one stream.
    pub steps: Vec<PlannedLaunch>,
    /// Whether a condition has left these inputs to the original's kernels.
    pub is_fallback: bool,
    /// The integers that this condition compares with.
    pub boundaries: Vec<i64>,
    pub(crate) scratch: Vec<ScratchBuffer>,
}

#[doc(hidden)]
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct PlannedLaunch {
    pub call: Call,
    /// For each argument, the one that it repeats among all those of the replaced launches.
    pub repeats: Vec<Option<usize>>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct ScratchBuffer {
    pub(crate) name: String,
    pub(crate) address: u64,
    pub(crate) bytes: u64,
    pub(crate) is_zeroed: bool,
}

impl PlannedLaunch {
    pub fn new(call: Call, repeats: Vec<Option<usize>>) -> Self {
        Self { call, repeats }
    }
}

/// One launch, whose arguments stand where the original's do.
impl From<Call> for LaunchPlan {
    fn from(call: Call) -> Self {
        let repeats = (0..call.launch.args.len()).map(Some).collect();
        Self { steps: vec![PlannedLaunch { call, repeats }], ..Self::default() }
    }
}

impl LaunchPlan {
    /// Gives the address to pass.
    pub fn add_scratch(&mut self, name: &str, bytes: u64, is_zeroed: bool) -> u64 {
        let address = FIRST_SCRATCH_ADDRESS + SCRATCH_SPACING * self.scratch.len() as u64;
        self.scratch.push(ScratchBuffer { name: name.to_owned(), address, bytes, is_zeroed });
        address
    }

    pub fn calls(&self) -> impl Iterator<Item = &Call> + Clone {
        self.steps.iter().map(|step| &step.call)
    }

    pub(crate) fn first(&self) -> &Call {
        &self.steps[0].call
    }

    /// What `candidate` launches in place of this plan of the original's; `None` if that is unknown.
    pub(crate) fn replaced_by(
        &self,
        candidate: &dyn CandidateBuild,
        origin: Origin,
        variation: &Variation,
    ) -> Result<Option<Self>, Reason> {
        let calls: Vec<Call> = self.calls().cloned().collect();
        let Some(mut plan) = candidate.plan(origin, &calls, variation)? else { return Ok(None) };
        if plan.steps.is_empty() {
            return Err(Reason::new(ReasonKind::Launch, "the candidate launches nothing"));
        }
        // A case has each distinct argument once.
        let positions: Vec<Option<usize>> =
            self.steps.iter().flat_map(|step| step.repeats.iter().copied()).collect();
        for repeat in plan.steps.iter_mut().flat_map(|step| &mut step.repeats) {
            *repeat = repeat.and_then(|place| *positions.get(place)?);
        }
        Ok(Some(plan))
    }

    /// The call, if the plan is nothing more.
    pub(crate) fn only_call(&self) -> Option<&Call> {
        match &self.steps[..] {
            [only] if self.scratch.is_empty() => Some(&only.call),
            _ => None,
        }
    }

    /// The grid and block of each launch.
    pub(crate) fn geometries(&self) -> Vec<[[u32; 3]; 2]> {
        self.calls().map(|call| [call.launch.grid, call.launch.block]).collect()
    }

    pub(crate) fn blocks(&self) -> Vec<[u32; 3]> {
        self.calls().map(|call| call.launch.block).collect()
    }
}
