//! Builds and runs the patched program, to confirm that what was judged is what the user gets.

use std::collections::HashMap;

use warpsmith_bench::{Call, Contender};
use warpsmith_emulator::Launch;
use warpsmith_error::Error;
use warpsmith_rewrite::Files;
use warpsmith_workload::{KernelName, Recording, Sources, Spec, stable_name};

use crate::candidate::CompiledCandidate;
use crate::original::Original;
use crate::project::Project;
use crate::selection::Selection;
use crate::shared_kernel::SharedKernel;

const MOST_LAUNCHES_COMPARED: usize = 4096;

/// A candidate that goes into the patch.
pub struct Judged<'a> {
    pub selection: &'a Selection,
    pub compiled: &'a CompiledCandidate,
    /// If the original stays beside it.
    pub shared: Option<SharedKernel>,
}

impl Judged<'_> {
    fn patched_name(&self, name: String) -> String {
        self.shared.as_ref().map_or(name.clone(), |shared| shared.renamed(&name))
    }
}

/// The inner error says how the patched program differs from the `judged` candidates.
pub fn rerun(
    Original { context, project, recordings }: Original<'_>,
    (files, spec): (&Files, Option<Spec>),
    judged: &[Judged<'_>],
) -> Result<Result<(Project, Vec<Recording>), String>, Error> {
    context.progress.stage("building the patched program");
    let sources = Sources { main: project.build.sources.main.clone(), files: files.clone() };
    let new_names = judged.iter().filter_map(|it| Some(it.shared.as_ref()?.beside.name.clone()));
    let device_only =
        project.device_only.as_ref().map(|it| it.of(new_names.chain(it.kernels.clone()).collect()));
    let (patched, after) = match context
        .compiler
        .compile_apart(&project.compilable(context, &sources))
        .map_err(Error::from)
        .and_then(|()| Project::build(context, sources, spec, device_only))
        .and_then(|patched| Ok((patched.record_any_kernel(context)?, patched)))
    {
        Ok((recordings, patched)) => (patched, recordings),
        Err(Error::Workload(error)) => return Ok(Err(format!("once patched, {error}"))),
        Err(other) => return Err(other),
    };
    let compared = judged.iter().try_for_each(|judged @ Judged { compiled, .. }| {
        for checked in
            compiled.own_symbols().filter_map(|symbol| compiled.build().module.kernel(symbol))
        {
            if !patched.build.module.kernels().iter().any(|kernel| {
                stable_name(&kernel.symbol) == judged.patched_name(stable_name(&checked.symbol))
                    && kernel.fingerprint == checked.fingerprint
            }) {
                return Err("the patched file compiles to other code than was checked".into());
            }
        }
        let mut runs = recordings.iter().zip(&after);
        runs.try_for_each(|(before, after)| compare_runs(before, after, judged))
    });
    Ok(compared.map(|()| (patched, after)))
}

/// The padding in a struct differs from run to run, and a patch passes structs on as they are.
fn scalars(launch: &Launch) -> Vec<&[u8]> {
    launch.args.iter().map(|arg| if arg.len() > 8 { &[] } else { &arg[..] }).collect()
}

fn geometry(launch: &Launch) -> ([u32; 3], [u32; 3], u32) {
    (launch.grid, launch.block, launch.dynamic_shared_bytes)
}

fn compare_runs(before: &Recording, after: &Recording, judged: &Judged<'_>) -> Result<(), String> {
    let Judged { selection, compiled, .. } = judged;
    if after.fails_unlike(before) {
        return Err("the patched program fails where the original succeeds; its own check may be stricter than rounding allows".into());
    }
    // Launches are matched by their arguments, since a loop that runs until it converges may
    // take another number of steps.
    let mut made: HashMap<(String, Vec<&[u8]>), Vec<_>> = HashMap::new();
    let mut names: HashMap<&str, String> = HashMap::new();
    for record in &after.launches {
        let name =
            names.entry(&record.symbol).or_insert_with(|| KernelName::of(&record.symbol).qualified);
        made.entry((name.clone(), scalars(&record.launch))).or_default().push(record);
    }
    let originals: Vec<_> = before
        .launches
        .iter()
        .filter(|record| selection.symbols.iter().any(|symbol| **symbol == *record.symbol))
        .collect();
    let mut matched = originals.is_empty();
    for original in
        originals.iter().step_by(originals.len().div_ceil(MOST_LAUNCHES_COMPARED).max(1))
    {
        let declared =
            compiled.declared_call(&Call::from(*original)).map_err(|reason| reason.message)?;
        let name = judged.patched_name(KernelName::of(&original.symbol).qualified);
        let Some(alike) = made.get(&(name, scalars(&declared.launch))) else {
            continue;
        };
        let is_cleared = |record: &warpsmith_workload::LaunchRecord| {
            declared.fills.iter().all(|fill| fill.bytes == 0 || record.fills.contains(fill))
        };
        if !alike.iter().any(|record| {
            geometry(&record.launch) == geometry(&declared.launch) && is_cleared(record)
        }) {
            let (found, expected) = (&alike[0].launch, &declared.launch);
            return Err(format!(
                "the patched program launches {:?} blocks of {:?}, but {:?} of {:?} were checked",
                found.grid, found.block, expected.grid, expected.block
            ));
        }
        matched = true;
    }
    if matched {
        Ok(())
    } else {
        Err("the patched program never repeats a launch that was checked; do its sizes vary from run to run?".into())
    }
}
