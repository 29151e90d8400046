//! Gathers all that can be had about a file: it may not run, clang may refuse it, or it may be IR.

use std::fs;
use std::path::Path;

use warpsmith_bench::Build;
use warpsmith_error::Error;
use warpsmith_rewrite::{Files, KernelSource};
use warpsmith_workload::{self as workload, KernelName, Recording, Sources, is_from_a_library};

use super::device_facts::without_host_code;
use crate::context::Context;
use crate::project::Project;
use crate::spec_sources::Instantiations;
use crate::static_facts::StaticFacts;
use crate::unit_facts::Reading;

/// Enough to get a program to its launches; only their arguments are needed.
const CAPTURE_BUDGET: u64 = 30_000_000;

/// How much work to do.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Effort {
    /// The extractor alone.
    Static,
    /// nvcc too, but nothing runs.
    Compiled,
    Launched,
}

pub struct Subject {
    pub(super) extracted: Result<StaticFacts, String>,
    /// The first error in the code that the extractor did without.
    pub(super) host_code_error: Option<String>,
    pub(super) build: Option<Build>,
    pub(super) recordings: Vec<Recording>,
    /// The kernels that `--kernel` leaves, by nvcc's symbols if it ran.
    pub(super) symbols: Vec<String>,
}

impl Subject {
    pub fn load(context: &Context<'_>, file: &Path, effort: Effort) -> Result<Self, Error> {
        let is_ir =
            file.extension().is_some_and(|extension| extension == "ll" || extension == "bc");
        let mut subject = match effort {
            _ if is_ir => Self::of_ir(context, file, effort)?,
            Effort::Static => Self::without_running(context, file)?,
            _ => match Self::of_program(context, file, effort) {
                Err(
                    refusal @ (Error::Workload(workload::Error::Compile(_))
                    | Error::NeedsHeaders { .. }),
                ) if effort == Effort::Launched => Self::despite_nvcc(context, file, refusal)?,
                // Without its host code, a template may have no instantiation.
                Ok(subject) if effort == Effort::Launched && subject.lost_its_kernels() => {
                    Self::of_source_alone(context, file)
                        .ok()
                        .filter(|it| it.extracted.is_ok())
                        .unwrap_or(subject)
                }
                subject => subject?,
            },
        };
        if let Some(why) = &subject.host_code_error {
            context.progress.note(&format!("code that does not compile here was left out: {why}"));
        }
        subject.symbols = match (&subject.build, &subject.extracted) {
            (Some(build), _) => {
                build.module.kernels().iter().map(|kernel| kernel.symbol.clone()).collect()
            }
            (None, Ok(extracted)) => extracted.program.kernel_symbols(),
            (None, Err(why)) => return Err(Error::Usage(why.clone())),
        };
        context.require_kernel(subject.symbols.iter().map(String::as_str))?;
        subject.symbols.retain(|symbol| match context.kernel {
            Some(_) => context.wants(symbol),
            None => !is_from_a_library(symbol),
        });
        Ok(subject)
    }

    fn new(extracted: Result<StaticFacts, String>, build: Option<Build>) -> Self {
        Self {
            extracted,
            host_code_error: None,
            build,
            recordings: Vec::new(),
            symbols: Vec::new(),
        }
    }

    fn lost_its_kernels(&self) -> bool {
        self.host_code_error.is_some()
            && self.build.as_ref().is_some_and(|it| it.module.kernels().is_empty())
    }

    fn of_ir(context: &Context<'_>, file: &Path, effort: Effort) -> Result<Self, Error> {
        let ir = fs::read(file)
            .map_err(|cause| workload::Error::Read { path: file.to_owned(), cause })?;
        let extracted = StaticFacts::of_ir(file);
        let compiled = (effort != Effort::Static).then(|| {
            Build::new(
                Sources { main: file.to_owned(), files: Files::new() },
                context.compiler.ptx_from_nvvm(&ir)?,
            )
        });
        let build = match compiled.transpose() {
            Err(error) if effort == Effort::Compiled => return Err(error.into()),
            Err(error) if extracted.is_ok() => {
                context
                    .progress
                    .note(&format!("there is no PTX, and so no count of registers: {error}"));
                None
            }
            other => other.unwrap_or(None),
        };
        Ok(Self::new(extracted, build))
    }

    fn of_source_alone(context: &Context<'_>, file: &Path) -> Result<Self, Error> {
        let sources = Sources::of_main(file, context.compiler.flags.limits.source_mib)?;
        let plain = Self::extract(context, &sources.main, "", Files::new());
        let Ok(symbols) = plain.extracted.as_ref().map(|it| it.program.kernel_symbols()) else {
            return Ok(plain);
        };
        let guess = guessed_instantiations(&sources, &symbols).and_then(|(text, note)| {
            let guess = Self::extract(context, &sources.main, &text, Files::new());
            let gains = guess.extracted.as_ref().ok()?.program.kernel_symbols() != symbols;
            gains.then_some(guess).inspect(|_| context.progress.note(&note))
        });
        let subject = guess.unwrap_or(plain);
        match (&subject.host_code_error, &subject.extracted) {
            (Some(why), Ok(it)) if it.program.kernel_symbols().is_empty() => {
                Err(Error::Usage(format!("clang refused the file:\n{why}")))
            }
            _ => Ok(subject),
        }
    }

    /// nvcc is asked only for a program of several units, or if clang refuses the file, to tell
    /// whether that is the file's own fault.
    fn without_running(context: &Context<'_>, file: &Path) -> Result<Self, Error> {
        let alone = Self::of_source_alone(context, file);
        let compiler = &context.compiler;
        let mut linked = compiler.flags.linked.iter();
        let has_other_units = linked.any(|it| it.extension().is_some_and(|own| own == "cu"));
        let is_enough = !has_other_units && alone.as_ref().is_ok_and(|it| it.extracted.is_ok());
        let nvcc_accepts =
            || compiler.load(file).and_then(|sources| compiler.ptx(&sources)).is_ok();
        if is_enough || !nvcc_accepts() {
            return alone;
        }
        Self::of_program(context, file, Effort::Compiled)
    }

    /// nvcc's error stands unless clang can read the kernels.
    fn despite_nvcc(context: &Context<'_>, file: &Path, refusal: Error) -> Result<Self, Error> {
        let subject = Self::of_source_alone(context, file).ok();
        let subject = subject.filter(|it| it.extracted.is_ok() && it.host_code_error.is_some());
        let subject = subject.ok_or(refusal)?;
        context.progress.note("the facts are symbolic: nvcc cannot build the file");
        Ok(subject)
    }

    fn extract(context: &Context<'_>, file: &Path, instantiation: &str, edited: Files) -> Self {
        context.progress.stage("extracting loop and memory features");
        let extracted = StaticFacts::extract(context, file, instantiation, edited);
        if let Err(refusal) = &extracted
            && let Some((facts, why)) = without_host_code(context, file, instantiation, refusal)
        {
            return Self { host_code_error: Some(why), ..Self::new(Ok(facts), None) };
        }
        Self::new(extracted, None)
    }

    fn of_program(context: &Context<'_>, file: &Path, effort: Effort) -> Result<Self, Error> {
        let symbolic = |why: &dyn std::fmt::Display| {
            context.progress.note(&format!("the facts are symbolic: {why}"))
        };
        let has_spec = workload::Spec::path_for(file).exists();
        let opened = if effort == Effort::Launched || has_spec {
            Project::open(context, file, None)
        } else {
            Project::open_without_launches(context, file)
        };
        let mut project = match opened {
            Err(error @ (Error::NeedsSpec(_) | Error::CannotLink { .. })) => {
                symbolic(&error);
                Project::open_without_launches(context, file)?
            }
            other => other?,
        };
        let mut recordings = Vec::new();
        if effort == Effort::Launched {
            let budget = context.budget.min(CAPTURE_BUDGET);
            match project.run_briefly(context, &context.runs[0], budget, |it| context.wants(it)) {
                Err(Error::Workload(
                    error @ (workload::Error::Run(_) | workload::Error::Unsupported(_)),
                )) => symbolic(&error),
                other => recordings.push(other?),
            }
            project.note_early_end(context, &recordings);
        }
        let symbols: Vec<String> =
            project.build.module.kernels().iter().map(|kernel| kernel.symbol.clone()).collect();
        let sources = project.build.sources.clone();
        if let Some((text, note)) = guessed_instantiations(&sources, &symbols)
            .filter(|_| recordings.iter().all(|r| r.launches.is_empty()))
            && let Ok(ptx) =
                context.compiler.ptx(&project.compilable(context, &sources).with_appended(&text))
        {
            context.progress.note(&note);
            project.instantiations = Instantiations([(sources.main.clone(), text)].into());
            project.build = Build::new(sources, ptx)?;
        }
        context.progress.stage("extracting loop and memory features");
        let (extracted, left_out) = match project.facts_of_units(context, Reading::WholeFiles) {
            Ok((facts, left_out)) => (Ok(facts), left_out),
            Err(why) => (Err(why), None),
        };
        let host_code_error =
            left_out.or(project.device_only.map(|device_only| device_only.cause().to_owned()));
        Ok(Self { recordings, host_code_error, ..Self::new(extracted, Some(project.build)) })
    }
}

/// Code that instantiates the file's templates that nothing uses, and a note that says so.
fn guessed_instantiations(sources: &Sources, symbols: &[String]) -> Option<(String, String)> {
    let compiled: Vec<String> = symbols.iter().map(|symbol| KernelName::of(symbol).plain).collect();
    let mut unused = KernelSource::all(&sources.files);
    unused.retain(|kernel| {
        kernel.file == sources.main
            && !kernel.template_header.is_empty()
            && !compiled.contains(&kernel.name)
    });
    let names: Vec<String> = unused.iter().map(KernelSource::guessed_name).collect();
    let text = names
        .iter()
        .enumerate()
        .map(|(number, name)| format!("void* warpsmith_keep_{number} = (void*){name};\n"))
        .collect();
    (!names.is_empty()).then(|| {
        (
            text,
            format!(
                "nothing instantiates these templates, so their arguments are guesses: {}",
                names.join(", ")
            ),
        )
    })
}
