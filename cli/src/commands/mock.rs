//! `warpsmith mock-llm`

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context as _, Result};
use serde_json::json;
use warpsmith_bench::GpuModel;
use warpsmith_endpoint::{Answers, MockServer};

use super::compiler;
use crate::Status;
use crate::args::{MockLlm, Shared};
use crate::terminal::Terminal;

pub(crate) fn run(args: &MockLlm, terminal: &Terminal) -> Result<Status> {
    let mut replies = Vec::new();
    for script in &args.script {
        for file in files_of(script).with_context(|| format!("cannot read {}", script.display()))? {
            replies.push(
                fs::read_to_string(&file)
                    .with_context(|| format!("cannot read {}", file.display()))?,
            );
        }
    }
    let count = replies.len();
    let answers = if !args.script.is_empty() {
        Answers::script(replies)
    } else if let Some(folder) = &args.inbox {
        Answers::inbox(folder)?
    } else if !args.replay.is_empty() {
        Answers::replay(&args.replay)?
    } else {
        Answers::builtin(compiler(&Shared::default(), None, GpuModel::default().arch, terminal)?)
    };
    let server = MockServer::bind(args.port, answers, args.faults.clone())
        .with_context(|| format!("cannot listen on port {}", args.port))?;
    let url = server.url()?;
    terminal.answer(&json!({"url": url, "replies": count}), || format!("{url}\n"));
    server.serve()?;
    Ok(Status::Done)
}

fn files_of(script: &Path) -> std::io::Result<Vec<PathBuf>> {
    if !script.is_dir() {
        return Ok(vec![script.to_owned()]);
    }
    let mut files = fs::read_dir(script)?
        .map(|entry| Ok(entry?.path()))
        .collect::<std::io::Result<Vec<_>>>()?;
    files.retain(|file| {
        file.is_file() && !file.file_name().unwrap_or_default().as_encoded_bytes().starts_with(b".")
    });
    // So that 10 comes after 9.
    let number = |file: &Path| {
        file.file_name()?.to_str()?.split(|c: char| !c.is_ascii_digit()).next()?.parse::<u64>().ok()
    };
    files.sort_by_key(|file| (number(file), file.clone()));
    Ok(files)
}
