//! Builds and runs the patched program, to confirm that what was judged is what the user gets.

use std::collections::HashMap;

use warpsmith_bench::{Build, Call, CandidateBuild, LaunchPlan};
use warpsmith_emulator::{Kernel, Launch};
use warpsmith_error::Error;
use warpsmith_rewrite::Files;
use warpsmith_workload::{Element, KernelName, LaunchRecord, Recording, Sources, Spec};

use crate::candidate::CompiledCandidate;
use crate::chains::groups;
use crate::context::Context;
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
    // A spec builds no host code, and the patch may have edited launches in other files.
    let host_code = match spec {
        Some(_) => context.compiler.compile_apart(&project.compilable(context, &sources)),
        None => Ok(()),
    };
    let (patched, after) = match host_code
        .map_err(Error::from)
        .and_then(|()| Project::build(context, sources, spec, device_only))
        .and_then(|patched| Ok((record_again(context, &patched, recordings)?, patched)))
    {
        Ok((recordings, patched)) => (patched, recordings),
        Err(Error::Workload(error)) => return Ok(Err(format!("once patched, {error}"))),
        Err(other) => return Err(other),
    };
    let compared = judged.iter().try_for_each(|judged| {
        let built = patched.build.module.kernels();
        let is_built = |checked: &Kernel| built.iter().any(|it| it.fingerprint == checked.fingerprint);
        if !judged.compiled.own_kernels().all(is_built) {
            return Err("the patched file compiles to other code than was checked".into());
        }
        recordings.iter().zip(&after).try_for_each(|(before, after)| {
            if after.fails_unlike(before) {
                return Err("the patched program fails where the original succeeds; its own check may be stricter than rounding allows".into());
            }
            compare_runs((&project.build, before), Made::of(&patched, after), judged)
        })
    });
    Ok(compared.map(|()| (patched, after)))
}

/// To its end, if the original's exit status says something.
fn record_again(
    context: &Context<'_>,
    patched: &Project,
    originals: &[Recording],
) -> Result<Vec<Recording>, Error> {
    if originals.iter().any(|it| it.skipped == 0 && it.exit.is_some()) {
        patched.record_any_kernel(context)
    } else {
        patched.record_until(context, |_| true)
    }
}

/// A kernel's code and its arguments. A patch may give it another name than it was checked under.
type Key<'a> = (u64, Vec<&'a [u8]>);

/// The launches of one run of the patched program.
struct Made<'a> {
    build: &'a Build,
    launches: &'a [LaunchRecord],
    /// A spec cannot say that a buffer is cleared.
    shows_fills: bool,
    /// Their positions, for each choice of arguments to ignore.
    positions: HashMap<Vec<bool>, HashMap<Key<'a>, Vec<usize>>>,
}

impl<'a> Made<'a> {
    fn of(patched: &'a Project, recording: &'a Recording) -> Self {
        Self {
            build: &patched.build,
            shows_fills: patched.spec.is_none(),
            launches: &recording.launches,
            positions: HashMap::new(),
        }
    }

    /// Launches are matched by their arguments, since a loop that runs until it converges may take
    /// another number of steps.
    fn find(&mut self, build: &Build, call: &Call, ignored: &[bool]) -> Vec<usize> {
        let positions = self.positions.entry(ignored.to_vec()).or_insert_with(|| {
            let mut positions: HashMap<Key<'a>, Vec<usize>> = HashMap::new();
            for (at, record) in self.launches.iter().enumerate() {
                positions
                    .entry(key(self.build, &record.symbol, &record.launch, ignored))
                    .or_default()
                    .push(at);
            }
            positions
        });
        let positions: &HashMap<Key<'_>, Vec<usize>> = positions;
        positions.get(&key(build, &call.symbol, &call.launch, ignored)).cloned().unwrap_or_default()
    }

    /// How the launches from `start` on differ from `plan`.
    fn difference(
        &self,
        start: usize,
        compiled: &CompiledCandidate,
        plan: &LaunchPlan,
    ) -> Option<String> {
        for (position, call) in plan.calls().enumerate() {
            let ignored = ignored_arguments(compiled, plan, position);
            let expected = key(compiled.build(), &call.symbol, &call.launch, &ignored);
            let record = self.launches.get(start + position);
            let Some(record) =
                record.filter(|it| key(self.build, &it.symbol, &it.launch, &ignored) == expected)
            else {
                let name = KernelName::of(&call.symbol).plain;
                return Some(format!(
                    "the patched program does not launch {name} as it was checked"
                ));
            };
            let (found, expected) = (&record.launch, &call.launch);
            let is_cleared =
                call.fills.iter().all(|fill| fill.bytes == 0 || record.fills.contains(fill));
            if geometry(found) != geometry(expected) || self.shows_fills && !is_cleared {
                return Some(format!(
                    "the patched program launches {:?} blocks of {:?}, but {:?} of {:?} were checked",
                    found.grid, found.block, expected.grid, expected.block
                ));
            }
        }
        None
    }
}

/// An argument of over 8 bytes is a struct, even if the kernel's types are unknown.
fn key<'a>(build: &Build, symbol: &str, launch: &'a Launch, ignored: &[bool]) -> Key<'a> {
    let scalar = |(at, arg): (usize, &'a Vec<u8>)| {
        if arg.len() > 8 || ignored.get(at) == Some(&true) { &[] } else { &arg[..] }
    };
    let code = build.module.kernel(symbol).map_or(0, |kernel| kernel.fingerprint);
    (code, launch.args.iter().enumerate().map(scalar).collect())
}

/// The padding in a struct differs from run to run, and a patch passes structs on as they are.
fn struct_arguments(call: &Call) -> Vec<bool> {
    let types = KernelName::of(&call.symbol).parameter_types;
    let is_struct = |text: &String| !text.contains('*') && Element::of_type(text).is_none();
    (0..call.launch.args.len()).map(|at| types.get(at).is_some_and(is_struct)).collect()
}

/// Structs, and scratch, which lies elsewhere in the program than in a check.
fn ignored_arguments(compiled: &CompiledCandidate, plan: &LaunchPlan, step: usize) -> Vec<bool> {
    let (own, mut ignored) = (&compiled.candidate.plan, struct_arguments(&plan.steps[step].call));
    if !plan.is_fallback {
        for (is_ignored, is_scratch) in
            ignored.iter_mut().zip(own.scratch_arguments(&own.steps[step]))
        {
            *is_ignored |= is_scratch;
        }
    }
    ignored
}

fn geometry(launch: &Launch) -> ([u32; 3], [u32; 3], u32) {
    (launch.grid, launch.block, launch.dynamic_shared_bytes)
}

fn compare_runs(
    (original, before): (&Build, &Recording),
    mut made: Made<'_>,
    Judged { selection, compiled, .. }: &Judged<'_>,
) -> Result<(), String> {
    let mut groups = groups(before, &compiled.replaced());
    groups.retain(|it| it.len() > 1 || selection.symbols.iter().any(|own| **own == *it[0].symbol));
    // Whether some launch was found again, on each side of a `// when:` that the run takes.
    let mut is_repeated: HashMap<bool, bool> = HashMap::new();
    for group in groups.iter().step_by(groups.len().div_ceil(MOST_LAUNCHES_COMPARED).max(1)) {
        let replaced: Vec<Call> = group.iter().map(Call::from).collect();
        let plan = compiled.planned(&replaced).map_err(|reason| reason.message)?;
        let ignored = ignored_arguments(compiled, &plan, 0);
        let found = made.find(compiled.build(), &plan.steps[0].call, &ignored);
        if let Some(&first) = found.first() {
            if found.iter().all(|&at| made.difference(at, compiled, &plan).is_some()) {
                return Err(made.difference(first, compiled, &plan).unwrap_or_default());
            }
        } else if !compiled.candidate.plan.is_in_place
            && !made.find(original, &replaced[0], &struct_arguments(&replaced[0])).is_empty()
        {
            let name = KernelName::of(&replaced[0].symbol).plain;
            return Err(format!(
                "the patched program still launches {name} where the plan was checked in its place"
            ));
        }
        *is_repeated.entry(plan.is_fallback).or_default() |= !found.is_empty();
    }
    if is_repeated.values().all(|&it| it) {
        Ok(())
    } else {
        Err("the patched program never repeats a launch that was checked; do its sizes vary from run to run?".into())
    }
}
