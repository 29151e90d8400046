//! `warpsmith trace`

use std::fmt::Write as _;
use std::fs::File;
use std::io::{self, Write as _};
use std::path::Path;

use anyhow::{Context as _, Result, ensure};
use serde::Serialize;
use warpsmith_bench::{
    AccessFilter, AccessLog, Reason, TracedFault, TracedLaunch, TracedLine, Tracer,
};
use warpsmith_project::Project;
use warpsmith_workload::{LibraryCalls, ProgramOutput};

use super::context;
use crate::terminal::{Terminal, plain};
use crate::{Status, args};

const MAX_SOURCE_CHARS: usize = 60;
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
    /// Of the last run.
    library_calls: LibraryCalls,
    /// Summed over each kernel's launches.
    lines: Vec<TracedLine>,
    /// How many rows `--out` wrote.
    accesses_written: Option<u64>,
}

pub(crate) fn run(args: &args::Trace, terminal: &Terminal) -> Result<Status> {
    let mut context = context(&args.shared, Some(&args.file), terminal)?;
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
    let mut log = args.out.as_ref().map(|path| open_log(path, args, &project)).transpose()?;
    let mut tracer = Tracer::new(budget, project.parameter_names(), &print, log.as_mut());
    for run in &context.runs {
        tracer.renew_budget();
        match project.execute(&context, run, &mut tracer) {
            Ok(exit) => {
                trace.program_exit = trace.program_exit.filter(|&status| status != 0).or(exit)
            }
            // A fault in a kernel may well be why the program went wrong.
            Err(error) if !tracer.faults.is_empty() || tracer.incomplete.is_some() => {
                terminal.error("error", &error.to_string())
            }
            Err(error) => return Err(error.into()),
        }
    }
    trace.launches = tracer.launches(&project.build, &context.compiler, &context.target.model)?;
    trace.library_calls = project.library_calls();
    trace.lines = tracer.lines(&project.build);
    (trace.faults, trace.incomplete) = (tracer.faults, tracer.incomplete);
    if let Some((log, path)) = log.zip(args.out.as_ref()) {
        let rows = log.finish().with_context(|| format!("cannot write {}", path.display()))?;
        trace.accesses_written = Some(rows);
    }
    trace.launches.retain(|launch| context.wants(&launch.symbol));
    trace.lines.retain(|line| context.wants(&line.symbol));
    trace.faults.retain(|fault| trace.launches.iter().any(|launch| launch.kernel == fault.kernel));

    terminal.answer(&trace, || plain(&describe(&trace)));
    Ok(match (trace.faults.is_empty(), &trace.incomplete) {
        (false, _) => Status::Failed,
        (true, Some(_)) => Status::Inconclusive,
        (true, None) => Status::Done,
    })
}

fn open_log(path: &Path, args: &args::Trace, project: &Project) -> Result<AccessLog> {
    let real = path.canonicalize().ok();
    let spec = project.spec.iter().map(|spec| &spec.path);
    let mut inputs = project.build.sources.files.keys().chain(spec).chain(&args.shared.linked);
    ensure!(
        real.is_none() || !inputs.any(|input| input.canonicalize().ok() == real),
        "--out would overwrite {}, which is part of the program",
        path.display()
    );
    let filter = AccessFilter {
        kernel: args.shared.kernel.clone(),
        blocks: args.blocks.clone(),
        lines: args.lines.clone(),
    };
    let file = File::create(path).with_context(|| format!("cannot write {}", path.display()))?;
    Ok(AccessLog::new(file, filter, args.shared.max_disk_mib))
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
            text += &describe_lines(trace.lines.iter().filter(|line| line.symbol == first.symbol));
        }
    }
    text.push('\n');
    for fault in &trace.faults {
        let _ = writeln!(text, "fault in {}: {}", fault.kernel, fault.reason);
    }
    let mut racing: Vec<&str> = trace
        .launches
        .iter()
        .filter(|launch| launch.lockstep)
        .map(|launch| &*launch.kernel)
        .collect();
    racing.sort_unstable();
    racing.dedup();
    if !racing.is_empty() {
        let _ = writeln!(
            text,
            "threads race in {}, so the program was given the results of warps that run in lockstep. A GPU does not promise those",
            racing.join(", ")
        );
    }
    if let Some(rows) = trace.accesses_written {
        let _ = writeln!(text, "wrote {rows} accesses");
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

/// A table of one kernel's lines, without the columns that would be empty.
fn describe_lines<'a>(lines: impl Iterator<Item = &'a TracedLine>) -> String {
    let lines: Vec<_> = lines.collect();
    let Some(first) = lines.first() else { return String::new() };
    let has_one_file = lines.iter().all(|line| line.location.file == first.location.file);
    let count = |count: u64| if count == 0 { String::new() } else { count.to_string() };
    let traffic = |requests: u64, cost: u64| match requests {
        0 => String::new(),
        _ => format!("{requests} × {:.1}", cost as f64 / requests as f64),
    };
    let header = [
        "line",
        "instructions",
        "loads × sectors",
        "stores × sectors",
        "atomics",
        "shared × wavefronts",
        "local",
    ];
    let mut rows = vec![(header.map(String::from), String::new())];
    for TracedLine { location, source, counters: c, .. } in lines {
        let file = Path::new(&location.file).file_name().unwrap_or_default().display();
        let cells = [
            if has_one_file {
                location.line.to_string()
            } else {
                format!("{file}:{}", location.line)
            },
            count(c.warp_instructions),
            traffic(c.global_load_requests, c.global_load_sectors),
            traffic(c.global_store_requests, c.global_store_sectors),
            count(c.global_atomic_requests),
            traffic(c.shared_requests, c.shared_wavefronts),
            count(c.local_requests),
        ];
        let source = source.as_deref().unwrap_or_default();
        rows.push((cells, console::truncate_str(source, MAX_SOURCE_CHARS, "…").into_owned()));
    }
    let widths: Vec<(usize, usize)> = (0..header.len())
        .filter(|&column| rows[1..].iter().any(|(cells, _)| !cells[column].is_empty()))
        .map(|column| {
            (
                column,
                rows.iter().map(|(cells, _)| cells[column].chars().count()).fold(0, usize::max),
            )
        })
        .collect();
    let mut text = String::from("\n");
    for (cells, source) in &rows {
        let padded = widths.iter().map(|&(column, width)| format!("  {:>width$}", cells[column]));
        let _ =
            writeln!(text, "{}", format!("{}  {source}", padded.collect::<String>()).trim_end());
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
