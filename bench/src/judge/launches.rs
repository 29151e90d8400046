//! Whether a GPU accepts a candidate's grid, block and shared memory.

use warpsmith_workload::KernelName;

use super::{CandidateBuild, Judge, Stop};
use crate::case::Call;
use crate::oracle::host::Variation;
use crate::plan::LaunchPlan;
use crate::{Occupancy, Reason, ReasonKind};

const MOST_LAUNCHES_VALIDATED: usize = 4096;
const DEFAULT_SHARED_LIMIT_BYTES: u32 = 48 << 10;
const LONGEST_GRID_ALONG_Y_OR_Z: u32 = 65535;

/// Why CUDA refuses a launch.
pub(crate) struct Refused {
    pub(crate) message: String,
    /// What has outgrown a limit of the hardware's, if nothing else is wrong.
    pub(crate) outgrown: Option<&'static str>,
}

impl Judge<'_> {
    /// Launches that are not executed must still be ones that a GPU accepts.
    pub(crate) fn validate_launches(&self, candidate: &dyn CandidateBuild) -> Result<(), Stop> {
        let launches = &self.oracle.launches;
        let stride = launches.len().div_ceil(MOST_LAUNCHES_VALIDATED).max(1);
        for (origin, original) in launches.iter().step_by(stride).chain(launches.last()) {
            let original = self.oracle.original.recorded_plan(*origin, original)?;
            if let Some(plan) = original.replaced_by(candidate, *origin, &Variation::default())?
                && let Some(refused) = self.refusal(candidate, &plan, &original)?
            {
                return Err(Reason::new(ReasonKind::Launch, refused.message).into());
            }
        }
        Ok(())
    }

    /// For `plan`, which the candidate launches in place of `original`.
    pub(crate) fn refusal(
        &self,
        candidate: &dyn CandidateBuild,
        plan: &LaunchPlan,
        original: &LaunchPlan,
    ) -> Result<Option<Refused>, Stop> {
        let mut old_shared = 0;
        for Call { symbol, launch, .. } in original.calls() {
            let fixed = self.oracle.original.build.kernel(symbol)?.static_shared_bytes;
            old_shared = fixed.saturating_add(launch.dynamic_shared_bytes).max(old_shared);
        }
        for call in plan.calls() {
            if let Some(mut refused) = self.refusal_of(candidate, call, old_shared)? {
                if plan.steps.len() > 1 {
                    refused.message +=
                        &format!(", in the launch of {}", KernelName::of(&call.symbol).plain);
                }
                return Ok(Some(refused));
            }
        }
        Ok(None)
    }

    fn refusal_of(
        &self,
        candidate: &dyn CandidateBuild,
        call: &Call,
        old_shared: u32,
    ) -> Result<Option<Refused>, Stop> {
        let (build, Call { symbol, launch, .. }) = (candidate.build(), call);
        let resources = match build.resources(self.compiler, symbol) {
            Err(warpsmith_workload::Error::Compile(errors)) => {
                let messages: Vec<&str> = errors.errors().map(|(_, message)| message).collect();
                return Err(Reason::new(
                    ReasonKind::Compile,
                    format!("ptxas: {}", messages.join("; ")),
                )
                .into());
            }
            other => other?,
        };
        let (grid, block) = (launch.grid, launch.block);
        let threads = block.iter().map(|&size| u128::from(size)).product::<u128>();
        let most_threads = build.kernel(symbol)?.max_threads_per_block.unwrap_or(1024);
        let shared = resources.shared_bytes.saturating_add(launch.dynamic_shared_bytes);
        let fits = || {
            Occupancy::of(&self.target.model, block, launch.dynamic_shared_bytes, resources)
                .blocks_per_sm
                > 0
        };
        let (message, outgrown) = if !is_legal_grid(grid) {
            let message = format!(
                "the grid is {grid:?}; each size must be at least 1, and y and z at most {LONGEST_GRID_ALONG_Y_OR_Z}"
            );
            (message, (!grid.contains(&0)).then_some("grid is too long along y or z"))
        } else if threads == 0 || threads > most_threads.into() || block[2] > 64 {
            (
                format!(
                    "the block is {block:?}; it must have 1 to {most_threads} threads, and at most 64 along z"
                ),
                None,
            )
        } else if shared > DEFAULT_SHARED_LIMIT_BYTES.max(old_shared)
            && candidate.must_fit_default_shared()
        {
            let message = format!(
                "a block needs {shared} bytes of shared memory, and the limit is {DEFAULT_SHARED_LIMIT_BYTES}"
            );
            (message, Some("block needs more than 48 KiB of shared memory"))
        } else if !fits() {
            let message = format!(
                "{threads} threads of {} registers each, with {shared} bytes of shared memory, do not fit on an SM",
                resources.registers
            );
            (
                message,
                (shared > DEFAULT_SHARED_LIMIT_BYTES)
                    .then_some("block needs more shared memory than an SM has"),
            )
        } else {
            return Ok(None);
        };
        Ok(Some(Refused { message, outgrown }))
    }
}

fn is_legal_grid(grid: [u32; 3]) -> bool {
    !grid.contains(&0)
        && grid[1].max(grid[2]) <= LONGEST_GRID_ALONG_Y_OR_Z
        && grid[0] <= i32::MAX as u32
}

/// Whether CUDA accepts a made-up launch of the original, which was `recorded` with another geometry.
pub(crate) fn is_accepted(call: &Call, recorded: &Call) -> bool {
    let (launch, old_shared) = (&call.launch, recorded.launch.dynamic_shared_bytes);
    is_legal_grid(launch.grid)
        && launch.block.iter().map(|&size| u128::from(size)).product::<u128>() <= 1024
        && launch.dynamic_shared_bytes <= DEFAULT_SHARED_LIMIT_BYTES.max(old_shared)
}
