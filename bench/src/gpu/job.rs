//! What the worker reads and answers. A job is one line of JSON, then the bytes of its blobs.

use std::io::{self, BufRead, Read, Write};
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use warpsmith_workload::{Buffer, Element};

use super::Timing;
use crate::Reason;
use crate::case::{Build, Call, Inputs};
use crate::oracle::Case;
use crate::tolerance::Tolerance;

const FORMAT: u32 = 1;

#[derive(Serialize, Deserialize)]
pub(crate) struct Job<'a> {
    format: u32,
    /// The original's, then the candidate's, as in every pair here.
    pub(super) ptx: [String; 2],
    pub(super) cases: Vec<JobCase>,
    /// How long the original may take for one launch.
    pub(super) patience_seconds: f64,
    blob_bytes: Vec<u64>,
    #[serde(skip)]
    pub(super) blobs: Vec<Arc<Vec<u8>>>,
    #[serde(skip)]
    builds: Option<[&'a Build; 2]>,
}

#[derive(Serialize, Deserialize)]
pub(super) struct JobCase {
    pub(super) label: String,
    pub(super) calls: [Call; 2],
    pub(super) buffers: Vec<JobBuffer>,
    pub(super) is_timed: bool,
}

#[derive(Serialize, Deserialize)]
pub(super) struct JobBuffer {
    pub(super) name: String,
    /// As recorded. The worker moves every pointer into it to where the buffer really is.
    pub(super) address: u64,
    /// For a module variable, its symbol in each module.
    pub(super) symbols: [Option<String>; 2],
    pub(super) input_blob: usize,
    /// The emulator's answer, to compare with in place of the original's on the GPU.
    pub(super) expected_blob: Option<usize>,
    pub(super) tolerance: Tolerance,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Side {
    Original,
    Candidate,
}

pub(crate) type CaseResult = Result<Option<Timing>, (Side, Reason)>;

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Answer {
    NoGpu(String),
    Failed(String),
    /// `cases` stops after the first that fails.
    Done {
        device: DeviceInfo,
        cases: Vec<CaseResult>,
    },
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct DeviceInfo {
    pub name: String,
    pub arch: u32,
    pub sms: u32,
    pub l2_bytes: u64,
    /// A driver library that only imitates a GPU. Its timings are never shown.
    pub is_stand_in: bool,
}

impl<'a> Job<'a> {
    /// A job that only asks which GPU there is.
    pub(super) fn empty() -> Self {
        let (ptx, cases, blob_bytes, blobs) = Default::default();
        Self { format: FORMAT, ptx, cases, patience_seconds: 60.0, blob_bytes, blobs, builds: None }
    }

    pub(crate) fn new(original: &'a Build, candidate: &'a Build) -> Self {
        Self {
            ptx: [original.ptx.clone(), candidate.ptx.clone()],
            builds: Some([original, candidate]),
            ..Self::empty()
        }
    }

    /// One launch, for a profiler to watch.
    pub(crate) fn single(build: &'a Build, call: &Call, inputs: &Inputs) -> Self {
        let mut job = Self::new(build, build);
        let buffers = job.buffers(inputs);
        job.cases.push(JobCase {
            label: String::new(),
            calls: [call.clone(), call.clone()],
            buffers,
            is_timed: false,
        });
        job
    }

    pub(crate) fn add(&mut self, case: &Case, call: &Call, against_emulator: bool, is_timed: bool) {
        let mut buffers = self.buffers(&case.inputs);
        for (at, buffer) in buffers.iter_mut().enumerate() {
            buffer.expected_blob = against_emulator.then(|| self.blob(&case.reference.outputs[at]));
            buffer.tolerance = case.reference.tolerances[at];
        }
        self.cases.push(JobCase {
            label: case.label.clone(),
            calls: [case.call.clone(), call.clone()],
            buffers,
            is_timed,
        });
    }

    fn buffers(&mut self, inputs: &Inputs) -> Vec<JobBuffer> {
        let describe = |(buffer, name): (&Buffer, &String)| JobBuffer {
            name: name.clone(),
            address: buffer.address,
            symbols: self
                .builds
                .map_or([None, None], |builds| builds.map(|build| build.symbol_of(buffer))),
            input_blob: self.blob(&buffer.bytes),
            expected_blob: None,
            tolerance: Tolerance::exact(Element::U8),
        };
        inputs.buffers.iter().zip(&inputs.names).map(describe).collect()
    }

    fn blob(&mut self, bytes: &Arc<Vec<u8>>) -> usize {
        self.blobs.iter().position(|blob| Arc::ptr_eq(blob, bytes)).unwrap_or_else(|| {
            self.blob_bytes.push(bytes.len() as u64);
            self.blobs.push(bytes.clone());
            self.blobs.len() - 1
        })
    }

    pub(super) fn write(&self, to: &mut impl Write) -> io::Result<()> {
        to.write_all((serde_json::to_string(self)? + "\n").as_bytes())?;
        self.blobs.iter().try_for_each(|blob| to.write_all(blob))
    }

    pub(super) fn read(from: &mut impl BufRead) -> io::Result<Self> {
        let invalid = |what: &str| io::Error::new(io::ErrorKind::InvalidData, what);
        let mut line = String::new();
        from.read_line(&mut line)?;
        let mut job: Self = serde_json::from_str(&line)?;
        if job.format != FORMAT {
            return Err(invalid("the job is from another version of warpsmith"));
        }
        for &size in &job.blob_bytes {
            let mut blob = Vec::new();
            if from.by_ref().take(size).read_to_end(&mut blob)? as u64 != size {
                return Err(invalid("the job is cut short"));
            }
            job.blobs.push(Arc::new(blob));
        }
        let size = |blob: usize| job.blob_bytes.get(blob);
        let is_whole = |b: &JobBuffer| {
            size(b.input_blob).is_some()
                && b.expected_blob.is_none_or(|blob| size(blob) == size(b.input_blob))
        };
        if !job.cases.iter().flat_map(|case| &case.buffers).all(is_whole) {
            return Err(invalid("the job names a blob that it lacks"));
        }
        Ok(job)
    }
}
