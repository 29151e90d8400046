//! One resident block. It is reused for block after block, so that starting one costs little.

use std::ops::Range;
use std::sync::atomic::AtomicU32;

use rustc_hash::FxHashMap;

use super::barrier::BARRIER_COUNT;
use super::definedness::{Taint, UNWRITTEN};
use super::interpret::Running;
use super::memory::Span;
use super::phased_barrier::PhasedBarrier;
use super::precise::MemoryTerms;
use super::probe::Probe;
use super::warp::{State, Warp};
use super::{Grid, Step, Stop};
use crate::address::STACK_BASE;
use crate::lanes::{ALL_LANES, Lanes, Mask, POISON, WARP_SIZE, first_lane};
use crate::observe::{self, Findings, Observer};
use crate::program::Preset;

/// How many instructions may pass between two looks at the limits.
const ACCOUNTING_INTERVAL: u64 = 1 << 14;

pub(super) struct Block<'g> {
    pub(super) grid: &'g Grid<'g>,
    pub(super) warps: Vec<Warp>,
    pub(super) state: BlockState<'g>,
    /// The presets that differ from block to block, with their rows.
    varying: Vec<(usize, Preset)>,
}

/// What a block's warps share.
pub(super) struct BlockState<'g> {
    pub(super) ordinal: u64,
    pub(super) shared: Scratch,
    /// Every thread's stack, one after the other.
    pub(super) local: Scratch,
    pub(super) observers: Vec<Box<dyn Observer + 'g>>,
    pub(super) findings: Findings,
    pub(super) probe: Probe,
    /// For each barrier, the warps that have passed a `bar.arrive`.
    pub(super) arrived: [Mask; BARRIER_COUNT],
    /// By offset into shared memory.
    pub(super) phased_barriers: FxHashMap<usize, PhasedBarrier>,
    /// The buffer and offset of each unwritten word of global memory that the block has loaded.
    pub(super) unwritten_loads: Vec<(usize, usize)>,
    /// For each memory instruction, the buffer that it reached last.
    pub(super) spans: Vec<Span>,
    /// The block's instructions so far.
    pub(super) clock: u64,
    /// The clock at the last look at the limits. It wraps below zero for what earlier blocks ran.
    accounted: u64,
}

/// Memory that is poisoned when a block first touches it.
pub(super) struct Scratch {
    pub(super) words: Vec<AtomicU32>,
    /// For each word, if checking.
    pub(super) taints: Vec<Taint>,
    pub(super) terms: MemoryTerms,
    length: usize,
    zeroed: Range<usize>,
}

pub(super) enum Progress {
    Finished,
    /// Spinning, perhaps on another block.
    Waiting,
}

impl Scratch {
    fn new(bytes: usize, zeroed: Range<usize>, is_checked: bool) -> Self {
        let length = bytes.div_ceil(4);
        Self {
            words: Vec::new(),
            taints: vec![UNWRITTEN; if is_checked { length } else { 0 }],
            terms: MemoryTerms::default(),
            length,
            zeroed,
        }
    }

    #[inline]
    pub(super) fn touch(&mut self) {
        if self.words.is_empty() {
            self.reset();
        }
    }

    fn reset(&mut self) {
        self.words.resize_with(self.length, || AtomicU32::new(POISON));
        self.words[self.zeroed.clone()].fill_with(AtomicU32::default);
        self.terms.clear();
        self.taints.fill(UNWRITTEN);
        self.taints.get_mut(self.zeroed.clone()).unwrap_or_default().fill(0);
    }
}

impl BlockState<'_> {
    #[inline]
    pub(super) fn account(&mut self, grid: &Grid, thread: usize, location: Option<u32>) -> Step {
        let pending = self.clock.wrapping_sub(self.accounted);
        if pending < ACCOUNTING_INTERVAL {
            return Ok(());
        }
        self.accounted = self.clock;
        grid.account(pending, self.ordinal, thread, location)
    }
}

impl<'g> Block<'g> {
    pub(super) fn new(grid: &'g Grid<'g>) -> Self {
        let program = grid.program;
        let presets = program.presets.iter().copied().enumerate();
        Self {
            grid,
            warps: (0..grid.warps_per_block()).map(|number| Warp::new(grid, number)).collect(),
            varying: presets
                .filter(|(_, preset)| matches!(preset, Preset::Block(_) | Preset::StackPointer))
                .collect(),
            state: BlockState {
                ordinal: 0,
                shared: Scratch::new(
                    grid.shared_bytes(),
                    program.shared.zeroed.clone(),
                    grid.options.check,
                ),
                local: Scratch::new(
                    program.stack_bytes as usize * grid.threads_per_block(),
                    0..0,
                    grid.options.check,
                ),
                observers: observe::observers(grid),
                findings: Findings::new(grid),
                probe: Probe::new(grid),
                arrived: [0; BARRIER_COUNT],
                phased_barriers: FxHashMap::default(),
                unwritten_loads: Vec::new(),
                spans: vec![Span::default(); program.site_count],
                clock: 0,
                accounted: 0,
            },
        }
    }

    pub(super) fn ordinal(&self) -> u64 {
        self.state.ordinal
    }

    pub(super) fn start(&mut self, ordinal: u64) {
        let state = &mut self.state;
        state.ordinal = ordinal;
        state.accounted = state.accounted.wrapping_sub(std::mem::take(&mut state.clock));
        state.shared.words.clear();
        state.local.words.clear();
        state.arrived = [0; BARRIER_COUNT];
        state.phased_barriers.clear();
        state.unwritten_loads.clear();
        state.observers.iter_mut().for_each(|observer| observer.block_started(ordinal));
        let (index, threads) = (self.grid.block_index(ordinal), self.grid.threads_per_block());
        let watched = if self.grid.is_watched(ordinal) { self.grid.program.code.len() } else { 0 };
        for warp in &mut self.warps {
            warp.start(threads);
            if self.grid.options.only_first_warp && warp.number > 0 {
                warp.retire();
            }
            warp.executions = vec![0; watched];
            for &(row, preset) in &self.varying {
                warp.rows[row] = Lanes::splat(if let Preset::Block(axis) = preset {
                    index[axis]
                } else {
                    STACK_BASE
                });
            }
        }
    }

    pub(super) fn run(&mut self) -> Step<Progress> {
        let count = self.warps.len();
        loop {
            let live = self.warps.iter().find(|warp| warp.live != 0);
            let thread = live.map_or(0, |warp| warp.number * WARP_SIZE + first_lane(warp.live));
            self.state.account(self.grid, thread, self.grid.program.code[0].location)?;
            for turn in 0..count {
                let warp =
                    &mut self.warps[if self.grid.is_backward() { count - 1 - turn } else { turn }];

                Running { grid: self.grid, block: &mut self.state, warp }.run()?;
            }
            if self.warps.iter().all(|warp| warp.live == 0) {
                self.report_executions();
                return Ok(Progress::Finished);
            }
            if self.release_barriers()?
                || self.warps.iter().any(|warp| warp.lanes_in(State::Ready) != 0)
            {
                continue;
            }
            if self.warps.iter().all(|warp| warp.lanes_in(State::Yielded) == 0) {
                return Err(self.deadlock());
            }
            self.warps.iter_mut().for_each(|warp| warp.wake(State::Yielded, ALL_LANES, 0));
            if self.warps.iter().any(|warp| warp.polling.reads_global) {
                // Once a block has stopped, what this one waits for may never come.
                return if self.grid.has_stopped() {
                    Err(Stop::Abandoned.into())
                } else {
                    Ok(Progress::Waiting)
                };
            }
        }
    }

    fn report_executions(&mut self) {
        if self.warps.iter().any(|warp| !warp.executions.is_empty()) {
            let executions: Vec<_> = self.warps.iter().map(|warp| &warp.executions[..]).collect();
            let BlockState { observers, findings, .. } = &mut self.state;
            observers
                .iter_mut()
                .for_each(|observer| observer.block_finished(&executions, findings));
        }
    }

    pub(super) fn finish(self, total: &mut Findings, total_probe: &mut Probe) {
        let BlockState { observers, mut findings, probe, clock, accounted, .. } = self.state;
        observers.iter().for_each(|observer| observer.finish(&mut findings));
        findings.unaccounted_instructions = clock.wrapping_sub(accounted);
        total.absorb(findings);
        total_probe.absorb(probe);
    }
}
