//! Jobs packed ahead of time with the emulator's answers, so that a GPU host needs no compiler to
//! test the worker and the emulator against its card.

use std::fs::File;
use std::io::{self, BufRead, BufReader, BufWriter, Write};
use std::path::Path;

use serde::{Deserialize, Serialize};

use warpsmith_workload::KernelName;

use super::code::header;
use super::job::{JobCase, Version};
use super::{Job, Purpose, Worker};
use crate::compare::Tolerance;
use crate::{CandidateBuild, Error, Judge, L2, Reason, ReasonKind};

/// Larger cases are left out, to keep a bundle small.
const MAX_CASE_BYTES: usize = 2 << 20;

/// What one packed job should give.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct GpuCheck {
    /// `None` for a pass.
    pub expected_failure: Option<ReasonKind>,
    /// Compare every buffer as `f32` values with this error, relative or absolute. It is for
    /// instructions that the PTX manual only bounds.
    pub approximate: Option<f64>,
    /// Leave out fresh values and other sizes.
    pub recorded_only: bool,
}

impl GpuCheck {
    /// Writes the cases of every judge to one file.
    pub fn pack(
        &self,
        judges: &[Judge<'_>],
        candidate: &dyn CandidateBuild,
        path: &Path,
    ) -> Result<(), Error> {
        let Some(first) = judges.first() else {
            return Err(Error::Worker("there is nothing to pack".into()));
        };
        // nvcc passes on inline assembly that the target lacks, and only ptxas refuses it.
        first.compiler.cubin(&first.oracle.original.build.ptx)?;
        let mut job = Job::new([first.oracle.original.build, candidate.build()]);
        job.purpose = Purpose::Survey;
        for judge in judges {
            let failed = |reason: Reason| Error::Worker(reason.to_string());
            let (oracle, mut pairs) =
                (&judge.oracle, judge.pair(candidate, crate::Depth::Full).map_err(failed)?);
            let seeds = oracle.seeds.iter().filter(|_| !self.recorded_only);
            let small: Vec<_> = seeds
                .filter_map(|seed| oracle.sound(seed, oracle.base(seed).recipe.as_ref()?))
                .collect();
            pairs.extend(
                small
                    .iter()
                    .filter_map(|made| Some((&made.case, made.case.plan_of(candidate).ok()??))),
            );
            for (case, plan) in pairs {
                let bytes: usize =
                    case.inputs.buffers.iter().map(|buffer| buffer.bytes.len()).sum();
                let is_wanted = case.is_recorded || !self.recorded_only;
                if is_wanted && case.reference.is_whole && bytes <= MAX_CASE_BYTES {
                    let is_timed =
                        case.is_recorded && job.cases.iter().all(|case| case.timing.is_none());
                    job.add((&oracle.original, case), [&plan], true).timing =
                        is_timed.then_some(L2::Flushed);
                }
            }
        }
        if job.cases.is_empty() {
            return Err(Error::Worker("every case is too large to pack".into()));
        }
        if let Some(error) = self.approximate {
            job.cases
                .iter_mut()
                .flat_map(|case| &mut case.yardstick.buffers)
                .for_each(|buffer| buffer.tolerance = Tolerance::approximate(error));
        }
        let write = || -> io::Result<()> {
            let mut file = BufWriter::new(File::create(path)?);
            writeln!(file, "{}", serde_json::to_string(self)?)?;
            job.write(&mut file, &[])?;
            file.flush()
        };
        write().map_err(|error| Error::Worker(format!("cannot write {}: {error}", path.display())))
    }

    /// Runs a packed job. Gives whether it came out as expected, and what happened.
    pub fn run(path: &Path, worker: &Worker) -> Result<(bool, String), Error> {
        let read = || -> io::Result<(Self, Job<'static>)> {
            let (mut file, mut line) = (BufReader::new(File::open(path)?), String::new());
            file.read_line(&mut line)?;
            Ok((serde_json::from_str(&line)?, Job::read(&mut file, &[])?))
        };
        let (check, job) = read()
            .map_err(|error| Error::Worker(format!("cannot read {}: {error}", path.display())))?;
        let target = |ptx: &String| header(ptx, ".target")?.strip_prefix("sm_")?.parse().ok();
        let needed: u32 = job.ptx.iter().filter_map(target).max().unwrap_or(0);
        if needed > worker.device()?.arch {
            return Ok((true, format!("skipped, since it needs sm_{needed}")));
        }
        let results = worker.run(&job)?;
        let failures: Vec<_> = results
            .iter()
            .zip(&job.cases)
            .filter_map(|(result, case)| Some((result.as_ref().err()?, case)))
            .collect();
        let Some(((version, reason), _)) = failures.first() else {
            let agreed = format!("{} cases agree with the emulator", results.len());
            return Ok((check.expected_failure.is_none(), agreed));
        };
        let is_expected = *version == 1 && Some(reason.kind) == check.expected_failure;
        let describe = |((_, reason), case): &(&(Version, Reason), &JobCase)| {
            format!(
                "{reason} ({}, {})",
                KernelName::of(&case.plans[0].first().symbol).plain,
                case.label
            )
        };
        let shown = failures.iter().take(if is_expected { 1 } else { usize::MAX });
        Ok((is_expected, shown.map(describe).collect::<Vec<_>>().join("\n")))
    }
}
