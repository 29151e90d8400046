//! Judges one version of a file against another.

use std::path::Path;

use serde::Serialize;
use warpsmith_bench::{
    GpuCheck, Judge, Judgement, PairedProgram, Reason, ReasonKind, Speedup, Verdict,
    sample_odd_launches, start_alike,
};
use warpsmith_error::Error;
use warpsmith_rewrite::{Refusal, consecutive_launches};
use warpsmith_workload::{self as workload, KernelName, Recording};

use crate::context::Context;
use crate::host::ProjectHost;
use crate::original::Original;
use crate::other_builds::{CandidateCode, OtherBuilds};
use crate::precision::new_fast_intrinsic;
use crate::project::Project;

/// Two versions of a file, each built and run.
pub struct Comparison {
    original: (Project, Vec<Recording>),
    candidate: (Project, Vec<Recording>),
}

#[derive(Debug, Clone, Serialize)]
pub struct Checked {
    pub verdict: Verdict,
    pub reason: Option<Reason>,
    /// Over all the kernels compared.
    pub speedup: Option<Speedup>,
    pub coverage: Vec<String>,
    pub assumptions: Vec<String>,
    pub kernels: Vec<CheckedKernel>,
}

#[derive(Debug, Clone, Serialize)]
#[non_exhaustive]
pub struct CheckedKernel {
    pub name: String,
    pub assumptions: Vec<String>,
    #[serde(flatten)]
    pub judgement: Judgement,
}

impl From<Reason> for Checked {
    fn from(reason: Reason) -> Self {
        let Judgement { verdict, reason, .. } = reason.into();
        let (coverage, assumptions, kernels) = Default::default();
        Self { verdict, reason, speedup: None, coverage, assumptions, kernels }
    }
}

impl Comparison {
    /// The inner error is the candidate's fault. A candidate with no spec of its own gets the original's.
    pub fn open(
        context: &Context<'_>,
        original: &Path,
        candidate: &Path,
    ) -> Result<Result<Self, Reason>, Error> {
        let load = |file: &Path, default_spec| {
            let project = Project::open(context, file, default_spec)?;
            Ok((project.record(context)?, project))
                .map(|(recordings, project)| (project, recordings))
        };
        let mut original: (Project, Vec<Recording>) = load(original, None)?;
        original.0.check_buffer_names(context)?;
        original.0.assume(context, &[])?;
        let candidate = match load(candidate, original.0.spec.as_ref()) {
            Err(
                Error::Workload(workload::Error::Compile(diagnostics))
                | Error::NeedsHeaders { why: diagnostics, .. },
            ) => {
                let (place, message) =
                    diagnostics.errors().next().unwrap_or((None, "it does not compile"));
                let (file, line) = place.map(|(file, line)| (file.to_owned(), line)).unzip();
                return Ok(Err(Reason {
                    kind: ReasonKind::Compile,
                    file,
                    line,
                    message: message.to_owned(),
                }));
            }
            Err(Error::CannotLink { cause, .. }) if cause.contains("No such file") => {
                return Ok(Err(Reason::new(ReasonKind::Compile, cause)));
            }
            Err(Error::Workload(workload::Error::Run(what))) => {
                return Ok(Err(Reason::new(
                    ReasonKind::Launch,
                    format!("the candidate program {what}"),
                )));
            }
            other => other?,
        };
        if let (None, Some(device_only)) = (&original.0.device_only, &candidate.0.device_only) {
            return Ok(Err(Reason::new(ReasonKind::Compile, device_only.cause())));
        }
        let are_alike = |other: &[Recording]| {
            original.1.iter().zip(other).all(|(ours, theirs)| start_alike(ours, theirs))
        };
        // A program that seeds its data from the clock differs from itself too.
        if !are_alike(&candidate.1) && are_alike(&original.0.record(context)?) {
            return Ok(Err(Reason::new(
                ReasonKind::Unsupported,
                "the two programs give their first launch different data, so their kernels cannot be compared",
            )));
        }
        original
            .1
            .iter_mut()
            .zip(&candidate.1)
            .for_each(|(ours, theirs)| sample_odd_launches(ours, theirs));
        Ok(Ok(Self { original, candidate }))
    }

    /// Limits the cases to those that meet `conditions`, such as `m <= n`, and the spec's.
    pub fn assuming(mut self, context: &Context<'_>, conditions: &[String]) -> Result<Self, Error> {
        self.original.0.assume(context, conditions)?;
        Ok(self)
    }

    /// Judges every kernel that the original launches, or the one that `--kernel` names.
    pub fn judge(&self, context: &Context<'_>) -> Result<Checked, Error> {
        let hosts = self.hosts();
        let paired = match self.paired(&hosts) {
            Ok(paired) => paired,
            Err(reason) => return Ok(reason.into()),
        };
        let (mut kernels, mut assumptions) = (Vec::new(), context.rules.assumptions());
        assumptions.extend(self.original.0.stated_assumptions());
        assumptions.extend(
            self.candidate.0.device_only.iter().map(|device_only| device_only.assumption()),
        );
        let (project, recordings) = &self.original;
        let original = Original { context, project, recordings };
        let other_builds = OtherBuilds::new(original);
        let candidate_code = CandidateCode::Program(&self.candidate.0, &self.candidate.1);
        let (replaced, mut is_changed) = (self.replaced(context, &paired)?, false);
        if let Some(reason) = self.refusal_to_regroup(&paired) {
            return Ok(reason.into());
        }
        for symbols in &replaced {
            let names: Vec<String> =
                symbols.iter().map(|it| KernelName::of(it).qualified).collect();
            let name = names.join(", ");
            let check = match self.judge_of(context, symbols)? {
                Err(reason) => reason.into(),
                Ok(judge) => {
                    context.progress.stage(&format!("checking the candidate's {name}"));
                    assumptions.extend(judge.oracle.lockstep_assumption());
                    other_builds.check_fully(&judge, &symbols[..1], &paired, candidate_code)?
                }
            };
            is_changed |= check.is_changed;
            let named = |text: &String| {
                if replaced.len() == 1 { text.clone() } else { format!("{name}: {text}") }
            };
            assumptions.extend(check.assumptions.iter().map(named));
            kernels.push(CheckedKernel {
                name,
                assumptions: check.assumptions,
                judgement: check.judgement,
            });
        }
        let with = |verdict| {
            kernels
                .iter()
                .map(|kernel| &kernel.judgement)
                .find(|judgement| judgement.verdict == verdict)
        };
        if let Some(worst) = with(Verdict::Fail).or(with(Verdict::Inconclusive)) {
            return Ok(Checked {
                verdict: worst.verdict,
                reason: worst.reason.clone(),
                speedup: None,
                coverage: Vec::new(),
                assumptions,
                kernels,
            });
        }
        let [ours, theirs] =
            [&self.original, &self.candidate].map(|(project, _)| &project.build.sources);
        if let Some(reason) = new_fast_intrinsic(context, ours, &theirs.files) {
            return Ok(reason.into());
        }
        let mut runs = self.original.1.iter().zip(&self.candidate.1);
        if runs.any(|(original, candidate)| candidate.fails_unlike(original)) {
            return Ok(Reason::new(ReasonKind::Mismatch, "the kernels agree, but the candidate program fails where the original exits with 0").into());
        }
        match original.drift(&self.candidate.1) {
            Some(why) if !is_changed => return Ok(Reason::new(ReasonKind::Unsupported, why).into()),
            drift => assumptions.extend(drift),
        }
        let speedup =
            Speedup::total(kernels.iter().filter_map(|kernel| kernel.judgement.speedup.as_ref()));
        let lines = |kernel: &CheckedKernel| {
            kernel
                .judgement
                .coverage
                .iter()
                .map(|line| format!("{}: {line}", kernel.name))
                .collect::<Vec<_>>()
        };
        Ok(Checked {
            verdict: Verdict::Pass,
            reason: None,
            speedup,
            coverage: kernels.iter().flat_map(lines).collect(),
            assumptions,
            kernels,
        })
    }

    /// Packs the comparison for a GPU host.
    pub fn pack(&self, context: &Context<'_>, check: &GpuCheck, path: &Path) -> Result<(), Error> {
        let hosts = self.hosts();
        let paired = self.paired(&hosts).map_err(Error::Inconclusive)?;
        let mut judges = Vec::new();
        for symbols in self.replaced(context, &paired)? {
            judges.push(self.judge_of(context, &symbols)?.map_err(Error::Inconclusive)?);
        }
        Ok(check.pack(&judges, &paired, path)?)
    }

    fn hosts(&self) -> [ProjectHost<'_>; 2] {
        [&self.original.0, &self.candidate.0].map(ProjectHost::of)
    }

    fn paired<'a>(&'a self, hosts: &'a [ProjectHost<'_>; 2]) -> Result<PairedProgram<'a>, Reason> {
        let candidate = (&self.candidate.0.build, &hosts[1] as _);
        let original = (Some(&self.original.0.build), &self.original.1[..], &hosts[0] as _);
        PairedProgram::aligned(candidate, original, &self.candidate.1)
    }

    /// The inner error says why the original cannot be the reference.
    fn judge_of<'a>(
        &'a self,
        context: &'a Context<'a>,
        symbols: &[String],
    ) -> Result<Result<Judge<'a>, Reason>, Error> {
        let (project, recordings) = &self.original;
        let original = Original { context, project, recordings };
        let oracle = match symbols {
            [_] => original.oracle(symbols, true),
            _ => original.oracle_of_chain(&plain_names(symbols))?,
        };
        Ok(oracle.map(|oracle| Judge {
            oracle,
            compiler: &context.compiler,
            target: &context.target,
        }))
    }

    /// The original's kernels that are judged, each alone or with those that one replacement takes in.
    fn replaced(
        &self,
        context: &Context<'_>,
        paired: &PairedProgram<'_>,
    ) -> Result<Vec<Vec<String>>, Error> {
        let mut all: Vec<Vec<String>> = Vec::new();
        for [symbols, _] in paired.replacements() {
            if symbols.iter().any(|symbol| context.wants(symbol)) && !all.contains(&symbols) {
                all.push(symbols);
            }
        }
        if all.is_empty() {
            let kernel = context.kernel.as_deref().unwrap_or("a kernel");
            return Err(Error::Usage(format!("{kernel} is never launched")));
        }
        Ok(all)
    }

    /// Several launches of the candidate are run as one, so its host may do nothing between them.
    fn refusal_to_regroup(&self, paired: &PairedProgram<'_>) -> Option<Reason> {
        let files = &self.candidate.0.build.sources.files;
        let mut groups = paired.replacements().into_iter().filter(|[_, own]| own.len() > 1);
        let Refusal(why) =
            groups.find_map(|[_, own]| consecutive_launches(files, &plain_names(&own)).err())?;
        Some(Reason::new(
            ReasonKind::Unsupported,
            format!("the candidate's launches cannot be compared as one: {why}"),
        ))
    }
}

fn plain_names(symbols: &[String]) -> Vec<String> {
    symbols.iter().map(|symbol| KernelName::of(symbol).plain).collect()
}
