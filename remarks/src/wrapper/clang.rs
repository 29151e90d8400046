//! clang's optimization records, for the host and for each device.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitStatus};
use std::{fs, io};

use super::{Compile, planned_steps, word_after};
use crate::entry::HOST;
use crate::{Entry, read_record};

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
    entries: &mut [Entry],
) -> io::Result<ExitStatus> {
    let mut command = compile.command();
    let is_saved_anyway =
        compile.has(|arg| arg.starts_with(SAVE) || arg.starts_with("-foptimization-record-"));
    let records = match lone_record(compile, entries, (!is_saved_anyway).then_some(scratch)) {
        Some(path) => {
            if !is_saved_anyway {
                command.arg(OsString::from_iter([SAVE_TO.as_ref(), path.as_os_str()]));
            }
            vec![Record { path, target: HOST.to_owned(), entry: 0 }]
        }
        None => planned_records(compile, &mut command, is_saved_anyway, entries),
    };
    let earlier: Vec<bool> = records.iter().map(|record| record.path.exists()).collect();
    let status = command.status()?;
    for (Record { path, target, entry }, was_there) in records.iter().zip(earlier) {
        match fs::read(path) {
            Ok(bytes) if bytes.is_empty() || bytes.starts_with(b"---") => {
                entries[*entry]
                    .remarks
                    .append(&mut read_record(&String::from_utf8_lossy(&bytes), target));
            }
            _ => entries[*entry].note = Some(format!("clang left no YAML record for {target}")),
        }
        if !is_saved_anyway && !was_there {
            let _ = fs::remove_file(path);
        }
    }
    Ok(status)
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
            || ["@", "--offload", "-fopenmp-targets"].iter().any(|start| arg.starts_with(start))
    };
    if entries.len() != 1 || !compile.has(|arg| arg == "-c") || compile.has(may_offload) {
        return None;
    }
    let beside_output = || {
        let output = &compile.args.windows(2).rfind(|pair| pair[0] == "-o")?[1];
        Some(Path::new(output).with_extension("opt.yaml"))
    };
    let own = scratch.map(|folder| folder.join("record.yaml"));
    own.or(compile.value_of(SAVE_TO).map(PathBuf::from)).or_else(beside_output)
}

/// Adds to `command` what saves the records, and lists them.
fn planned_records(
    compile: &Compile<'_>,
    command: &mut Command,
    is_saved_anyway: bool,
    entries: &[Entry],
) -> Vec<Record> {
    if !is_saved_anyway {
        // clang names device symbols by a hash of the command line, so the hash is pinned to the user's.
        let steps = planned_steps(compile.command().arg("-###"));
        let id = steps.iter().flatten().find(|word| word.starts_with("-cuid="));
        command.args(id.filter(|_| entries.len() == 1)).arg(SAVE);
    }
    let steps = planned_steps(Command::new(compile.program).args(command.get_args()).arg("-###"));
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
