//! One launch with its inputs, and how to run it on the emulator.

mod window;

use std::ops::Range;
use std::sync::{Arc, Mutex, OnceLock, PoisonError, Weak};

use serde::{Deserialize, Serialize};
use warpsmith_emulator::{
    End, Environment, Fault, Kernel, Launch, Module, Options, Outcome, Region,
};
use warpsmith_workload::{
    Buffer, Compiler, Fill, LaunchRecord, Resources, Sample, Sources, WorkingCopy, stable_name,
};

use crate::plan::LaunchPlan;
use crate::profile::{Profile, profiles};
use crate::{Reason, ReasonKind};
pub(crate) use window::Window;

/// A buffer this small is one number, such as a total, at every size.
pub(crate) const LARGEST_SCALAR_BYTES: usize = 8;

/// It does not keep the buffers alive, since a build outlasts its cases.
type Profiled = (LaunchPlan, Vec<Weak<Vec<u8>>>, Arc<[Profile]>);

/// One version of a file, compiled.
#[derive(Debug)]
pub struct Build {
    pub sources: Sources,
    pub ptx: String,
    pub module: Module,
    resources: Mutex<Vec<(String, Resources)>>,
    profiles: Mutex<Vec<Profiled>>,
    cubin: OnceLock<Option<Arc<Vec<u8>>>>,
    /// The kernels whose coverage was taken, each with its place among all their steps.
    covered: Mutex<Vec<(String, Range<usize>)>>,
}

/// A launch, and what the host clears just before it.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Call {
    pub symbol: String,
    pub launch: Launch,
    pub fills: Vec<Fill>,
}

/// Where a call comes from.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Origin {
    /// Which `--run`, and which launch in it.
    pub run: usize,
    pub launch: usize,
    pub(crate) geometry: Geometry,
}

/// Where a call's grid and block come from.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Geometry {
    Recorded,
    /// The original's host code gives them at these sizes.
    Followed,
    /// The host code cannot be followed, so they are worked out from the recorded ones.
    Guessed {
        is_ambiguous: bool,
    },
    /// They are other than the numbers that the host code or the spec has.
    Imposed {
        is_ambiguous: bool,
    },
    /// They stay as recorded, and cover the smaller sizes with room to spare.
    OneLess,
}

/// The memory before a launch.
#[derive(Debug, Clone)]
pub(crate) struct Inputs {
    pub(crate) buffers: Vec<Buffer>,
    /// What the kernel calls each buffer.
    pub(crate) names: Vec<String>,
    /// If only parts of the buffers are compared.
    pub(crate) window: Option<Arc<Window>>,
}

impl From<&LaunchRecord> for Call {
    fn from(record: &LaunchRecord) -> Self {
        Self { symbol: record.symbol.to_string(), launch: record.launch.clone(), fills: Vec::new() }
    }
}

impl Build {
    pub fn new(sources: Sources, ptx: String) -> Result<Self, warpsmith_workload::Error> {
        Ok(Self {
            module: Module::parse(&ptx)?,
            sources,
            ptx,
            resources: Mutex::default(),
            profiles: Mutex::default(),
            cubin: OnceLock::new(),
            covered: Mutex::default(),
        })
    }

    /// Runs ptxas the first time that a kernel is asked for.
    pub fn resources(
        &self,
        compiler: &Compiler,
        symbol: &str,
    ) -> Result<Resources, warpsmith_workload::Error> {
        let mut known = self.resources.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some((_, resources)) = known.iter().find(|(name, _)| name == symbol) {
            return Ok(*resources);
        }
        let resources = compiler.resources(&self.ptx, symbol)?;
        known.push((symbol.to_owned(), resources));
        Ok(resources)
    }

    /// `None` if ptxas refuses some kernel, which may be one that never runs.
    pub(crate) fn cubin(&self, compiler: &Compiler) -> Option<Arc<Vec<u8>>> {
        self.cubin.get_or_init(|| compiler.cubin(&self.ptx).ok().map(Arc::new)).clone()
    }

    /// Samples each launch of a recorded case the first time that it is asked for.
    pub(crate) fn profile(
        &self,
        plan: &LaunchPlan,
        inputs: &Inputs,
        limit: u64,
    ) -> Result<Arc<[Profile]>, Reason> {
        let known = || self.profiles.lock().unwrap_or_else(PoisonError::into_inner);
        let buffers = Vec::from_iter(inputs.buffers.iter().map(|it| Arc::downgrade(&it.bytes)));
        let is_same =
            |own: &[Weak<_>]| own.iter().map(Weak::as_ptr).eq(buffers.iter().map(Weak::as_ptr));
        if let Some((.., found)) =
            known().iter().find(|(own, data, _)| own == plan && is_same(data))
        {
            return Ok(found.clone());
        }
        let found: Arc<[Profile]> = profiles(self, plan, inputs, limit)?.into();
        known().push((plan.clone(), buffers, found.clone()));
        Ok(found)
    }

    /// Where the `count` steps of this kernel start in a plan's coverage.
    pub(crate) fn first_step_of(&self, symbol: &str, count: usize) -> usize {
        let mut covered = self.covered.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some((_, steps)) = covered.iter().find(|(known, _)| known == symbol) {
            return steps.start;
        }
        let first = covered.last().map_or(0, |(_, steps)| steps.end);
        covered.push((symbol.to_owned(), first..first + count));
        first
    }

    pub(crate) fn line_of(&self, fault: &Fault) -> Option<String> {
        fault.location.as_ref().and_then(|at| self.sources.line(&at.file, at.line))
    }

    pub(crate) fn kernel(&self, symbol: &str) -> Result<&Kernel, Reason> {
        let missing = || {
            Reason::new(ReasonKind::Launch, format!("{} is not in the PTX", stable_name(symbol)))
        };
        self.module.kernel(symbol).ok_or_else(missing)
    }

    /// This build's symbol for the module variable in `buffer`.
    pub(crate) fn symbol_of(&self, buffer: &Buffer) -> Option<String> {
        let name = buffer.variable.as_ref()?;
        self.module
            .variables()
            .iter()
            .map(|v| &v.symbol)
            .find(|symbol| stable_name(symbol) == *name)
            .cloned()
    }

    /// Runs over `memory`, a copy of `inputs`.
    pub(crate) fn run_in(
        &self,
        memory: &mut [WorkingCopy],
        call: &Call,
        inputs: &Inputs,
        options: &Options,
    ) -> Result<Outcome, Reason> {
        let (kernel, mut regions) = (self.kernel(&call.symbol)?, self.regions(memory, inputs));
        Ok(warpsmith_emulator::run(&self.module, kernel, &call.launch, &mut regions, options))
    }

    pub(crate) fn regions<'m>(
        &self,
        memory: &'m mut [WorkingCopy],
        inputs: &Inputs,
    ) -> Vec<Region<'m>> {
        let described = memory.iter_mut().zip(&inputs.buffers).zip(&inputs.names);
        described
            .map(|((bytes, buffer), name)| Region {
                address: buffer.address,
                bytes,
                name: name.clone(),
                symbol: self.symbol_of(buffer),
            })
            .collect()
    }
}

impl Inputs {
    pub(crate) fn named(call: &Call, sample: &Sample, parameter_names: &[String]) -> Self {
        let name = |(position, buffer): (usize, &Buffer)| {
            let by_parameter = name_by_parameter(
                &call.launch,
                parameter_names,
                buffer.address,
                buffer.bytes.len(),
            );
            buffer
                .variable
                .clone()
                .or(by_parameter)
                .unwrap_or_else(|| format!("buffer {}", position + 1))
        };
        Self {
            names: sample.buffers.iter().enumerate().map(name).collect(),
            buffers: sample.buffers.clone(),
            window: None,
        }
    }

    /// What a launch's outputs are to be compared with.
    pub(crate) fn memory(&self) -> Vec<Arc<Vec<u8>>> {
        match &self.window {
            Some(window) => window.before.clone(),
            None => self.buffers.iter().map(|buffer| buffer.bytes.clone()).collect(),
        }
    }

    /// What a launch left in `memory`, its copy of these buffers.
    pub(crate) fn outputs(&self, memory: Vec<WorkingCopy>) -> Vec<Arc<Vec<u8>>> {
        let keep = |(at, (after, before)): (usize, (WorkingCopy, Arc<Vec<u8>>))| {
            let excerpt = self.window.as_ref().and_then(|window| window.excerpts[at].as_ref());
            let after = excerpt.map(|it| WorkingCopy::Copied(it.of(&after))).unwrap_or(after);
            if *after == **before { before } else { Arc::new(after.into_vec()) }
        };
        memory.into_iter().zip(self.memory()).enumerate().map(keep).collect()
    }

    pub(crate) fn bytes(&self) -> usize {
        self.buffers.iter().map(|buffer| buffer.bytes.len()).sum()
    }

    pub(crate) fn is_pointer(&self, bytes: &[u8]) -> bool {
        pointer(bytes)
            .is_some_and(|address| self.buffers.iter().any(|buffer| buffer.holds(address)))
    }

    pub(crate) fn copy(&self) -> Result<Vec<WorkingCopy>, Reason> {
        let copies: Result<Vec<_>, _> =
            self.buffers.iter().map(|buffer| WorkingCopy::of(&buffer.bytes)).collect();
        copies
            .map_err(|error| Reason::unsupported(format!("the buffers cannot be copied: {error}")))
    }

    /// The buffers as `call` finds them.
    pub(crate) fn copy_for(&self, call: &Call) -> Result<Vec<WorkingCopy>, Reason> {
        let mut memory = self.copy()?;
        self.apply_fills(&mut memory, &call.fills, None)?;
        Ok(memory)
    }

    /// `memory` is a copy of these buffers. What is filled counts as written in `environment`.
    pub(crate) fn apply_fills(
        &self,
        memory: &mut [WorkingCopy],
        fills: &[Fill],
        environment: Option<&Environment>,
    ) -> Result<(), Reason> {
        for fill in fills.iter().filter(|fill| fill.bytes > 0) {
            let overrun = || {
                Reason::new(
                    ReasonKind::OutOfBounds,
                    format!("clearing {} bytes overruns the buffer", fill.bytes),
                )
            };
            let at = self
                .buffers
                .iter()
                .position(|buffer| buffer.holds(fill.address))
                .ok_or_else(overrun)?;
            let start = (fill.address - self.buffers[at].address) as usize;
            let range = start..start.saturating_add(fill.bytes as usize);
            memory[at].get_mut(range.clone()).ok_or_else(overrun)?.fill(fill.value);
            if let Some(written) =
                environment.and_then(|it| it.partly_written.get(&self.buffers[at].address))
            {
                written.mark(range);
            }
        }
        Ok(())
    }
}

pub(crate) fn pointer(arg: &[u8]) -> Option<u64> {
    arg.try_into().ok().map(u64::from_le_bytes)
}

/// What a kernel whose parameters have `names` calls the allocation at `address`.
pub(crate) fn name_by_parameter(
    launch: &Launch,
    names: &[String],
    address: u64,
    bytes: usize,
) -> Option<String> {
    let offsets = launch
        .args
        .iter()
        .zip(names)
        .filter_map(|(arg, name)| Some((pointer(arg)?.checked_sub(address)?, name)));
    let (offset, name) = offsets.filter(|(offset, _)| *offset <= bytes as u64).min()?;
    Some(if offset == 0 { name.clone() } else { format!("(the allocation of {name})") })
}

/// Why a launch did not run to its end.
pub(crate) fn stopped(outcome: &Outcome) -> Option<Reason> {
    match &outcome.end {
        End::Completed => None,
        End::Faulted => Some(
            outcome
                .faults
                .last()
                .map_or_else(|| Reason::new(ReasonKind::Launch, "it stopped"), Reason::from),
        ),
        End::Unsupported { what, location } => {
            Some(Reason::unsupported(format!("the emulator lacks {what}")).at(location.as_ref()))
        }
        End::OutOfTime => Some(Reason::unsupported("the emulator ran out of time")),
    }
}
