//! `warpsmith trace`

use std::fmt::Write as _;
use std::io::{self, Write as _};

use anyhow::Result;
use serde::Serialize;
use warpsmith_agent::Project;
use warpsmith_bench::{Reason, TracedFault, TracedLaunch, Tracer};
use warpsmith_workload::ProgramOutput;

use super::context;
use crate::Status;
use crate::args::OneFile;
use crate::terminal::{Terminal, plain};

const DEFAULT_BUDGET: u64 = 5_000_000_000;

#[derive(Default, Serialize)]
struct Trace {
    /// The first status that is not 0, if any run has one; `None` for a spec.
    program_exit: Option<i32>,
    /// What the estimates are for.
    gpu: String,
    faults: Vec<TracedFault>,
    /// Why some launch did not run to its end.
    incomplete: Option<Reason>,
    launches: Vec<TracedLaunch>,
}

pub(crate) fn run(args: &OneFile, terminal: &Terminal) -> Result<Status> {
    let mut context = context(&args.shared, terminal)?;
    context.program_output =
        if terminal.is_json { ProgramOutput::ToStderr } else { ProgramOutput::Inherited };
    let budget = if args.shared.budget.is_some() { context.budget } else { DEFAULT_BUDGET };
    let project = Project::open(&context, &args.file, None)?;
    project.check_kernel_name(&context)?;
    terminal.stop_spinner();

    let print = |text: &str| {
        drop(if terminal.is_json {
            io::stderr().write_all(text.as_bytes())
        } else {
            io::stdout().write_all(text.as_bytes())
        })
    };
    let mut trace = Trace { gpu: context.target.model.id.clone(), ..Trace::default() };
    for run in &context.runs {
        let mut tracer = Tracer::new(budget, project.parameter_names(), &print);
        match project.execute(&context, run, &mut tracer) {
            Ok(exit) => {
                trace.program_exit = trace.program_exit.filter(|&status| status != 0).or(exit)
            }
            // A fault in a kernel may well be why the program went wrong.
            Err(error) if !tracer.faults.is_empty() => terminal.error("error", &error.to_string()),
            Err(error) => return Err(error.into()),
        }
        trace.launches.extend(tracer.launches(
            &project.build,
            &context.compiler,
            &context.target.model,
        )?);
        trace.faults.extend(tracer.faults);
        trace.incomplete = trace.incomplete.or(tracer.incomplete);
    }
    trace.launches.retain(|launch| context.wants(&launch.symbol));
    trace.faults.retain(|fault| trace.launches.iter().any(|launch| launch.kernel == fault.kernel));

    terminal.answer(&trace, || plain(&describe(&trace)));
    Ok(match (trace.faults.is_empty(), &trace.incomplete) {
        (false, _) => Status::Failed,
        (true, Some(_)) => Status::Inconclusive,
        (true, None) => Status::Done,
    })
}

fn describe(trace: &Trace) -> String {
    let mut text = String::new();
    let mut symbols: Vec<&str> = Vec::new();
    for first in &trace.launches {
        if !symbols.contains(&&*first.symbol) {
            symbols.push(&first.symbol);
            let all: Vec<&TracedLaunch> =
                trace.launches.iter().filter(|launch| launch.symbol == first.symbol).collect();
            text += &describe_kernel(&all, &trace.gpu);
        }
    }
    text.push('\n');
    for fault in &trace.faults {
        let _ = writeln!(text, "fault in {}: {}", fault.kernel, fault.reason);
    }
    if let Some(reason) = &trace.incomplete {
        let _ = writeln!(text, "inconclusive: {}", reason.message);
    } else if trace.faults.is_empty() {
        text += "no faults\n";
    }
    if let Some(status) = trace.program_exit {
        let _ = writeln!(text, "the program exited with status {status}");
    }
    text
}

/// Totals over one kernel's launches.
fn describe_kernel(launches: &[&TracedLaunch], gpu: &str) -> String {
    let first = launches[0];
    let times = if launches.len() > 1 {
        format!("{} launches, the first with ", launches.len())
    } else {
        String::new()
    };
    let mut text =
        format!("\n{}: {times}grid {:?}, block {:?}\n", first.kernel, first.grid, first.block);
    let mut counted = launches.iter().filter_map(|launch| launch.counters);
    let Some(mut c) = counted.next() else { return text + "  did not run to its end\n" };
    counted.for_each(|more| c += more);
    let each = |total: u64, count: u64| total as f64 / count.max(1) as f64;
    for (what, requests, sectors) in [
        ("loads ", c.global_load_requests, c.global_load_sectors),
        ("stores", c.global_store_requests, c.global_store_sectors),
    ] {
        let _ = writeln!(
            text,
            "  global {what}  {requests} requests, {sectors} sectors ({:.1} a request)",
            each(sectors, requests)
        );
    }
    if c.shared_requests > 0 {
        let _ = writeln!(
            text,
            "  shared memory  {} wavefronts, {} without bank conflicts",
            c.shared_wavefronts, c.shared_wavefronts_ideal
        );
    }
    let estimated_us: f64 = launches.iter().filter_map(|launch| launch.estimated_us).sum();
    let bottleneck =
        launches.iter().find_map(|launch| launch.bottleneck.as_deref()).unwrap_or_default();
    let _ = writeln!(
        text,
        "  instructions   {} for warps\n  time           {estimated_us:.1} µs estimated for {gpu}, limited by {bottleneck}",
        c.warp_instructions
    );
    text
}
