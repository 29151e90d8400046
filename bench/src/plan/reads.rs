//! Runs a program to hear which of its allocations the host may read.

use std::collections::BTreeSet;
use std::ops::Range;
use std::sync::Arc;

use warpsmith_emulator::{Environment, Kernel, Launch, Module, Region};
use warpsmith_workload::Executor;

use crate::BudgetedExecutor;

#[doc(hidden)]
#[non_exhaustive]
pub struct HostReads {
    executor: BudgetedExecutor,
    /// Where each allocation starts.
    allocations: BTreeSet<u64>,
}

impl HostReads {
    pub fn new(warp_instructions: u64) -> Self {
        Self { executor: BudgetedExecutor::new(warp_instructions), allocations: BTreeSet::new() }
    }

    pub(super) fn reach(&self, addresses: Range<u64>) -> bool {
        self.allocations.range(addresses).next().is_some()
    }
}

impl Executor for HostReads {
    fn execute(
        &mut self,
        module: &Module,
        kernel: &Kernel,
        launch: &Launch,
        memory: &mut [Region<'_>],
        environment: &Arc<Environment>,
    ) -> bool {
        self.executor.execute(module, kernel, launch, memory, environment)
    }

    fn only_listens(&self) -> bool {
        true
    }

    fn note_host_read(&mut self, allocation: u64) {
        self.allocations.insert(allocation);
    }
}
