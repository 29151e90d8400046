//! What to try after an error, where that depends on the command line.

use warpsmith_error::Error;
use warpsmith_workload::{self as workload, Flags};

use crate::args::Command;
use crate::commands::quoted;

/// Offers the Makefile beside a file that did not build.
pub(crate) fn after(error: &anyhow::Error, command: &Command) -> Option<String> {
    let did_not_build = matches!(
        error.downcast_ref()?,
        Error::Workload(workload::Error::Compile(_))
            | Error::NeedsSpec(_)
            | Error::CannotLink { .. }
            | Error::NeedsHeaders { .. }
    );
    let (file, shared) = match command {
        Command::Optimize(args) => (&args.file, &args.shared),
        Command::Analyze(args) => (args.files.first()?, &args.shared),
        Command::Trace(args) => (&args.file, &args.shared),
        Command::Check(args) => (&args.original, &args.shared),
        Command::Init(args) => (&args.file, &args.shared),
        _ => return None,
    };
    if !did_not_build || shared.compile_commands.is_some() {
        return None;
    }
    let makefile = Flags::makefile_in(file.parent()?)?;
    Some(format!(
        "A Makefile lies beside the file; `-p {}` takes its flags and sources from a dry run of make",
        quoted(&makefile)
    ))
}
