//! The full check of a candidate: on the recorded run, and then on what that run cannot show. These
//! are builds with other size constants, and the instantiations that it never launches.

mod comparison;
mod instances;
mod loan;
mod resizing;
mod sizes;

use std::sync::Mutex;

use warpsmith_bench::{Contender, Depth, Judge, Judgement, Reason, Verdict};
use warpsmith_rewrite::{KernelSource, kernel_and_launch_tokens};
use warpsmith_workload::{KernelName, Recording};

use crate::search::Original;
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
    /// Whether the two agree in a build with other size constants.
    pub(crate) is_size_varied: bool,
}

/// The kernel that is being checked.
struct Subject<'a> {
    source: KernelSource,
    symbols: &'a [String],
    challenger: Challenger<'a>,
    /// The original's own, in the recorded run.
    known_faults: Vec<Reason>,
}

/// What the other builds of one kind show.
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
        let mut check = FullCheck::of(judge.judge(contender, Depth::Full)?);
        let is_too_large = check.judgement.reason.as_ref().is_some_and(is_only_too_large);
        let Ok(source) = self.original.project.source_of(&symbols[0]) else { return Ok(check) };
        let known_faults = judge.oracle.original_faults();
        let subject = Subject { source, symbols, challenger, known_faults };
        let is_open = check.judgement.verdict == Verdict::Pass && !self.is_unchanged(&subject);
        if !is_open && !is_too_large {
            return Ok(check);
        }

        let sizes = self.check_other_sizes(&subject)?;
        check.is_size_varied = !sizes.coverage.is_empty();
        if is_too_large && check.is_size_varied {
            check.judgement = sampled_pass(judge, contender)?;
        }
        check.add(sizes);
        if check.judgement.verdict == Verdict::Pass {
            check.add(self.check_other_instances(&subject)?);
        }
        Ok(check)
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

impl FullCheck {
    fn of(judgement: Judgement) -> Self {
        Self { judgement, assumptions: Vec::new(), is_size_varied: false }
    }

    fn add(&mut self, findings: Findings) {
        if let Some(reason) = findings.failure {
            *self = Self::of(reason.into());
        } else if self.judgement.verdict == Verdict::Pass {
            self.judgement.coverage.extend(findings.coverage);
            self.assumptions.extend(findings.assumptions);
        }
    }
}

/// Whether all that stands against a pass is that no launch was small enough to run whole.
fn is_only_too_large(reason: &Reason) -> bool {
    reason.message.starts_with("the launch is too large to emulate whole")
}

/// The pass of a candidate that is right in a small build, and in a sample of the large one's blocks.
fn sampled_pass(judge: &Judge<'_>, contender: &dyn Contender) -> Result<Judgement, Error> {
    Ok(match judge.forecast(contender)? {
        Err(reason) => reason.into(),
        Ok(forecast) => Judgement {
            verdict: Verdict::Pass,
            reason: None,
            speedup: forecast.speedup,
            coverage: vec!["only a sample of blocks, on the emulator: the recorded sizes".into()],
            estimate: forecast.estimate,
        },
    })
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
