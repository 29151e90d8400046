//! The loop: propose, judge, keep the best, and hand over a confirmed patch.

mod handover;
mod rerun;
mod session;
mod trial;
mod tuner;

use std::path::Path;

use warpsmith_rewrite::Move;
use warpsmith_workload::Recording;

use crate::journal::{Event, Journal, Proposer, Settings, Summary};
use crate::static_facts::{StaticFacts, typical_launch};
use crate::{Context, Endpoint, Error, Project, Selection, StoredSession};
use handover::Handover;
use session::{Log, Searched, Session};
use trial::Trials;

#[derive(Debug, Clone, Copy)]
pub struct Limits {
    /// Proposals judged for each kernel; tuning variants are not counted.
    pub candidates: usize,
    /// Variants compiled for a kernel's built-in rewrites together; a reply gets half as many.
    pub variants: usize,
    /// Replies in a row that bring no gain.
    pub patience: usize,
}

/// Where the first proposals come from.
#[derive(Clone, Copy)]
pub enum Seeds<'a> {
    Nothing,
    Builtin,
    Stored(&'a StoredSession),
}

pub struct Search<'a> {
    pub context: &'a Context<'a>,
    pub file: &'a Path,
    pub out: Option<&'a Path>,
    pub seeds: Seeds<'a>,
    pub endpoint: Option<&'a Endpoint>,
    pub limits: Limits,
    /// Empty allows every move.
    pub only: &'a [Move],
    pub all_kernels: bool,
}

/// A new kernel, in the form of a model's fenced block.
pub(crate) struct Proposal {
    pub(crate) proposer: Proposer,
    pub(crate) title: String,
    pub(crate) code: String,
    pub(crate) assumptions: Vec<String>,
}

/// The user's program, built and run.
#[derive(Clone, Copy)]
struct Original<'a> {
    context: &'a Context<'a>,
    project: &'a Project,
    recordings: &'a [Recording],
}

impl Search<'_> {
    pub fn run(&self) -> Result<Summary, Error> {
        let context = self.context;
        let project = Project::open(context, self.file, None)?;
        project.check_buffer_names(context)?;
        let recordings = project.record(context)?;
        note_runs(context, &recordings);
        let (selections, mut skipped) = if self.all_kernels {
            project.select_all(context, &recordings)?
        } else {
            (vec![project.select(context, &recordings)?], Vec::new())
        };
        let extracted = match self.seeds {
            Seeds::Stored(_) => None,
            _ => project
                .static_facts(context)
                .inspect_err(|why| {
                    context.progress.note(&format!(
                        "going on with the emulator's facts alone, and no built-in rewrites: {why}"
                    ));
                })
                .ok(),
        };

        let original = Original { context, project: &project, recordings: &recordings };
        let (mut log, mut searched) = (None, Vec::new());
        for selection in &selections {
            match Trials::new(original, selection) {
                Ok(trials) => {
                    let log = match &mut log {
                        Some(log) => log,
                        None => log.insert(self.start(&project, &selection.source.name)?),
                    };
                    searched.push(self.search(trials, extracted.as_ref(), log)?);
                }
                Err(reason) if self.all_kernels => {
                    skipped.push((selection.source.name.clone(), reason.message))
                }
                Err(reason) => return Err(Error::Inconclusive(reason)),
            }
        }
        let Some(log) = log else {
            let reasons: Vec<String> =
                skipped.iter().map(|(name, why)| format!("{name}: {why}")).collect();
            return Err(Error::inconclusive(reasons.join("\n")));
        };
        Handover { original, log, searched, skipped }.finish()
    }

    fn start(&self, project: &Project, kernel: &str) -> Result<Log, Error> {
        let (context, stem) =
            (self.context, self.file.file_stem().unwrap_or_default().to_string_lossy());
        let mut journal = Journal::create(self.out, if self.all_kernels { &stem } else { kernel })?;
        journal.write(&Event::Start {
            version: env!("CARGO_PKG_VERSION"),
            file: &project.build.sources.main,
            kernel,
            gpu: &context.target.model.id,
            runs: &context.runs,
            model: self.endpoint.map(Endpoint::model),
            settings: &Settings {
                folder: std::env::current_dir().unwrap_or_default(),
                include_dirs: context.compiler.flags.include_dirs.clone(),
                defines: context.compiler.flags.defines.clone(),
                budget: Some(context.budget),
                rules: context.rules.clone(),
                all_kernels: self.all_kernels,
            },
        })?;
        Ok(Log { journal, attempts: Vec::new() })
    }

    fn search<'a>(
        &self,
        trials: Trials<'a>,
        extracted: Option<&StaticFacts>,
        log: &mut Log,
    ) -> Result<Searched<'a>, Error> {
        let Selection { symbols, source, .. } = trials.selection;
        let launch = typical_launch(&symbols[0], trials.original.recordings);
        let facts = extracted.and_then(|extracted| extracted.facts(&symbols[0], launch.as_ref()));
        let (mut seeds, declined) = match (self.seeds, extracted.zip(facts.as_ref()).zip(launch)) {
            (Seeds::Builtin, Some(((extracted, facts), launch))) => {
                extracted.rewrites(facts, &launch, self.only)
            }
            (Seeds::Stored(stored), _) => (stored.leaders(&source.name), Vec::new()),
            _ => Default::default(),
        };
        let share = self.limits.candidates / if self.endpoint.is_some() { 2 } else { 1 };
        let mut stop_reason = match (seeds.len(), self.seeds) {
            (_, Seeds::Stored(_)) => "the session's leading candidates were timed",
            (0, _) => "no built-in rewrite applies",
            (count, _) if count > share => "the limit on candidates was reached",
            _ => "every built-in rewrite that applies was tried",
        }
        .to_owned();
        seeds.truncate(share);
        let mut session = Session::new(trials, log, self.limits);
        session.try_together(seeds, self.limits.variants)?;
        if let Some(endpoint) = self.endpoint {
            let features = facts.map(|facts| facts.prompt_text()).unwrap_or_default();
            stop_reason = session.converse(endpoint, features, self.only)?;
        }
        session.end(stop_reason, declined, self.all_kernels)
    }
}

fn note_runs(context: &Context<'_>, recordings: &[Recording]) {
    for Recording { launches, skipped, refused, exit, .. } in recordings {
        if *refused > 0 {
            context.progress.note(&format!("CUDA refuses the grid or block of {refused} launches of the original; `warpsmith trace` shows them"));
        }
        if *skipped > 0 {
            context.progress.note(&format!("{skipped} of {} launches were logged but not run, so later buffers count as synthetic", launches.len()));
        } else if let Some(status) = exit.filter(|&status| status != 0) {
            context.progress.note(&format!("the original program exits with status {status}; `warpsmith trace` shows its output"));
        }
    }
}
