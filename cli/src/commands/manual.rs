//! `warpsmith completions` and `warpsmith manual`

use std::fs;
use std::path::Path;

use anyhow::{Context as _, Result};
use clap::CommandFactory;
use serde_json::json;

use crate::Status;
use crate::args::Cli;
use crate::terminal::Terminal;

pub(crate) fn completions(shell: clap_complete::Shell, terminal: &Terminal) -> Status {
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Cli::command(), "warpsmith", &mut script);
    print(&script, terminal)
}

pub(crate) fn pages(folder: Option<&Path>, terminal: &Terminal) -> Result<Status> {
    let mut page = Vec::new();
    match folder {
        Some(folder) => fs::create_dir_all(folder)
            .and_then(|()| clap_mangen::generate_to(Cli::command(), folder))
            .with_context(|| format!("cannot write into {}", folder.display()))?,
        None => clap_mangen::Man::new(Cli::command()).render(&mut page)?,
    }
    Ok(print(&page, terminal))
}

fn print(bytes: &[u8], terminal: &Terminal) -> Status {
    let text = String::from_utf8_lossy(bytes);
    terminal.answer(&json!({"text": text}), || text.to_string());
    Status::Done
}
