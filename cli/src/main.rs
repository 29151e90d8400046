//! The `warpsmith` command.

mod advice;
mod args;
mod commands;
mod interrupt;
mod scratch;
mod settings;
mod terminal;

use std::process::ExitCode;

use clap::Parser;
use serde_json::json;
use tracing_subscriber::EnvFilter;

use args::{Cli, Command};
use terminal::Terminal;

/// The exit statuses of the public contract.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Status {
    Done = 0,
    Failed = 1,
    BadInput = 2,
    Inconclusive = 3,
    Interrupted = 130,
}

fn main() -> ExitCode {
    // SAFETY: no other thread exists yet.
    let key = unsafe { settings::take_key() };
    let key = key.as_deref();
    let cli = Cli::try_parse().unwrap_or_else(|error| {
        if error.use_stderr() && std::env::args_os().any(|arg| arg == "--json") {
            Terminal::new(true, false).answer(&json!({"error": error.to_string()}), String::new);
        }
        error.exit()
    });
    let level =
        ["warn", "warn,warpsmith=info", "info,warpsmith=debug"][usize::from(cli.verbose.min(2))];
    let filter = EnvFilter::try_from_default_env().unwrap_or_else(|_| EnvFilter::new(level));
    tracing_subscriber::fmt().with_env_filter(filter).with_writer(std::io::stderr).init();

    let terminal = Terminal::new(cli.json, cli.verbose > 0);
    // A compiler's and a worker's signals are left as they are.
    let _scratch =
        (!matches!(cli.command, Command::Cc(_) | Command::GpuWorker)).then(interrupt::watch);
    let result = match &cli.command {
        Command::Optimize(args) => commands::optimize::run(args, key, &terminal),
        Command::Resume(args) => commands::resume::run(args, key, &terminal),
        Command::Eval(args) => commands::eval::run(args, key, &terminal),
        Command::Review(args) => commands::review::run(args, &terminal),
        Command::Apply(args) => commands::review::apply(args, &terminal),
        Command::Cc(args) => return commands::cc::run(args, &terminal).into(),
        Command::Import(args) => commands::cc::import(args, &terminal),
        Command::Serve(args) => commands::serve::run(args, key, &terminal),
        Command::Mcp => commands::mcp::run(key),
        Command::Analyze(args) => commands::analyze::run(args, &terminal),
        Command::Trace(args) => commands::trace::run(args, &terminal),
        Command::Check(args) => commands::check::run(args, &terminal),
        Command::Confirm(args) => commands::confirm::run(args, &terminal),
        Command::Calibrate(args) => commands::calibrate::run(args, &terminal),
        Command::Init(args) => commands::init::run(args, &terminal),
        Command::MockLlm(args) => commands::mock::run(args, &terminal),
        Command::Doctor { fix } => commands::doctor::run(*fix, &terminal),
        Command::Completions { shell } => Ok(commands::manual::completions(*shell, &terminal)),
        Command::Manual { dir } => commands::manual::pages(dir.as_deref(), &terminal),
        Command::GpuCheck(args) => commands::gpu_check::run(args, &terminal),
        Command::GpuWorker => commands::gpu_check::serve(),
    };
    let status = result.unwrap_or_else(|error| {
        let is_inconclusive =
            matches!(error.downcast_ref(), Some(warpsmith_error::Error::Inconclusive(_)));
        let message = match advice::after(&error, &cli.command) {
            Some(advice) => format!("{error:#}\n{advice}"),
            None => format!("{error:#}"),
        };
        terminal.error(if is_inconclusive { "inconclusive" } else { "error" }, &message);
        terminal.answer(&json!({"error": message}), String::new);
        match error.downcast_ref() {
            Some(warpsmith_error::Error::Interrupted) => Status::Interrupted,
            _ if is_inconclusive => Status::Inconclusive,
            _ => Status::BadInput,
        }
    });
    ExitCode::from(status as u8)
}
