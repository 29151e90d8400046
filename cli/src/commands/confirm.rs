//! `warpsmith confirm`

use std::path::Path;

use anyhow::{Result, bail};
use warpsmith_agent::{Extras, Limits, Search, Seeds};
use warpsmith_project::Context;
use warpsmith_session::{StoredSession, Summary};

use super::optimize::{search_and_report, show};
use super::{context, interruption};
use crate::Status;
use crate::args::{Backend, Confirm, Shared};
use crate::settings::Settings;
use crate::terminal::Terminal;

pub(crate) fn run(args: &Confirm, terminal: &Terminal) -> Result<Status> {
    if args.shared.backend == Backend::Emulator {
        bail!("`confirm` measures, so it cannot use `--backend emulator`");
    }
    let (stored, shared) =
        (StoredSession::read(&args.dir)?, Shared { backend: Backend::Gpu, ..args.shared.clone() });
    let summary = judge_again(&stored, &shared, (&args.dir, args.max_variants), terminal)?;
    Ok(show(&summary, terminal))
}

/// Judges a session's leaders into `out`. The session's own options hold, unless others are `given`.
pub(super) fn judge_again(
    stored: &StoredSession,
    given: &Shared,
    (out, variants): (&Path, usize),
    terminal: &Terminal,
) -> Result<Summary> {
    let settings = &stored.settings;
    let all_kernels = settings.all_kernels && given.kernel.is_none();
    let shared = Shared {
        kernel: given.kernel.clone().or((!all_kernels).then(|| stored.kernel.clone())),
        stored_flags: Some(settings.flags.clone()),
        ..given.clone()
    };
    let mut context = Context {
        rules: settings.rules.clone(),
        ..context(&shared, Some(&stored.file), terminal)?
    };
    if given.runs.is_empty() && !stored.runs.is_empty() {
        context.runs.clone_from(&stored.runs);
    }
    context.budget = settings.budget.filter(|_| given.budget.is_none()).unwrap_or(context.budget);
    let is_interrupted = interruption();
    search_and_report(
        &Search {
            context: &context,
            file: &stored.file,
            out: Some(out),
            seeds: Seeds::Stored(stored),
            endpoint: None,
            asking: &Settings::default().asking()?,
            limits: Limits {
                candidates: usize::MAX,
                variants,
                ..Settings::default().limits(true, is_interrupted)
            },
            only: &[],
            all_kernels,
            options: None,
            is_resumed: false,
            gathers_evidence: true,
        },
        &Extras::default(),
    )
}
