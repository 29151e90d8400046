//! `warpsmith init`

use std::fs::File;
use std::io::Write;

use anyhow::{Context as _, Result, ensure};
use serde_json::json;
use warpsmith_project::Draft;
use warpsmith_workload::Spec;

use super::{context, quoted};
use crate::Status;
use crate::args::Init;
use crate::terminal::{Terminal, list, plain};

pub(crate) fn run(args: &Init, terminal: &Terminal) -> Result<Status> {
    let path = Spec::path_for(&args.file);
    ensure!(!path.exists(), "{} exists already; edit it, or delete it first", path.display());
    let context = context(&args.shared, Some(&args.file), terminal)?;
    let draft = if args.all { Draft::of_all } else { Draft::of }(&context, &args.file)?;
    let guesses = draft.guesses();
    let Draft { kernel, text, problem } = draft;
    let written = File::create_new(&path).and_then(|mut file| file.write_all(text.as_bytes()));
    written.with_context(|| format!("cannot write {}", path.display()))?;
    terminal.answer(
        &json!({"spec": path, "kernel": kernel, "runs": problem.is_none(), "problem": problem, "guesses": guesses}),
        || {
            let (state, next) = match &problem {
                None if guesses.is_empty() => {
                    ("It runs, with the launch and sizes of the host code".to_owned(), "optimize")
                }
                None => ("It runs, but make its guesses match the real use".to_owned(), "optimize"),
                Some(why) => (
                    format!(
                        "It needs editing, since it does not run yet: {}",
                        why.trim_end_matches('.')
                    ),
                    "trace",
                ),
            };
            let wrote = plain(&format!("Wrote {}. {state}.\n", path.display()));
            let next = plain(&format!("Next: warpsmith {next} {}\n", quoted(&args.file)));
            format!("{wrote}{}{next}", list("Guessed", &guesses))
        },
    );
    Ok(Status::Done)
}
