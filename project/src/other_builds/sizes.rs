//! Checks a candidate at other values of the macros and constants that are its kernel's sizes.

use std::cell::LazyCell;
use std::collections::BTreeSet;
use std::fmt::Write;

use warpsmith_bench::{Reason, ReasonKind, listed};
use warpsmith_error::Error;
use warpsmith_rewrite::{KernelSource, SizeConstant, SizeConstants, with_constants};
use warpsmith_workload::{Recording, Spec};

use super::comparison::{Difference, OtherBuild, Outcome};
use super::resizing::{Failure, ResizedBuilds, Values};
use super::subject::{CandidateCode, Findings, Subject, instantiations, is_launched};
use crate::context::Context;
use crate::original::Original;
use crate::project::Project;

/// The largest small value for the side of a line, a square and a cube.
const MOST_SMALL_SIZE: [i64; 3] = [10_007, 149, 37];
/// Past the 1,024 threads of a block, and the fixed arrays that go with them.
const LEAST_LARGE_SIZE: i64 = 2085;
/// A run whose buffers are all this small is cheap at twice the sizes too.
const CHEAP_BUFFER_BYTES: usize = 128 << 10;
const WARP_LANES: i64 = 32;

/// The size constants to change, and what the recorded launches say about them.
struct Plan {
    constants: Vec<SizeConstant>,
    grid_rounds_down: bool,
    /// How many sizes multiply to the largest buffer, from 1 to 3.
    dimensions: usize,
    is_cheap: bool,
    is_over_budget: bool,
    grids: Vec<[u32; 3]>,
}

pub(super) fn check_other_sizes(
    subject: &Subject<'_>,
    builds: &ResizedBuilds,
) -> Result<Findings, Error> {
    let mut findings = Findings::default();
    let constants = constants_of_both(subject);
    let stays = |(name, value): &(String, i64)| {
        format!("{name} stays {value}: `-D` can set it, and no other value was checked")
    };
    findings.assumptions.extend(constants.settings.iter().map(stays));
    let Some(plan) = Plan::of(subject, constants) else { return Ok(findings) };
    let judge = |values: &Values| judge_resized(subject, builds, &plan, values);
    let mut tried = Vec::new();
    if !plan.grid_rounds_down {
        tried.push((plan.odd(), judge(&plan.odd())?));
    }
    match tried.first() {
        None | Some((_, Outcome::Unknown)) if plan.can_afford_round() => {
            tried.push((plan.round(), judge(&plan.round())?))
        }
        Some((_, Outcome::Agrees(_))) if plan.is_cheap => {
            tried.push((plan.large(), judge(&plan.large())?));
        }
        _ => {}
    }

    let (mut agreed, mut limit) = (Vec::new(), None);
    for (values, mut outcome) in tried {
        // `-D` can reach some of these constants, so those alone must not show it.
        let open = plan.overridable(&values);
        if matches!(outcome, Outcome::Differs(_))
            && plan.has_plain_definition(&values)
            && plan.in_kernel(&open).next().is_some()
            && let failure @ Outcome::Fails(_) = judge(&open)?
        {
            outcome = failure;
        }
        let at = plan.describe(&values);
        match outcome {
            Outcome::Fails(reason) => findings.failure = Some(reason),
            Outcome::Agrees(differences) => {
                findings.coverage.push(format!("the same in a build with {at}"));
                findings.assumptions.extend(differences);
                agreed.push(values);
            }
            Outcome::Differs(_) => limit = Some(format!("at {at} the two kernels differ")),
            Outcome::DoesNotCompile => {
                limit = Some(format!("at {at} the new kernel does not compile"));
            }
            Outcome::Unknown => {}
        }
    }
    findings.assumptions.extend(plan.assumptions(&agreed, limit));
    Ok(findings)
}

fn judge_resized(
    subject: &Subject<'_>,
    builds: &ResizedBuilds,
    plan: &Plan,
    values: &Values,
) -> Result<Outcome, Error> {
    let Original { project, recordings, .. } = subject.original;
    if !project.admits(values) {
        return Ok(Outcome::Unknown);
    }
    let label = format!("with {}", plan.describe(values));
    subject.stage(&label);
    let versions = match subject.candidate_code {
        CandidateCode::Program(candidate, _) => {
            builds.get(subject.original.context, &[project, candidate], values)?
        }
        CandidateCode::Proposal(_) => builds.get(subject.original.context, &[project], values)?,
    };
    let Ok(original) = &versions[0] else { return Ok(Outcome::Unknown) };
    let goes_wrong =
        |(new, old): (&Recording, &Recording)| new.fails_unlike(old) || new.refused > old.refused;
    // Other sizes may take another instantiation.
    let mut symbols = instantiations(&original.project, &subject.source);
    symbols.retain(|symbol| {
        is_launched(&original.recordings, symbol)
            && (subject.symbols.contains(symbol) || !is_launched(recordings, symbol))
    });
    if symbols.is_empty() || original.recordings.iter().zip(recordings).any(goes_wrong) {
        return Ok(Outcome::Unknown);
    }

    let has_grown = plan.in_kernel(values).any(|(constant, value)| value > constant.value);
    let difference = if plan.has_plain_definition(values) {
        Difference::IsAssumedAway
    } else if has_grown && grids(&original.recordings, &symbols) == plan.grids {
        Difference::FailsInSameGrid
    } else {
        Difference::Fails
    };
    let (candidate_code, original) = (subject.candidate_code, original.as_original());
    let code;
    let mut build = OtherBuild {
        stated_sizes: None,
        label,
        original,
        symbols,
        chain: subject.chain,
        candidate_code,
        difference,
    };
    build.candidate_code = match (candidate_code, versions.get(1)) {
        // A proposal may repeat the file's definitions.
        (CandidateCode::Proposal(own), _) => {
            code = String::from_utf8_lossy(&with_constants(own.as_bytes(), values)).into_owned();
            CandidateCode::Proposal(&code)
        }
        (_, Some(Ok(candidate))) if has_buffers_of(&candidate.recordings, original.recordings) => {
            CandidateCode::Program(&candidate.project, &candidate.recordings)
        }
        (_, Some(Err(Failure::Build))) => return Ok(Outcome::DoesNotCompile),
        (_, Some(Err(Failure::Run(what)))) => {
            let reason = Reason::new(ReasonKind::Launch, format!("the candidate program {what}"));
            return Ok(build.against(reason, false));
        }
        _ => return Ok(Outcome::Unknown),
    };
    build.judge(&subject.known_faults)
}

fn constants_of_both(subject: &Subject<'_>) -> SizeConstants {
    // A candidate may use a constant where the original takes an argument.
    let mut both = subject.source.clone();
    both.text += &match subject.candidate_code {
        CandidateCode::Program(candidate, _) => {
            candidate.source_of(&subject.symbols[0]).map(|source| source.text).unwrap_or_default()
        }
        CandidateCode::Proposal(code) => format!("\n{code}"),
    };
    let Original { context, project, .. } = subject.original;
    for name in subject.chain.iter().skip(1) {
        let source = KernelSource::find(&project.build.sources.files, name, None);
        both.text.extend(source.map(|it| format!("\n{}", it.text)));
    }
    size_constants(context, project, &both)
}

impl Plan {
    fn of(subject: &Subject<'_>, constants: SizeConstants) -> Option<Self> {
        let recordings = subject.original.recordings;
        let SizeConstants { all: mut constants, grid_rounds_down, .. } = constants;
        // Hosts that only handle squares need equal sizes to stay equal.
        let used: Vec<i64> =
            constants.iter().filter(|it| it.is_in_kernel).map(|it| it.value).collect();
        constants.retain(|constant| used.contains(&constant.value));
        let largest = *used.iter().max()?;

        let samples = recordings.iter().flat_map(|it| &it.samples);
        let bytes = samples.flat_map(|it| &it.buffers).map(|it| it.bytes.len()).max().unwrap_or(0);
        let smallest = *used.iter().min()? as f64;
        let fits = |sides: i32| bytes as f64 <= 32.0 * largest as f64 * smallest.powi(sides - 1);
        let is_over_budget = recordings.iter().any(|it| it.skipped > 0);
        Some(Self {
            constants,
            grid_rounds_down,
            dimensions: (1..3).find(|&sides| fits(sides)).unwrap_or(3) as usize,
            is_cheap: bytes <= CHEAP_BUFFER_BYTES && !is_over_budget,
            is_over_budget,
            grids: grids(recordings, subject.symbols),
        })
    }

    /// `rule` gets each distinct old value, and how many of the others are larger.
    fn values(&self, rule: impl Fn(i64, i64) -> i64) -> Values {
        let distinct: BTreeSet<i64> = self.constants.iter().map(|it| it.value).collect();
        let larger = |old: i64| distinct.range(old + 1..).count() as i64;
        self.constants
            .iter()
            .map(|it| (it.name.clone(), rule(it.value, larger(it.value))))
            .collect()
    }

    fn odd(&self) -> Values {
        let most = MOST_SMALL_SIZE[self.dimensions - 1];
        self.values(|old, larger| (old / 3).min(most - most * larger / 9).max(3) | 1)
    }

    /// Three, five or seven times what one block takes.
    fn round(&self) -> Values {
        self.values(|old, larger| {
            let blocks = self.grids.iter().flatten().map(|&size| i64::from(size));
            let shares =
                blocks.filter(|&blocks| blocks > 1 && old % blocks == 0).map(|it| old / it);
            let share = shares.max().unwrap_or(if old > 1024 { 256 } else { WARP_LANES });
            let unit = if old > 3 * WARP_LANES { share.max(WARP_LANES) } else { share };
            let value = unit * (3 + 2 * larger);
            if value == old { value + 2 * unit } else { value }
        })
    }

    /// With wide blocks, even three of them are too much work for a costly kernel.
    fn can_afford_round(&self) -> bool {
        let most = 3 * MOST_SMALL_SIZE[self.dimensions - 1];
        !self.is_over_budget || self.round().iter().all(|(_, value)| *value <= most)
    }

    fn large(&self) -> Values {
        let is_lone = self.dimensions == 1;
        self.values(|old, larger| {
            (2 * old + 37).max(if is_lone && larger == 0 { LEAST_LARGE_SIZE } else { 0 })
        })
    }

    fn overridable(&self, values: &Values) -> Values {
        let is_open =
            |name: &str| self.constants.iter().any(|it| it.name == name && it.is_overridable);
        values.iter().filter(|(name, _)| is_open(name)).cloned().collect()
    }

    /// The kernel's own constants among `values`.
    fn in_kernel<'a>(
        &'a self,
        values: &'a Values,
    ) -> impl Iterator<Item = (&'a SizeConstant, i64)> {
        let own = self.constants.iter().filter(|it| it.is_in_kernel);
        own.filter_map(|it| Some((it, values.iter().find(|(name, _)| *name == it.name)?.1)))
    }

    fn has_plain_definition(&self, values: &Values) -> bool {
        self.in_kernel(values).any(|(constant, _)| !constant.is_overridable)
    }

    fn describe(&self, values: &Values) -> String {
        let each = self.in_kernel(values).map(|(it, value)| format!("{} = {value}", it.name));
        each.collect::<Vec<_>>().join(", ")
    }

    /// One for each set of equal constants. `limit` says where the two do not agree.
    fn assumptions(&self, agreed: &[Values], limit: Option<String>) -> Vec<String> {
        let own = || self.constants.iter().filter(|it| it.is_in_kernel);
        let assumption = |old: i64| {
            let names: Vec<_> =
                own().filter(|it| it.value == old).map(|it| it.name.clone()).collect();
            let (stays, was) = if names.len() == 1 { ("stays", "was") } else { ("stay", "were") };
            let tried = agreed.iter().flatten().filter(|(name, _)| *name == names[0]);
            let checked: BTreeSet<i64> = tried.map(|(_, value)| *value).chain([old]).collect();
            let checked: Vec<String> = checked.iter().map(i64::to_string).collect();
            let names = listed(&names);
            match &limit {
                Some(limit) => format!("{names} {stays} {old}: {limit}"),
                None if agreed.is_empty() => {
                    format!("{names} {stays} {old}: no other value could be checked")
                }
                None => format!("{names} {was} checked at {} only", listed(&checked)),
            }
        };
        own().map(|it| it.value).collect::<BTreeSet<_>>().into_iter().map(assumption).collect()
    }
}

/// `-D` and the spec count as two more files of the program.
fn size_constants(
    context: &Context<'_>,
    project: &Project,
    kernel: &KernelSource,
) -> SizeConstants {
    let mut files = project.build.sources.files.clone();
    let mut defines = String::new();
    for (name, value) in context.compiler.flags.defines.iter().filter_map(|it| it.split_once('=')) {
        let _ = writeln!(defines, "#ifndef {name}\n#define {name} {value}\n#endif");
    }
    files.insert("defines".into(), defines.into_bytes());
    if let Some(spec) = &project.spec {
        let own = spec.launches().iter().filter(|it| Spec::plain_name(&it.kernel) == kernel.name);
        let program: String = own.map(|launch| spec_as_program(launch, kernel)).collect();
        files.insert("spec".into(), program.into_bytes());
    }
    // Preprocessing takes a while, and most macros have one definition.
    let macros = LazyCell::new(|| {
        let sources = project.compilable(context, &project.build.sources);
        context.compiler.macros(&sources).unwrap_or_default()
    });
    SizeConstants::of(&files, kernel, &|name| macros.get(name).cloned())
}

/// Host code that launches as `spec` does, and allocates what it does.
fn spec_as_program(spec: &Spec, kernel: &KernelSource) -> String {
    let names: Vec<String> = kernel.parameters.iter().map(|it| it.name.clone()).collect();
    let argument = |name: &String| spec.argument_as_host_code(name).unwrap_or("0".to_owned());
    let arguments: Vec<String> = names.iter().map(argument).collect();
    let launch = spec.as_host_code(&kernel.name, &names);
    format!("{launch}\nvoid spec() {{ main({}); }}", arguments.join(", "))
}

fn grids(recordings: &[Recording], symbols: &[String]) -> Vec<[u32; 3]> {
    let launches = recordings.iter().flat_map(|it| &it.launches);
    let own = launches.filter(|record| symbols.iter().any(|symbol| **symbol == *record.symbol));
    Vec::from_iter(own.map(|record| record.launch.grid).collect::<BTreeSet<_>>())
}

/// False for a candidate that keeps its sizes under other names, and so did not change with the original.
fn has_buffers_of(candidate: &[Recording], original: &[Recording]) -> bool {
    let lengths = |recordings: &[Recording]| -> BTreeSet<usize> {
        let first = recordings.iter().filter_map(|it| it.samples.first());
        let buffers = first.flat_map(|sample| &sample.buffers).filter(|it| it.variable.is_none());
        buffers.map(|buffer| buffer.bytes.len()).collect()
    };
    lengths(original).is_subset(&lengths(candidate)) || candidate.iter().any(|it| it.refused > 0)
}
