//! Runs a program against the stand-in runtime, and records what it launches.

pub(crate) mod arena;
mod awaited;
mod behaviours;
mod copies;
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

use crate::process::{Group, cpu_time};
use crate::{Error, Program, Recording, child_command, is_from_a_library};
pub use awaited::Awaited;
pub use libraries::LibraryCalls;
use server::Server;

/// How often the CPU time of a program is read.
const LOOK_INTERVAL: Duration = Duration::from_millis(50);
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

    /// Whether the rest of the run is of no use to it.
    #[doc(hidden)]
    fn is_done(&self) -> bool {
        false
    }

    /// Whether it has no use for samples.
    #[doc(hidden)]
    fn only_listens(&self) -> bool {
        false
    }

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
        self.run_until(program, module, executor, None)
    }

    /// The same, but it may end the program after the `awaited` launches. There is then no exit status.
    /// Nor does it keep samples of a library's kernels.
    #[doc(hidden)]
    pub fn run_until(
        &self,
        program: &Program,
        module: &Module,
        executor: &mut dyn Executor,
        awaited: Option<Awaited>,
    ) -> Result<Recording, Error> {
        let mut server = Server::new(
            module,
            u64::from(program.flags.limits.device_memory_gib) << 30,
            self.device,
            executor,
        )?;
        if awaited.is_some() {
            let symbols = module.kernels().iter().map(|kernel| &*kernel.symbol);
            server.unsampled = symbols.filter(|it| is_from_a_library(it)).collect();
        }
        let (mut socket, program_end) = UnixStream::pair()?;
        let mut log = tempfile::tempfile()?;
        let descriptors = vec![
            FdMapping { parent_fd: program_end.into(), child_fd: protocol::SOCKET_FD },
            FdMapping { parent_fd: server.arena_descriptor()?, child_fd: protocol::ARENA_FD },
        ];
        let mut group = self.spawn(program, descriptors, &log)?;
        let status = self.serve(&mut server, &mut socket, &mut group.0, awaited)?;
        drop(group);
        program.keep_library_calls(std::mem::take(&mut server.library_calls));
        let Some(status) = status else { return Ok(server.finish(None)) };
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

    /// `None` if the program is to be ended.
    fn serve(
        &self,
        server: &mut Server<'_>,
        socket: &mut UnixStream,
        child: &mut Child,
        mut awaited: Option<Awaited>,
    ) -> Result<Option<ExitStatus>, Error> {
        let too_slow = || {
            let seconds = self.time_limit.as_secs();
            Error::Run(format!(
                "was still running after {seconds} s; `--program-seconds` raises that limit"
            ))
        };
        let (mut time_left, mut next_look) = (self.time_limit, Instant::now());
        while !time_left.is_zero() {
            socket.set_read_timeout(Some(time_left))?;
            let waiting = Instant::now();
            let request = has_news(socket).then(|| protocol::receive(socket));
            time_left = time_left.saturating_sub(waiting.elapsed());
            match request {
                Some(Ok(Some(request))) => protocol::reply(socket, &server.answer(request)?)?,
                Some(Ok(None)) => {
                    return child.wait_timeout(time_left)?.map(Some).ok_or_else(too_slow);
                }
                Some(Err(error)) if error.kind() == io::ErrorKind::WouldBlock => break,
                Some(Err(error)) => {
                    return Err(Error::Run(format!("broke the stand-in runtime: {error}")));
                }
                // A forked child keeps the socket open after `main` has returned.
                None if let Some(status) = child.try_wait()? => return Ok(Some(status)),
                None => {}
            }
            if let Some(awaited) = awaited.as_mut().filter(|_| Instant::now() >= next_look) {
                next_look = Instant::now() + LOOK_INTERVAL;
                if awaited.is_over(&server.recording, cpu_time(child), self.time_limit) {
                    return Ok(None);
                }
            }
            if server.is_done() || awaited.is_some() && server.is_full() {
                return Ok(None);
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
