//! `warpsmith analyze`

use std::path::Path;

use anyhow::{Result, anyhow, bail};
use serde::Serialize;
use serde_json::json;
use warpsmith_agent::{Context, Error, Progress, Project, StaticFacts};
use warpsmith_bench::{Build, Estimate, kernel_costs};
use warpsmith_extractor::facts::KernelFacts;
use warpsmith_workload::{self as workload, KernelName, Recording};

use super::context;
use crate::Status;
use crate::args::{Analyze, Emit};
use crate::terminal::{Terminal, plain};

/// Enough to get a program to its launches; only their arguments are needed.
const DEFAULT_BUDGET: u64 = 30_000_000;

#[derive(Serialize)]
struct Analysis {
    /// Why there are no static facts.
    static_facts_error: Option<String>,
    kernels: Vec<AnalyzedKernel>,
}

#[derive(Serialize)]
struct AnalyzedKernel {
    #[serde(flatten)]
    facts: KernelFacts,
    /// The emulator's facts about the costliest launch.
    estimate: Option<Estimate>,
}

pub(crate) fn run(args: &Analyze, terminal: &Terminal) -> Result<Status> {
    let context = context(&args.shared, terminal)?;
    let (project, recordings) = load(&context, args)?;
    project.check_kernel_name(&context)?;
    let build = &project.build;
    let symbols: Vec<&str> = build
        .module
        .kernels()
        .iter()
        .map(|kernel| &*kernel.symbol)
        .filter(|symbol| context.wants(symbol))
        .collect();
    if symbols.is_empty() {
        bail!(
            "{} compiles to no kernel; a template needs a launch, or a spec that gives its arguments",
            args.file.display()
        );
    }
    if args.emit == Some(Emit::Ptx) {
        return emit(
            terminal,
            symbols.iter().filter_map(|symbol| entry_text(&build.ptx, symbol)).collect(),
        );
    }
    let extracted = project.static_facts(&context);
    if args.emit == Some(Emit::Llvm) {
        let extracted = extracted.map_err(|why| anyhow!(why))?;
        return emit(
            terminal,
            symbols.iter().filter_map(|symbol| extracted.llvm_text(symbol)).collect(),
        );
    }
    if let Err(why) = &extracted {
        terminal.note(&format!("only the emulator's facts follow: {why}"));
    }

    let costs = recordings.first().map(|first| {
        kernel_costs(build, &context.compiler, first, &context.target.model, context.budget)
    });
    let costs = costs.transpose()?.unwrap_or_default();
    let analyzed = |symbol: &&str| AnalyzedKernel {
        facts: facts_of(&project, extracted.as_ref().ok(), symbol, &recordings),
        estimate: costs.iter().find(|cost| cost.0 == *symbol).and_then(|cost| cost.2.clone()),
    };
    let mut kernels: Vec<AnalyzedKernel> = symbols.iter().map(analyzed).collect();
    kernels.sort_by_key(|kernel| (kernel.facts.file.clone(), kernel.facts.line));
    let analysis = Analysis { kernels, static_facts_error: extracted.err() };
    let describe = |kernel| describe(kernel, build, &context.target.model.id);
    terminal.answer(&analysis, || {
        plain(&analysis.kernels.iter().map(describe).collect::<Vec<_>>().join("\n"))
    });
    Ok(Status::Done)
}

/// The file and its launches. A file that cannot be run has none, and its facts stay symbolic.
fn load(context: &Context<'_>, args: &Analyze) -> Result<(Project, Vec<Recording>)> {
    let without_launches = |why: &dyn std::fmt::Display| {
        context.progress.note(&format!("the facts are symbolic: {why}"))
    };
    if args.emit.is_some() && !workload::Spec::path_for(&args.file).exists() {
        return Ok((Project::open_without_launches(context, &args.file)?, Vec::new()));
    }
    let project = match Project::open(context, &args.file, None) {
        Err(error @ (Error::NeedsSpec(_) | Error::CannotLink { .. })) => {
            without_launches(&error);
            return Ok((Project::open_without_launches(context, &args.file)?, Vec::new()));
        }
        other => other?,
    };
    let budget = if args.shared.budget.is_some() { context.budget } else { DEFAULT_BUDGET };
    match project.run(
        context,
        &context.runs[0],
        &mut warpsmith_bench::BudgetedExecutor::new(budget),
    ) {
        Err(Error::Workload(
            error @ (workload::Error::Run(_) | workload::Error::Unsupported(_)),
        )) => {
            without_launches(&error);
            Ok((project, Vec::new()))
        }
        other => Ok((project, vec![other?])),
    }
}

fn facts_of(
    project: &Project,
    extracted: Option<&StaticFacts>,
    symbol: &str,
    recordings: &[Recording],
) -> KernelFacts {
    extracted.and_then(|extracted| extracted.facts(symbol, recordings)).unwrap_or_else(|| {
        let (file, line) = project.source_of(symbol).map_or_else(
            |_| Default::default(),
            |source| (source.file.display().to_string(), source.first_line),
        );
        KernelFacts {
            name: KernelName::of(symbol).plain,
            symbol: symbol.to_owned(),
            file,
            line,
            ..KernelFacts::default()
        }
    })
}

fn describe(kernel: &AnalyzedKernel, build: &Build, gpu: &str) -> String {
    let source = build.sources.text(Path::new(&kernel.facts.file)).unwrap_or_default();
    let mut text = kernel.facts.annotate(&source);
    if let Some(estimate) = &kernel.estimate {
        text += &format!(
            "\nlaunch: grid {:?}, block {:?}, for {gpu}\n  {estimate}\n",
            estimate.grid, estimate.block
        );
    }
    text
}

fn emit(terminal: &Terminal, kernels: Vec<String>) -> Result<Status> {
    let code = kernels.join("\n");
    terminal.answer(&json!({"code": code}), || code.clone());
    Ok(Status::Done)
}

/// One kernel of nvcc's PTX, in which only a function's last brace starts a line.
fn entry_text(ptx: &str, symbol: &str) -> Option<String> {
    let name = ptx.find(&format!(".entry {symbol}("))?;
    let start = ptx[..name].rfind('\n').map_or(0, |at| at + 1);
    let end = name + ptx[name..].find("\n\n}\n").map_or(ptx.len() - name, |at| at + 4);
    Some(ptx[start..end].to_owned())
}
