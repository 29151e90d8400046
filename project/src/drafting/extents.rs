//! How far into each buffer a launch reaches.

use std::sync::Arc;

use warpsmith_emulator::{
    End, Environment, Kernel, Launch, Module, Options, Region, TracedAccess, TracedKind,
    TracedSpace,
};
use warpsmith_workload::Executor;

use crate::context::Context;
use crate::project::Project;

/// A draft should be quick to check, too.
const INSTRUCTION_LIMIT: u64 = 20_000_000;

#[derive(Default)]
pub(super) struct Extents {
    /// For each buffer, in the spec's order.
    pub(super) bytes: Vec<u64>,
    stores: bool,
    problem: Option<String>,
}

impl Extents {
    pub(super) fn measure(context: &Context<'_>, project: &Project) -> Result<Self, String> {
        let mut extents = Self::default();
        project.execute(context, &[], &mut extents).map_err(|error| error.to_string())?;
        extents.problem.take().map_or(Ok(extents), Err)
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
        let options = Options { instruction_limit: Some(INSTRUCTION_LIMIT), ..Options::default() };
        let outcome =
            warpsmith_emulator::trace(module, kernel, launch, memory, &options, &mut hear);
        self.problem = match outcome.end {
            End::Completed => None,
            End::Unsupported { what, .. } => Some(format!("the emulator lacks {what}")),
            _ => Some(outcome.faults.last().map(|fault| fault.message.clone()).unwrap_or_default()),
        };
        self.problem.is_none()
    }
}
