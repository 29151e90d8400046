//! Child processes, which never see the endpoint's key and never run without a time limit.

use std::ffi::OsStr;
use std::fs::File;
use std::io::{self, Read, Seek};
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, Stdio};
use std::sync::{Mutex, PoisonError};
use std::time::Duration;

use rustix::fs::{MemfdFlags, memfd_create};
use rustix::process::{
    Pid, Resource, Rlimit, Signal, kill_process_group, prlimit, set_parent_process_death_signal,
};
use wait_timeout::ChildExt;

use crate::{Diagnostics, Error, full_disk};

const TOOL_MEMORY_BYTES: u64 = 8 << 30;

/// A command that does not inherit the endpoint's key.
pub fn child_command(program: impl AsRef<OsStr>) -> Command {
    let mut command = Command::new(program);
    command.env_remove("OPENAI_API_KEY").stdin(Stdio::null());
    command
}

/// A child that leads a process group, all of which ends when this is dropped or warpsmith does.
pub(crate) struct Group(pub(crate) Child);

static GROUPS: Mutex<Vec<Pid>> = Mutex::new(Vec::new());

impl Group {
    pub(crate) fn spawn(command: &mut Command) -> io::Result<Self> {
        let follow_parent = || Ok(set_parent_process_death_signal(Some(Signal::KILL))?);
        // SAFETY: the closure makes one system call, and allocates nothing.
        let child = unsafe { command.pre_exec(follow_parent) }.process_group(0).spawn()?;
        GROUPS.lock().unwrap_or_else(PoisonError::into_inner).push(Pid::from_child(&child));
        Ok(Self(child))
    }

    pub(crate) fn limit(&self, resource: Resource, most: u64) {
        let _ = prlimit(
            Some(Pid::from_child(&self.0)),
            resource,
            Rlimit { current: Some(most), maximum: Some(most) },
        );
    }
}

impl Drop for Group {
    fn drop(&mut self) {
        let own = Pid::from_child(&self.0);
        let _ = kill_process_group(own, Signal::KILL);
        let _ = self.0.wait();
        GROUPS.lock().unwrap_or_else(PoisonError::into_inner).retain(|&pid| pid != own);
    }
}

/// Of all its threads; zero once it has gone.
pub(crate) fn cpu_time(child: &Child) -> Duration {
    let stat = std::fs::read_to_string(format!("/proc/{}/stat", child.id())).unwrap_or_default();
    // proc_pid_stat(5): utime and stime are the 12th and 13th fields after the name, in hundredths.
    let fields = stat.rsplit(')').next().unwrap_or_default().split_whitespace();
    let ticks = fields.skip(11).take(2).filter_map(|field| field.parse::<u64>().ok());
    Duration::from_millis(10 * ticks.sum::<u64>())
}

/// For just before the process exits: threads that wait for a child never go on.
pub fn stop_children() {
    let groups = GROUPS.lock().unwrap_or_else(PoisonError::into_inner);
    for &pid in groups.iter() {
        let _ = kill_process_group(pid, Signal::KILL);
    }
    std::mem::forget(groups);
}

/// Runs a compiler and returns all that it printed.
pub(crate) fn run_tool(command: &mut Command, limit: Duration) -> Result<String, Error> {
    tracing::debug!(?command, "running");
    // In memory, so that a tool can still say that the disk is full.
    let mut log = File::from(memfd_create("log", MemfdFlags::CLOEXEC).map_err(io::Error::from)?);
    command.stdout(log.try_clone()?).stderr(log.try_clone()?).env("LC_ALL", "C");
    let tool = command.get_program().to_string_lossy().into_owned();
    let mut group =
        Group::spawn(command).map_err(|cause| Error::Tool { tool: tool.clone(), cause })?;
    // Templates can be written to take all memory. What the tool starts inherits the limit.
    group.limit(Resource::Data, TOOL_MEMORY_BYTES);
    let Some(status) = group.0.wait_timeout(limit)? else {
        let seconds = limit.as_secs();
        return Err(Error::Compile(Diagnostics(format!(
            "{tool}: error: no result in {seconds} s; `--compile-seconds` raises the limit for your own code"
        ))));
    };
    let mut bytes = Vec::new();
    log.rewind()?;
    log.read_to_end(&mut bytes)?;
    let text = String::from_utf8_lossy(&bytes).into_owned();
    if status.success() {
        return Ok(text);
    }
    let output = Diagnostics(text);
    if full_disk::explains(&output) {
        return Err(Error::Scratch(io::ErrorKind::StorageFull.into()));
    }
    Err(Error::Compile(output))
}
