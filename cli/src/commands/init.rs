//! `warpsmith init`

use std::fs::File;
use std::io::Write;

use anyhow::{Context as _, Result, ensure};
use serde_json::json;
use warpsmith_project::Draft;
use warpsmith_workload::Spec;

use super::{context, quoted};
use crate::Status;
use crate::args::OneFile;
use crate::terminal::{Terminal, plain};

pub(crate) fn run(args: &OneFile, terminal: &Terminal) -> Result<Status> {
    let path = Spec::path_for(&args.file);
    ensure!(!path.exists(), "{} exists already; edit it, or delete it first", path.display());
    let Draft { kernel, text, problem } =
        Draft::of(&context(&args.shared, Some(&args.file), terminal)?, &args.file)?;
    let written = File::create_new(&path).and_then(|mut file| file.write_all(text.as_bytes()));
    written.with_context(|| format!("cannot write {}", path.display()))?;
    terminal.answer(
        &json!({"spec": path, "kernel": kernel, "runs": problem.is_none(), "problem": problem}),
        || {
            let (state, next) = match &problem {
                None => (
                    "It runs, but its sizes are guesses: make them match the kernel's real use"
                        .to_owned(),
                    "optimize",
                ),
                Some(why) => (
                    format!(
                        "It needs editing, since it does not run yet: {}",
                        why.trim_end_matches('.')
                    ),
                    "trace",
                ),
            };
            plain(&format!(
                "Wrote {}. {state}.\nNext: warpsmith {next} {}\n",
                path.display(),
                quoted(&args.file)
            ))
        },
    );
    Ok(Status::Done)
}
