//! `warpsmith analyze`

use std::fmt::Write as _;
use std::path::Path;

use anyhow::{Result, bail};
use serde_json::json;
use warpsmith_bench::Export;
use warpsmith_extractor::facts::{KernelFacts, ThreadAddresses};
use warpsmith_project::{Analysis, AnalyzedKernel, Context, Effort, Form, Subject, ThreadQuery};

use super::context;
use crate::Status;
use crate::args::{Analyze, Emit};
use crate::terminal::{Terminal, plain};

pub(crate) fn run(args: &Analyze, terminal: &Terminal) -> Result<Status> {
    let context =
        context(&args.shared, args.files.first().filter(|_| !args.csv).map(|it| &**it), terminal)?;
    if args.csv {
        return table(&context, args, terminal);
    }
    let [file] = &args.files[..] else { bail!("several files need --csv") };
    let form = match args.emit {
        None | Some(Emit::Prompt) => None,
        Some(Emit::Llvm) => Some((Form::Llvm, Effort::Static)),
        Some(Emit::Mlir) => Some((Form::Mlir, Effort::Static)),
        Some(Emit::Ptx) => Some((Form::Ptx, Effort::Compiled)),
        Some(Emit::Sass) => Some((Form::Sass, Effort::Compiled)),
    };
    let texts = if let Some((form, effort)) = form {
        Subject::load(&context, file, effort)?.emit(&context, form)?
    } else {
        let analysis = analyze(&context, args, file)?;
        if args.emit.is_none() {
            terminal.answer(&analysis, || plain(&describe(&analysis, file)));
            return Ok(Status::Done);
        }
        analysis.kernels.iter().map(|kernel| kernel.facts.prompt_text()).collect()
    };
    let text = match (form, &texts[..]) {
        (_, []) => bail!("{} holds no kernel", file.display()),
        // Each is a module of its own, and two would not be valid together.
        (Some((Form::Llvm, _)), [first, _, ..]) => {
            warpsmith_project::Progress::note(
                terminal,
                &format!("showing the first of {} kernels; `--kernel` picks another", texts.len()),
            );
            first.clone()
        }
        _ => texts.join("\n"),
    };
    terminal.answer(&json!({"text": text}), || text.clone());
    Ok(Status::Done)
}

fn analyze(context: &Context<'_>, args: &Analyze, file: &Path) -> Result<Analysis> {
    let profile = args.profile.as_deref().map(Export::read).transpose()?;
    let query = (args.thread.is_some() || args.block.is_some()).then(|| ThreadQuery {
        block: args.block.unwrap_or_default(),
        thread: args.thread.unwrap_or_default(),
        most_accesses: args.max_addresses,
    });
    let subject = Subject::load(
        context,
        file,
        if args.r#static { Effort::Static } else { Effort::Launched },
    )?;
    Ok(subject.analyze(context, profile.as_ref(), query)?)
}

/// A row for each kernel. A file that fails is reported, and the rest still get theirs.
fn table(context: &Context<'_>, args: &Analyze, terminal: &Terminal) -> Result<Status> {
    const LAUNCH_COLUMNS: [&str; 4] = ["registers", "spill_bytes", "occupancy", "estimated_us"];
    if terminal.is_json {
        bail!("choose one of --csv and --json");
    }
    let mut csv = csv::Writer::from_writer(Vec::new());
    csv.write_record(
        ["file", "kernel", "symbol"]
            .into_iter()
            .chain(KernelFacts::feature_names())
            .chain(LAUNCH_COLUMNS),
    )?;
    let mut status = Status::Done;
    for file in &args.files {
        let analysis =
            analyze(context, args, file).and_then(|analysis| match analysis.static_facts_error {
                Some(why) => bail!(why),
                None => Ok(analysis.kernels),
            });
        let kernels = analysis.unwrap_or_else(|error| {
            terminal.error("error", &format!("{}: {error:#}", file.display()));
            status = Status::BadInput;
            Vec::new()
        });
        for AnalyzedKernel { facts, resources, estimate, .. } in kernels {
            let (registers, spill_bytes) =
                resources.map(|r| (r.registers.into(), r.spill_bytes.into())).unzip();
            let (occupancy, estimated_us) =
                estimate.map(|e| (e.occupancy.share, e.estimated_us)).unzip();
            let features =
                facts.feature_vector().map(|value| Some(value).filter(|value| !value.is_nan()));
            let numbers =
                features.into_iter().chain([registers, spill_bytes, occupancy, estimated_us]);
            let cells =
                numbers.map(|number| number.map_or(String::new(), |number| number.to_string()));
            csv.write_record(
                [file.display().to_string(), facts.name, facts.symbol].into_iter().chain(cells),
            )?;
        }
    }
    let text = String::from_utf8(csv.into_inner()?)?;
    terminal.answer(&(), || text);
    Ok(status)
}

fn describe(analysis: &Analysis, file: &Path) -> String {
    if analysis.kernels.is_empty() {
        return format!("{} holds no kernel\n", file.display());
    }
    analysis
        .kernels
        .iter()
        .map(|kernel| describe_kernel(kernel, analysis))
        .collect::<Vec<_>>()
        .join("\n")
}

fn describe_kernel(kernel: &AnalyzedKernel, analysis: &Analysis) -> String {
    let (facts, gpu) = (&kernel.facts, &analysis.gpu);
    let mut text = match analysis.static_facts_error {
        None => facts
            .annotate(&String::from_utf8_lossy(&std::fs::read(&facts.file).unwrap_or_default())),
        Some(_) => format!("kernel {} ({}:{})\n", facts.name, facts.file, facts.line),
    };
    if let Some(r) = kernel.resources {
        let _ = writeln!(
            text,
            "\nfor {gpu}:\n  {} registers, {} bytes spilled, {} bytes of shared memory",
            r.registers, r.spill_bytes, r.shared_bytes
        );
    }
    if let Some(roofline) = kernel.roofline {
        let _ = writeln!(text, "  {roofline}");
    }
    if let Some(estimate) = &kernel.estimate {
        let _ = writeln!(
            text,
            "  grid {:?}, block {:?}\n  {}",
            estimate.grid,
            estimate.block,
            estimate.to_string().replace(". ", ".\n  ")
        );
    }
    if !kernel.profile.is_empty() {
        let _ = writeln!(text, "\n{:<24}{:>16}{:>16}", "Nsight Compute:", "measured", "predicted");
        for counter in &kernel.profile {
            let digits = usize::from(counter.name.ends_with("_us"));
            let predicted =
                counter.predicted.map_or("-".to_owned(), |value| format!("{value:.digits$}"));
            let _ = writeln!(
                text,
                "  {:<22}{:>16.digits$}{predicted:>16}",
                counter.name, counter.measured
            );
        }
    }
    text + &kernel
        .thread_addresses
        .as_ref()
        .map(|addresses| describe_addresses(facts, addresses))
        .unwrap_or_default()
}

fn describe_addresses(facts: &KernelFacts, addresses: &ThreadAddresses) -> String {
    let mut text = "\none thread's addresses:\n".to_owned();
    for touch in &addresses.touches {
        let access = &facts.accesses[touch.access];
        let place = touch
            .offset_bytes
            .map_or(format!("{}, at an address that is not static", access.array), |bytes| {
                format!("{} + {bytes} bytes", access.array)
            });
        let iterations = if touch.iterations.is_empty() {
            String::new()
        } else {
            format!(", iteration {:?}", touch.iterations)
        };
        let kind = format!("{:?}", access.kind).to_lowercase();
        let _ = writeln!(
            text,
            "  line {}: {kind} {place}{iterations}{}",
            access.line,
            if touch.certain { "" } else { ", if the data leads there" }
        );
    }
    if addresses.truncated {
        text += "  and more; `--max-addresses` lists them\n";
    }
    text
}
