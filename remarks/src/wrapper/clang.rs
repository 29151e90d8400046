//! clang's optimization records, for the host and for each device.

use std::path::{Path, PathBuf};
use std::process::{Command, ExitStatus};
use std::{fs, io};

use super::{Compile, file_names, planned_steps, word_after};
use crate::entry::HOST;
use crate::{Entry, Unit, read_record};

const SAVE: &str = "-fsave-optimization-record";
const SAVE_TO: &str = "-foptimization-record-file=";

struct Record {
    path: PathBuf,
    target: String,
    /// A position among the entries.
    entry: usize,
}

pub(super) fn run(
    compile: &Compile<'_>,
    scratch: &Path,
    mut entries: Vec<Entry>,
) -> io::Result<(ExitStatus, Vec<Unit>)> {
    let mut command = compile.command();
    let is_saved_anyway =
        compile.has(|arg| arg.starts_with(SAVE) || arg.starts_with("-foptimization-record-"));
    let lone = lone_record(compile, &entries, (!is_saved_anyway).then_some(scratch));
    if let Some(path) = lone.as_ref().filter(|_| !is_saved_anyway) {
        // The driver's own flag would also add line tables to the object.
        command.args(["-Xclang", "-opt-record-file", "-Xclang"]).arg(path);
    }
    let status = command.status()?;
    let records = match lone {
        _ if !status.success() => Vec::new(),
        Some(path) => vec![Record { path, target: HOST.to_owned(), entry: 0 }],
        None if is_saved_anyway => planned_records(&mut command, &entries),
        None => (0..entries.len())
            .flat_map(|entry| compile_again(compile, scratch, &entries, entry))
            .collect(),
    };
    for Record { path, target, entry } in records {
        match fs::read(path) {
            Ok(bytes) if bytes.is_empty() || bytes.starts_with(b"---") => {
                entries[entry]
                    .remarks
                    .append(&mut read_record(&String::from_utf8_lossy(&bytes), &target));
            }
            _ => entries[entry].note = Some(format!("clang left no YAML record for {target}")),
        }
    }
    for entry in &mut entries {
        file_names::restore(compile, entry);
    }
    Ok((status, entries.into_iter().map(Unit::from).collect()))
}

/// Saving a record changes device code and bitcode, so it is left to a compile whose object is dropped.
fn compile_again(
    compile: &Compile<'_>,
    scratch: &Path,
    entries: &[Entry],
    entry: usize,
) -> Vec<Record> {
    let (mut command, mut args) = (Command::new(compile.program), compile.args.iter());
    while let Some(arg) = args.next() {
        let is_other_source =
            entries.iter().any(|it| *arg == *it.source && it.source != entries[entry].source);
        if ["-o", "-MF", "-MT", "-MQ", "-MJ"].iter().any(|flag| arg == flag) {
            args.next();
        } else if !is_other_source && !arg.as_encoded_bytes().starts_with(b"-M") {
            command.arg(arg);
        }
    }
    command.args(["-c", "-w", "-Qunused-arguments", SAVE]);
    let records_of = |name: String, more: Option<&str>| {
        let mut own = Command::new(compile.program);
        let _ = own.args(command.get_args()).args(more).arg("-o").arg(scratch.join(name)).output();
        planned_records(&mut own, entries)
    };
    let mut records = records_of(format!("{entry}.o"), None);
    // With OpenMP, the host's last step overwrites the device's record.
    if records.iter().all(|it| it.target == HOST) && compile.has(is_offload_flag) {
        let device = records_of(format!("{entry}-device.o"), Some("--offload-device-only"));
        records.extend(device.into_iter().filter(|it| it.target != HOST));
    }
    records
}

fn is_offload_flag(arg: &str) -> bool {
    ["--offload-arch", "-fopenmp-targets"].iter().any(|start| arg.starts_with(start))
}

/// The record of a plain `-c`, whose place is known without asking the driver.
fn lone_record(
    compile: &Compile<'_>,
    entries: &[Entry],
    scratch: Option<&Path>,
) -> Option<PathBuf> {
    let may_offload = |arg: &str| {
        ["cuda", "hip", "-xcuda", "-xhip"].contains(&arg)
            || arg.ends_with(".cu")
            || arg.starts_with('@')
            || is_offload_flag(arg)
    };
    let writes_bitcode = |arg: &str| arg.starts_with("-flto") || arg == "-emit-llvm";
    if entries.len() != 1
        || !compile.has(|arg| arg == "-c")
        || compile.has(|arg| may_offload(arg) || writes_bitcode(arg))
    {
        return None;
    }
    let beside_output = || {
        let output = &compile.args.windows(2).rfind(|pair| pair[0] == "-o")?[1];
        Some(Path::new(output).with_extension("opt.yaml"))
    };
    let own = scratch.map(|folder| folder.join("record.yaml"));
    own.or(compile.value_of(SAVE_TO).map(PathBuf::from)).or_else(beside_output)
}

/// The records that `command` saves.
fn planned_records(command: &mut Command, entries: &[Entry]) -> Vec<Record> {
    let steps = planned_steps(command.arg("-###"));
    let record = |step: &Vec<String>| {
        let is_device =
            |word: &String| word.ends_with("-is-device") || word.ends_with("-is-target-device");
        let target = word_after(step, "-target-cpu").or(word_after(step, "-triple"));
        let source = Path::new(word_after(step, "-main-file-name")?);
        let entry = entries.iter().position(|entry| step.last() == Some(&entry.source));
        Some(Record {
            path: word_after(step, "-opt-record-file")?.into(),
            target: target.filter(|_| step.iter().any(is_device)).unwrap_or(HOST).to_owned(),
            entry: entry
                .or(entries.iter().position(|entry| Path::new(&entry.source).ends_with(source)))?,
        })
    };
    // A later step overwrites a record of the same name.
    let mut records: Vec<Record> = Vec::new();
    for record in steps.iter().filter_map(record) {
        records.retain(|other| other.path != record.path);
        records.push(record);
    }
    records
}
