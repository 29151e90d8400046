//! Child processes, which never see the endpoint's key and never run without a time limit.

use std::ffi::OsStr;
use std::io::{Read, Seek};
use std::os::unix::process::CommandExt;
use std::process::{Command, Stdio};
use std::time::Duration;

use rustix::process::{Pid, Resource, Rlimit, Signal, kill_process_group, prlimit};
use wait_timeout::ChildExt;

use crate::{Diagnostics, Error};

pub(crate) const TOOL_TIME_LIMIT: Duration = Duration::from_secs(300);
const TOOL_MEMORY_BYTES: u64 = 8 << 30;

/// A command that does not inherit the endpoint's key.
pub fn child_command(program: impl AsRef<OsStr>) -> Command {
    let mut command = Command::new(program);
    command.env_remove("OPENAI_API_KEY").stdin(Stdio::null());
    command
}

/// Runs a compiler and returns all that it printed.
pub(crate) fn run_tool(command: &mut Command) -> Result<String, Error> {
    run_tool_within(command, TOOL_TIME_LIMIT)
}

pub(crate) fn run_tool_within(command: &mut Command, limit: Duration) -> Result<String, Error> {
    tracing::debug!(?command, "running");
    let mut log = tempfile::tempfile()?;
    // nvcc starts other programs, so only a whole group can be stopped.
    command.stdout(log.try_clone()?).stderr(log.try_clone()?).env("LC_ALL", "C").process_group(0);
    let tool = command.get_program().to_string_lossy().into_owned();
    let mut child = command.spawn().map_err(|cause| Error::Tool { tool: tool.clone(), cause })?;
    // Templates can be written to take all memory. What the tool starts inherits the limit.
    let memory = Rlimit { current: Some(TOOL_MEMORY_BYTES), maximum: Some(TOOL_MEMORY_BYTES) };
    let _ = prlimit(Some(Pid::from_child(&child)), Resource::Data, memory);
    let Some(status) = child.wait_timeout(limit)? else {
        kill_process_group(Pid::from_child(&child), Signal::KILL).map_err(std::io::Error::from)?;
        child.wait()?;
        let seconds = limit.as_secs();
        return Err(Error::Compile(Diagnostics(format!(
            "{tool}: error: no result in {seconds} s"
        ))));
    };
    let mut bytes = Vec::new();
    log.rewind()?;
    log.read_to_end(&mut bytes)?;
    let text = String::from_utf8_lossy(&bytes).into_owned();
    if status.success() { Ok(text) } else { Err(Error::Compile(Diagnostics(text))) }
}
