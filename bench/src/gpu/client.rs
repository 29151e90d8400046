//! Starts a worker, hands it a job, and reads its answer.

use std::io::Read;
use std::path::PathBuf;
use std::process::Stdio;
use std::time::Duration;

use wait_timeout::ChildExt;
use warpsmith_workload::child_command;

use super::job::{Answer, CaseResult, DeviceInfo, Job};
use crate::Error;

/// The worker times out its own launches; this is for a driver that never returns.
const TIME_LIMIT: Duration = Duration::from_secs(900);

/// A command that runs [`serve_job`](crate::serve_job) on its standard input and output.
#[derive(Debug, Clone)]
pub struct Worker {
    pub program: PathBuf,
    pub args: Vec<String>,
}

impl Worker {
    pub fn device(&self) -> Result<DeviceInfo, Error> {
        Ok(self.ask(&Job::empty())?.0)
    }

    pub(crate) fn run(&self, job: &Job<'_>) -> Result<Vec<CaseResult>, Error> {
        let (_, results) = self.ask(job)?;
        if results.len() < job.cases.len() && results.last().is_none_or(Result::is_ok) {
            return Err(Error::Worker("it left cases unanswered".into()));
        }
        Ok(results)
    }

    fn ask(&self, job: &Job<'_>) -> Result<(DeviceInfo, Vec<CaseResult>), Error> {
        let failed = |error: std::io::Error| Error::Worker(error.to_string());
        let mut command = child_command(&self.program);
        let mut child = command
            .args(&self.args)
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()
            .map_err(failed)?;
        let (stdin, stdout) = (child.stdin.take(), child.stdout.take());
        let (status, output) = std::thread::scope(|scope| {
            // A worker with no GPU answers without reading, so a broken pipe says nothing.
            scope.spawn(|| stdin.map(|mut stdin| job.write(&mut stdin)));
            let reader = scope.spawn(|| {
                let mut output = Vec::new();
                stdout.map(|mut stdout| stdout.read_to_end(&mut output));
                output
            });
            let status = child.wait_timeout(TIME_LIMIT);
            if !matches!(status, Ok(Some(_))) {
                let _ = child.kill().and_then(|()| child.wait());
            }
            (status, reader.join().unwrap_or_default())
        });
        let status = status
            .map_err(failed)?
            .ok_or_else(|| Error::Worker(format!("no answer in {} s", TIME_LIMIT.as_secs())))?;
        // A kernel's printf shares the stream, so the answer is the last line.
        let last_line =
            output.trim_ascii_end().rsplit(|&byte| byte == b'\n').next().unwrap_or_default();
        match serde_json::from_slice(last_line)
            .map_err(|_| Error::Worker(format!("it ended ({status}) with no answer")))?
        {
            Answer::NoGpu(why) => Err(Error::NoGpu(why)),
            Answer::Failed(why) => Err(Error::Worker(why)),
            Answer::Done { device, cases } => Ok((device, cases)),
        }
    }
}
