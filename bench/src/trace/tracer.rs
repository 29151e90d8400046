//! Runs a captured program's launches with every check and counter on.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use serde::Serialize;
use warpsmith_emulator::{
    Counters, Culprit, End, Environment, FaultKind, Kernel, Launch, Location, Module, Options,
    Outcome, Region,
};
use warpsmith_workload::{Compiler, Executor, KernelName};

use super::budgeted::LAUNCH_INSTRUCTIONS;
use crate::case::{name_by_parameter, stopped};
use crate::profile::{Profile, blocks_to_watch};
use crate::{AccessLog, Build, Error, Estimate, GpuModel, L2, Reason, ReasonKind};

pub struct Tracer<'a> {
    budget: u64,
    left: u64,
    /// By kernel symbol, so that faults name buffers as the kernel does.
    parameter_names: HashMap<String, Vec<String>>,
    /// Hears what each launch printed.
    on_print: &'a dyn Fn(&str),
    log: Option<&'a mut AccessLog>,
    /// By kernel symbol and line, over the launches that ran to their end.
    lines: BTreeMap<(String, Location), Counters>,
    launches: Vec<(Launch, Option<Profile>, TracedLaunch)>,
    pub faults: Vec<TracedFault>,
    /// Why some launch did not run to its end, through no fault of the program.
    pub incomplete: Option<Reason>,
}

#[derive(Debug, Clone, Serialize)]
pub struct TracedLaunch {
    pub kernel: String,
    pub symbol: String,
    pub grid: [u32; 3],
    pub block: [u32; 3],
    /// These are `None` for a launch that did not run to its end.
    pub estimated_us: Option<f64>,
    pub bottleneck: Option<String>,
    pub counters: Option<Counters>,
    /// Whether its threads race, so that its results are those of warps in lockstep.
    pub lockstep: bool,
}

#[derive(Debug, Clone, Serialize)]
pub struct TracedLine {
    pub kernel: String,
    pub symbol: String,
    #[serde(flatten)]
    pub location: Location,
    pub source: Option<String>,
    pub counters: Counters,
}

#[derive(Debug, Clone, Serialize)]
pub struct TracedFault {
    #[serde(flatten)]
    pub reason: Reason,
    #[serde(flatten)]
    pub culprit: Culprit,
    pub kernel: String,
    /// The first launch that shows it, from 0.
    pub launch: usize,
}

impl<'a> Tracer<'a> {
    pub fn new(
        warp_instructions: u64,
        parameter_names: HashMap<String, Vec<String>>,
        on_print: &'a dyn Fn(&str),
        log: Option<&'a mut AccessLog>,
    ) -> Self {
        Self {
            budget: warp_instructions,
            left: warp_instructions,
            parameter_names,
            on_print,
            log,
            lines: BTreeMap::new(),
            launches: Vec::new(),
            faults: Vec::new(),
            incomplete: None,
        }
    }

    pub fn launches(
        &self,
        build: &Build,
        compiler: &Compiler,
        gpu: &GpuModel,
    ) -> Result<Vec<TracedLaunch>, Error> {
        let mut traced = Vec::with_capacity(self.launches.len());
        for (launch, profile, entry) in &self.launches {
            let resources = build.resources(compiler, &entry.symbol)?;
            let estimate = profile
                .as_ref()
                .map(|profile| Estimate::of(gpu, launch, resources, profile, L2::Flushed));
            let (estimated_us, bottleneck) =
                estimate.map(|e| (e.estimated_us, e.bottleneck)).unzip();
            traced.push(TracedLaunch { estimated_us, bottleneck, ..entry.clone() });
        }
        Ok(traced)
    }

    /// Call between runs of the program, so that each has the whole budget.
    pub fn renew_budget(&mut self) {
        self.left = self.budget;
    }

    /// Each kernel's lines, in order.
    pub fn lines(&self, build: &Build) -> Vec<TracedLine> {
        let describe = |((symbol, location), &counters): (&(String, Location), _)| TracedLine {
            kernel: KernelName::of(symbol).plain,
            symbol: symbol.clone(),
            location: location.clone(),
            source: build.sources.line(&location.file, location.line),
            counters,
        };
        self.lines.iter().map(describe).collect()
    }

    fn note_faults(&mut self, outcome: &Outcome, kernel: &str) {
        for fault in outcome.faults.iter().filter(|fault| fault.kind != FaultKind::Timeout) {
            let reason = Reason::from(fault);
            let is_same = |known: &TracedFault| {
                (known.reason.kind, &known.reason.file, known.reason.line, &*known.kernel)
                    == (reason.kind, &reason.file, reason.line, kernel)
            };
            if !self.faults.iter().any(is_same) {
                self.faults.push(TracedFault {
                    reason,
                    culprit: fault.culprit.clone(),
                    kernel: kernel.to_owned(),
                    launch: self.launches.len(),
                });
            }
        }
        let why = stopped(outcome).and_then(|reason| match reason.kind {
            ReasonKind::Timeout => Some(self.out_of_budget(kernel)),
            ReasonKind::Unsupported => Some(reason),
            _ => None,
        });
        self.incomplete = self.incomplete.take().or(why);
    }

    fn out_of_budget(&self, kernel: &str) -> Reason {
        let number = self.launches.len() + 1;
        Reason::unsupported(format!(
            "the budget ran out at launch {number}, of {kernel}, which may never end; the rest were logged and not run. `--budget` raises it"
        ))
    }
}

impl Executor for Tracer<'_> {
    fn execute(
        &mut self,
        module: &Module,
        kernel: &Kernel,
        launch: &Launch,
        memory: &mut [Region<'_>],
        environment: &Arc<Environment>,
    ) -> bool {
        let name = KernelName::of(&kernel.symbol).plain;
        let (mut profile, mut lockstep) = (None, false);
        if self.left == 0 {
            self.incomplete = self.incomplete.take().or(Some(self.out_of_budget(&name)));
        } else {
            let names = self.parameter_names.get(&kernel.symbol).map_or(&[][..], Vec::as_slice);
            for region in memory.iter_mut().filter(|region| region.symbol.is_none()) {
                if let Some(name) =
                    name_by_parameter(launch, names, region.address, region.bytes.len())
                {
                    region.name = name;
                }
            }
            let options = Options {
                check: true,
                count: true,
                replays_races: true,
                environment: Some(environment.clone()),
                watched: blocks_to_watch(launch),
                instruction_limit: Some(self.left),
                ..Options::default()
            };
            let outcome = match self.log.as_mut().filter(|log| log.wants(&kernel.symbol)) {
                Some(log) => {
                    let number = self.launches.len();
                    warpsmith_emulator::trace(
                        module,
                        kernel,
                        launch,
                        memory,
                        &options,
                        &mut |access| log.write(number, &name, access),
                    )
                }
                None => warpsmith_emulator::run(module, kernel, launch, memory, &options),
            };
            if outcome.end == End::Completed {
                lockstep = outcome.faults.iter().any(|fault| fault.kind == FaultKind::Race);
                for (location, counters) in &outcome.lines {
                    *self.lines.entry((kernel.symbol.clone(), location.clone())).or_default() +=
                        *counters;
                }
            }
            self.left = self.left.saturating_sub(outcome.warp_instructions + LAUNCH_INSTRUCTIONS);
            (self.on_print)(&outcome.printed);
            self.note_faults(&outcome, &name);
            let sizes = memory.iter().map(|region| region.bytes.len());
            profile = (outcome.end == End::Completed).then(|| {
                Profile::of_whole(module.steps(kernel), launch, sizes.collect(), &outcome)
            });
        }
        let counters = profile.as_ref().map(|profile| profile.counters);
        let (grid, block, symbol) = (launch.grid, launch.block, kernel.symbol.clone());
        let entry = TracedLaunch {
            kernel: name,
            symbol,
            grid,
            block,
            estimated_us: None,
            bottleneck: None,
            counters,
            lockstep,
        };
        self.launches.push((launch.clone(), profile, entry));
        counters.is_some()
    }

    fn is_tracing(&self) -> bool {
        true
    }
}
