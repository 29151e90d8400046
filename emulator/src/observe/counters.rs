//! Counts instructions and memory traffic as the hardware would see them.

use rustc_hash::FxHashMap;

use super::request_cost::SECTOR_BYTES;
use super::{Access, Findings, Observer, Pattern};
use crate::Counters;
use crate::lanes::{Lanes, Mask};
use crate::machine::Grid;
use crate::program::{Action, Program, Unit};
use crate::types::Space;

const LINE_BYTES: u32 = 128;

pub(super) struct Counting<'g> {
    program: &'g Program,
    /// By index of location, with instructions that have none last.
    lines: Vec<Counters>,
    /// The sectors that the block has loaded: a bit for each of 64 neighbours.
    loaded: FxHashMap<(usize, u32), u64>,
    /// By the low bits of the buffer's number.
    recent: [Recent; 4],
}

/// What a load or a store touches.
#[derive(Clone, Copy, Default)]
struct Touched {
    sectors: u32,
    lines: u32,
    addresses: u32,
}

/// The last request to a buffer that gave each lane a sector of its own. Lanes that walk along rows make
/// it many times over.
#[derive(Default)]
struct Recent {
    /// The buffer, origin and mask.
    key: (usize, usize, Mask),
    sectors: Lanes,
    touched: Touched,
    is_loaded: bool,
}

impl<'g> Counting<'g> {
    pub(super) fn new(grid: &'g Grid) -> Self {
        let lines = vec![Counters::default(); grid.program.locations.len() + 1];
        Self {
            program: grid.program,
            lines,
            loaded: FxHashMap::default(),
            recent: Default::default(),
        }
    }

    fn line(&mut self, pc: usize) -> &mut Counters {
        let index = self.program.code[pc]
            .location
            .map_or(self.program.locations.len(), |index| index as usize);
        &mut self.lines[index]
    }

    fn global(&mut self, access: &Access) {
        let (op, place, requests) = (access.op, access.place, u64::from(access.is_new_request));
        if let Action::Atomic(_) = op.action {
            let line = self.line(access.pc);
            line.global_atomic_requests += requests;
            line.global_atomic_lanes += u64::from(place.mask.count_ones());
            return;
        }
        let (touched, fresh) = self.touch(access);
        let line = self.line(access.pc);
        if op.action == Action::Load {
            line.global_load_requests += requests;
            line.global_load_sectors += u64::from(touched.sectors);
            line.global_load_waits += requests * u64::from(op.waits);
            line.block_load_sectors += u64::from(fresh);
        } else {
            line.global_store_requests += requests;
            line.global_store_sectors += u64::from(touched.sectors);
        }
        line.global_sectors_ideal +=
            u64::from((touched.addresses * op.requested_bytes()).div_ceil(SECTOR_BYTES));
        line.global_lines += u64::from(touched.lines);
    }

    /// Also gives how many sectors the block loads for the first time.
    fn touch(&mut self, access: &Access) -> (Touched, u32) {
        let (place, is_load) = (access.place, access.op.action == Action::Load);
        if access.pattern != Pattern::Scattered {
            return self.touch_afresh(access);
        }
        let (slot, key) =
            (place.buffer % self.recent.len(), (place.buffer, place.origin, place.mask));
        let sectors = Lanes::from_fn(|lane| place.addresses[lane] / SECTOR_BYTES);
        let recent = &self.recent[slot];
        let is_same = recent.key == key && recent.sectors.equals(&sectors);
        if is_same && (recent.is_loaded || !is_load) {
            return (recent.touched, 0);
        }
        let (touched, fresh) = self.touch_afresh(access);
        if touched.sectors == place.mask.count_ones() {
            self.recent[slot] = Recent { key, sectors, touched, is_loaded: is_load };
        }
        (touched, fresh)
    }

    fn touch_afresh(&mut self, access: &Access) -> (Touched, u32) {
        let (sectors, addresses) = access.sectors();
        let mut fresh = 0;
        if access.op.action == Action::Load {
            let buffer = access.place.buffer ^ access.place.origin << 16;
            for run in sectors.chunk_by(|a, b| a / 64 == b / 64) {
                let wanted = run.iter().fold(0u64, |bits, sector| bits | 1 << (sector % 64));
                let seen = self.loaded.entry((buffer, run[0] / 64)).or_default();
                fresh += (wanted & !*seen).count_ones();
                *seen |= wanted;
            }
        }
        let line_of = |sector: &u32| sector / (LINE_BYTES / SECTOR_BYTES);
        let lines = sectors.chunk_by(|a, b| line_of(a) == line_of(b)).count() as u32;
        (Touched { sectors: sectors.len() as u32, lines, addresses }, fresh)
    }

    fn shared(&mut self, access: &Access) {
        let (cost, merged) = access.shared_wavefronts();
        let line = self.line(access.pc);
        line.shared_requests += 1;
        line.shared_wavefronts += u64::from(cost.actual);
        line.shared_wavefronts_ideal += u64::from(cost.ideal);
        line.shared_wavefronts_merged += u64::from(merged);
    }
}

impl Observer for Counting<'_> {
    fn block_started(&mut self, _ordinal: u64) {
        self.loaded.clear();
        self.recent.iter_mut().for_each(|recent| recent.is_loaded = false);
    }

    fn accessed(&mut self, access: &Access, _findings: &mut Findings) {
        match access.place.space {
            // The rest of a wide access belongs to the request of its first step.
            Space::Global if access.op.merged.is_none() => {}
            Space::Global => self.global(access),
            Space::Shared => self.shared(access),
            Space::Local => self.line(access.pc).local_requests += 1,
            _ => {}
        }
    }

    fn finish(&self, findings: &mut Findings) {
        for (instr, executions) in self.program.code.iter().zip(&findings.executions) {
            if executions.warps == 0 || instr.cost.unit == Unit::Uncounted {
                continue;
            }
            let line = findings.lines.entry(instr.location).or_default();
            line.warp_instructions += executions.warps;
            line.issued_instructions +=
                if instr.cost.unit == Unit::Folded { 0 } else { executions.warps };
            line.flops += executions.lanes * u64::from(instr.cost.flops);
            match instr.cost.unit {
                Unit::Fp32 => line.fp32_instructions += executions.warps,
                Unit::Fp64 => line.fp64_instructions += executions.warps,
                Unit::Special | Unit::Division(_) => line.special_instructions += executions.warps,
                Unit::Barrier => line.barriers += executions.warps,
                Unit::Shuffle => line.shuffles += executions.warps,
                Unit::Uncounted | Unit::Folded | Unit::Other => {}
            }
        }
        for (index, &line) in
            self.lines.iter().enumerate().filter(|(_, line)| **line != Counters::default())
        {
            let location = (index < self.program.locations.len()).then_some(index as u32);
            *findings.lines.entry(location).or_default() += line;
        }
    }
}
