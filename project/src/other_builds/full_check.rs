//! Joins the parts of a full check into one verdict.

use warpsmith_bench::{CandidateBuild, Depth, EveryLaunch, Judge, Judgement, Reason, Verdict};
use warpsmith_error::Error;
use warpsmith_rewrite::kernel_and_launch_tokens;

use super::instances::check_other_instances;
use super::resizing::ResizedBuilds;
use super::sizes::check_other_sizes;
use super::subject::{CandidateCode, Findings, Subject, instantiations};
use crate::host::ProjectHost;
use crate::original::Original;
use crate::project::Project;
use crate::selection::sites_run;

/// One for a whole search or check, so that each build of the original is made once.
pub struct OtherBuilds<'a> {
    original: Original<'a>,
    resized: ResizedBuilds,
}

pub struct FullCheck {
    /// A failure names the build that shows it, and a pass covers them all.
    pub judgement: Judgement,
    /// The limits of a pass.
    pub assumptions: Vec<String>,
    pub needs_finite_data: bool,
    /// False if the candidate has the original's code and launches.
    pub is_changed: bool,
}

impl<'a> OtherBuilds<'a> {
    pub fn new(original: Original<'a>) -> Self {
        Self { original, resized: ResizedBuilds::default() }
    }

    /// `judge` holds the cases of `symbols`, and `compiled` is `candidate_code` as it was first built.
    pub fn check_fully(
        &self,
        judge: &Judge<'_>,
        symbols: &[String],
        compiled: &dyn CandidateBuild,
        candidate_code: CandidateCode<'_>,
    ) -> Result<FullCheck, Error> {
        let subject = self.original.project.source_of(&symbols[0]).ok().map(|source| Subject {
            original: self.original,
            source,
            symbols,
            chain: judge.oracle.chained_kernels(),
            candidate_code,
            known_faults: judge.oracle.original_faults(),
            stated_sizes: Vec::new(),
        });
        // Where only another build can be small, the search belongs there.
        let wants_smaller_build =
            |it: &&Subject<'_>| judge.has_a_costly_launch() && !self.is_unchanged(it);
        let early_sizes = subject.as_ref().filter(wants_smaller_build);
        let early_sizes = early_sizes.map(|it| check_other_sizes(it, &self.resized)).transpose()?;
        let mut examined = match &early_sizes {
            Some(sizes) if !sizes.coverage.is_empty() => {
                judge.examine_after_smaller_build(compiled)?
            }
            _ => judge.examine(compiled, Depth::Full)?,
        };
        let mut check = FullCheck {
            judgement: examined.judgement.clone(),
            assumptions: examined.assumptions.clone(),
            needs_finite_data: examined.needs_finite_data,
            is_changed: examined.is_changed,
        };
        let mut lack = examined.lack_of_whole_launch.clone().or(examined.lack_of_sizes.clone());
        if check.is_pass() && check.is_changed {
            check.add(compare_every_launch(self.original, judge, compiled)?);
        }
        if let Some(mut subject) = subject {
            subject.stated_sizes.extend(examined.size_ranges.iter().map(|(name, _)| name.clone()));
            check.is_changed |= !self.is_unchanged(&subject);
            if check.is_pass() && (check.is_changed || lack.is_some()) {
                let mut sizes =
                    early_sizes.map_or_else(|| check_other_sizes(&subject, &self.resized), Ok)?;
                lack = lack.filter(|_| sizes.coverage.is_empty());
                sizes.assumptions.retain(|_| check.is_changed);
                check.add(sizes);
            }
            if check.is_pass() && check.is_changed {
                check.add(check_other_instances(&subject)?);
                check.assumptions.extend(self.unseen_launches(&subject));
            }
        }
        if check.is_pass() && lack.is_some() {
            let described = examined.judgement.coverage.len();
            judge.try_last_resort(compiled, &mut examined)?;
            check
                .judgement
                .coverage
                .extend(examined.judgement.coverage.into_iter().skip(described));
            lack = examined
                .judgement
                .reason
                .or(examined.lack_of_whole_launch)
                .or(examined.lack_of_sizes);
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
        let CandidateCode::Program(candidate, _) = subject.candidate_code else { return false };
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
    compiled: &dyn CandidateBuild,
) -> Result<Findings, Error> {
    let mut findings = Findings::default();
    for (run, args) in
        recordings.iter().enumerate().zip(&context.runs).filter(|_| project.spec.is_none())
    {
        let Some(mut executor) = EveryLaunch::new(judge, compiled, run, context.budget) else {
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
