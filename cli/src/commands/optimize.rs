//! `warpsmith optimize`

use std::fs;

use anyhow::{Context as _, Result, bail};
use console::style;
use warpsmith_agent::{Context, Endpoint, KernelResult, Limits, Search, Seeds, Summary};

use super::{context, describe_speedup, quoted, rules};
use crate::Status;
use crate::args::Optimize;
use crate::terminal::{Terminal, list, plain};

pub(crate) fn run(args: &Optimize, terminal: &Terminal) -> Result<Status> {
    let url = args.endpoint.as_deref().filter(|url| !url.is_empty());
    if url.is_none() && (args.no_builtin || args.model.is_some()) {
        bail!(
            "--model and --no-builtin need an endpoint; give --endpoint URL, or set OPENAI_BASE_URL"
        );
    }
    let context = Context { rules: rules(&args.comparing), ..context(&args.shared, terminal)? };
    let key = std::env::var("OPENAI_API_KEY").ok();
    let endpoint = url.map(|url| Endpoint::connect(url, args.model.as_deref(), key)).transpose()?;
    let search = Search {
        context: &context,
        file: &args.file,
        out: args.out.as_deref(),
        seeds: if args.no_builtin { Seeds::Nothing } else { Seeds::Builtin },
        endpoint: endpoint.as_ref(),
        limits: Limits {
            candidates: args.max_candidates as usize,
            variants: args.max_variants.unwrap_or(if context.target.gpu.is_some() {
                64
            } else {
                32
            }),
            patience: args.patience as usize,
        },
        only: &args.only,
        all_kernels: args.all,
    };
    search_and_show(&search, terminal)
}

pub(super) fn search_and_show(search: &Search<'_>, terminal: &Terminal) -> Result<Status> {
    let summary = search.run()?;

    let patch = summary.patch.as_ref().map(fs::read).transpose()?.unwrap_or_default();
    let report = summary.session.join("report.html");
    let page = warpsmith_report::render(&summary, &String::from_utf8_lossy(&patch))?;
    fs::write(&report, page).with_context(|| format!("cannot write {}", report.display()))?;
    terminal.answer(&summary, || {
        let next = match (&summary.patch, &summary.patch_root) {
            (Some(patch), None) => {
                format!("Patch:  {}\nNext:   git apply {}\n", patch.display(), quoted(patch))
            }
            (Some(patch), Some(root)) => format!(
                "Patch:  {}\nNext:   patch -p1 --binary -d {} < {}\n",
                patch.display(),
                quoted(root),
                quoted(patch)
            ),
            (None, _) if search.endpoint.is_none() => format!(
                "Next:   warpsmith optimize {} --endpoint URL --model NAME\n",
                quoted(search.file)
            ),
            (None, _) => format!("Next:   warpsmith analyze {}\n", quoted(search.file)),
        };
        format!("\n{}Report: {}\n{next}", result(&summary), report.display())
    });
    Ok(Status::Done)
}

fn result(summary: &Summary) -> String {
    let is_single = summary.kernels.len() == 1;
    let kernel = style(if is_single { &summary.kernel } else { "Total kernel time" }).bold();
    let lines: Vec<String> =
        summary.kernels.iter().filter(|_| !is_single).map(kernel_line).collect();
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

fn kernel_line(kernel: &KernelResult) -> String {
    match &kernel.speedup {
        Some(speedup) => format!(
            "{}: {speedup}, {:.1} µs to {:.1} µs",
            kernel.name, speedup.original_us, speedup.candidate_us
        ),
        None => format!("{}: unchanged; {}", kernel.name, kernel.stop_reason),
    }
}
