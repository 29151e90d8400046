//! Checks the instantiations of a kernel template that the file launches and no recorded run does.

use warpsmith_error::Error;
use warpsmith_rewrite::{launched_template_arguments, template_arguments};
use warpsmith_workload::{KernelName, Recording, Sample, Spec};

use super::comparison::{Difference, OtherBuild, Outcome, aside};
use super::loan::Loan;
use super::subject::{CandidateCode, Findings, Subject, instantiations, is_launched};
use crate::context::Context;
use crate::original::Original;
use crate::project::Project;

/// Each costs about as much as the check of a small launch.
const MOST_INSTANCES: usize = 16;

/// One instantiation, in builds that hold it.
struct Instance<'a> {
    symbol: &'a str,
    project: &'a Project,
    candidate_code: CandidateCode<'a>,
}

pub(super) fn check_other_instances(subject: &Subject<'_>) -> Result<Findings, Error> {
    let Original { context, project, recordings } = subject.original;
    let mut findings = Findings::default();
    // No launches can be borrowed for several kernels at once.
    for kernel in project.build.module.kernels() {
        let name = KernelName::of(&kernel.symbol);
        if subject.chain.contains(&name.plain) && !is_launched(recordings, &kernel.symbol) {
            findings.note(&name.qualified, Outcome::Unknown);
        }
    }
    let all = instantiations(project, &subject.source);
    // `check` judges the launched instantiations one by one, and these go with the first.
    let first = all.iter().find(|it| is_launched(recordings, it) && context.wants(it));
    if !subject.chain.is_empty()
        || subject.source.template_header.is_empty()
        || first.is_some_and(|first| !subject.symbols.contains(first))
    {
        return Ok(findings);
    }
    let context = &aside(context, context.compiler.flags.clone())?;
    let candidate_code = subject.candidate_code;
    for (position, symbol) in all.iter().filter(|it| !is_launched(recordings, it)).enumerate() {
        let outcome = if position < MOST_INSTANCES {
            judge_instance(context, subject, &Instance { symbol, project, candidate_code })?
        } else {
            Outcome::Unknown
        };
        findings.note(&KernelName::of(symbol).qualified, outcome);
        if findings.failure.is_some() {
            return Ok(findings);
        }
    }
    if project.device_only.is_some() {
        check_left_out(context, subject, &all, &mut findings)?;
    }
    Ok(findings)
}

/// A kernel that is compiled without its host code has only the spec's instantiation, so each of
/// the others takes a build.
fn check_left_out(
    context: &Context<'_>,
    subject: &Subject<'_>,
    compiled: &[String],
    findings: &mut Findings,
) -> Result<(), Error> {
    let project = subject.original.project;
    let checked = KernelName::of(&subject.symbols[0]).qualified;
    let mut lists = launched_template_arguments(&project.build.sources.files, &subject.source);
    lists.sort();
    lists.dedup();
    for symbol in compiled {
        let arguments = template_arguments(&KernelName::of(symbol).qualified);
        lists.retain(|list| !arguments.starts_with(list));
    }
    for (position, list) in lists.iter().enumerate() {
        let name =
            format!("{}<{}>", checked.split('<').next().unwrap_or_default(), list.join(", "));
        let rebuilt = |project| with_instance(context, project, &name);
        let Some(own) = (position < MOST_INSTANCES).then(|| rebuilt(project)).flatten() else {
            let known = Vec::from_iter(compiled.iter().map(|it| KernelName::of(it).qualified));
            findings.assumptions.push(format!(
                "{name} is always {}: no other could be checked; to check more, give each its own `[[launch]]` in the spec",
                known.join(" or ")
            ));
            continue;
        };
        let candidate;
        let candidate_code = match subject.candidate_code {
            CandidateCode::Program(theirs, runs) => {
                candidate = rebuilt(theirs);
                CandidateCode::Program(candidate.as_ref().unwrap_or(theirs), runs)
            }
            proposal => proposal,
        };
        for symbol in &instantiations(&own, &subject.source) {
            let instance = Instance { symbol, project: &own, candidate_code };
            findings.note(&name, judge_instance(context, subject, &instance)?);
        }
    }
    Ok(())
}

fn judge_instance(
    context: &Context<'_>,
    subject: &Subject<'_>,
    instance: &Instance<'_>,
) -> Result<Outcome, Error> {
    let name = KernelName::of(instance.symbol);
    let label = format!("as {}", name.qualified);
    subject.stage(&label);
    let Some((run, sample)) = lender(subject, &name) else { return Ok(Outcome::Unknown) };
    let lent = &subject.original.recordings[run].launches[sample.launch];
    for loan in Loan::each(lent, sample, instance.symbol) {
        let Some(own) = loan.launch(instance.project, lent, instance.symbol) else { break };
        let (mut is_guess, runs) = (own.is_guess, [own.recording]);
        let their_runs: [Recording; 1];
        let candidate_code = match instance.candidate_code {
            CandidateCode::Program(candidate, theirs) => {
                let mut kernels = candidate.build.module.kernels().iter();
                let twin =
                    kernels.find(|it| KernelName::of(&it.symbol).qualified == name.qualified);
                let lent = &theirs[run].launches[sample.launch];
                let Some(launch) = twin.and_then(|it| loan.launch(candidate, lent, &it.symbol))
                else {
                    break;
                };
                is_guess |= launch.is_guess;
                their_runs = [launch.recording];
                CandidateCode::Program(candidate, &their_runs)
            }
            proposal => proposal,
        };
        let difference = if own.is_guarded && !loan.has_other_sizes {
            Difference::IsAssumedAway
        } else if is_guess {
            Difference::FailsInSameGrid
        } else {
            Difference::Fails
        };
        let build = OtherBuild {
            label: label.clone(),
            original: Original { context, project: instance.project, recordings: &runs },
            symbols: vec![instance.symbol.to_owned()],
            chain: subject.chain,
            stated_sizes: Some(&subject.stated_sizes),
            candidate_code,
            difference,
        };
        match build.judge(&subject.known_faults)? {
            Outcome::Unknown => {}
            known => return Ok(known),
        }
    }
    Ok(Outcome::Unknown)
}

/// The recorded launch that is most like one of `wanted`, and its run.
fn lender<'a>(subject: &Subject<'a>, wanted: &KernelName) -> Option<(usize, &'a Sample)> {
    let Original { project, recordings, .. } = subject.original;
    let own = instantiations(project, &subject.source);
    let symbol =
        |(run, sample): &(usize, &Sample)| &*recordings[*run].launches[sample.launch].symbol;
    let runs = recordings.iter().enumerate();
    let samples = runs.flat_map(|(run, it)| it.samples.iter().map(move |sample| (run, sample)));
    samples.filter(|sample| own.iter().any(|own| own == symbol(sample))).min_by_key(|sample| {
        KernelName::of(symbol(sample)).parameter_types != wanted.parameter_types
    })
}

impl Findings {
    fn note(&mut self, name: &str, outcome: Outcome) {
        match outcome {
            Outcome::Agrees(differences) => {
                self.coverage.push(format!("the same as {name}, on a borrowed launch"));
                self.assumptions.extend(differences);
            }
            Outcome::Fails(reason) => self.failure = Some(reason),
            Outcome::Differs(how) => self.assumptions.push(format!(
                "the program never gives {name} such a launch as this one, borrowed from another instantiation, where the two kernels differ: {how}"
            )),
            Outcome::DoesNotCompile | Outcome::Unknown => {
                self.assumptions.push(format!("{name} is never used: it could not be checked"));
            }
        }
    }
}

/// `project`, with its spec naming another instantiation.
fn with_instance(context: &Context<'_>, project: &Project, name: &str) -> Option<Project> {
    let mut spec = project.spec.clone()?;
    for launch in spec.launches_mut() {
        if Spec::plain_name(&launch.kernel) == Spec::plain_name(name) {
            launch.kernel = name.to_owned();
        }
    }
    project.rebuilt(context, project.build.sources.clone(), Some(spec)).ok()
}
