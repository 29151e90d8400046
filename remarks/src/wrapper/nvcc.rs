//! ptxas's resource use. Asking nvcc for it changes the object, which records ptxas's flags, so the
//! PTX is kept and assembled once more.

use std::io::{self, Write};
use std::path::Path;
use std::process::{Command, ExitStatus, Stdio};

use super::{Compile, planned_steps, word_after};
use crate::{Entry, Kernel};

pub(super) fn run(
    compile: &Compile<'_>,
    scratch: &Path,
    entries: &mut [Entry],
) -> io::Result<ExitStatus> {
    let mut command = compile.command();
    let is_ptxas_flag =
        |arg: &str| arg.starts_with("-Xptxas") || arg.starts_with("--ptxas-options");
    let is_verbose =
        |arg: &str| arg.split([',', '=', ' ']).any(|flag| flag == "-v" || flag == "--verbose");
    let words: Vec<_> = compile.args.iter().map(|arg| arg.to_string_lossy()).collect();
    let reports_anyway = compile.has(|arg| ["--resource-usage", "-res-usage"].contains(&arg))
        || compile.has(|arg| is_ptxas_flag(arg) && is_verbose(arg))
        || words.windows(2).any(|pair| is_ptxas_flag(&pair[0]) && is_verbose(&pair[1]));
    if let ([entry], true) = (&mut *entries, reports_anyway) {
        let output = command.stdin(Stdio::inherit()).stdout(Stdio::inherit()).output()?;
        let _ = io::stderr().write_all(&output.stderr);
        entry.kernels = read_report(&String::from_utf8_lossy(&output.stderr));
        return Ok(output.status);
    }
    let keeps_anyway = compile.has(|arg| {
        ["keep", "save-temps"]
            .iter()
            .any(|flag| arg.starts_with('-') && arg.trim_start_matches('-').starts_with(flag))
    });
    if !keeps_anyway {
        command.args(["--keep", "--keep-dir"]).arg(scratch);
    }
    let status = command.status()?;
    if status.success() {
        assemble_again(compile, &mut command, scratch, entries);
    }
    // With this flag nvcc keeps its files beside the object, whatever folder it is given.
    if !keeps_anyway && compile.has(|arg| ["--objdir-as-tempdir", "-objtemp"].contains(&arg)) {
        let steps = planned_steps(compile.command().arg("--dryrun"));
        for file in
            steps.iter().filter_map(|step| word_after(step, "rm").filter(|_| step.len() == 2))
        {
            let _ = std::fs::remove_file(file);
        }
    }
    Ok(status)
}

fn assemble_again(
    compile: &Compile<'_>,
    command: &mut Command,
    scratch: &Path,
    entries: &mut [Entry],
) {
    let beside =
        compile.resolved().map(|nvcc| nvcc.with_file_name("ptxas")).filter(|it| it.exists());
    let mut current = 0;
    for step in planned_steps(command.arg("--dryrun")) {
        current = entries.iter().position(|entry| step.contains(&entry.source)).unwrap_or(current);
        let (Some("ptxas"), Some(output)) =
            (step.first().map(|it| &**it), step.iter().position(|it| it == "-o"))
        else {
            continue;
        };
        let mut ptxas = Command::new(beside.as_deref().unwrap_or(Path::new("ptxas")));
        ptxas.args(&step[1..output]).args(step.iter().skip(output + 2));
        match ptxas.args(["-v", "-o"]).arg(scratch.join("again.cubin")).output() {
            Ok(it) if it.status.success() => {
                entries[current].kernels.extend(read_report(&String::from_utf8_lossy(&it.stderr)))
            }
            _ => entries[current].note = Some("ptxas gave no resource use".to_owned()),
        }
    }
}

fn read_report(text: &str) -> Vec<Kernel> {
    let kernel = |text: &str| {
        let (function, rest) = text.split_once("' for 'sm_")?;
        // What follows the line of registers is about device functions.
        let used = rest.find("Used ")?;
        let own = &rest[..rest[used..].find('\n').map_or(rest.len(), |end| used + end)];
        let before = |unit: &str| {
            own.split_once(unit).and_then(|it| it.0.rsplit(' ').next()?.parse().ok()).unwrap_or(0)
        };
        Some(Kernel {
            function: function.to_owned(),
            arch: rest.split(|c: char| !c.is_ascii_digit()).next()?.parse().ok()?,
            registers: before(" registers"),
            shared_bytes: before(" bytes smem"),
            stack_bytes: before(" bytes stack frame"),
            spill_store_bytes: before(" bytes spill stores"),
            spill_load_bytes: before(" bytes spill loads"),
        })
    };
    text.split("Compiling entry function '").skip(1).filter_map(kernel).collect()
}
