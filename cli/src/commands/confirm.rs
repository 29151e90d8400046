//! `warpsmith confirm`

use anyhow::{Result, bail};
use warpsmith_agent::{Context, Limits, Search, Seeds, StoredSession};

use super::optimize::search_and_show;
use super::{context, interruption};
use crate::Status;
use crate::args::{Backend, Confirm, Shared};
use crate::settings::Settings;
use crate::terminal::Terminal;

/// The session's own options hold, unless the command line gives others.
pub(crate) fn run(args: &Confirm, terminal: &Terminal) -> Result<Status> {
    let given = &args.shared;
    if given.backend == Backend::Emulator {
        bail!("`confirm` measures, so it cannot use `--backend emulator`");
    }
    let stored = StoredSession::read(&args.dir)?;
    let settings = &stored.settings;
    let all_kernels = settings.all_kernels && given.kernel.is_none();
    let shared = Shared {
        backend: Backend::Gpu,
        kernel: given.kernel.clone().or((!all_kernels).then(|| stored.kernel.clone())),
        include_dirs: [&given.include_dirs[..], &settings.include_dirs].concat(),
        linked: if given.linked.is_empty() { &settings.linked } else { &given.linked }.clone(),
        defines: if given.defines.is_empty() { &settings.defines } else { &given.defines }.clone(),
        ..given.clone()
    };
    let mut context = Context { rules: settings.rules.clone(), ..context(&shared, terminal)? };
    if given.runs.is_empty() && !stored.runs.is_empty() {
        context.runs.clone_from(&stored.runs);
    }
    context.budget = settings.budget.filter(|_| given.budget.is_none()).unwrap_or(context.budget);
    let is_interrupted = interruption()?;
    let search = Search {
        context: &context,
        file: &stored.file,
        out: Some(&args.dir),
        seeds: Seeds::Stored(&stored),
        endpoint: None,
        asking: &Settings::default().asking()?,
        limits: Limits {
            candidates: usize::MAX,
            variants: args.max_variants,
            ..Settings::default().limits(true, &is_interrupted)
        },
        only: &[],
        all_kernels,
        options: None,
        is_resumed: false,
    };
    search_and_show(&search, terminal)
}
