//! ptxas's resource use. Asking nvcc for it changes the object, which records ptxas's flags, so the
//! PTX is kept and assembled once more.

use std::fs;
use std::io::{self, Write};
use std::path::Path;
use std::process::{Command, ExitStatus, Stdio};

use super::{Compile, planned_steps, ptxas, word_after};
use crate::{Entry, Unit};

pub(super) fn run(
    compile: &Compile<'_>,
    scratch: &Path,
    entries: Vec<Entry>,
) -> io::Result<(ExitStatus, Vec<Unit>)> {
    let mut units: Vec<Unit> = entries.into_iter().map(Unit::from).collect();
    let mut command = compile.command();
    let keeps_anyway = compile.has(|arg| {
        ["keep", "save-temps"]
            .iter()
            .any(|flag| arg.starts_with('-') && arg.trim_start_matches('-').starts_with(flag))
    });
    if !keeps_anyway {
        command.args(["--keep", "--keep-dir"]).arg(scratch);
    }
    let (status, report) = if units.len() == 1 && reports_anyway(compile) {
        let output = command.stdin(Stdio::inherit()).stdout(Stdio::inherit()).output()?;
        let _ = io::stderr().write_all(&output.stderr);
        (output.status, Some(String::from_utf8_lossy(&output.stderr).into_owned()))
    } else {
        (command.status()?, None)
    };
    if status.success() {
        let steps = planned_steps(command.arg("--dryrun").stdout(Stdio::null()));
        // The build's own report does not say which kernel calls which function.
        let has_calls = |report: &String| {
            ptxas::has_device_functions(report) || steps.iter().any(|step| is_relocatable(step))
        };
        match report.filter(|report| !has_calls(report)) {
            Some(report) => units[0].entry.kernels = ptxas::read_kernels(&report, &[]),
            None => assemble_again(compile, &steps, scratch, &mut units),
        }
    }
    // With this flag nvcc keeps its files beside the object, whatever folder it is given.
    if !keeps_anyway && compile.has(|arg| ["--objdir-as-tempdir", "-objtemp"].contains(&arg)) {
        let steps = planned_steps(compile.command().arg("--dryrun"));
        for file in
            steps.iter().filter_map(|step| word_after(step, "rm").filter(|_| step.len() == 2))
        {
            let _ = fs::remove_file(file);
        }
    }
    Ok((status, units))
}

fn reports_anyway(compile: &Compile<'_>) -> bool {
    let is_ptxas_flag =
        |arg: &str| arg.starts_with("-Xptxas") || arg.starts_with("--ptxas-options");
    let is_verbose =
        |arg: &str| arg.split([',', '=', ' ']).any(|flag| flag == "-v" || flag == "--verbose");
    let words: Vec<_> = compile.args.iter().map(|arg| arg.to_string_lossy()).collect();
    compile.has(|arg| ["--resource-usage", "-res-usage"].contains(&arg))
        || compile.has(|arg| is_ptxas_flag(arg) && is_verbose(arg))
        || words.windows(2).any(|pair| is_ptxas_flag(&pair[0]) && is_verbose(&pair[1]))
}

/// Whether this step assembles code that is linked with other files' later, as with `-rdc=true`.
fn is_relocatable(step: &[String]) -> bool {
    step.iter().any(|word| word == "--compile-only")
}

fn assemble_again(
    compile: &Compile<'_>,
    steps: &[Vec<String>],
    scratch: &Path,
    units: &mut [Unit],
) {
    let beside =
        compile.resolved().map(|nvcc| nvcc.with_file_name("ptxas")).filter(|it| it.exists());
    let mut current = 0;
    for step in steps {
        current = units.iter().position(|it| step.contains(&it.entry.source)).unwrap_or(current);
        let (Some("ptxas"), Some(output), Some(unit)) = (
            step.first().map(|it| &**it),
            step.iter().position(|it| it == "-o"),
            units.get_mut(current),
        ) else {
            continue;
        };
        let mut again = Command::new(beside.as_deref().unwrap_or(Path::new("ptxas")));
        again.args(&step[1..output]).args(step.iter().skip(output + 2));
        match again.args(["-v", "-o"]).arg(scratch.join("again.cubin")).output() {
            Ok(it) if it.status.success() => {
                add_report(unit, step, &String::from_utf8_lossy(&it.stderr))
            }
            _ => unit.entry.note = Some("ptxas gave no resource use".to_owned()),
        }
    }
}

fn add_report(unit: &mut Unit, step: &[String], report: &str) {
    let input = step.iter().find(|word| word.ends_with(".ptx"));
    let ptx = input.and_then(|path| fs::read(path).ok()).unwrap_or_default();
    let arch = step.iter().find_map(|word| ptxas::leading_number(word.strip_prefix("-arch=sm_")?));
    let functions =
        ptxas::read_functions(report, &String::from_utf8_lossy(&ptx), arch.unwrap_or(0));
    unit.entry.kernels.extend(ptxas::read_kernels(report, &functions));
    if is_relocatable(step) {
        unit.functions.extend(functions);
    }
}
