//! Finds a launch for each kernel of a file, and traces it.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};
use warpsmith_bench::BudgetedExecutor;
use warpsmith_emulator::{Kernel, Launch, Module, Region};
use warpsmith_rewrite::KernelSource;
use warpsmith_workload::{
    Capture, Compiler, Device, Error, Executor, KernelName, ProgramOutput, Sources, stable_name,
};

use crate::observation::{Observation, Subject};
use crate::{clang_symbol, synthetic};

/// For the launches that prepare the data of later ones.
const PROGRAM_WARP_INSTRUCTIONS: u64 = 30_000_000;
const PROGRAM_TIME_LIMIT: Duration = Duration::from_secs(8);

#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Traces {
    pub observations: Vec<Observation>,
    /// Why the program did not run to its end.
    pub program_failure: Option<String>,
    /// Why each kernel without an observation has none.
    pub dropped: BTreeMap<String, String>,
}

pub(crate) fn trace_all(
    compiler: &Compiler,
    file: &Path,
    args: &[String],
    device: Device,
    analyzed: &warpsmith_extractor::Program,
) -> Result<Traces> {
    let sources = compiler.load(file).context("nvcc")?;
    let mut executor = FirstLaunches {
        sources: &sources,
        rest: BudgetedExecutor::new(PROGRAM_WARP_INSTRUCTIONS),
        launched: BTreeSet::new(),
        traces: Traces::default(),
    };
    // Building the host side takes most of the time, so it is not tried in vain.
    let may_have_main = sources.files.values().any(|bytes| {
        let text = String::from_utf8_lossy(bytes);
        text.match_indices("main").any(|(at, _)| text[at + 4..].trim_start().starts_with('('))
    });
    let program = if may_have_main { compiler.program(&sources) } else { Err(Error::NoMain) };
    let (module, failure) = match program {
        Ok(program) => {
            let module = Module::parse(&program.ptx)?;
            let (output, time_limit) = (ProgramOutput::Hidden, PROGRAM_TIME_LIMIT);
            let capture = Capture { args, device, output, time_limit };
            let failure = capture.run(&program, &module, &mut executor).err();
            (module, failure)
        }
        Err(error) => (Module::parse(&compiler.ptx(&sources).context("nvcc")?)?, Some(error)),
    };
    let mut traces = executor.traces;
    traces.program_failure = failure.map(|error| error.to_string());
    for kernel in module.kernels() {
        if traces.observations.iter().any(|seen| seen.symbol == kernel.symbol) {
            continue;
        }
        let facts = clang_symbol(analyzed, &kernel.symbol)
            .and_then(|symbol| analyzed.analyze(&symbol, None));
        let axes = facts.map(|facts| facts.axes).unwrap_or_default();
        match synthetic::observe(&subject(&sources, &module, kernel), &axes) {
            Ok(observation) => traces.observations.push(observation),
            Err(why) => drop(traces.dropped.insert(stable_name(&kernel.symbol), why)),
        }
    }
    Ok(traces)
}

fn subject<'a>(sources: &Sources, module: &'a Module, kernel: &'a Kernel) -> Subject<'a> {
    let place = kernel.location.as_ref().map(|at| (Path::new(&at.file), at.line));
    let source = KernelSource::find(&sources.files, &KernelName::of(&kernel.symbol).plain, place);
    let parameters = source.map(|source| source.parameters).unwrap_or_default();
    Subject { module, kernel, parameters }
}

/// Traces each kernel's first launch on a copy of memory, and lets the program go on.
struct FirstLaunches<'a> {
    sources: &'a Sources,
    rest: BudgetedExecutor,
    launched: BTreeSet<String>,
    traces: Traces,
}

impl Executor for FirstLaunches<'_> {
    fn execute(
        &mut self,
        module: &Module,
        kernel: &Kernel,
        launch: &Launch,
        memory: &mut [Region<'_>],
        environment: &std::sync::Arc<warpsmith_emulator::Environment>,
    ) -> bool {
        if self.launched.insert(kernel.symbol.clone()) {
            let mut contents: Vec<_> = memory.iter().map(|region| region.bytes.to_vec()).collect();
            let mut copy: Vec<_> = (memory.iter().zip(&mut contents))
                .map(|(region, bytes)| Region {
                    address: region.address,
                    bytes,
                    name: region.name.clone(),
                    symbol: region.symbol.clone(),
                })
                .collect();
            let subject = subject(self.sources, module, kernel);
            self.traces.observations.extend(subject.observe(launch, &mut copy).ok());
        }
        self.rest.execute(module, kernel, launch, memory, environment)
    }
}
