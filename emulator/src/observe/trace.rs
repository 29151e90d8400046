//! Hands each access to the caller.

use std::sync::{Mutex, PoisonError};

use rustc_hash::FxHashMap;

use super::{Access, Findings, Observer, Pattern, Place, shared_array_at};
use crate::lanes::{ALL_LANES, Lanes, Mask, WARP_SIZE, first_lane, lanes_of};
use crate::machine::Grid;
use crate::program::Action;
use crate::syntax::SourceMap;
use crate::types::Space;
use crate::{Position, TracedAccess, TracedKind, TracedSpace, address};

/// What the tracers of all resident blocks share.
pub(crate) struct Listener<'a> {
    source_map: &'a SourceMap,
    on_access: &'a mut (dyn FnMut(&TracedAccess) + Send),
    /// By site.
    positions: FxHashMap<Vec<u32>, Vec<Position<'a>>>,
}

/// Hides the listener's lifetime, which a `Mutex` would make invariant in all that holds it.
pub(crate) trait Listen: Sync {
    fn hear(&self, grid: &Grid, access: TracedAccess);
}

pub(super) struct Tracer<'g> {
    grid: &'g Grid<'g>,
    listener: &'g dyn Listen,
    block: [u32; 3],
    phase: u32,
    /// For each thread, the calls that it is in.
    calls: Vec<Vec<u32>>,
}

impl<'a> Listener<'a> {
    pub(crate) fn new(
        source_map: &'a SourceMap,
        on_access: &'a mut (dyn FnMut(&TracedAccess) + Send),
    ) -> Mutex<Self> {
        Mutex::new(Self { source_map, on_access, positions: FxHashMap::default() })
    }
}

impl Listen for Mutex<Listener<'_>> {
    fn hear(&self, grid: &Grid, access: TracedAccess) {
        let site = access.site;
        let listener = &mut *self.lock().unwrap_or_else(PoisonError::into_inner);
        if !listener.positions.contains_key(site) {
            let frames = site.iter().rev().filter_map(|&pc| grid.program.code[pc as usize].frame);
            let positions = frames.flat_map(|frame| listener.source_map.positions(frame)).collect();
            listener.positions.insert(site.to_vec(), positions);
        }
        let positions = &listener.positions[site];
        (listener.on_access)(&TracedAccess { positions, ..access });
    }
}

impl<'g> Tracer<'g> {
    pub(super) fn new(grid: &'g Grid<'g>, listener: &'g dyn Listen) -> Self {
        let calls = vec![Vec::new(); grid.warps_per_block() * WARP_SIZE];
        Self { grid, listener, block: [0; 3], phase: 0, calls }
    }

    /// Reports `mask`, the lanes of `access` that came through the same calls.
    fn report(&mut self, access: &Access, mask: Mask) {
        let (place, lane) = (access.place, first_lane(mask));
        let (space, array, start, base) = match place.space {
            Space::Shared => {
                let array = shared_array_at(self.grid, place.offset(lane));
                let (symbol, start) = array.map_or(("", 0), |array| (&array.symbol, array.offset));
                (TracedSpace::Shared, symbol, start.into(), 0)
            }
            Space::Local => (TracedSpace::Local, "", 0, 0),
            space => {
                let buffer = &self.grid.memory.buffers[place.buffer];
                let space =
                    if space == Space::Const { TracedSpace::Constant } else { TracedSpace::Global };
                (space, &*buffer.name, buffer.address, buffer.address - buffer.lead)
            }
        };
        let program = self.grid.program;
        let frame_bytes =
            if space == TracedSpace::Local { program.stack_bytes.into() } else { u64::MAX };
        if base == address::PARAMS {
            return;
        }
        let mut addresses = Lanes::splat(place.addresses[lane]);
        addresses.assign(&place.addresses, mask);
        let part = Access {
            pattern: Pattern::of(&addresses, mask, access.op.bytes),
            place: &Place { mask, addresses, ..*place },
            cost: Default::default(),
            ..*access
        };
        let wavefronts = (space == TracedSpace::Shared).then(|| part.shared_wavefronts().0);
        let site = &mut self.calls[access.warp * WARP_SIZE + lane];
        site.push(access.pc as u32);
        let traced = TracedAccess {
            block: self.block,
            warp: access.warp as u32,
            phase: self.phase,
            site,
            positions: &[],
            location: program.code[access.pc].location.map(|at| &program.locations[at as usize]),
            space,
            array,
            start,
            kind: match access.op.action {
                Action::Load => TracedKind::Load,
                Action::Store => TracedKind::Store,
                Action::Atomic(_) => TracedKind::Atomic,
            },
            bytes: access.op.bytes,
            sectors: part.sectors().0.len() as u32,
            wavefronts: wavefronts.map_or([0; 2], |it| [it.actual, it.ideal]),
            mask,
            addresses: &std::array::from_fn(|lane| {
                base + part.place.offset(lane) as u64 % frame_bytes
            }),
        };
        self.listener.hear(self.grid, traced);
        site.pop();
    }
}

impl Observer for Tracer<'_> {
    fn block_started(&mut self, ordinal: u64) {
        (self.block, self.phase) = (self.grid.block_index(ordinal), 0);
        self.calls.iter_mut().for_each(Vec::clear);
    }

    fn accessed(&mut self, access: &Access, _: &mut Findings) {
        let mut rest = if access.place.space == Space::Param { 0 } else { access.place.mask };
        while rest != 0 {
            let calls = &self.calls[access.warp * WARP_SIZE..];
            let first = &calls[first_lane(rest)];
            let alike = lanes_of(rest).filter(|&lane| calls[lane].iter().eq(first));
            let mask = alike.fold(0, |mask, lane| mask | 1 << lane);
            self.report(access, mask);
            rest &= !mask;
        }
    }

    fn warps_met(&mut self, warps: Mask) {
        self.phase += u32::from(warps == ALL_LANES);
    }

    fn called(&mut self, warp: usize, lanes: Mask, pc: usize) {
        lanes_of(lanes).for_each(|lane| self.calls[warp * WARP_SIZE + lane].push(pc as u32));
    }

    fn returned(&mut self, warp: usize, lanes: Mask) {
        for lane in lanes_of(lanes) {
            self.calls[warp * WARP_SIZE + lane].pop();
        }
    }
}
