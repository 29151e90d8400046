//! Hands blocks to worker threads, and gathers what they found.

use std::collections::VecDeque;
use std::sync::Mutex;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Instant;

use super::block::{Block, Progress};
use super::memory::GlobalMemory;
use super::{Step, Stop};
use crate::lanes::WARP_SIZE;
use crate::observe::Findings;
use crate::program::Program;
use crate::{Counters, End, Fault, FaultKind, Launch, Options, Outcome, Schedule};

/// How many threads a worker keeps resident while blocks wait for each other. A large GPU's worth.
const MAX_RESIDENT_THREADS: usize = 132 * 2048;

/// What the blocks of one launch share.
pub(crate) struct Grid<'a> {
    pub(crate) program: &'a Program,
    pub(crate) launch: &'a Launch,
    pub(crate) options: &'a Options,
    pub(crate) memory: &'a GlobalMemory<'a>,
    block_count: u64,
    /// A block's ordinal is its place in the order in which blocks start.
    next_ordinal: AtomicU64,
    /// The earliest block that stopped. Those before it go on, so that it is the same on every run.
    stopped_ordinal: AtomicU64,
    instructions: AtomicU64,
}

impl<'a> Grid<'a> {
    pub(super) fn new(
        program: &'a Program,
        launch: &'a Launch,
        options: &'a Options,
        memory: &'a GlobalMemory<'a>,
    ) -> Self {
        let block_count = match &options.blocks {
            Some(chosen) => chosen.len() as u64,
            None => launch.grid.iter().copied().map(u64::from).product(),
        };
        let [next_ordinal, stopped_ordinal, instructions] = [0, u64::MAX, 0].map(AtomicU64::new);
        Self {
            program,
            launch,
            options,
            memory,
            block_count,
            next_ordinal,
            stopped_ordinal,
            instructions,
        }
    }

    pub(super) fn run(&self) -> Outcome {
        let workers = (rayon::current_num_threads() as u64).min(self.block_count);
        let gathered = Mutex::new((Findings::new(self), Vec::new()));
        let work = || {
            let (blocks, stops) = self.work();
            let mut gathered = gathered.lock().unwrap_or_else(std::sync::PoisonError::into_inner);
            blocks.into_iter().for_each(|block| block.finish(&mut gathered.0));
            gathered.1.extend(stops);
        };
        rayon::in_place_scope(|scope| {
            (1..workers).for_each(|_| scope.spawn(|_| work()));
            work();
        });
        let (findings, stops) =
            gathered.into_inner().unwrap_or_else(std::sync::PoisonError::into_inner);
        self.outcome(findings, stops.into_iter().min_by_key(|(ordinal, _)| *ordinal))
    }

    /// Runs blocks until none is left. One that waits for another is set aside while others run.
    fn work(&self) -> (Vec<Block<'_>>, Vec<(u64, Stop)>) {
        let (mut idle, mut waiting, mut stops) = (Vec::<Block>::new(), VecDeque::new(), Vec::new());
        // How many waiting blocks get a turn before another block starts.
        let (mut turns, mut starts) = (0, 0);
        loop {
            let has_room = waiting.len() * self.threads_per_block() < MAX_RESIDENT_THREADS;
            let ordinal =
                (has_room && (turns == 0 || waiting.is_empty())).then(|| self.claim()).flatten();
            let mut block = match ordinal {
                Some(ordinal) => {
                    let mut block = idle.pop().unwrap_or_else(|| Block::new(self));
                    block.start(ordinal);
                    // Each round of turns is paid for by as many starts.
                    starts += 1;
                    if starts > waiting.len() / 2 {
                        (turns, starts) = (waiting.len(), 0);
                    }
                    block
                }
                None => {
                    let Some(block) = waiting.pop_front() else { return (idle, stops) };
                    turns = usize::saturating_sub(turns, 1);
                    block
                }
            };
            match block.run() {
                Ok(Progress::Waiting) => {
                    waiting.push_back(block);
                    std::thread::yield_now();
                    continue;
                }
                Ok(Progress::Finished) => {}
                Err(stop) if matches!(*stop, Stop::Abandoned) => {}
                Err(stop) => {
                    self.stopped_ordinal.fetch_min(block.ordinal(), Relaxed);
                    stops.push((block.ordinal(), *stop));
                }
            }
            idle.push(block);
        }
    }

    fn claim(&self) -> Option<u64> {
        let ordinal = self.next_ordinal.fetch_add(1, Relaxed);
        (ordinal < self.block_count && self.stopped_ordinal.load(Relaxed) == u64::MAX)
            .then_some(ordinal)
    }

    pub(super) fn has_stopped(&self) -> bool {
        self.stopped_ordinal.load(Relaxed) != u64::MAX
    }

    /// Adds to the launch's instructions, and says whether the block may go on.
    pub(super) fn account(&self, instructions: u64, ordinal: u64, location: Option<u32>) -> Step {
        let total = self.instructions.fetch_add(instructions, Relaxed) + instructions;
        if ordinal > self.stopped_ordinal.load(Relaxed) {
            return Err(Stop::Abandoned.into());
        }
        if let Some(timeout) = self.timeout(total, location) {
            return Err(timeout.into());
        }
        match self.options.deadline {
            Some(deadline) if Instant::now() >= deadline => Err(Stop::OutOfTime.into()),
            _ => Ok(()),
        }
    }

    fn timeout(&self, instructions: u64, location: Option<u32>) -> Option<Stop> {
        let limit = self.options.instruction_limit.filter(|&limit| instructions > limit)?;
        let message = format!("the launch did not end within {limit} warp instructions");
        Some(Stop::Fault { kind: FaultKind::Timeout, location, message })
    }

    fn outcome(&self, findings: Findings, stop: Option<(u64, Stop)>) -> Outcome {
        let warp_instructions = self.instructions.load(Relaxed) + findings.unaccounted_instructions;
        let (last_ordinal, stop) = match stop {
            Some((ordinal, stop)) => (ordinal, Some(stop)),
            None => (u64::MAX, self.timeout(warp_instructions, self.program.code[0].location)),
        };
        let locate =
            |index: Option<u32>| index.map(|index| self.program.locations[index as usize].clone());
        let mut faults = findings.faults.up_to(last_ordinal, locate);
        let end = match stop {
            None => End::Completed,
            Some(Stop::Fault { kind, location, message }) => {
                let location = locate(location);
                faults.retain(|fault| (fault.kind, &fault.location) != (kind, &location));
                faults.push(Fault { kind, location, message });
                End::Faulted
            }
            Some(Stop::Unsupported { what, location }) => {
                End::Unsupported { what, location: locate(location) }
            }
            Some(Stop::OutOfTime | Stop::Abandoned) => End::OutOfTime,
        };
        let mut counters = Counters::default();
        findings.lines.values().for_each(|line| counters += *line);
        let mut lines: Vec<_> =
            findings.lines.iter().filter_map(|(&at, &line)| Some((locate(at)?, line))).collect();
        lines.sort_by(|a, b| a.0.cmp(&b.0));
        Outcome {
            end,
            faults,
            warp_instructions,
            counters,
            lines,
            regions: findings.buffers[..self.memory.region_count].to_vec(),
            printed: findings
                .printed
                .range(..=last_ordinal)
                .map(|(_, text)| text.as_str())
                .collect(),
        }
    }

    pub(crate) fn threads_per_block(&self) -> usize {
        self.launch.block.iter().product::<u32>() as usize
    }

    pub(crate) fn warps_per_block(&self) -> usize {
        self.threads_per_block().div_ceil(WARP_SIZE)
    }

    pub(crate) fn shared_bytes(&self) -> usize {
        (self.program.shared.dynamic_offset + self.launch.dynamic_shared_bytes) as usize
    }

    pub(crate) fn is_backward(&self) -> bool {
        self.options.schedule == Schedule::Backward
    }

    pub(crate) fn block_index(&self, ordinal: u64) -> [u32; 3] {
        let position = if self.is_backward() { self.block_count - 1 - ordinal } else { ordinal };
        match &self.options.blocks {
            Some(chosen) => chosen[position as usize],
            None => unflatten(position, self.launch.grid),
        }
    }

    pub(crate) fn thread_index(&self, thread: usize) -> [u32; 3] {
        unflatten(thread as u64, self.launch.block)
    }

    /// As in "thread (3, 0, 0) of block (1, 0, 0)".
    pub(crate) fn describe_thread(&self, ordinal: u64, thread: usize) -> String {
        let ([x, y, z], [block_x, block_y, block_z]) =
            (self.thread_index(thread), self.block_index(ordinal));
        format!("thread ({x}, {y}, {z}) of block ({block_x}, {block_y}, {block_z})")
    }

    /// As in "line 12".
    pub(crate) fn describe_line(&self, location: Option<u32>) -> String {
        let location = location.and_then(|index| self.program.locations.get(index as usize));
        location.map_or("an unknown line".to_owned(), |location| format!("line {}", location.line))
    }
}

fn unflatten(position: u64, size: [u32; 3]) -> [u32; 3] {
    let (x, y) = (u64::from(size[0]), u64::from(size[1]));
    [position % x, position / x % y, position / x / y].map(|index| index as u32)
}
