//! Puts a candidate through the oracle's cases, on the emulator and on the GPU if there is one.

use warpsmith_emulator::{Fault, FaultKind, Launch, Options, Schedule};
use warpsmith_workload::{Compiler, KernelName};

use crate::case::{Build, Call, Origin, Sizes, stopped};
use crate::gpu::{Job, Outcome};
use crate::oracle::{CHEAP_INSTRUCTIONS, Case, has_race};
use crate::profile::{block_count, corner_and_spread_blocks, is_thinned};
use crate::speed::Timed;
use crate::{
    Error, Judgement, Occupancy, Oracle, Reason, ReasonKind, Target, Verdict, leftovers, speed,
};

/// A candidate may take this many times the original's instructions before it counts as endless.
const PATIENCE: u64 = 50;
const MOST_LAUNCHES_VALIDATED: usize = 4096;
const DEFAULT_SHARED_LIMIT_BYTES: u32 = 48 << 10;

/// Another version of the original's file.
pub trait Contender: Sync {
    fn build(&self) -> &Build;

    /// What this version launches where the original launches `original`; `None` if that is unknown
    /// at these sizes.
    fn call(&self, origin: Origin, original: &Call) -> Result<Option<Call>, Reason>;

    /// False if its own host code may raise the limit on a block's shared memory.
    fn must_fit_default_shared(&self) -> bool {
        true
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Depth {
    /// The cheap cases, on the emulator. It is not enough to accept a candidate.
    Quick,
    Full,
}

pub struct Judge<'a> {
    pub oracle: Oracle<'a>,
    pub compiler: &'a Compiler,
    pub target: &'a Target,
}

/// A verdict other than a pass, or a tool's failure.
pub(crate) enum Stop {
    Verdict(Reason),
    Tool(Error),
}

impl Stop {
    /// The inner error is the candidate's fault.
    pub(crate) fn sort<T>(result: Result<T, Self>) -> Result<Result<T, Reason>, Error> {
        match result {
            Ok(value) => Ok(Ok(value)),
            Err(Self::Verdict(reason)) => Ok(Err(reason)),
            Err(Self::Tool(error)) => Err(error),
        }
    }
}

impl From<Reason> for Stop {
    fn from(reason: Reason) -> Self {
        Self::Verdict(reason)
    }
}

impl<E: Into<Error>> From<E> for Stop {
    fn from(error: E) -> Self {
        Self::Tool(error.into())
    }
}

impl Judge<'_> {
    pub fn judge(&self, contender: &dyn Contender, depth: Depth) -> Result<Judgement, Error> {
        Ok(Stop::sort(self.examine(contender, depth))?.unwrap_or_else(Judgement::from))
    }

    fn examine(&self, contender: &dyn Contender, depth: Depth) -> Result<Judgement, Stop> {
        let build = contender.build();
        self.validate_launches(contender)?;
        let pairs = self.pair(contender)?;
        let mut coverage = Coverage::default();
        let (mut doubt, mut racing) = (None, false);
        for &(case, ref call) in &pairs {
            let is_costly = case.reference.warp_instructions > CHEAP_INSTRUCTIONS;
            if depth == Depth::Quick && is_costly {
                continue;
            }
            // A later case may still show a candidate to be wrong outright.
            match self.emulate(build, case, call).map_err(|reason| reason.in_case(&case.label)) {
                Err(reason) if reason.kind == ReasonKind::Unsupported => {
                    doubt = doubt.or(Some(reason))
                }
                // An empty grid at a tiny size says less than a wrong result at another.
                Err(reason) if reason.kind == ReasonKind::Launch && !case.is_recorded => {
                    doubt = Some(reason)
                }
                Err(reason) => return Err(reason.into()),
                Ok(races) => {
                    racing |= races;
                    if case.reference.is_whole {
                        &mut coverage.whole
                    } else {
                        &mut coverage.sampled
                    }
                    .push(case);
                }
            }
        }
        if let Some(reason) = doubt {
            return Err(reason.into());
        }

        leftovers::check(build, &pairs, self.oracle.limit.saturating_mul(8))?;

        let mut timed = speed::estimate_pairs(self, build, &pairs)?;
        let device = self.target.gpu.as_ref().map(|(_, device)| device);
        if depth == Depth::Full {
            coverage.on_gpu = self.run_on_gpu(build, &pairs, racing, &mut timed)?;
            coverage.require_results(&pairs)?;
        }
        Ok(Judgement {
            verdict: Verdict::Pass,
            reason: None,
            speedup: speed::speedup(self.target, &timed),
            coverage: coverage.describe(device.map_or("", |device| &device.name)),
            estimate: speed::costliest(timed),
        })
    }

    pub(crate) fn pair(&self, contender: &dyn Contender) -> Result<Vec<(&Case, Call)>, Reason> {
        let mut pairs = Vec::new();
        for case in &self.oracle.cases {
            let Some(call) = contender
                .call(case.origin, &case.call)
                .map_err(|reason| reason.in_case(&case.label))?
            else {
                continue;
            };
            let geometry = |launch: &Launch| (launch.grid, launch.block);
            if case.origin.sizes != Sizes::OtherInSameGrid
                || geometry(&call.launch) == geometry(&case.call.launch)
            {
                pairs.push((case, call));
            }
        }
        Ok(pairs)
    }

    /// Launches that are not executed must still be ones that a GPU accepts.
    pub(crate) fn validate_launches(&self, contender: &dyn Contender) -> Result<(), Stop> {
        let (build, launches) = (contender.build(), &self.oracle.launches);
        let stride = launches.len().div_ceil(MOST_LAUNCHES_VALIDATED).max(1);
        for (origin, original) in launches.iter().step_by(stride).chain(launches.last()) {
            let Some(Call { symbol, launch, .. }) = contender.call(*origin, original)? else {
                continue;
            };
            let resources = match build.resources(self.compiler, &symbol) {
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
            let most_threads = build.kernel(&symbol)?.max_threads_per_block.unwrap_or(1024);
            let shared = resources.shared_bytes.saturating_add(launch.dynamic_shared_bytes);
            let old_shared = self.oracle.build.kernel(&original.symbol)?.static_shared_bytes
                + original.launch.dynamic_shared_bytes;
            let problem = if grid.contains(&0)
                || grid[1].max(grid[2]) > 65535
                || grid[0] > i32::MAX as u32
            {
                format!(
                    "the grid is {grid:?}; each size must be at least 1, and y and z at most 65535"
                )
            } else if threads == 0 || threads > most_threads.into() || block[2] > 64 {
                format!(
                    "the block is {block:?}; it must have 1 to {most_threads} threads, and at most 64 along z"
                )
            } else if shared > DEFAULT_SHARED_LIMIT_BYTES.max(old_shared)
                && contender.must_fit_default_shared()
            {
                format!(
                    "a block needs {shared} bytes of shared memory, and the limit is {DEFAULT_SHARED_LIMIT_BYTES}"
                )
            } else if Occupancy::of(
                &self.target.model,
                block,
                launch.dynamic_shared_bytes,
                resources,
            )
            .blocks_per_sm
                == 0
            {
                format!(
                    "{threads} threads of {} registers each, with {shared} bytes of shared memory, do not fit on an SM",
                    resources.registers
                )
            } else {
                continue;
            };
            return Err(Reason::new(ReasonKind::Launch, problem).into());
        }
        Ok(())
    }

    /// Returns whether the candidate keeps a race of the original's.
    fn emulate(&self, build: &Build, case: &Case, call: &Call) -> Result<bool, Reason> {
        let reference = &case.reference;
        let share = case.reference.warp_instructions / block_count(&call.launch).max(1);
        let blocks = (!reference.is_whole).then(|| {
            corner_and_spread_blocks(
                &call.launch,
                (CHEAP_INSTRUCTIONS / 4 / share.max(1)).clamp(4, 1024),
            )
        });
        let ran = blocks
            .as_ref()
            .map_or(reference.warp_instructions, |blocks| share * blocks.len() as u64);
        let patience = ran.saturating_mul(PATIENCE).saturating_add(5 * CHEAP_INSTRUCTIONS);
        let limit = patience.min(self.oracle.limit.saturating_mul(8));
        let kernel = build.kernel(&call.symbol)?;
        let only_first_warp = !reference.is_whole
            && is_thinned(&build.module, kernel, &call.launch, reference.warp_instructions);
        let forward = Options {
            blocks,
            only_first_warp,
            check: true,
            instruction_limit: Some(limit),
            ..Options::default()
        };

        let mut races = false;
        for schedule in [Schedule::Forward, Schedule::Backward] {
            let mut run =
                build.run(call, &case.inputs, &Options { schedule, ..forward.clone() })?;
            let is_inherited = |fault: &&Fault| {
                reference
                    .faults
                    .iter()
                    .any(|(known, line)| known.kind == fault.kind && *line == build.line_of(fault))
            };
            // A barrier that some threads miss is the cause of the races around it.
            let new_faults = run.outcome.faults.iter().filter(|fault| !is_inherited(fault));
            let new_fault =
                new_faults.min_by_key(|fault| fault.kind != FaultKind::Barrier).map(Reason::from);
            match new_fault.or_else(|| stopped(&run.outcome)) {
                Some(reason) if reason.kind == ReasonKind::Timeout && limit < patience => {
                    return Err(Reason::unsupported(
                        "the candidate takes more than the emulator's budget; `--budget` raises it",
                    ));
                }
                Some(reason) => return Err(reason),
                None => {}
            }
            races |= has_race(&run.outcome.faults);
            if races && reference.single_block.is_some() {
                let lockstep =
                    Options { schedule: Schedule::Lockstep, check: false, ..forward.clone() };
                run = build.run(call, &case.inputs, &lockstep)?;
            }
            let has_atomics = run.outcome.regions.iter().any(|region| region.atomic);
            // A sample of blocks leaves only part of a sum that atomics build.
            let is_comparable = reference.is_whole
                || !(has_atomics || reference.has_atomics || !call.fills.is_empty());
            if let Some(reason) = is_comparable
                .then(|| reference.mismatch(&case.inputs, &run.outputs, !reference.is_whole))
                .flatten()
            {
                return Err(excuse_if_racy(case, reason));
            }
            // With no race and no atomics, the order of threads cannot matter.
            if run.outcome.faults.is_empty() && !has_atomics {
                break;
            }
        }
        Ok(races)
    }

    /// Gives the cases that were compared. `races` if the candidate keeps a race of the original's.
    fn run_on_gpu<'c>(
        &self,
        build: &Build,
        pairs: &[(&'c Case, Call)],
        races: bool,
        timed: &mut [Timed],
    ) -> Result<Vec<&'c Case>, Stop> {
        let Some((worker, _)) = &self.target.gpu else { return Ok(Vec::new()) };
        // A GPU does not run threads that duplicate each other in lockstep.
        let is_compared = |case: &Case| !(races && case.reference.single_block.is_some());
        let mut job = Job::new([self.oracle.build, build]);
        for (position, (case, call)) in pairs.iter().enumerate() {
            // A racy original gives another answer on each run of a GPU.
            let added = job.add(case, [call], case.reference.is_racy() && case.reference.is_whole);
            added.is_compared = is_compared(case);
            added.timing = timed
                .iter()
                .any(|timed| timed.pair == position)
                .then(|| self.oracle.l2(case, &self.target.model));
        }
        let answer = worker.run(&job)?;
        for (position, result) in answer.into_iter().enumerate() {
            let case = pairs[position].0;
            let label = format!("{}, on the GPU", case.label);
            match result {
                Err((0, reason)) => {
                    let reason = Reason::unsupported(format!("the original fails: {reason}"));
                    return Err(reason.in_case(&label).into());
                }
                Err((_, reason)) => {
                    return Err(excuse_if_racy(case, reason).in_case(&label).into());
                }
                Ok(Outcome::Timed(timing)) => timed
                    .iter_mut()
                    .filter(|timed| timed.pair == position)
                    .for_each(|timed| timed.measured = Some(timing)),
                Ok(_) => {}
            }
        }
        Ok(pairs.iter().map(|(case, _)| *case).filter(|case| is_compared(case)).collect())
    }
}

fn excuse_if_racy(case: &Case, reason: Reason) -> Reason {
    if reason.kind == ReasonKind::Mismatch && case.reference.is_racy() {
        return Reason::unsupported(format!(
            "{}; the original has a race, so its own result is in doubt",
            reason.message
        ));
    }
    reason
}

#[derive(Default)]
struct Coverage<'a> {
    whole: Vec<&'a Case>,
    sampled: Vec<&'a Case>,
    on_gpu: Vec<&'a Case>,
}

impl Coverage<'_> {
    /// A pass needs, for each instantiation, one whole launch that produced numbers.
    fn require_results(&self, pairs: &[(&Case, Call)]) -> Result<(), Reason> {
        let is_covered = |symbol: &String| {
            self.whole
                .iter()
                .chain(&self.on_gpu)
                .any(|case| case.call.symbol == *symbol && case.has_results())
        };
        match pairs.iter().map(|(case, _)| case).find(|case| !is_covered(&case.call.symbol)) {
            None if !pairs.is_empty() => Ok(()),
            None => Err(Reason::unsupported("no launch of the kernel could be compared")),
            Some(case) if self.sampled.is_empty() => Err(Reason::unsupported(format!(
                "{} changes no buffer, or gives mostly NaN, so there is nothing to compare",
                KernelName::of(&case.call.symbol).plain
            ))),
            Some(_) => Err(Reason::unsupported(
                "the launch is too large to emulate whole, and sampled blocks show no fault; add a small `--run`, or raise `--budget`",
            )),
        }
    }

    fn describe(&self, device: &str) -> Vec<String> {
        let groups = [
            ("every buffer, bounds, races and barriers, on the emulator".to_owned(), &self.whole),
            ("only a sample of blocks, on the emulator".to_owned(), &self.sampled),
            (format!("every buffer and its guard bands, on {device}"), &self.on_gpu),
        ];
        let line = |(what, cases): (String, &Vec<&Case>)| {
            let mut cases = cases.clone();
            cases.sort_by_key(|case| {
                (case.origin.sizes != Sizes::Recorded, case.origin.run, case.origin.launch)
            });
            let labels: Vec<&str> = cases.iter().map(|case| &*case.label).collect();
            (!labels.is_empty()).then(|| format!("{what}: {}", labels.join("; ")))
        };
        groups.into_iter().filter_map(line).collect()
    }
}
