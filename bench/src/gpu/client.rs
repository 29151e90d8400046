//! Starts a worker, hands it jobs, and reads its answers. One that has seen no failure is kept, since
//! a CUDA context and large buffers take seconds to set up.

use std::env;
use std::ffi::OsString;
use std::io::{self, BufRead, BufReader};
use std::path::PathBuf;
use std::process::{Child, Stdio};
use std::sync::mpsc::{Receiver, RecvTimeoutError, channel};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use wait_timeout::ChildExt;
use warpsmith_workload::child_command;

use super::job::{Answer, Card, CaseResult, DeviceInfo, Job, Reply};
use crate::{Error, ReasonKind};

const LIBRARY_PATH: &str = "LD_LIBRARY_PATH";
/// The worker times out its own launches; this is for a driver that never returns.
const TIME_LIMIT: Duration = Duration::from_secs(900);
/// A profiler around the worker writes its results as it ends.
const TIME_TO_END: Duration = Duration::from_secs(30);

/// Commands that run [`serve_jobs`](crate::serve_jobs) on their standard input and output. One is used
/// until it is lost, and then the next.
#[derive(Debug, Clone)]
pub struct Worker {
    commands: Vec<Vec<OsString>>,
    state: Arc<Mutex<State>>,
}

#[derive(Debug, Default)]
struct State {
    running: Option<Process>,
    losses: usize,
    /// The first card that answered. Times from another kind could not be compared with its.
    card: Option<String>,
    /// Whether estimates will do in its place.
    is_optional: bool,
    why_given_up: Option<String>,
}

#[derive(Debug)]
struct Process {
    child: Child,
    replies: Receiver<Reply>,
    /// Those of its last job.
    blobs: Vec<Arc<Vec<u8>>>,
}

impl Worker {
    pub fn new(program: PathBuf, args: Vec<String>) -> Self {
        Self::of_commands(vec![
            std::iter::once(program.into()).chain(args.into_iter().map(OsString::from)).collect(),
        ])
    }

    /// Each command is a program and its arguments.
    pub fn of_commands(commands: Vec<Vec<OsString>>) -> Self {
        Self { commands, state: Arc::default() }
    }

    /// The command, if there is one and it starts the worker directly.
    pub(crate) fn local_command(&self) -> Option<&[OsString]> {
        self.commands.first().map(Vec::as_slice).filter(|command| command.len() == 2)
    }

    pub fn device(&self) -> Result<DeviceInfo, Error> {
        Ok(self.card()?.0)
    }

    pub(crate) fn card(&self) -> Result<(DeviceInfo, Card), Error> {
        let (device, card, _) = self.ask(&Job::new([]))?;
        Ok((device, card))
    }

    /// The driver's CUDA version, as in "12.2", and how many cards it shows.
    #[doc(hidden)]
    pub fn driver(&self) -> Result<(String, u32), Error> {
        self.card().map(|(_, card)| (card.cuda_version(), card.count))
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub(crate) fn make_optional(&self) {
        self.state().is_optional = true;
    }

    pub(crate) fn why_given_up(&self) -> Option<String> {
        self.state().why_given_up.clone()
    }

    /// `None` if the card is optional and cannot do the job. It is then given up for good, so that
    /// measurements and estimates do not take turns.
    pub(crate) fn run_if_able(&self, job: &Job<'_>) -> Result<Option<Vec<CaseResult>>, Error> {
        let results = self.run(job);
        let why = match results.as_deref() {
            Err(error) => error.to_string(),
            Ok([.., Err((0, reason))])
                if matches!(reason.kind, ReasonKind::Compile | ReasonKind::Launch) =>
            {
                format!("the GPU cannot run the original: {}", reason.message)
            }
            Ok(_) => return results.map(Some),
        };
        let mut state = self.state();
        if !state.is_optional {
            return results.map(Some);
        }
        tracing::warn!("{why}; speeds are estimates from here on");
        state.why_given_up = Some(why);
        Ok(None)
    }

    pub(crate) fn run(&self, job: &Job<'_>) -> Result<Vec<CaseResult>, Error> {
        let began = Instant::now();
        let (.., results) = self.ask(job)?;
        tracing::debug!(
            "{:?} of {} cases took {:.2?}",
            job.purpose,
            job.cases.len(),
            began.elapsed()
        );
        if results.len() < job.cases.len() && results.last().is_none_or(Result::is_ok) {
            return Err(Error::Worker("it left cases unanswered".into()));
        }
        Ok(results)
    }

    fn ask(&self, job: &Job<'_>) -> Result<(DeviceInfo, Card, Vec<CaseResult>), Error> {
        let mut state = self.state();
        let mut error = Error::Worker("there is no command to start it".into());
        // One that has answered before gets a second chance.
        for _ in 0..self.commands.len() + usize::from(state.card.is_some()) {
            let command = &self.commands[state.losses % self.commands.len()];
            let started = state.running.take().map_or_else(|| Self::start(command), Ok);
            let answered = started.map_err(|error| format!("{}: {error}", command[0].display()));
            error = match answered.and_then(|mut process| Ok((process.ask(job)?, process))) {
                Ok((Answer::Done { device, card, cases }, process)) => {
                    if *state.card.get_or_insert_with(|| device.name.clone()) == device.name {
                        state.running = cases.iter().all(Result::is_ok).then_some(process);
                        return Ok((device, card, cases));
                    }
                    Error::Worker(format!("a runner has another card, {}", device.name))
                }
                Ok((Answer::NoGpu(why), _)) => Error::NoGpu(why),
                Ok((Answer::Failed(why), _)) | Err(why) => Error::Worker(why),
            };
            tracing::info!("lost a GPU worker: {error}");
            state.losses += 1;
        }
        Err(error)
    }

    fn start(words: &[OsString]) -> io::Result<Process> {
        let mut command = child_command(&words[0]);
        // The toolkit's stub of libcuda.so, which is only for linking, would hide the driver's.
        if let Some(folders) = env::var_os(LIBRARY_PATH) {
            let real = env::split_paths(&folders).filter(|folder| !folder.ends_with("stubs"));
            command.env(LIBRARY_PATH, env::join_paths(real).map_err(io::Error::other)?);
        }
        let mut child =
            command.args(&words[1..]).stdin(Stdio::piped()).stdout(Stdio::piped()).spawn()?;
        let stdout = child.stdout.take().ok_or(io::ErrorKind::BrokenPipe)?;
        let (sender, replies) = channel();
        std::thread::spawn(move || {
            let lines = BufReader::new(stdout).split(b'\n').map_while(Result::ok);
            lines
                .filter_map(|line| serde_json::from_slice(&line).ok())
                .try_for_each(|reply| sender.send(reply).map_err(drop))
        });
        Ok(Process { child, replies, blobs: Vec::new() })
    }
}

impl Process {
    fn ask(&mut self, job: &Job<'_>) -> Result<Answer, String> {
        let (mut stdin, deadline) = (self.child.stdin.take(), Instant::now() + TIME_LIMIT);
        let kept = std::mem::replace(&mut self.blobs, job.blobs.clone());
        let answer = std::thread::scope(|scope| {
            // A worker with no GPU answers without reading, so a broken pipe says nothing.
            scope.spawn(|| stdin.as_mut().map(|stdin| job.write(stdin, &kept)));
            loop {
                match self.replies.recv_timeout(deadline.saturating_duration_since(Instant::now()))
                {
                    Ok(Reply { ticket, answer: Answer::Done { .. } })
                        if ticket != Some(job.ticket) => {}
                    Ok(reply) => return Ok(reply.answer),
                    Err(why) => {
                        let _ = self.child.kill();
                        return Err(why);
                    }
                }
            }
        });
        self.child.stdin = stdin;
        answer.map_err(|why| match (why, self.child.wait()) {
            (RecvTimeoutError::Disconnected, Ok(status)) => {
                format!("it ended ({status}) with no answer")
            }
            _ => format!("no answer in {} s", TIME_LIMIT.as_secs()),
        })
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        self.child.stdin = None;
        if !matches!(self.child.wait_timeout(TIME_TO_END), Ok(Some(_))) {
            let _ = self.child.kill().and_then(|()| self.child.wait());
        }
    }
}
