//! `warpsmith optimize`

use std::path::PathBuf;

use anyhow::{Context as _, Result, bail};
use console::style;
use serde::{Deserialize, Serialize};
use warpsmith_agent::{Extras, Search, Seeds};
use warpsmith_project::Context;
use warpsmith_session::{KernelResult, Outcome, REPORT, Spending, Summary, write_whole};

use super::{context, describe_speedup, interruption, quoted, rules};
use crate::Status;
use crate::args::Optimize;
use crate::terminal::{Terminal, list, plain};

/// What `resume` starts again.
#[derive(Serialize, Deserialize)]
pub(super) struct Invocation {
    pub(super) folder: PathBuf,
    pub(super) optimize: Optimize,
}

pub(crate) fn run(args: &Optimize, key: Option<&str>, terminal: &Terminal) -> Result<Status> {
    let settings = args.settings.resolved(&args.file.with_file_name(""))?;
    let is_named = args.settings.model.is_some() && std::env::var_os("WARPSMITH_MODEL").is_none();
    if settings.endpoint.is_none() && !args.dry_run && (args.no_builtin || is_named) {
        bail!(
            "--model and --no-builtin need an endpoint; give --endpoint URL, or set OPENAI_BASE_URL"
        );
    }
    search(&Optimize { settings, ..args.clone() }, false, key, terminal)
}

pub(super) fn search(
    args: &Optimize,
    is_resumed: bool,
    key: Option<&str>,
    terminal: &Terminal,
) -> Result<Status> {
    let (settings, is_interrupted) = (&args.settings, interruption());
    let context = Context {
        rules: rules(&args.comparing),
        ..context(&args.shared, Some(&args.file), terminal)?
    };
    let endpoint = if args.dry_run { None } else { settings.connect(key)? };
    let optimize = Optimize { settings: settings.without_secrets(), ..args.clone() };
    let options = serde_json::to_value(Invocation { folder: std::env::current_dir()?, optimize })?;
    let search = Search {
        context: &context,
        file: &args.file,
        out: args.out.as_deref(),
        seeds: if args.no_builtin { Seeds::Nothing } else { Seeds::Builtin },
        endpoint: endpoint.as_ref(),
        asking: &settings.asking()?,
        limits: settings.limits(context.target.gpu.is_some(), is_interrupted),
        only: &args.only,
        all_kernels: args.all,
        options: Some(&options),
        is_resumed,
        gathers_evidence: true,
    };
    let extras = settings.extras(&args.comparing.assume);
    if args.dry_run {
        let prompt = search.first_prompt_with(&extras)?;
        terminal.answer(&prompt, || {
            plain(&format!("# System\n\n{}\n\n# User\n\n{}\n", prompt.system, prompt.user))
        });
        return Ok(Status::Done);
    }
    let otherwise = match endpoint {
        Some(_) => format!("warpsmith analyze {}", quoted(&args.file)),
        None => format!("warpsmith optimize {} --endpoint URL --model NAME", quoted(&args.file)),
    };
    Ok(show(&search_and_report(&search, &extras)?, &otherwise, terminal))
}

pub(super) fn search_and_report(search: &Search<'_>, extras: &Extras) -> Result<Summary> {
    let summary = search.run_with(extras)?;
    let (report, page) =
        (summary.session.join(REPORT), warpsmith_report::render_session(&summary)?);
    write_whole(&report, page.as_bytes())
        .with_context(|| format!("cannot write {}", report.display()))?;
    Ok(summary)
}

/// `otherwise` is the command to try next if there is no patch.
pub(super) fn show(summary: &Summary, otherwise: &str, terminal: &Terminal) -> Status {
    terminal.answer(summary, || {
        let session = quoted(&summary.session);
        let next = match (&summary.patch, &summary.patch_root) {
            (None, _) => format!("Next:   {otherwise}"),
            (Some(patch), root) => {
                let from = root.as_ref().map(|root| format!(", which applies from {}", root.display())).unwrap_or_default();
                format!("Patch:  {}{from}\nNext:   warpsmith review {session}\n        warpsmith apply {session}", patch.display())
            }
        };
        let places = plain(&format!("Report: {}\n{next}\n", summary.session.join(REPORT).display()));
        format!("\n{}{}{places}", result(summary), spending(&summary.spent))
    });
    if summary.is_key_refused { Status::BadInput } else { Status::Done }
}

fn spending(spent: &Spending) -> String {
    let about = if spent.tokens_estimated { "about " } else { "" };
    let cost = spent.cost.map(|cost| format!(", at a cost of {cost:.4}")).unwrap_or_default();
    match spent.replies {
        0 => String::new(),
        replies => format!("Spent:  {about}{} tokens on {replies} replies{cost}\n", spent.tokens()),
    }
}

pub(super) fn result(summary: &Summary) -> String {
    let is_single = summary.kernels.len() == 1;
    let kernel = style(if is_single { &summary.kernel } else { "Total kernel time" }).bold();
    let lines: Vec<String> =
        summary.kernels.iter().filter(|_| !is_single).map(|it| kernel_line(summary, it)).collect();
    let (kernels, stopped) = (list("Kernels", &lines), plain(&summary.stop_reason));
    match &summary.speedup {
        Some(speedup) => format!(
            "{kernel} is {}: {}{kernels}{}{}Stopped: {stopped}\n\n",
            style("improved").green(),
            describe_speedup(speedup),
            list("Assumes", &summary.assumptions),
            list("Checked", &summary.coverage),
        ),
        None => format!(
            "{kernel} is unchanged: no candidate was both right and faster\n{kernels}{}Stopped: {stopped}\n\n",
            list("Rewrites that do not apply", &summary.declined)
        ),
    }
}

fn kernel_line(summary: &Summary, kernel: &KernelResult) -> String {
    let winner = summary.candidates.iter().find(|it| Some(it.number) == kernel.best);
    let fused = winner.map(|it| it.fused_kernels().join(" + ")).filter(|it| !it.is_empty());
    match &kernel.speedup {
        Some(speedup) => format!(
            "{}: {speedup}, {:.1} µs to {:.1} µs",
            fused.as_ref().unwrap_or(&kernel.name),
            speedup.original_us,
            speedup.candidate_us
        ),
        None if kernel.outcome == Outcome::Improved => {
            format!("{}: {}", kernel.name, kernel.stop_reason)
        }
        None => format!("{}: unchanged; {}", kernel.name, kernel.stop_reason),
    }
}
