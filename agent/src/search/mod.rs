//! The loop: propose, judge, keep the best, and hand over a confirmed patch.

mod aims;
mod conversation;
mod finish;
mod limits;
mod requests;
mod session;
mod trial;
mod tuner;

use std::path::Path;

use warpsmith_bench::{Reason, ReasonKind};
use warpsmith_endpoint::Endpoint;
use warpsmith_error::Error;
use warpsmith_extractor::facts::KernelFacts;
use warpsmith_project::{
    Context, Original, Project, Rewrite, Selection, StaticFacts, typical_launch,
};
use warpsmith_prompts::Prompt;
use warpsmith_rewrite::Move;
use warpsmith_session::{
    Attempt, Author, Event, Journal, Lineage, Settings, Spending, Start, StoredSession, Summary,
    exchanges, require_unchanged,
};
use warpsmith_workload::Recording;

use conversation::Conversation;
pub use conversation::{Asking, Briefing};
use finish::Finish;
pub use limits::Limits;
use limits::Stop;
use session::{Log, Searched, Session};
use trial::Trials;

const NO_REWRITE: &str = "no built-in rewrite applies";
/// With nothing to judge, the original is still checked for faults of its own, if it is smaller.
const COSTLY_CASE_BYTES: usize = 32 << 20;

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
    pub asking: &'a Asking,
    pub limits: Limits<'a>,
    /// Empty allows every move.
    pub only: &'a [Move],
    pub all_kernels: bool,
    /// What the caller needs to start this search again. It is kept in the session folder.
    pub options: Option<&'a serde_json::Value>,
    /// Whether `out` holds an earlier run of it, whose replies are not to be asked for again.
    pub is_resumed: bool,
    /// Whether the summary gets its [`Evidence`](warpsmith_session::Evidence), which takes a few seconds.
    pub gathers_evidence: bool,
}

/// A new kernel, in the form of a model's fenced block.
pub(crate) struct Proposal {
    pub(crate) proposer: Author,
    pub(crate) title: String,
    pub(crate) code: String,
    pub(crate) assumptions: Vec<String>,
    pub(crate) lineage: Lineage,
}

impl<'s> Search<'s> {
    pub fn run(&self) -> Result<Summary, Error> {
        self.run_assuming(&[])
    }

    /// The same, with preconditions such as `m <= n`, beside those of a stored session.
    pub fn run_assuming(&self, conditions: &[String]) -> Result<Summary, Error> {
        let stored = if let Seeds::Stored(stored) = self.seeds { stored.assumed() } else { &[] };
        // Ctrl-C ends the program and the tools too, and that is not their failure.
        self.search(&[stored, conditions].concat())
            .map_err(|error| if self.is_interrupted() { Error::Interrupted } else { error })
    }

    /// What the model would be sent first, after any built-in rewrites.
    pub fn first_prompt(&self) -> Result<Prompt, Error> {
        let (context, scratch) =
            (self.context, tempfile::tempdir().map_err(warpsmith_workload::Error::from)?);
        let (project, recordings) = self.open(&[])?;
        let (selection, extracted) =
            (project.select(context, &recordings)?, self.extract(&project));
        let original = Original { context, project: &project, recordings: &recordings };
        let trials = Trials::new(original, &selection).map_err(Error::Inconclusive)?;
        let mut log = self.log(Journal::create(Some(scratch.path()), "", None)?)?;
        let mut seeded = self.seed(
            trials,
            self.first_proposals(original, &selection, extracted.as_ref()),
            &mut log,
            self.limits.candidates / 2,
        )?;
        let prompt =
            Conversation::new(&mut seeded.session, self.asking, self.only, seeded.features)
                .first_prompt()?;
        prompt.ok_or_else(|| {
            Error::Usage("even the shortest prompt passes `--context-tokens`".into())
        })
    }

    fn search(&self, conditions: &[String]) -> Result<Summary, Error> {
        let context = self.context;
        // A folder that is known already can be resumed from the first moment.
        let mut early = match self.out.filter(|_| self.file.exists()) {
            Some(folder) if self.is_resumed => Some(Journal::reopen(folder)?),
            Some(folder) if self.options.is_some() => {
                Some(Journal::create(Some(folder), "", self.options)?)
            }
            _ => None,
        };
        let (project, recordings) = self.open(conditions)?;
        let (selections, mut skipped) = if self.all_kernels {
            project.select_all(context, &recordings)?
        } else {
            (vec![project.select(context, &recordings)?], Vec::new())
        };
        let extracted = self.extract(&project);

        let original = Original { context, project: &project, recordings: &recordings };
        let (mut log, mut searched) = (None, Vec::new());
        for selection in &selections {
            let name = &selection.source.name;
            if let Some(halt) = self.limits.halt().filter(|_| log.is_some()) {
                skipped.push((name.clone(), halt.to_string()));
                continue;
            }
            let proposals = self.first_proposals(original, selection, extracted.as_ref());
            let has_work =
                !proposals.seeds.is_empty() || self.endpoint.is_some() || self.all_kernels;
            if !has_work && recorded_bytes(&recordings) > COSTLY_CASE_BYTES {
                log = Some(self.start(early.take(), &project, name, conditions)?);
                searched.push(Searched::untried(
                    selection,
                    NO_REWRITE.to_owned(),
                    proposals.declined,
                ));
                continue;
            }
            let trials = match Trials::new(original, selection) {
                Ok(trials) => trials,
                Err(reason) if self.all_kernels => {
                    skipped.push((name.clone(), reason.message));
                    continue;
                }
                Err(reason) => return Err(Error::Inconclusive(reason)),
            };
            let log = match &mut log {
                Some(log) => log,
                None => log.insert(self.start(early.take(), &project, name, conditions)?),
            };
            let share = self.limits.candidates / if self.endpoint.is_some() { 2 } else { 1 };
            let Seeded { mut session, features, mut stop_reason, declined } =
                self.seed(trials, proposals, log, share)?;
            if let Some(endpoint) = self.endpoint {
                stop_reason = Conversation::new(&mut session, self.asking, self.only, features)
                    .run(endpoint)?
                    .to_string();
            }
            searched.push(session.end(stop_reason, declined, self.all_kernels)?);
        }
        let Some(log) = log else {
            let reasons: Vec<String> =
                skipped.iter().map(|(name, why)| format!("{name}: {why}")).collect();
            return Err(Error::Inconclusive(Reason::new(
                ReasonKind::Unsupported,
                reasons.join("\n"),
            )));
        };
        Finish { original, log, searched, skipped, began: self.limits.began }
            .finish(self.gathers_evidence)
    }

    fn is_interrupted(&self) -> bool {
        self.limits.halt() == Some(Stop::Interrupted)
    }

    fn open(&self, conditions: &[String]) -> Result<(Project, Vec<Recording>), Error> {
        let mut project = Project::open(self.context, self.file, None)?;
        project.assume(self.context, conditions)?;
        project.check_buffer_names(self.context)?;
        if let Some(folder) = self.out.filter(|_| self.is_resumed) {
            require_unchanged(folder)?;
        }
        let recordings = project.record(self.context)?;
        if self.is_interrupted() {
            return Err(Error::Interrupted);
        }
        note_runs(self.context, &recordings);
        Ok((project, recordings))
    }

    fn extract(&self, project: &Project) -> Option<StaticFacts> {
        if matches!(self.seeds, Seeds::Stored(_)) {
            return None;
        }
        let note = |why: &String| {
            self.context.progress.note(&format!(
                "going on with the emulator's facts alone, and no built-in rewrites: {why}"
            ));
        };
        self.context.progress.stage("extracting loop and memory features");
        project.static_facts(self.context).inspect_err(note).ok()
    }

    fn log(&self, journal: Journal) -> Result<Log, Error> {
        let earlier = exchanges(&journal.folder)?.into_iter();
        let received = earlier
            .filter_map(|(number, (mut prompts, reply))| Some((number, (prompts.pop()?, reply))));
        Ok(Log {
            journal,
            attempts: Vec::new(),
            spent: Spending::default(),
            received: received.collect(),
            endpoint_failure: None,
            is_key_refused: false,
        })
    }

    fn start(
        &self,
        journal: Option<Journal>,
        project: &Project,
        kernel: &str,
        assume: &[String],
    ) -> Result<Log, Error> {
        let (context, stem) =
            (self.context, self.file.file_stem().unwrap_or_default().to_string_lossy());
        let name = if self.all_kernels { &stem } else { kernel };
        let journal = journal.map_or_else(|| Journal::create(self.out, name, self.options), Ok)?;
        journal.write(Event::Start(Box::new(Start {
            version: env!("CARGO_PKG_VERSION").to_owned(),
            file: project.build.sources.main.clone(),
            kernel: kernel.to_owned(),
            gpu: context.target.model.id.clone(),
            runs: context.runs.clone(),
            assume: assume.to_vec(),
            model: self.endpoint.map(|endpoint| endpoint.model().to_owned()),
            settings: Settings {
                folder: std::env::current_dir().unwrap_or_default(),
                flags: context.compiler.flags.clone(),
                budget: Some(context.budget),
                rules: context.rules.clone(),
                all_kernels: self.all_kernels,
                digests: project.digests(context),
            },
        })))?;
        self.log(journal)
    }

    fn first_proposals(
        &self,
        original: Original<'_>,
        Selection { symbols, source, .. }: &Selection,
        extracted: Option<&StaticFacts>,
    ) -> FirstProposals {
        let launch = typical_launch(&symbols[0], original.recordings);
        let facts = extracted.and_then(|extracted| extracted.facts(&symbols[0], launch.as_ref()));
        let (seeds, declined) = match (self.seeds, extracted.zip(facts.as_ref()).zip(launch)) {
            (Seeds::Builtin, Some(((extracted, facts), launch))) => {
                let files = &original.project.build.sources.files;
                let rewrites = extracted.rewrites(facts, &launch, self.only, Some((files, source)));
                let proposal = |Rewrite { title, code, assumptions }| Proposal {
                    proposer: Author::Builtin,
                    title,
                    code,
                    assumptions,
                    lineage: Lineage::default(),
                };
                (rewrites.found.into_iter().map(proposal).collect(), rewrites.declined)
            }
            (Seeds::Stored(stored), _) => {
                let proposal = |it: &Attempt| Proposal {
                    proposer: it.proposer,
                    title: it.title.clone(),
                    code: it.code.clone(),
                    assumptions: it.assumptions.clone(),
                    lineage: Lineage::default(),
                };
                (stored.leaders(&source.name).into_iter().map(proposal).collect(), Vec::new())
            }
            _ => Default::default(),
        };
        FirstProposals {
            seeds,
            declined,
            features: facts.as_ref().map(KernelFacts::prompt_text).unwrap_or_default(),
        }
    }

    /// Judges at most `share` first proposals.
    fn seed<'a, 'l>(
        &self,
        trials: Trials<'a>,
        FirstProposals { mut seeds, declined, features }: FirstProposals,
        log: &'l mut Log,
        share: usize,
    ) -> Result<Seeded<'a, 'l>, Error>
    where
        's: 'a,
    {
        let stop_reason = match (seeds.len(), self.seeds) {
            (_, Seeds::Stored(_)) => "the session's leading candidates were timed".to_owned(),
            (0, _) => NO_REWRITE.to_owned(),
            (count, _) if count > share => Stop::Candidates.to_string(),
            _ => "every built-in rewrite that applies was tried".to_owned(),
        };
        seeds.truncate(share);
        let mut session = Session::new(trials, log, self.limits);
        session.try_together(seeds, self.limits.variants)?;
        Ok(Seeded {
            session,
            features,
            stop_reason: self.limits.halt().map_or(stop_reason, |halt| halt.to_string()),
            declined,
        })
    }
}

struct FirstProposals {
    seeds: Vec<Proposal>,
    declined: Vec<String>,
    /// For prompts.
    features: String,
}

fn recorded_bytes(recordings: &[Recording]) -> usize {
    let samples = recordings.iter().flat_map(|recording| &recording.samples);
    samples.flat_map(|sample| &sample.buffers).map(|buffer| buffer.bytes.len()).sum()
}

struct Seeded<'a, 'l> {
    session: Session<'a, 'l>,
    features: String,
    stop_reason: String,
    declined: Vec<String>,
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
