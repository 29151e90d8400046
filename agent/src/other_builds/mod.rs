//! The full check of a candidate: on the recorded run, and then on what that run cannot show. These
//! are builds with other size constants, and the instantiations that it never launches.

mod comparison;
mod instances;
mod loan;
mod resizing;
mod sizes;

use std::sync::Mutex;

use warpsmith_bench::{Contender, Depth, EveryLaunch, Judge, Judgement, Reason, Verdict};
use warpsmith_rewrite::{KernelSource, kernel_and_launch_tokens};
use warpsmith_workload::{KernelName, Recording};

use crate::host::ProjectHost;
use crate::search::Original;
use crate::selection::sites_run;
use crate::{Error, Project};

/// One for a whole search or check, so that each build of the original is made once.
pub(crate) struct OtherBuilds<'a> {
    original: Original<'a>,
    resized: Mutex<resizing::Cache>,
}

/// The candidate, in a form that can be built again.
#[derive(Clone, Copy)]
pub(crate) enum Challenger<'a> {
    /// Another version of the file, and its runs.
    Program(&'a Project, &'a [Recording]),
    /// The code of a proposal.
    Proposal(&'a str),
}

pub(crate) struct FullCheck {
    /// A failure names the build that shows it, and a pass covers them all.
    pub(crate) judgement: Judgement,
    /// The limits of a pass.
    pub(crate) assumptions: Vec<String>,
    pub(crate) needs_finite_data: bool,
    /// False if the candidate has the original's code and launches.
    pub(crate) is_changed: bool,
}

/// The kernel that is being checked.
struct Subject<'a> {
    source: KernelSource,
    symbols: &'a [String],
    challenger: Challenger<'a>,
    /// The original's own, in the recorded run.
    known_faults: Vec<Reason>,
}

/// What one part of the check shows.
#[derive(Default)]
struct Findings {
    failure: Option<Reason>,
    assumptions: Vec<String>,
    /// Empty unless the two agree in one of them.
    coverage: Vec<String>,
}

impl<'a> OtherBuilds<'a> {
    pub(crate) fn new(original: Original<'a>) -> Self {
        Self { original, resized: Mutex::default() }
    }

    /// `judge` holds the cases of `symbols`, and `contender` is `challenger` as it was first built.
    pub(crate) fn check_fully(
        &self,
        judge: &Judge<'_>,
        symbols: &[String],
        contender: &dyn Contender,
        challenger: Challenger<'_>,
    ) -> Result<FullCheck, Error> {
        let examined = judge.examine(contender, Depth::Full)?;
        let mut check = FullCheck {
            judgement: examined.judgement,
            assumptions: examined.assumptions,
            needs_finite_data: examined.needs_finite_data,
            is_changed: examined.is_changed,
        };
        let mut lack = examined.lack_of_whole_launch.or(examined.lack_of_sizes);
        if check.is_pass() && check.is_changed {
            check.add(compare_every_launch(self.original, judge, contender)?);
        }
        if let Ok(source) = self.original.project.source_of(&symbols[0]) {
            let known_faults = judge.oracle.original_faults();
            let subject = Subject { source, symbols, challenger, known_faults };
            check.is_changed |= !self.is_unchanged(&subject);
            if check.is_pass() && (check.is_changed || lack.is_some()) {
                let mut sizes = self.check_other_sizes(&subject)?;
                lack = lack.filter(|_| sizes.coverage.is_empty());
                sizes.assumptions.retain(|_| check.is_changed);
                check.add(sizes);
            }
            if check.is_pass() && check.is_changed {
                check.add(self.check_other_instances(&subject)?);
                check.assumptions.extend(self.unseen_launches(&subject));
            }
        }
        Ok(lack.filter(|_| check.is_pass()).map_or(check, FullCheck::from))
    }

    /// The assumption that launch sites which no run reached are like those that one did.
    fn unseen_launches(&self, subject: &Subject<'_>) -> Option<String> {
        let Original { project, recordings, .. } = self.original;
        let own = instantiations(project, &subject.source);
        let written = ProjectHost::of(project).site_count(&subject.symbols[0]);
        (written > sites_run(recordings, &own) && own.len() == 1).then(|| {
            format!(
                "the launches of {} that never ran are like those that did",
                subject.source.name
            )
        })
    }

    /// Whether the candidate has the original's kernel and launches, word for word.
    fn is_unchanged(&self, subject: &Subject<'_>) -> bool {
        let Challenger::Program(candidate, _) = subject.challenger else { return false };
        let describe = |project: &Project| {
            let source = project.source_of(&subject.symbols[0]).ok()?;
            let kernels = instantiations(project, &source).into_iter();
            let code = kernels.filter_map(|symbol| project.build.module.kernel(&symbol));
            let mut fingerprints: Vec<u64> = code.map(|kernel| kernel.fingerprint).collect();
            fingerprints.sort_unstable();
            Some((kernel_and_launch_tokens(&project.build.sources.files, &source), fingerprints))
        };
        describe(self.original.project) == describe(candidate)
    }

    fn stage(&self, subject: &Subject<'_>, label: &str) {
        self.original.context.progress.stage(&format!("{}: checking {label}", subject.source.name));
    }
}

impl From<Reason> for FullCheck {
    fn from(reason: Reason) -> Self {
        Self {
            judgement: reason.into(),
            assumptions: Vec::new(),
            needs_finite_data: false,
            is_changed: true,
        }
    }
}

impl FullCheck {
    fn is_pass(&self) -> bool {
        self.judgement.verdict == Verdict::Pass
    }

    fn add(&mut self, findings: Findings) {
        if let Some(reason) = findings.failure {
            *self = reason.into();
        } else if self.is_pass() {
            self.judgement.coverage.extend(findings.coverage);
            for assumption in findings.assumptions {
                if !self.assumptions.contains(&assumption) {
                    self.assumptions.push(assumption);
                }
            }
        }
    }
}

/// Runs each run of the program again, with the candidate beside the original at each launch.
fn compare_every_launch(
    Original { context, project, recordings }: Original<'_>,
    judge: &Judge<'_>,
    contender: &dyn Contender,
) -> Result<Findings, Error> {
    let mut findings = Findings::default();
    for (run, args) in
        recordings.iter().enumerate().zip(&context.runs).filter(|_| project.spec.is_none())
    {
        let Some(mut executor) = EveryLaunch::new(judge, contender, run, context.budget) else {
            continue;
        };
        project.run(context, args, &mut executor)?;
        match executor.finish() {
            Ok((compared, all)) if compared == all => findings
                .coverage
                .push(format!("all {all} launches of the run, each on the program's own data")),
            Ok((compared, all)) => findings.coverage.push(format!(
                "{compared} of the run's {all} launches, each on the program's own data"
            )),
            Err(reason) => findings.failure = Some(reason),
        }
    }
    Ok(findings)
}

/// The symbols that `source` compiles to.
fn instantiations(project: &Project, source: &KernelSource) -> Vec<String> {
    let is_own = |symbol: &&String| {
        KernelName::of(symbol).plain == source.name
            && project.source_of(symbol).is_ok_and(|other| {
                (&other.file, other.first_line) == (&source.file, source.first_line)
            })
    };
    project.build.module.kernels().iter().map(|it| &it.symbol).filter(is_own).cloned().collect()
}

fn is_launched(recordings: &[Recording], symbol: &str) -> bool {
    recordings.iter().flat_map(|it| &it.launches).any(|record| *record.symbol == *symbol)
}
