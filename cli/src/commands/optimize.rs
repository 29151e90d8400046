//! `warpsmith optimize`

use std::path::PathBuf;

use anyhow::{Result, bail};
use serde::{Deserialize, Serialize};
use warpsmith_agent::{Extras, Search, Seeds};
use warpsmith_project::Context;
use warpsmith_session::Summary;

use super::answer::AnswerText;
use super::{context, interruption, report, rules};
use crate::Status;
use crate::args::Optimize;
use crate::terminal::{Terminal, plain};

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
    Ok(show(&search_and_report(&search, &extras)?, terminal))
}

pub(super) fn search_and_report(search: &Search<'_>, extras: &Extras) -> Result<Summary> {
    let summary = search.run_with(extras)?;
    report::write_after_search(&summary)?;
    Ok(summary)
}

pub(super) fn show(summary: &Summary, terminal: &Terminal) -> Status {
    terminal.answer(summary, || {
        let text = AnswerText::new(summary, terminal.is_verbose);
        format!("\n{}{}", text.result(), text.directions(false))
    });
    if summary.is_key_refused { Status::BadInput } else { Status::Done }
}
