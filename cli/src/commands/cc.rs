//! `warpsmith cc` and `warpsmith import`, which fill a store of remarks.

use std::fs;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::path::Path;

use anyhow::{Context as _, Result, ensure};
use serde_json::json;
use warpsmith_bench::Export;
use warpsmith_project::Progress;
use warpsmith_remarks::{Compile, Entry, Kind, Remark, Store, read_runtime_log};

use crate::Status;
use crate::args::{Cc, Import, StorePlace};
use crate::terminal::Terminal;

/// As a shell has it.
const CANNOT_RUN: u8 = 127;

/// Gives the compiler's own exit status.
pub(crate) fn run(args: &Cc, terminal: &Terminal) -> u8 {
    let compile = Compile { program: &args.command[0], args: &args.command[1..] };
    let compiled = if compile.sources().is_empty() {
        Err(compile.command().exec())
    } else {
        compile.run_for_units()
    };
    let (status, units) = match compiled {
        Ok(compiled) => compiled,
        Err(cause) => {
            terminal.error("error", &format!("cannot run {}: {cause}", compile.program.display()));
            return CANNOT_RUN;
        }
    };
    for unit in units {
        let folder = Path::new(".").join(&unit.entry.source).with_file_name("");
        if let Err(error) = args.place.store(&folder).and_then(|store| Ok(store.save_unit(unit)?)) {
            terminal.note(&format!("warpsmith kept no remarks: {error}"));
        }
    }
    if let Some(signal) = status.signal() {
        let _ = signal_hook::low_level::emulate_default_handler(signal);
    }
    status.code().map_or(1, |code| code as u8)
}

pub(crate) fn import(args: &Import, terminal: &Terminal) -> Result<Status> {
    let (store, mut count) = (args.place.store(Path::new("."))?, 0);
    for file in &args.files {
        let bytes = fs::read(file).with_context(|| format!("cannot read {}", file.display()))?;
        let remarks = if file.extension().is_some_and(|it| it.eq_ignore_ascii_case("csv")) {
            Export::read(file)?.by_kernel().into_iter().map(profiled).collect()
        } else {
            read_runtime_log(&String::from_utf8_lossy(&bytes))
        };
        ensure!(
            !remarks.is_empty(),
            "{} holds no line of LIBOMPTARGET_INFO; an export of Nsight Compute must be named .csv",
            file.display()
        );
        count += remarks.len();
        store.import(Entry {
            source: file.to_string_lossy().into_owned(),
            remarks,
            ..Entry::default()
        })?;
    }
    terminal.answer(&json!({"store": store.folder, "remarks": count}), || {
        format!("Imported {count} remarks into {}\n", store.folder.display())
    });
    Ok(Status::Done)
}

fn profiled((function, figures): (String, Vec<(&str, f64)>)) -> Remark {
    let figures: Vec<String> = figures
        .iter()
        .map(|(name, value)| format!("{name} {}", (value * 100.0).round() / 100.0))
        .collect();
    let (pass, name, target) = ("nsight".into(), "Counters".into(), "device".into());
    let message = format!("measured, as the mean of its launches: {}", figures.join(", "));
    Remark { kind: Kind::Runtime, pass, name, function, target, message, ..Remark::default() }
}

impl StorePlace {
    fn store(&self, inside: &Path) -> Result<Store> {
        Ok(Store::of_project(inside, self.store.as_deref(), self.root.as_deref())?)
    }
}
