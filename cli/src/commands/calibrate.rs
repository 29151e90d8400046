//! `warpsmith calibrate`

use std::fs;

use anyhow::{Context as _, Result};
use serde_json::json;
use warpsmith_project::Progress;

use super::{context, quoted};
use crate::Status;
use crate::args::{Backend, Calibrate, Shared};
use crate::terminal::Terminal;

pub(crate) fn run(args: &Calibrate, terminal: &Terminal) -> Result<Status> {
    let shared = Shared {
        backend: Backend::Gpu,
        runners: args.runners.clone(),
        runner_binary: args.runner_binary.clone(),
        ..Shared::default()
    };
    let context = context(&shared, None, terminal)?;
    let card = context.target.gpu.as_ref().context("there is no GPU")?;
    terminal.stage(&format!("timing microbenchmarks on {}", card.1.name));
    let text = warpsmith_bench::calibrate(card, &context.target.model, &context.compiler)?;
    fs::write(&args.out, &text).with_context(|| format!("cannot write {}", args.out.display()))?;
    terminal.answer(&json!({"file": args.out, "device": card.1}), || {
        format!("{text}\nTo estimate for this card anywhere, give --gpu {}\n", quoted(&args.out))
    });
    Ok(Status::Done)
}
