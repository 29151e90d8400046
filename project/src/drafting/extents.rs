//! How far into each buffer a launch reaches.

use std::sync::Arc;

use warpsmith_emulator::{
    End, Environment, Kernel, Launch, Module, Options, Region, TracedAccess, TracedKind,
    TracedSpace,
};
use warpsmith_workload::Executor;

use super::guesses::Guess;
use crate::context::Context;
use crate::project::Project;

/// A draft should be quick to check, too.
const INSTRUCTION_LIMIT: u64 = 20_000_000;
pub(super) const MOST_THREADS_TRIED: u64 = 1 << 20;

#[derive(Default)]
pub(super) struct Extents {
    /// For each buffer, in the spec's order.
    pub(super) bytes: Vec<u64>,
    /// Whether only the corners of the grid ran.
    pub(super) is_sampled: bool,
    pub(super) threads: u64,
    may_sample: bool,
    /// Of the buffers, for a fault's message.
    names: Vec<String>,
    stores: bool,
    problem: Option<String>,
}

impl Extents {
    pub(super) fn measure(
        context: &Context<'_>,
        project: &Project,
        guess: &Guess,
    ) -> Result<Self, String> {
        let buffers = guess.args.iter().flat_map(|arg| &arg.slots).filter(|it| it.is_pointer);
        let names = buffers.map(|it| it.name.clone()).collect();
        let mut extents = Self { may_sample: guess.has_real_sizes(), names, ..Self::default() };
        project.execute(context, &[], &mut extents).map_err(|error| error.to_string())?;
        extents.problem.take().map_or(Ok(extents), Err)
    }

    /// How many buffers the launch reaches, and its threads. More of each make it more like a real one.
    pub(super) fn realism(&self) -> (usize, u64) {
        (self.bytes.iter().filter(|&&bytes| bytes > 0).count(), self.threads)
    }

    pub(super) fn with_stores(self) -> Result<Self, String> {
        if self.stores { Ok(self) } else { Err("the kernel stores nothing".to_owned()) }
    }
}

impl Executor for Extents {
    fn execute(
        &mut self,
        module: &Module,
        kernel: &Kernel,
        launch: &Launch,
        memory: &mut [Region<'_>],
        _: &Arc<Environment>,
    ) -> bool {
        for (region, name) in memory.iter_mut().zip(&self.names) {
            region.name.clone_from(name);
        }
        self.threads = launch
            .grid
            .iter()
            .chain(&launch.block)
            .fold(1, |all: u64, &it| all.saturating_mul(it.into()));
        self.is_sampled = self.may_sample && self.threads > MOST_THREADS_TRIED;
        if self.run(module, kernel, launch, memory) == End::OutOfTime
            && self.may_sample
            && !self.is_sampled
        {
            self.is_sampled = true;
            self.run(module, kernel, launch, memory);
        }
        self.problem.is_none()
    }
}

impl Extents {
    fn run(
        &mut self,
        module: &Module,
        kernel: &Kernel,
        launch: &Launch,
        memory: &mut [Region<'_>],
    ) -> End {
        let blocks = self.is_sampled.then(|| corners(launch.grid));
        let starts: Vec<u64> = memory.iter().map(|region| region.address).collect();
        self.bytes = vec![0; starts.len()];
        let mut hear = |access: &TracedAccess<'_>| {
            if let Some(at) = starts
                .iter()
                .position(|&start| start == access.start && access.space == TracedSpace::Global)
            {
                let end =
                    access.lanes().map(|(_, address)| address + u64::from(access.bytes)).max();
                self.bytes[at] = self.bytes[at].max(end.unwrap_or(0).saturating_sub(access.start));
                self.stores |= access.kind != TracedKind::Load;
            }
        };
        let options =
            Options { instruction_limit: Some(INSTRUCTION_LIMIT), blocks, ..Options::default() };
        let outcome =
            warpsmith_emulator::trace(module, kernel, launch, memory, &options, &mut hear);
        self.problem = match &outcome.end {
            End::Completed => None,
            End::Unsupported { what, .. } => Some(format!("the emulator lacks {what}")),
            _ => Some(outcome.faults.last().map(|fault| fault.message.clone()).unwrap_or_default()),
        };
        outcome.end
    }
}

fn corners(grid: [u32; 3]) -> Vec<[u32; 3]> {
    let corner =
        |bits: u32| [0, 1, 2].map(|axis| (bits >> axis & 1) * grid[axis].saturating_sub(1));
    let mut corners: Vec<[u32; 3]> = (0..8).map(corner).collect();
    corners.sort_unstable();
    corners.dedup();
    corners
}
