//! Hands blocks to worker threads, and gathers what they found.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::sync::{Mutex, PoisonError};
use std::time::Instant;

use super::block::{Block, Progress};
use super::memory::GlobalMemory;
use super::precise::{MemoryTerms, rounding_errors};
use super::probe::Probe;
use super::{Extras, Gathered, Step, Stop, Undo};
use crate::environment::HeapState;
use crate::lanes::WARP_SIZE;
use crate::observe::{Findings, GlobalShadow, Report};
use crate::program::Program;
use crate::{Counters, Culprit, End, Fault, FaultKind, Heap, Launch, Options, Outcome, Schedule};

/// How many threads stay resident while blocks wait for each other. A large GPU's worth.
const MAX_RESIDENT_THREADS: usize = 132 * 2048;

/// What the blocks of one launch share.
pub(crate) struct Grid<'a> {
    pub(crate) program: &'a Program,
    pub(crate) launch: &'a Launch,
    pub(crate) options: &'a Options,
    pub(crate) memory: &'a GlobalMemory<'a>,
    /// If checking.
    pub(crate) shadow: Option<GlobalShadow<'a>>,
    pub(crate) extras: Extras<'a>,
    /// For each buffer, in a precise run.
    pub(super) terms: Mutex<Vec<MemoryTerms>>,
    heap_before: Option<HeapState>,
    workers: u64,
    block_count: u64,
    /// A block's ordinal is its place in the order in which blocks start.
    next_ordinal: AtomicU64,
    /// The earliest block that stopped. Those before it go on, so that it is the same on every run.
    stopped_ordinal: AtomicU64,
    instructions: AtomicU64,
    has_waiting_block: AtomicBool,
}

/// A worker's resident blocks, and why blocks stopped, by ordinal.
#[derive(Default)]
struct Pool<'g> {
    idle: Vec<Block<'g>>,
    waiting: Vec<Block<'g>>,
    stops: Vec<(u64, Stop)>,
}

impl Pool<'_> {
    fn absorb(&mut self, other: Self) {
        self.idle.extend(other.idle);
        self.waiting.extend(other.waiting);
        self.stops.extend(other.stops);
    }
}

impl<'a> Grid<'a> {
    pub(super) fn new(
        program: &'a Program,
        launch: &'a Launch,
        options: &'a Options,
        memory: &'a GlobalMemory<'a>,
        extras: Extras<'a>,
        cores: usize,
        is_undoable: bool,
    ) -> Self {
        let block_count = match &options.blocks {
            Some(chosen) => chosen.len() as u64,
            None => launch.grid.iter().copied().map(u64::from).product(),
        };
        let [next_ordinal, stopped_ordinal, instructions] = [0, u64::MAX, 0].map(AtomicU64::new);
        let workers = block_count.min(cores as u64);
        let shadow =
            options.check.then(|| GlobalShadow::new(memory, program, workers > 1, is_undoable));
        let heap = options.environment.as_ref().and_then(|environment| environment.heap.as_ref());
        Self {
            program,
            launch,
            options,
            memory,
            shadow,
            extras,
            terms: Mutex::new(vec![
                MemoryTerms::default();
                if extras.is_precise { memory.buffers.len() } else { 0 }
            ]),
            heap_before: heap.filter(|_| program.needs.is_some()).map(|heap| heap.checkpoint()),
            workers,
            block_count,
            next_ordinal,
            stopped_ordinal,
            instructions,
            has_waiting_block: AtomicBool::new(false),
        }
    }

    /// `None` if blocks on several cores raced. Memory is then as it was before.
    pub(super) fn run(&self, undo_if: Undo<'_>) -> Option<(Outcome, Gathered)> {
        let pools = Mutex::new(Pool::default());
        let work = || {
            let mut pool = Pool::default();
            while self.start_block(&mut pool) {
                if self.has_waiting_block.load(Relaxed) {
                    break;
                }
            }
            pools.lock().unwrap_or_else(PoisonError::into_inner).absorb(pool);
        };
        rayon::in_place_scope(|scope| {
            (1..self.workers).for_each(|_| scope.spawn(|_| work()));
            work();
        });
        let mut pool = pools.into_inner().unwrap_or_else(PoisonError::into_inner);
        self.take_turns(&mut pool);
        if self.is_given_up() {
            self.undo();
            return None;
        }
        let (mut findings, mut probe) = (Findings::new(self), Probe::new(self));
        pool.idle.into_iter().for_each(|block| block.finish(&mut findings, &mut probe));
        let outcome =
            self.outcome(findings, pool.stops.into_iter().min_by_key(|(ordinal, _)| *ordinal));
        if undo_if.is_some_and(|undo_if| undo_if(&outcome)) {
            self.undo();
        }
        let (coverage, rounding_errors) = (probe.into_coverage(self), rounding_errors(self));
        Some((outcome, Gathered { coverage, rounding_errors }))
    }

    fn undo(&self) {
        self.shadow.iter().for_each(GlobalShadow::undo_writes);
        if let Some((heap, before)) = self.heap().zip(self.heap_before.clone()) {
            *heap.state() = before;
        }
    }

    pub(super) fn heap(&self) -> Option<&'a Heap> {
        self.options.environment.as_ref()?.heap.as_deref()
    }

    /// Once blocks wait for each other, the launch goes on with one core. On several, a block would spin
    /// the instruction limit away whenever the system paused the one that it waits for.
    fn take_turns<'g>(&'g self, pool: &mut Pool<'g>) {
        loop {
            // The resident blocks grow by half in each round, so that turns stay in proportion to starts.
            for _ in 0..=pool.waiting.len() / 2 {
                let has_room = pool.waiting.len() * self.threads_per_block() < MAX_RESIDENT_THREADS;
                if !(has_room && self.start_block(pool)) && pool.waiting.is_empty() {
                    return;
                }
            }
            for block in std::mem::take(&mut pool.waiting) {
                self.give_turn(block, pool);
            }
        }
    }

    /// Runs the next block as far as it goes, and says whether there was one.
    fn start_block<'g>(&'g self, pool: &mut Pool<'g>) -> bool {
        let Some(ordinal) = self.claim() else { return false };
        let mut block = pool.idle.pop().unwrap_or_else(|| Block::new(self));
        block.start(ordinal);
        self.give_turn(block, pool);
        true
    }

    fn give_turn<'g>(&self, mut block: Block<'g>, pool: &mut Pool<'g>) {
        match block.run() {
            Ok(Progress::Waiting) => {
                self.has_waiting_block.store(true, Relaxed);
                return pool.waiting.push(block);
            }
            Ok(Progress::Finished) => {}
            Err(stop) if matches!(*stop, Stop::Abandoned) => {}
            Err(stop) => {
                self.stopped_ordinal.fetch_min(block.ordinal(), Relaxed);
                pool.stops.push((block.ordinal(), *stop));
            }
        }
        pool.idle.push(block);
    }

    fn claim(&self) -> Option<u64> {
        let ordinal = self.next_ordinal.fetch_add(1, Relaxed);
        (ordinal < self.block_count && !self.has_stopped()).then_some(ordinal)
    }

    pub(super) fn has_stopped(&self) -> bool {
        self.stopped_ordinal.load(Relaxed) != u64::MAX || self.is_given_up()
    }

    fn is_given_up(&self) -> bool {
        self.shadow.as_ref().is_some_and(GlobalShadow::is_given_up)
    }

    /// Adds to the launch's instructions, and says whether the block may go on.
    pub(super) fn account(
        &self,
        instructions: u64,
        ordinal: u64,
        thread: usize,
        location: Option<u32>,
    ) -> Step {
        let total = self.instructions.fetch_add(instructions, Relaxed) + instructions;
        if ordinal > self.stopped_ordinal.load(Relaxed) || self.is_given_up() {
            return Err(Stop::Abandoned.into());
        }
        if let Some(timeout) = self.timeout(total, location, Some((ordinal, thread))) {
            return Err(timeout.into());
        }
        match self.options.deadline {
            Some(deadline) if Instant::now() >= deadline => Err(Stop::OutOfTime.into()),
            _ => Ok(()),
        }
    }

    fn timeout(
        &self,
        instructions: u64,
        location: Option<u32>,
        running: Option<(u64, usize)>,
    ) -> Option<Stop> {
        let limit = self.options.instruction_limit.filter(|&limit| instructions > limit)?;
        let mut message = format!("the launch did not end within {limit} warp instructions");
        let mut culprit = Culprit::default();
        if let Some((ordinal, thread)) = running {
            message += &format!("; {} was still running", self.describe_thread(ordinal, thread));
            culprit = self.culprit(ordinal, thread);
        }
        Some(Stop::Fault {
            kind: FaultKind::Timeout,
            location,
            report: Report { message, culprit },
        })
    }

    fn outcome(&self, findings: Findings, stop: Option<(u64, Stop)>) -> Outcome {
        let warp_instructions = self.instructions.load(Relaxed) + findings.unaccounted_instructions;
        let (last_ordinal, stop) = match stop {
            Some((ordinal, stop)) => (ordinal, Some(stop)),
            None => {
                (u64::MAX, self.timeout(warp_instructions, self.program.code[0].location, None))
            }
        };
        let locate =
            |index: Option<u32>| index.map(|index| self.program.locations[index as usize].clone());
        let mut faults = findings.faults.up_to(last_ordinal, locate);
        let end = match stop {
            None => End::Completed,
            Some(Stop::Fault { kind, location, report: Report { message, culprit } }) => {
                let location = locate(location);
                faults.retain(|fault| (fault.kind, &fault.location) != (kind, &location));
                faults.push(Fault { kind, location, message, culprit });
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
        let mut records = findings.records;
        records.sort_by_key(|record| [2, 1, 0].map(|axis| record.index[axis]));
        Outcome {
            end,
            records,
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

    pub(crate) fn is_watched(&self, ordinal: u64) -> bool {
        let Options { count, watched, .. } = self.options;
        *count && !watched.is_empty() && watched.contains(&self.block_index(ordinal))
    }

    pub(crate) fn thread_index(&self, thread: usize) -> [u32; 3] {
        unflatten(thread as u64, self.launch.block)
    }

    pub(crate) fn culprit(&self, ordinal: u64, thread: usize) -> Culprit {
        let (block, thread) = (Some(self.block_index(ordinal)), Some(self.thread_index(thread)));
        Culprit { block, thread, ..Culprit::default() }
    }

    /// `deed` says what the thread does.
    pub(crate) fn blame(&self, ordinal: u64, thread: usize, deed: &str) -> Report {
        let message = format!("{} {deed}", self.describe_thread(ordinal, thread));
        Report { message, culprit: self.culprit(ordinal, thread) }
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
