//! Runs a program against the stand-in runtime, and records what it launches.

pub(crate) mod arena;
mod behaviours;
mod libraries;
mod protocol;
mod sampler;
mod server;

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};
use std::os::unix::net::UnixStream;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Child, ExitStatus, Stdio};
use std::sync::Arc;
use std::time::{Duration, Instant};

use command_fds::{CommandFdExt, FdMapping};
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::process::{Resource, Signal};
use wait_timeout::ChildExt;
use warpsmith_emulator::{Environment, Kernel, Launch, Module, Region};

use crate::process::Group;
use crate::{Error, Program, Recording, child_command};
pub use libraries::LibraryCalls;
use server::Server;

/// How often a silent program is checked for having ended.
const POLL_INTERVAL: Timespec = Timespec { tv_sec: 0, tv_nsec: 50_000_000 };

/// How to run a program.
pub struct Capture<'a> {
    pub args: &'a [String],
    pub device: Device,
    pub output: ProgramOutput,
    /// For the program's own code; time in its kernels does not count.
    pub time_limit: Duration,
}

/// What the program hears when it asks about its GPU.
#[derive(Debug, Clone, Copy)]
pub struct Device {
    pub arch: u32,
    pub sms: u32,
    pub threads_per_sm: u32,
    pub shared_bytes_per_sm: u32,
    pub l2_bytes: u64,
    pub clock_mhz: u32,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum ProgramOutput {
    /// Shown only if the program fails.
    Hidden,
    Inherited,
    ToStderr,
}

/// Decides what becomes of each launch.
pub trait Executor {
    /// Returns whether the launch ran to its end.
    fn execute(
        &mut self,
        module: &Module,
        kernel: &Kernel,
        launch: &Launch,
        memory: &mut [Region<'_>],
        environment: &Arc<Environment>,
    ) -> bool;

    /// For each step of the launch that it ran last, a bit for each way that it went. It is empty if
    /// that is not known. A launch that goes a new way is kept as a sample.
    #[doc(hidden)]
    fn ways_taken(&self) -> &[u8] {
        &[]
    }

    /// The allocation that starts here may be read other than through a kernel's pointers: it is
    /// copied from, is managed or pinned, or is behind a texture.
    #[doc(hidden)]
    fn note_host_read(&mut self, _allocation: u64) {}

    /// Whether it checks each launch as it comes. Then unwritten memory is followed, and no samples are kept.
    fn is_tracing(&self) -> bool {
        false
    }
}

impl Capture<'_> {
    /// Runs `program`, whose device code is `module`. A crash is an error, and so is ending with no
    /// launch; any other exit status is the caller's to judge.
    pub fn run(
        &self,
        program: &Program,
        module: &Module,
        executor: &mut dyn Executor,
    ) -> Result<Recording, Error> {
        let mut server = Server::new(
            module,
            u64::from(program.flags.limits.device_memory_gib) << 30,
            self.device,
            executor,
        )?;
        let (mut socket, program_end) = UnixStream::pair()?;
        let mut log = tempfile::tempfile()?;
        let descriptors = vec![
            FdMapping { parent_fd: program_end.into(), child_fd: protocol::SOCKET_FD },
            FdMapping { parent_fd: server.arena_descriptor()?, child_fd: protocol::ARENA_FD },
        ];
        let status =
            self.serve(&mut server, &mut socket, &mut self.spawn(program, descriptors, &log)?.0)?;
        program.keep_library_calls(std::mem::take(&mut server.library_calls));
        let recording = server.finish(status.code());
        let failure = match (status.signal(), status.code()) {
            (Some(signal), _) if signal == Signal::XFSZ.as_raw() => {
                format!(
                    "wrote a file, or output, of over {} MiB; `--max-disk-mib` raises that limit",
                    program.flags.limits.disk_mib
                )
            }
            (Some(signal), _) if recording.skipped == 0 => {
                format!("crashed ({})", signal_name(signal))
            }
            _ if !recording.launches.is_empty() => return Ok(recording),
            _ if recording.refused > 0 => {
                "launches only with a grid, block or shared size that CUDA refuses".to_owned()
            }
            (_, Some(0)) if program.library_calls().summary().is_some() => {
                "launches no kernel of its own, and only calls libraries".to_owned()
            }
            (_, Some(0)) => "ended without launching a kernel; `--run 'ARGS'` gives it arguments, and `warpsmith init` drafts a spec that does without it".to_owned(),
            _ => format!(
                "ended ({status}) before launching a kernel; `--run 'ARGS'` gives it arguments, and `warpsmith init` drafts a spec that does without it"
            ),
        };
        Err(Error::Run(failure + &last_output(&mut log)?))
    }

    fn spawn(
        &self,
        program: &Program,
        descriptors: Vec<FdMapping>,
        log: &File,
    ) -> Result<Group, Error> {
        let (stdout, stderr): (Stdio, Stdio) = match self.output {
            ProgramOutput::Hidden => (log.try_clone()?.into(), log.try_clone()?.into()),
            ProgramOutput::Inherited => (Stdio::inherit(), Stdio::inherit()),
            ProgramOutput::ToStderr => (io::stderr().into(), Stdio::inherit()),
        };
        let mut command = child_command(&program.executable);
        command.arg0(&program.own_name).args(self.args).stdout(stdout).stderr(stderr);
        command.fd_mappings(descriptors).map_err(io::Error::other)?;
        command.current_dir(program.flags.working_folder.as_deref().unwrap_or(".".as_ref()));
        let group = Group::spawn(&mut command)
            .map_err(|cause| Error::Tool { tool: "the built program".into(), cause })?;
        group.limit(Resource::Fsize, u64::from(program.flags.limits.disk_mib) << 20);
        Ok(group)
    }

    fn serve(
        &self,
        server: &mut Server<'_>,
        socket: &mut UnixStream,
        child: &mut Child,
    ) -> Result<ExitStatus, Error> {
        let too_slow = || {
            let seconds = self.time_limit.as_secs();
            Error::Run(format!(
                "was still running after {seconds} s; `--program-seconds` raises that limit"
            ))
        };
        let mut time_left = self.time_limit;
        while !time_left.is_zero() {
            socket.set_read_timeout(Some(time_left))?;
            let waiting = Instant::now();
            // A forked child keeps the socket open after `main` has returned.
            while !has_news(socket) && waiting.elapsed() < time_left {
                if let Some(status) = child.try_wait()? {
                    return Ok(status);
                }
            }
            if waiting.elapsed() >= time_left {
                break;
            }
            let request = protocol::receive(socket);
            time_left = time_left.saturating_sub(waiting.elapsed());
            match request {
                Ok(Some(request)) => protocol::reply(socket, &server.answer(request)?)?,
                Ok(None) => return child.wait_timeout(time_left)?.ok_or_else(too_slow),
                Err(error) if error.kind() == io::ErrorKind::WouldBlock => break,
                Err(error) => {
                    return Err(Error::Run(format!("broke the stand-in runtime: {error}")));
                }
            }
        }
        Err(too_slow())
    }
}

fn has_news(socket: &UnixStream) -> bool {
    poll(&mut [PollFd::new(socket, PollFlags::IN)], Some(&POLL_INTERVAL))
        .is_ok_and(|ready| ready > 0)
}

fn signal_name(signal: i32) -> String {
    match signal {
        4 => "illegal instruction".into(),
        6 => "aborted".into(),
        8 => "arithmetic error".into(),
        9 => "killed, perhaps for its use of memory".into(),
        11 => "segmentation fault".into(),
        other => format!("signal {other}"),
    }
}

fn last_output(log: &mut File) -> io::Result<String> {
    log.seek(SeekFrom::Start(log.metadata()?.len().saturating_sub(1000)))?;
    let mut bytes = Vec::new();
    log.read_to_end(&mut bytes)?;
    let text = String::from_utf8_lossy(&bytes);
    Ok(if text.trim().is_empty() {
        String::new()
    } else {
        format!("\nits last output:\n{}", text.trim_end())
    })
}
