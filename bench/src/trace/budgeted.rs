//! Runs a captured program's launches while a budget of warp instructions lasts, so that later ones
//! see real data.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use warpsmith_emulator::{
    Detail, End, Environment, FaultKind, Kernel, Launch, Module, Options, Region,
};
use warpsmith_workload::{Executor, KernelName};

use crate::profile::block_count;

/// Setting up a launch costs about as much as this many instructions.
pub(super) const LAUNCH_INSTRUCTIONS: u64 = 2_000;
/// Repeats may get only this share of the budget, and so does all that follows a skipped launch.
const LESSER_SHARE: u64 = 10;
const LEAST_LESSER_BUDGET: u64 = 10_000_000;
/// With fewer blocks, trying two of them first saves little.
const FEWEST_BLOCKS_TO_REHEARSE: u64 = 16;
/// An argument up to this may choose a stage, and a larger one only counts steps or measures data.
const LARGEST_CHOICE: u64 = 15;

pub struct BudgetedExecutor {
    left: u64,
    lesser_budget: u64,
    /// What launches of a kind that has run may still take, if they are limited.
    left_for_repeats: Option<u64>,
    kinds_run: HashSet<LaunchKind>,
    /// The plain names of the kernels for which the program is run, and that it has not launched yet.
    awaited: Option<HashSet<String>>,
    /// The warp instructions a block of each kernel took last time.
    per_block: HashMap<String, u64>,
    ways_taken: Vec<u8>,
}

#[derive(PartialEq, Eq, Hash)]
struct LaunchKind {
    symbol: String,
    grid: [u32; 3],
    block: [u32; 3],
    choices: Vec<Option<u64>>,
}

impl BudgetedExecutor {
    pub fn new(warp_instructions: u64) -> Self {
        Self {
            left: warp_instructions,
            lesser_budget: (warp_instructions / LESSER_SHARE).max(LEAST_LESSER_BUDGET),
            left_for_repeats: None,
            kinds_run: HashSet::new(),
            awaited: None,
            per_block: HashMap::new(),
            ways_taken: Vec::new(),
        }
    }

    /// Soon stops running launches that repeat an earlier one's kernel, grid, block and small integers.
    #[doc(hidden)]
    pub fn sparing_repeats(self) -> Self {
        Self { left_for_repeats: Some(self.lesser_budget), ..self }
    }

    /// Runs a costly launch only while one of these kernels is still to come, and may need its results.
    #[doc(hidden)]
    pub fn awaiting(self, plain_names: impl IntoIterator<Item = String>) -> Self {
        Self { awaited: Some(plain_names.into_iter().collect()), ..self }
    }

    fn skip(&mut self) -> bool {
        self.left = self.left.min(self.lesser_budget);
        false
    }
}

impl Executor for BudgetedExecutor {
    fn execute(
        &mut self,
        module: &Module,
        kernel: &Kernel,
        launch: &Launch,
        memory: &mut [Region<'_>],
        environment: &Arc<Environment>,
    ) -> bool {
        self.ways_taken.clear();
        let (blocks, kind) = (block_count(launch).max(1), LaunchKind::of(kernel, launch));
        let is_new = !self.per_block.contains_key(&kernel.symbol);
        if let Some(awaited) = self.awaited.as_mut().filter(|it| is_new && !it.is_empty()) {
            awaited.remove(&KernelName::of(&kernel.symbol).plain);
            if awaited.is_empty() {
                self.left = self.left.min(self.lesser_budget);
            }
        }
        let left_for_repeats = self.left_for_repeats.filter(|_| self.kinds_run.contains(&kind));
        let per_block = *self.per_block.entry(kernel.symbol.clone()).or_insert_with(|| {
            let most = self.left / blocks * 5 / 4;
            if blocks_exceed(module, kernel, launch, memory, environment, most) {
                most + 1
            } else {
                0
            }
        });
        let expected = per_block.saturating_mul(blocks).saturating_add(LAUNCH_INSTRUCTIONS);
        if expected > self.left.min(left_for_repeats.unwrap_or(u64::MAX)) {
            return self.skip();
        }
        let options = Options {
            instruction_limit: Some(self.left),
            environment: Some(environment.clone()),
            ..Options::default()
        };
        let (outcome, coverage) =
            warpsmith_emulator::cover(module, kernel, launch, memory, &options, Detail::Branches);
        let spent = outcome.warp_instructions + LAUNCH_INSTRUCTIONS;
        self.ways_taken = coverage.steps;
        self.left = self.left.saturating_sub(spent);
        if let Some(left) = left_for_repeats {
            self.left_for_repeats = Some(left.saturating_sub(spent));
        }
        self.kinds_run.insert(kind);
        self.per_block.insert(kernel.symbol.clone(), outcome.warp_instructions / blocks);
        outcome.end == End::Completed || self.skip()
    }

    fn ways_taken(&self) -> &[u8] {
        &self.ways_taken
    }
}

impl LaunchKind {
    fn of(kernel: &Kernel, launch: &Launch) -> Self {
        let choice = |arg: &Vec<u8>| {
            let mut word = [0; 8];
            word.get_mut(..arg.len())?.copy_from_slice(arg);
            Some(u64::from_le_bytes(word)).filter(|&value| value <= LARGEST_CHOICE)
        };
        Self {
            symbol: kernel.symbol.clone(),
            grid: launch.grid,
            block: launch.block,
            choices: launch.args.iter().map(choice).collect(),
        }
    }
}

/// Whether the first block and the middle one each take over `limit` warp instructions. Either alone
/// may mislead: the first can do extra work, and a later one can wait for those before it.
fn blocks_exceed(
    module: &Module,
    kernel: &Kernel,
    launch: &Launch,
    memory: &mut [Region<'_>],
    environment: &Environment,
    limit: u64,
) -> bool {
    let exceeds = |block| {
        let environment =
            Environment { has_failed_assertion: Arc::default(), ..environment.clone() };
        let options = Options {
            blocks: Some(vec![block]),
            instruction_limit: Some(limit),
            environment: Some(Arc::new(environment)),
            ..Options::default()
        };
        let outcome = warpsmith_emulator::rehearse(module, kernel, launch, memory, &options);
        outcome.faults.last().is_some_and(|fault| fault.kind == FaultKind::Timeout)
    };
    block_count(launch) >= FEWEST_BLOCKS_TO_REHEARSE
        && environment.max_cooperative_blocks.is_none()
        && [[0; 3], launch.grid.map(|size| size / 2)].into_iter().all(exceeds)
}
