//! Loads the program, starts the session, and gives each kernel's loop its proposers.

use std::path::{Path, PathBuf};

use warpsmith_bench::{Reason, ReasonKind};
use warpsmith_endpoint::Endpoint;
use warpsmith_error::Error;
use warpsmith_extractor::facts::KernelFacts;
use warpsmith_project::{
    Context, HostCode, Original, Project, Rewrite, Rewrites, Selection, StaticFacts, typical_launch,
};
use warpsmith_prompts::Prompt;
use warpsmith_rewrite::Move;
use warpsmith_session::{
    Event, Journal, Settings, Start, StoredSession, Summary, require_unchanged,
};
use warpsmith_workload::Recording;

use super::finish::finish;
use super::kernel_search::{KernelSearch, Searched};
use super::log::Log;
use crate::judge::Judge;
use crate::limits::{Limits, Stop};
use crate::memory::Memory;
use crate::proposers::{Account, Asking, Builtin, Model, Prompter, Proposer, Stored};
use crate::recipes::Recipes;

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

/// More options of a [`Search`].
#[derive(Debug, Clone, Default)]
#[non_exhaustive]
pub struct Extras {
    /// Preconditions such as `m <= n`, beside those of a stored session.
    pub assume: Vec<String>,
    /// The folder that keeps what worked.
    pub memory: Option<PathBuf>,
    /// Whether a model works without recipes, so that what it does alone can be measured.
    pub withholds_recipes: bool,
}

impl<'s> Search<'s> {
    pub fn run(&self) -> Result<Summary, Error> {
        self.run_assuming(&[])
    }

    /// The same, with preconditions such as `m <= n`, beside those of a stored session.
    pub fn run_assuming(&self, conditions: &[String]) -> Result<Summary, Error> {
        self.run_with(&Extras { assume: conditions.to_vec(), ..Extras::default() })
    }

    #[doc(hidden)]
    pub fn run_with(&self, extras: &Extras) -> Result<Summary, Error> {
        let stored = if let Seeds::Stored(stored) = self.seeds { stored.assumed() } else { &[] };
        let extras = Extras { assume: [stored, &extras.assume].concat(), ..extras.clone() };
        let mut started = None;
        self.search(&extras, &mut started).map_err(|error| {
            // Ctrl-C ends the program and the tools too, and that is not their failure.
            if self.is_interrupted() {
                return Error::Interrupted;
            }
            if let Some(journal) = started {
                // The error itself matters more than a failure to record it.
                let _ = journal.write(Event::Failed { error: error.to_string() });
            }
            error
        })
    }

    /// What the model would be sent first, after any built-in rewrites.
    pub fn first_prompt(&self) -> Result<Prompt, Error> {
        self.first_prompt_with(&Extras::default())
    }

    #[doc(hidden)]
    pub fn first_prompt_with(&self, extras: &Extras) -> Result<Prompt, Error> {
        let (context, scratch) =
            (self.context, tempfile::tempdir().map_err(warpsmith_workload::Error::from)?);
        let (project, recordings) = self.open(&extras.assume)?;
        let (selection, extracted) =
            (project.select(context, &recordings)?, self.extract(&project));
        let original = Original { context, project: &project, recordings: &recordings };
        let judge = Judge::new(original, &selection).map_err(Error::Inconclusive)?;
        let (rewrites, features) = self.study(original, &selection, extracted.as_ref(), true);
        let recipes = Recipes::new(
            original,
            &selection,
            self.only,
            Some(rewrites.found.clone()),
            self.has_builtin(),
        );
        let journal = Journal::create(Some(scratch.path()), "", None)?;
        let mut log = Log::new(journal, self.limits.began, context.progress);
        let mut search = KernelSearch::new(judge, recipes, self.limits, &mut log);
        search.run(&mut *self.first_proposer(
            &selection,
            rewrites.found,
            self.limits.candidates / 2,
        ))?;
        let prompter = self.prompter(&search.judge, features, extras);
        let prompt = prompter.first_prompt(&search.so_far())?;
        prompt.ok_or_else(|| {
            Error::Usage("even the shortest prompt passes `--context-tokens`".into())
        })
    }

    /// `started` gets the journal once a candidate may be tried.
    fn search(&self, extras: &Extras, started: &mut Option<Journal>) -> Result<Summary, Error> {
        let (context, conditions) = (self.context, &extras.assume);
        let offers_recipes = self.endpoint.is_some() && !extras.withholds_recipes;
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
        let mut session = None;
        let mut searched: Vec<Searched<'_>> = Vec::new();
        for selection in &selections {
            let name = &selection.source.name;
            if let Some(halt) = self.limits.halt().filter(|_| session.is_some()) {
                skipped.push((name.clone(), halt.to_string()));
                continue;
            }
            if let Some(best) = searched
                .iter()
                .filter_map(Searched::best)
                .find(|it| !it.is_unsure() && it.replaced.len() > 1 && it.replaced.contains(name))
            {
                skipped.push((name.clone(), format!("candidate {} replaces it too", best.number)));
                continue;
            }
            let (rewrites, features) =
                self.study(original, selection, extracted.as_ref(), offers_recipes);
            if !self.has_work(selection, &rewrites)
                && recorded_bytes(&recordings) > COSTLY_CASE_BYTES
            {
                session = Some(self.start(early.take(), &project, name, conditions)?);
                searched.push(Searched::untried(
                    selection,
                    Builtin::NONE_APPLIES,
                    rewrites.declined,
                ));
                continue;
            }
            // A model must not be paid for a kernel that turns out to be no reference.
            let new_judge = if self.endpoint.is_some() { Judge::new } else { Judge::lazy };
            let judge = match new_judge(original, selection) {
                Ok(judge) => judge,
                Err(reason) if self.all_kernels => {
                    skipped.push((name.clone(), reason.message));
                    continue;
                }
                Err(reason) => return Err(Error::Inconclusive(reason)),
            };
            let (log, account) = match &mut session {
                Some(session) => session,
                None => session.insert(self.start(early.take(), &project, name, conditions)?),
            };
            *started = Some(log.journal.clone());

            let has_recipes = offers_recipes || self.has_builtin();
            let offered = has_recipes.then(|| rewrites.found.clone());
            let recipes = Recipes::new(original, selection, self.only, offered, self.has_builtin());
            let mut search = KernelSearch::new(judge, recipes, self.limits, log);
            let share = self.limits.candidates / if self.endpoint.is_some() { 2 } else { 1 };
            let mut stop =
                search.run(&mut *self.first_proposer(selection, rewrites.found, share))?;
            if let Some(endpoint) = self.endpoint {
                let prompter = self.prompter(&search.judge, features, extras);
                stop = search.run(&mut Model::new(endpoint, account, prompter))?;
            }
            searched.push(search.end(stop, rewrites.declined, self.all_kernels)?);
        }
        let Some((log, account)) = session else {
            let reasons: Vec<String> =
                skipped.iter().map(|(name, why)| format!("{name}: {why}")).collect();
            return Err(Error::Inconclusive(Reason::new(
                ReasonKind::Unsupported,
                reasons.join("\n"),
            )));
        };
        let is_picked = matches!(self.seeds, Seeds::Stored(_));
        let summary =
            finish(original, searched, &skipped, log, &account, self.gathers_evidence, is_picked)?;
        if let Some(folder) = &extras.memory
            && let Err(error) = Memory(folder).keep(&selections, &summary)
        {
            context
                .progress
                .note(&format!("cannot keep what worked in {}: {error}", folder.display()));
        }
        Ok(summary)
    }

    fn prompter<'a>(
        &'a self,
        judge: &Judge<'a>,
        features: String,
        extras: &Extras,
    ) -> Prompter<'a> {
        let lessons = extras.memory.as_ref().map(|folder| Memory(folder).lessons(judge.selection));
        Prompter::new(judge, self.asking, self.only, features, lessons.unwrap_or_default())
    }

    /// The built-in rewrites of a kernel, and its facts in words for a model.
    fn study(
        &self,
        original: Original<'_>,
        selection: &Selection,
        extracted: Option<&StaticFacts>,
        offers_recipes: bool,
    ) -> (Rewrites, String) {
        let symbols = &selection.symbols;
        let launch = typical_launch(&symbols[0], original.recordings);
        let extracted = extracted.map(|all| all.of_kernel(&symbols[0]));
        let facts = extracted.and_then(|extracted| extracted.facts(&symbols[0], launch.as_ref()));
        let is_wanted = offers_recipes || self.has_builtin();
        let rewrites = match (is_wanted, extracted, &facts, &launch) {
            (true, Some(extracted), Some(facts), Some(launch)) => {
                let host_code = HostCode {
                    files: &original.project.build.sources.files,
                    kernel: &selection.source,
                    symbol: &symbols[0],
                    recordings: original.recordings,
                    takes_plans: original.project.takes_plans(),
                };
                extracted.rewrites(facts, launch, self.only, Some(host_code))
            }
            _ => Rewrites::default(),
        };
        (rewrites, facts.as_ref().map(KernelFacts::prompt_text).unwrap_or_default())
    }

    fn has_work(&self, selection: &Selection, rewrites: &Rewrites) -> bool {
        let has_seeds = match self.seeds {
            Seeds::Stored(stored) => !stored.leaders(&selection.source.name).is_empty(),
            Seeds::Builtin | Seeds::Nothing => !rewrites.found.is_empty(),
        };
        has_seeds || self.endpoint.is_some() || self.all_kernels
    }

    /// It gives at most `most` candidates.
    fn first_proposer(
        &self,
        selection: &Selection,
        rewrites: Vec<Rewrite>,
        most: usize,
    ) -> Box<dyn Proposer + 's> {
        match self.seeds {
            Seeds::Stored(stored) => {
                Box::new(Stored::new(stored.leaders(&selection.source.name), most))
            }
            Seeds::Builtin => Box::new(Builtin::new(rewrites, most)),
            Seeds::Nothing => Box::new(Builtin::new(Vec::new(), most)),
        }
    }

    fn has_builtin(&self) -> bool {
        matches!(self.seeds, Seeds::Builtin)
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
        let recordings = project.record_briefly(self.context)?;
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

    fn start(
        &self,
        journal: Option<Journal>,
        project: &Project,
        kernel: &str,
        assume: &[String],
    ) -> Result<(Log<'s>, Account), Error> {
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
        let account = Account::open(&journal)?;
        Ok((Log::new(journal, self.limits.began, context.progress), account))
    }
}

fn recorded_bytes(recordings: &[Recording]) -> usize {
    let samples = recordings.iter().flat_map(|recording| &recording.samples);
    samples.flat_map(|sample| &sample.buffers).map(|buffer| buffer.bytes.len()).sum()
}

fn note_runs(context: &Context<'_>, recordings: &[Recording]) {
    for Recording { skipped, refused, exit, .. } in recordings {
        if *refused > 0 {
            context.progress.note(&format!("CUDA refuses the grid or block of {refused} launches of the original; `warpsmith trace` shows them"));
        }
        if *skipped > 0 {
            context.progress.note(&format!("{skipped} launches or library calls were logged but not run, so later buffers count as synthetic"));
        } else if let Some(status) = exit.filter(|&status| status != 0) {
            context.progress.note(&format!("the original program exits with status {status}; `warpsmith trace` shows its output"));
        }
    }
}
