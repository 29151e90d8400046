//! Records what each step of a watched block asks of the memory system. Reuse is judged warp by warp,
//! so that the record does not depend on the order in which warps run.

use rustc_hash::{FxHashMap, FxHashSet};

use super::{Access, Findings, Observer, Pattern, banks};
use crate::lanes::lanes_of;
use crate::machine::Grid;
use crate::program::Action;
use crate::types::Space;
use crate::{BlockRecord, Traffic};

const SECTORS_PER_LINE: u32 = 4;

/// A buffer, and the number of a line among the low 32 bits of addresses.
type Line = (u32, u32);

pub(super) struct Recorder<'g> {
    grid: &'g Grid<'g>,
    /// `None` while the block is not watched.
    index: Option<[u32; 3]>,
    /// By site, with the position of its step.
    traffic: Vec<(usize, Traffic)>,
    block: FxHashMap<Line, Sectors>,
    /// The sectors of constant memory that the block has read, each with its buffer.
    constants: FxHashSet<(u32, u32)>,
    warps: Vec<History>,
}

/// Of one line, a bit each.
#[derive(Clone, Copy, Default)]
struct Sectors {
    loaded: u8,
    stored: u8,
}

#[derive(Default)]
struct History {
    /// With the `clock` of the last touch.
    lines: FxHashMap<Line, (Sectors, u32)>,
    /// Counts the lines that the warp touches.
    clock: u32,
    local_words: FxHashSet<u32>,
}

impl<'g> Recorder<'g> {
    pub(super) fn new(grid: &'g Grid<'g>) -> Self {
        Self {
            grid,
            index: None,
            traffic: Vec::new(),
            block: Default::default(),
            constants: Default::default(),
            warps: Vec::new(),
        }
    }

    fn global(&mut self, access: &Access) {
        let (op, place) = (access.op, access.place);
        let (traffic, warp) = (&mut self.traffic[op.site].1, &mut self.warps[access.warp]);
        let (sectors, addresses) = access.sectors();
        traffic.region = Some(place.buffer);
        traffic.sectors += sectors.len() as f64;
        traffic.wavefronts += f64::from(match access.pattern {
            Pattern::Uniform | Pattern::Consecutive if op.bytes <= 4 => 1,
            // Words that lie within one line have a bank each.
            _ if op.bytes <= 4 && sectors[sectors.len() - 1] - sectors[0] < SECTORS_PER_LINE => 1,
            _ => banks::wavefronts(&place.addresses, place.mask, op.bytes).actual,
        });
        if op.action != Action::Load {
            // Enough to tell a dense store, whose ends may be ragged, from one with gaps.
            let whole =
                (2 * addresses * op.requested_bytes() / 32).saturating_sub(sectors.len() as u32);
            traffic.partial_sectors += f64::from((sectors.len() as u32).saturating_sub(whole));
        }
        let (mut is_first, mut is_first_in_pair, mut follows_store) = (false, false, false);
        for run in sectors.chunk_by(|a, b| a / SECTORS_PER_LINE == b / SECTORS_PER_LINE) {
            let line = (place.buffer as u32, run[0] / SECTORS_PER_LINE);
            let wanted = run.iter().fold(0, |bits, sector| bits | 1 << (sector % SECTORS_PER_LINE));
            let (own, touched_at) = warp.lines.entry(line).or_default();
            warp.clock = warp.clock.wrapping_add(1);
            let distance = warp.clock.wrapping_sub(std::mem::replace(touched_at, warp.clock));
            traffic.lines += 1.0;
            if op.action != Action::Load {
                if wanted & !own.stored != 0 {
                    own.stored |= wanted;
                    let all = self.block.entry(line).or_default();
                    traffic.new_sectors += f64::from((wanted & !all.stored).count_ones());
                    traffic.new_lines += f64::from(all.stored == 0);
                    all.stored |= wanted;
                }
                continue;
            }
            let bucket = (distance.max(1).ilog2() as usize).min(traffic.reloaded_sectors.len() - 1);
            traffic.reloaded_sectors[bucket] += f64::from((wanted & own.loaded).count_ones());
            follows_store |= wanted & own.stored != 0;
            if wanted & !own.loaded != 0 {
                let known = own.loaded | own.stored;
                let partners = (known & 0b0101) << 1 | (known & 0b1010) >> 1;
                is_first = true;
                is_first_in_pair |= wanted & !(known | partners) != 0;
                let all = self.block.entry(line).or_default();
                let new = wanted & !all.loaded;
                traffic.new_sectors += f64::from(new.count_ones());
                traffic.new_lines += f64::from(new != 0);
                traffic.warp_lines += f64::from(own.loaded == 0);
                traffic.block_lines += f64::from(all.loaded == 0);
                all.loaded |= wanted;
            }
            *own = Sectors { loaded: own.loaded | wanted, stored: own.stored & !wanted };
        }
        traffic.first_loads += f64::from(is_first);
        traffic.first_pair_loads += f64::from(is_first_in_pair);
        traffic.loads_after_store += f64::from(follows_store);
    }

    /// The same word of all lanes makes one line, so each distinct word takes a pass.
    fn local(&mut self, access: &Access) {
        let (traffic, place) = (&mut self.traffic[access.op.site].1, access.place);
        let stack_bytes = self.grid.program.stack_bytes;
        let mut firsts: Vec<u32> =
            lanes_of(place.mask).map(|lane| place.addresses[lane] % stack_bytes / 4).collect();
        firsts.sort_unstable();
        firsts.dedup();
        let words = access.op.bytes.div_ceil(4);
        let lines = firsts.len() as u32 * words;
        traffic.wavefronts += f64::from(lines);
        traffic.lines += f64::from(lines);
        traffic.sectors +=
            f64::from((SECTORS_PER_LINE * lines).min(place.mask.count_ones() * words));
        for word in firsts.into_iter().flat_map(|first| first..first + words) {
            traffic.new_lines += f64::from(self.warps[access.warp].local_words.insert(word));
        }
    }

    /// The constant cache serves one address at a time.
    fn constant(&mut self, access: &Access) {
        let (traffic, place) = (&mut self.traffic[access.op.site].1, access.place);
        let (sectors, addresses) = access.sectors();
        traffic.wavefronts += f64::from(addresses);
        traffic.sectors += sectors.len() as f64;
        for &sector in sectors {
            traffic.new_sectors += f64::from(self.constants.insert((place.buffer as u32, sector)));
        }
    }

    fn footprints(&self, bits_of: fn(&Sectors) -> u8) -> Vec<Vec<u32>> {
        let mut footprints = vec![Vec::new(); self.grid.memory.buffers.len()];
        for (&(buffer, line), sectors) in &self.block {
            let sectors = lanes_of(bits_of(sectors).into());
            footprints[buffer as usize]
                .extend(sectors.map(|at| line * SECTORS_PER_LINE + at as u32));
        }
        footprints.iter_mut().for_each(|sectors| sectors.sort_unstable());
        footprints
    }
}

/// The most lanes of an access that have one address.
fn collisions(access: &Access) -> usize {
    let mut addresses: Vec<u32> =
        lanes_of(access.place.mask).map(|lane| access.place.addresses[lane]).collect();
    addresses.sort_unstable();
    addresses.chunk_by(u32::eq).map(<[u32]>::len).max().unwrap_or(0)
}

impl Observer for Recorder<'_> {
    fn block_started(&mut self, ordinal: u64) {
        self.index = self.grid.is_watched(ordinal).then(|| self.grid.block_index(ordinal));
        if self.index.is_some() {
            self.traffic = vec![Default::default(); self.grid.program.site_count];
            self.block.clear();
            self.constants.clear();
            self.warps = (0..self.grid.warps_per_block()).map(|_| History::default()).collect();
        }
    }

    fn accessed(&mut self, access: &Access, _findings: &mut Findings) {
        let is_atomic = matches!(access.op.action, Action::Atomic(_));
        if self.index.is_none() || access.place.space == Space::Global && access.op.merged.is_none()
        {
            return;
        }
        let (position, traffic) = &mut self.traffic[access.op.site];
        *position = access.pc;
        traffic.is_local = access.place.space == Space::Local;
        traffic.is_write = access.op.action != Action::Load;
        traffic.requests += f64::from(access.is_new_request);
        if is_atomic {
            traffic.lanes += f64::from(access.place.mask.count_ones());
            traffic.collisions += collisions(access) as f64;
        }
        match access.place.space {
            Space::Global => self.global(access),
            Space::Shared => traffic.wavefronts += f64::from(access.shared_wavefronts().1),
            Space::Local => self.local(access),
            Space::Const => self.constant(access),
            _ => {}
        }
    }

    fn block_finished(&mut self, executions: &[&[u64]], findings: &mut Findings) {
        let Some(index) = self.index.take() else { return };
        let by_warp = |step: usize| executions.iter().map(move |warp| warp[step]);
        let steps = 0..self.grid.program.code.len();
        findings.records.push(BlockRecord {
            index,
            executions: steps.clone().map(|step| by_warp(step).sum()).collect(),
            most_executions: steps.map(|step| by_warp(step).max().unwrap_or(0)).collect(),
            traffic: self.traffic.drain(..).filter(|(_, traffic)| traffic.requests > 0.0).collect(),
            read: self.footprints(|sectors| sectors.loaded),
            written: self.footprints(|sectors| sectors.stored),
        });
    }
}
