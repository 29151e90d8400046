//! Judges the candidate against the original in one other build, or on one made-up launch.

use warpsmith_bench::{CandidateBuild, Depth, Judge, PairedProgram, Reason, ReasonKind, Target};
use warpsmith_error::Error;
use warpsmith_session::Attempt;
use warpsmith_workload::{Compiler, Flags, ProgramOutput, Recording};

use super::subject::CandidateCode;
use crate::candidate::CompiledCandidate;
use crate::context::{Context, Progress};
use crate::host::ProjectHost;
use crate::original::Original;
use crate::selection::Selection;

/// In warp instructions. These builds only add to a check, so none may take as long as that did.
const MOST_BUDGET: u64 = 50_000_000;

pub(super) struct OtherBuild<'a> {
    /// Such as "with N = 341".
    pub(super) label: String,
    pub(super) original: Original<'a>,
    pub(super) symbols: Vec<String>,
    pub(super) chain: &'a [String],
    /// For another instantiation, the sizes whose ranges the first one's check states.
    pub(super) stated_sizes: Option<&'a [String]>,
    pub(super) candidate_code: CandidateCode<'a>,
    pub(super) difference: Difference,
}

/// What follows if the two kernels differ.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Difference {
    Fails,
    /// The original's grid may fall short here, and a candidate with a grid of its own then does more.
    FailsInSameGrid,
    /// The program never runs like this, as far as is known.
    IsAssumedAway,
}

pub(super) enum Outcome {
    /// With the assumptions that rule out where they do not.
    Agrees(Vec<String>),
    Fails(Reason),
    /// With how they do.
    Differs(String),
    DoesNotCompile,
    /// The original is no reference here, or the emulator cannot tell.
    Unknown,
}

impl OtherBuild<'_> {
    /// `known_faults` are those that the original has in the recorded run too.
    pub(super) fn judge(&self, known_faults: &[Reason]) -> Result<Outcome, Error> {
        let Original { context, project, recordings } = self.original;
        let is_program = matches!(self.candidate_code, CandidateCode::Program(..));
        let (oracle, compiled) = rayon::join(
            || match self.chain {
                [] => Ok(self.original.oracle(&self.symbols, is_program)),
                kernels => self.original.oracle_of_chain(kernels),
            },
            || self.compile_proposal(),
        );
        let is_known = |fault: &Reason| {
            known_faults.iter().any(|known| (known.kind, known.line) == (fault.kind, fault.line))
        };
        let Some(oracle) = oracle?.ok().filter(|it| it.original_faults().iter().all(is_known))
        else {
            return Ok(Outcome::Unknown);
        };
        let judge = Judge { oracle, compiler: &context.compiler, target: &context.target };
        match (self.candidate_code, compiled?) {
            (CandidateCode::Proposal(_), None) => Ok(Outcome::DoesNotCompile),
            (CandidateCode::Proposal(_), Some(compiled)) => {
                let has_same_grid =
                    compiled.candidate.plan.steps.iter().all(|it| it.grid.is_empty());
                self.outcome(&judge, &compiled, has_same_grid)
            }
            (CandidateCode::Program(candidate, runs), _) => {
                let hosts = [project, candidate].map(ProjectHost::of);
                let paired = PairedProgram::aligned(
                    (&candidate.build, &hosts[1]),
                    (Some(&project.build), recordings, &hosts[0]),
                    runs,
                );
                match paired {
                    Ok(paired) => self.outcome(&judge, &paired, grids(recordings).eq(grids(runs))),
                    Err(reason) => Ok(self.against(reason, false)),
                }
            }
        }
    }

    fn compile_proposal(&self) -> Result<Option<CompiledCandidate>, Error> {
        let project = self.original.project;
        let (CandidateCode::Proposal(code), Ok(source)) =
            (self.candidate_code, project.source_of(&self.symbols[0]))
        else {
            return Ok(None);
        };
        // The recorded run has settled which sites may be edited.
        let symbols = self.symbols.clone();
        let selection = Selection { source, symbols, estimate: None, sites_run: usize::MAX };
        Ok(CompiledCandidate::compile(self.original, &selection, code)?.ok())
    }

    fn outcome(
        &self,
        judge: &Judge<'_>,
        compiled: &dyn CandidateBuild,
        has_same_grid: bool,
    ) -> Result<Outcome, Error> {
        let examined = judge.examine(compiled, Depth::Full)?;
        Ok(match examined.judgement.reason.or(examined.lack_of_whole_launch) {
            None => {
                // A template's argument of type `T` is a size only where `T` is an integer.
                let ranges = examined.size_ranges.into_iter();
                let own = ranges
                    .filter(|(name, _)| self.stated_sizes.is_some_and(|it| !it.contains(name)));
                let own = Vec::from_iter(own.map(|(_, range)| range)).join("; ");
                let mut limits = examined.differences;
                limits.extend((!own.is_empty()).then(|| {
                    format!("{}, the arguments are within what was checked: {own}", self.label)
                }));
                Outcome::Agrees(limits)
            }
            Some(reason) => self.against(reason, has_same_grid),
        })
    }

    /// What it means that the candidate does not pass, for this `reason`.
    pub(super) fn against(&self, reason: Reason, has_same_grid: bool) -> Outcome {
        tracing::debug!(build = self.label, %reason, "the candidate does not pass");
        match self.difference {
            _ if reason.kind == ReasonKind::Unsupported => Outcome::Unknown,
            Difference::IsAssumedAway => Outcome::Differs(reason.message),
            Difference::FailsInSameGrid if !has_same_grid => Outcome::Differs(reason.message),
            Difference::Fails | Difference::FailsInSameGrid => {
                let message = format!("{} ({})", reason.message, self.label);
                Outcome::Fails(Reason { message, ..reason })
            }
        }
    }
}

fn grids(recordings: &[Recording]) -> impl Iterator<Item = [u32; 3]> {
    recordings.iter().flat_map(|it| &it.launches).map(|record| record.launch.grid)
}

/// `context` for another build: with its `flags`, on the emulator alone, and with nothing to tell the user.
pub(super) fn aside(context: &Context<'_>, flags: Flags) -> Result<Context<'static>, Error> {
    Ok(Context {
        compiler: Compiler::new(context.compiler.toolchain.clone(), context.compiler.arch, flags)?,
        target: Target { model: context.target.model.clone(), gpu: None },
        runs: context.runs.clone(),
        kernel: None,
        budget: context.budget.min(MOST_BUDGET),
        rules: context.rules.clone(),
        program_time_limit: context.program_time_limit,
        program_output: ProgramOutput::Hidden,
        progress: &Silent,
    })
}

struct Silent;

impl Progress for Silent {
    fn stage(&self, _: &str) {}
    fn note(&self, _: &str) {}
    fn attempt(&self, _: &Attempt) {}
}
