//! What the worker reads and answers. A job is one line of JSON, then the bytes of those of its blobs
//! that the job before it did not have.

use std::collections::BTreeSet;
use std::hash::{BuildHasher, RandomState};
use std::io::{self, BufRead, Read, Write};
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use warpsmith_workload::{Buffer, Compiler};

use super::Timing;
use crate::case::{Build, Call, Inputs};
use crate::compare::{Memory, Yardstick};
use crate::oracle::{Case, Original};
use crate::plan::LaunchPlan;
use crate::{L2, Reason};

const FORMAT: u32 = 4;

/// Which of a job's builds: 0 is the original.
pub(crate) type Version = usize;

#[derive(Serialize, Deserialize)]
pub(crate) struct Job<'a> {
    /// Comes back in the answer. A kernel's `printf` shares the stream, and cannot know it.
    pub(super) ticket: u64,
    /// By version, as is every list here that has one item for each.
    pub(super) ptx: Vec<String>,
    /// The blob with what ptxas made of it.
    pub(super) cubins: Vec<Option<usize>>,
    /// From `-maxrregcount`, for a driver that compiles the PTX itself.
    pub(super) most_registers: Option<u32>,
    /// The job fails at once on a card with less free memory.
    pub(crate) needed_bytes: u64,
    pub(super) cases: Vec<JobCase>,
    pub(crate) purpose: Purpose,
    /// How long the original may take for one launch.
    pub(super) patience_seconds: f64,
    #[serde(skip)]
    pub(super) blobs: Vec<Arc<Vec<u8>>>,
    #[serde(skip)]
    builds: Vec<&'a Build>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Purpose {
    /// Compare version 1 with the original, and time the pair.
    Check,
    /// The same, going on after a mismatch.
    Survey,
    /// Only time each version, briefly.
    Rank,
}

#[derive(Serialize, Deserialize)]
struct Header<J> {
    format: u32,
    blobs: Vec<Blob>,
    job: J,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Blob {
    /// This many bytes follow.
    Sent(u64),
    /// The blob at this position in the job before.
    Kept(usize),
}

#[derive(Serialize, Deserialize)]
pub(crate) struct JobCase {
    pub(super) label: String,
    pub(super) plans: Vec<LaunchPlan>,
    /// The launches of the original whose result is the reference.
    pub(super) reference: LaunchPlan,
    pub(super) buffers: Vec<JobBuffer>,
    pub(super) yardstick: Yardstick,
    pub(crate) is_compared: bool,
    pub(crate) timing: Option<L2>,
    /// Spares a ranking the original's launches.
    pub(crate) original_us: Option<f64>,
}

#[derive(Serialize, Deserialize)]
pub(super) struct JobBuffer {
    pub(super) name: String,
    /// As recorded. The worker moves every pointer into it to where the buffer really is.
    pub(super) address: u64,
    /// For a module variable, its symbol in each version.
    pub(super) symbols: Vec<Option<String>>,
    pub(super) input_blob: usize,
    /// The emulator's answer, to compare with in place of the original's on the GPU.
    pub(super) expected_blob: Option<usize>,
    /// Whether the emulator saw the original change it.
    pub(super) is_written: bool,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Outcome {
    Passed,
    Timed(Timing),
    /// Microseconds, by version.
    Ranked(Vec<f64>),
}

pub(crate) type CaseResult = Result<Outcome, (Version, Reason)>;

#[derive(Serialize, Deserialize)]
pub(super) struct Reply {
    /// `None` if the job was not read.
    pub(super) ticket: Option<u64>,
    pub(super) answer: Answer,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Answer {
    NoGpu(String),
    Failed(String),
    /// After a case that fails, there may be no more, and the worker ends.
    Done {
        device: DeviceInfo,
        card: Card,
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
    #[serde(default)]
    pub peak_mhz: u32,
    /// The memory that was taken when the worker began, its own context included.
    #[serde(default)]
    pub used_bytes: u64,
}

/// What else the driver says of a card. A figure that it does not give is 0.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub(crate) struct Card {
    /// The driver's CUDA version, as 12020.
    pub(crate) driver: u32,
    /// How many cards are visible. This is the first.
    pub(crate) count: u32,
    pub(crate) uuid: String,
    pub(crate) threads_per_sm: u32,
    pub(crate) blocks_per_sm: u32,
    pub(crate) shared_kib_per_sm: u32,
    pub(crate) dram_gb_per_s: u32,
    pub(crate) fp32_per_fp64: u32,
}

impl<'a> Job<'a> {
    /// With no builds, it only asks which GPU there is.
    pub(crate) fn new(builds: impl IntoIterator<Item = &'a Build>) -> Self {
        let builds: Vec<&Build> = builds.into_iter().collect();
        Self {
            ticket: RandomState::new().hash_one(()),
            ptx: builds.iter().map(|build| build.ptx.clone()).collect(),
            cubins: vec![None; builds.len()],
            most_registers: None,
            needed_bytes: 0,
            cases: Vec::new(),
            purpose: Purpose::Check,
            patience_seconds: 60.0,
            blobs: Vec::new(),
            builds,
        }
    }

    /// One launch, for a profiler to watch.
    pub(crate) fn single(build: &'a Build, call: &Call, inputs: &Inputs) -> Self {
        let mut job = Self::new([build, build]);
        job.push(vec![call.clone().into(); 2], inputs);
        job
    }

    /// One launch to time, whose buffers need not be restored.
    pub(super) fn timing(build: &'a Build, call: &Call, inputs: &Inputs, l2: L2) -> Self {
        let mut job = Self { purpose: Purpose::Rank, ..Self::new([build]) };
        let case = job.push(vec![call.clone().into()], inputs);
        case.timing = Some(l2);
        case.buffers.iter_mut().for_each(|buffer| buffer.is_written = false);
        job
    }

    /// So that the card runs what the user's build would make.
    pub(crate) fn add_machine_code(&mut self, compiler: &Compiler) {
        let cubins: Vec<_> = self.builds.iter().map(|build| build.cubin(compiler)).collect();
        self.cubins = cubins.iter().map(|cubin| Some(self.blob(cubin.as_ref()?))).collect();
        self.most_registers = compiler.flags.most_registers();
    }

    /// `plans` are those of the versions after the original.
    pub(crate) fn add<'c>(
        &mut self,
        (original, case): (&Original<'_>, &Case),
        plans: impl IntoIterator<Item = &'c LaunchPlan>,
        against_emulator: bool,
    ) -> &mut JobCase {
        let (before, outputs) = (case.compared_inputs().memory(), &case.reference.outputs);
        let expected: Vec<_> =
            outputs.iter().map(|bytes| against_emulator.then(|| self.blob(bytes))).collect();
        let plans = std::iter::once(case.plan.clone()).chain(plans.into_iter().cloned());
        let added = self.push(plans.collect(), &case.inputs);
        for (at, buffer) in added.buffers.iter_mut().enumerate() {
            buffer.expected_blob = expected[at];
            buffer.is_written = !Arc::ptr_eq(&outputs[at], &before[at]);
        }
        added.label = case.label.clone();
        added.reference = case.reference.defined(&case.plan);
        (added.yardstick, added.is_compared) = (case.gpu_yardstick(original), true);
        added
    }

    fn push(&mut self, plans: Vec<LaunchPlan>, inputs: &Inputs) -> &mut JobCase {
        let describe = |(buffer, name): (&Buffer, &String)| JobBuffer {
            name: name.clone(),
            address: buffer.address,
            symbols: match holds_initial_addresses(self.builds[0], buffer) {
                true => vec![None; self.builds.len()],
                false => self.builds.iter().map(|build| build.symbol_of(buffer)).collect(),
            },
            input_blob: self.blob(&buffer.bytes),
            expected_blob: None,
            is_written: true,
        };
        let buffers = inputs.buffers.iter().zip(&inputs.names).map(describe).collect();
        self.cases.push_mut(JobCase {
            label: String::new(),
            reference: plans[0].clone(),
            plans,
            buffers,
            yardstick: Yardstick::default(),
            is_compared: false,
            timing: None,
            original_us: None,
        })
    }

    fn blob(&mut self, bytes: &Arc<Vec<u8>>) -> usize {
        position_of(bytes, &self.blobs).unwrap_or_else(|| {
            self.blobs.push(bytes.clone());
            self.blobs.len() - 1
        })
    }

    /// `kept` are the blobs of the job before.
    pub(super) fn write(&self, to: &mut impl Write, kept: &Memory) -> io::Result<()> {
        let describe = |blob: &Arc<Vec<u8>>| {
            position_of(blob, kept).map_or(Blob::Sent(blob.len() as u64), Blob::Kept)
        };
        let header =
            Header { format: FORMAT, blobs: self.blobs.iter().map(describe).collect(), job: self };
        to.write_all((serde_json::to_string(&header)? + "\n").as_bytes())?;
        let mut new = self.blobs.iter().filter(|blob| position_of(blob, kept).is_none());
        new.try_for_each(|blob| to.write_all(blob))
    }

    pub(super) fn read(from: &mut impl BufRead, kept: &Memory) -> io::Result<Self> {
        #[derive(Deserialize)]
        struct Versioned {
            format: u32,
        }
        let invalid = |what: &str| io::Error::new(io::ErrorKind::InvalidData, what);
        let mut line = String::new();
        from.read_line(&mut line)?;
        if serde_json::from_str::<Versioned>(&line)?.format != FORMAT {
            return Err(invalid("the job is from another version of warpsmith"));
        }
        let Header::<Self> { blobs, mut job, .. } = serde_json::from_str(&line)?;
        for blob in blobs {
            job.blobs.push(match blob {
                Blob::Kept(at) => {
                    kept.get(at).ok_or_else(|| invalid("the job counts on one before it"))?.clone()
                }
                Blob::Sent(size) => {
                    let mut bytes = Vec::new();
                    bytes.try_reserve_exact(size as usize)?;
                    if from.by_ref().take(size).read_to_end(&mut bytes)? as u64 != size {
                        return Err(invalid("the job is cut short"));
                    }
                    Arc::new(bytes)
                }
            });
        }
        let has_cubins = job.cubins.len() == job.ptx.len()
            && job.cubins.iter().flatten().all(|&blob| blob < job.blobs.len());
        if has_cubins && job.cases.iter().all(|case| job.holds_all_of(case)) {
            Ok(job)
        } else {
            Err(invalid("the job names a blob, buffer or version that it lacks"))
        }
    }

    fn holds_all_of(&self, case: &JobCase) -> bool {
        let (versions, count) = (self.ptx.len(), case.buffers.len());
        let size = |blob: usize| self.blobs.get(blob).map(|bytes| bytes.len());
        let is_whole = |buffer: &JobBuffer| {
            size(buffer.input_blob).is_some()
                && buffer.expected_blob.is_none_or(|blob| size(blob) == size(buffer.input_blob))
                && buffer.symbols.len() == versions
        };
        case.plans.len() == versions
            && case.reference.steps.len() == case.plans.first().map_or(0, |plan| plan.steps.len())
            && case.plans.iter().all(|plan| !plan.steps.is_empty())
            && versions > usize::from(self.purpose != Purpose::Rank)
            && case.buffers.iter().all(is_whole)
            && (!case.is_compared || case.yardstick.buffers.len() == count)
            && case.yardstick.unordered.iter().flatten().all(|&(at, bytes)| at < count && bytes > 0)
    }
}

impl Card {
    /// As in "12.2".
    pub(crate) fn cuda_version(&self) -> String {
        format!("{}.{}", self.driver / 1000, self.driver % 1000 / 10)
    }
}

impl JobCase {
    pub(crate) fn ignore(&mut self, names: &BTreeSet<String>) {
        for rule in &mut self.yardstick.buffers {
            rule.is_ignored |= names.contains(&rule.name);
        }
    }
}

/// Whether `buffer` is a module variable that still holds the addresses that it was initialized with.
/// Ours are the emulator's, and must not replace those that the driver has put in.
fn holds_initial_addresses(build: &Build, buffer: &Buffer) -> bool {
    let Some(symbol) = build.symbol_of(buffer) else { return false };
    let mut variables = build.module.variables().iter();
    build.module.is_initialized_with_addresses(&symbol)
        && variables.any(|it| it.symbol == symbol && buffer.bytes.starts_with(&it.initializer))
}

fn position_of(bytes: &Arc<Vec<u8>>, among: &Memory) -> Option<usize> {
    among.iter().position(|blob| Arc::ptr_eq(blob, bytes))
}
