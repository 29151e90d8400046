//! Runs the user's program again, and at each launch of the kernel runs the candidate on the same
//! memory too. Both start from the original's data each time, so rounding never adds up.

use std::sync::Arc;

use warpsmith_emulator::{Environment, Kernel, Launch, Module, Options, Region};
use warpsmith_workload::{Buffer, Executor, LaunchRecord, Recording, Sample, stable_name};

use super::emulate::{Cause, emulate};
use super::{CandidateBuild, Judge};
use crate::case::{Call, Geometry, Inputs, Origin, pointer, stopped};
use crate::oracle::host::Variation;
use crate::oracle::{Case, Extent, Reference};
use crate::{BudgetedExecutor, Reason};

/// The comparisons get this share of the budget, since each runs its launch several times.
const BUDGET_SHARE: u64 = 12;
const LEAST_BUDGET: u64 = 10_000_000;
const BYTES_PER_INSTRUCTION: u64 = 32;
const LEAST_COST: u64 = 5_000;

#[non_exhaustive]
pub struct EveryLaunch<'a> {
    judge: &'a Judge<'a>,
    candidate: &'a dyn CandidateBuild,
    run: usize,
    recording: &'a Recording,
    executor: BudgetedExecutor,
    /// The position in the recording of the launch that comes next.
    next: usize,
    /// The launches to compare, the last first.
    pending: Vec<usize>,
    /// How many launches of the kernel the run has, and how many have been compared, here or as samples.
    total: usize,
    compared: usize,
    failure: Option<Reason>,
}

impl<'a> EveryLaunch<'a> {
    /// `None` if the samples were all of the run's launches that had real data.
    pub fn new(
        judge: &'a Judge<'a>,
        candidate: &'a dyn CandidateBuild,
        (run, recording): (usize, &'a Recording),
        budget: u64,
    ) -> Option<Self> {
        let samples =
            || judge.oracle.cases.iter().filter(|case| case.is_recorded && case.origin.run == run);
        let is_own = |&at: &usize| {
            samples().any(|case| case.call.symbol == *recording.launches[at].symbol)
                && judge
                    .oracle
                    .original
                    .chain
                    .as_ref()
                    .is_none_or(|it| it.call_at(run, at).is_some())
        };
        let own: Vec<usize> = (0..recording.launches.len()).filter(is_own).collect();
        let real = recording.samples.iter().filter(|it| !it.synthetic).map(|it| it.launch).max()?;
        // Of a run that was not executed whole, a launch is worth running again only with new arguments.
        let is_unseen = |&at: &usize| match recording.skipped {
            0 => samples().all(|case| case.origin.launch != at),
            _ => at < real && samples().all(|it| it.call.launch != recording.launches[at].launch),
        };
        let others: Vec<usize> = own.iter().copied().filter(is_unseen).collect();
        let cost = |case: &Case| {
            LEAST_COST
                + case.reference.warp_instructions
                + case.inputs.bytes() as u64 / BYTES_PER_INSTRUCTION
        };
        let mean_cost = samples().map(cost).sum::<u64>().checked_div(samples().count() as u64)?;
        let affordable = ((budget / BUDGET_SHARE).max(LEAST_BUDGET) / mean_cost) as usize;
        let count = affordable.min(others.len());
        (count > 0).then(|| Self {
            judge,
            candidate,
            run,
            recording,
            executor: BudgetedExecutor::new(budget),
            next: 0,
            pending: (0..count)
                .rev()
                .map(|nth| others[(2 * nth + 1) * others.len() / (2 * count)])
                .collect(),
            total: own.len(),
            compared: samples().filter(|case| !case.is_synthetic || recording.skipped == 0).count(),
            failure: None,
        })
    }

    /// How many launches were compared, and of how many.
    pub fn finish(self) -> Result<(usize, usize), Reason> {
        self.failure.map_or(Ok((self.compared, self.total)), Err)
    }

    fn compare(&self, at: usize, call: Call, memory: &[Region<'_>]) -> Result<bool, Reason> {
        let (oracle, origin) = (
            &self.judge.oracle,
            Origin { run: self.run, launch: at, geometry: Geometry::Recorded },
        );
        let samples =
            oracle.cases.iter().filter(|case| case.is_recorded && case.call.symbol == call.symbol);
        let plan = oracle.original.recorded_plan(origin, &call)?;
        let (Some(like), Some(own)) = (
            samples.min_by_key(|case| case.origin.launch.abs_diff(at)),
            plan.replaced_by(self.candidate, origin, &Variation::default())?,
        ) else {
            return Ok(false);
        };
        let is_reached = |region: &&Region<'_>| {
            let mut pointers =
                call.launch.args.iter().flat_map(|arg| arg.chunks(8)).filter_map(pointer);
            like.inputs.buffers.iter().any(|known| known.address == region.address)
                || pointers.any(|address| {
                    address.wrapping_sub(region.address) <= region.bytes.len() as u64
                })
        };
        let copy = |region: &Region<'_>| Buffer {
            address: region.address,
            bytes: Arc::new(region.bytes.to_vec()),
            variable: region.symbol.as_deref().map(stable_name),
        };
        let buffers = memory.iter().filter(is_reached).map(copy).collect();
        let inputs = Inputs::named(
            &call,
            &Sample { launch: at, buffers, synthetic: false },
            &oracle.original.parameter_names,
        );
        let options =
            Options { instruction_limit: Some(oracle.original.limit), ..Options::default() };
        let expected = oracle.original.build.run(&plan, &inputs, &options)?;
        if stopped(&expected.outcome).is_some() {
            return Ok(false);
        }
        let found = self.candidate.build().run(&own, &inputs, &options)?;
        if stopped(&found.outcome).is_none() && found.outputs == expected.outputs {
            return Ok(true);
        }
        let extent = Extent {
            expected_instructions: expected.outcome.warp_instructions,
            budget: u64::MAX,
            limit: oracle.original.limit,
            counters: like.reference.counters,
        };
        let Ok(reference) = Reference::of(&oracle.original, (&call, &plan), &inputs, extent) else {
            return Ok(false);
        };
        let number = self.recording.launches[..=at]
            .iter()
            .filter(|record| *record.symbol == call.symbol)
            .count();
        let label = format!("launch {number} of {}, recorded inputs", self.total);
        let case = Case {
            label,
            origin,
            variation: Variation::default(),
            is_recorded: true,
            is_synthetic: false,
            call,
            plan,
            inputs,
            reference,
        };
        match emulate(&oracle.original, self.candidate.build(), (&case, &own), false).difference {
            Some(difference) if matches!(difference.cause, Cause::Fault | Cause::Results(_)) => {
                Err(difference.reason.in_case(&case.label))
            }
            difference => Ok(difference.is_none()),
        }
    }
}

/// A program that seeds its data from the clock may launch otherwise than was recorded.
fn is_repeat(record: &LaunchRecord, kernel: &Kernel, launch: &Launch) -> bool {
    // The padding in a struct differs from run to run.
    let is_same = |(old, new): (&Vec<u8>, &Vec<u8>)| old.len() > 8 || old == new;
    *record.symbol == kernel.symbol
        && (record.launch.grid, record.launch.block) == (launch.grid, launch.block)
        && record.launch.args.iter().zip(&launch.args).all(is_same)
}

impl Executor for EveryLaunch<'_> {
    fn execute(
        &mut self,
        module: &Module,
        kernel: &Kernel,
        launch: &Launch,
        memory: &mut [Region<'_>],
        environment: &Arc<Environment>,
    ) -> bool {
        // A launch that CUDA refuses comes with no memory, and was not recorded.
        if !memory.is_empty() {
            let at = self.next;
            self.next += 1;
            if self.pending.pop_if(|next| *next == at).is_some()
                && self.failure.is_none()
                && is_repeat(&self.recording.launches[at], kernel, launch)
            {
                let mut call = Call::from(&self.recording.launches[at]);
                if let Some(joined) = self
                    .judge
                    .oracle
                    .original
                    .chain
                    .as_ref()
                    .and_then(|it| it.call_at(self.run, at))
                {
                    call = joined;
                }
                call.launch.args[..launch.args.len()].clone_from_slice(&launch.args);
                match self.compare(at, call, memory) {
                    Ok(agrees) => self.compared += usize::from(agrees),
                    Err(reason) => self.failure = Some(reason),
                }
            }
        }
        self.is_done() || self.executor.execute(module, kernel, launch, memory, environment)
    }

    fn is_done(&self) -> bool {
        self.pending.is_empty() || self.failure.is_some()
    }

    fn only_listens(&self) -> bool {
        true
    }
}
