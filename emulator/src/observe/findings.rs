//! What resident blocks have found, in a form whose sum does not depend on who ran which block.

use std::collections::BTreeMap;

use crate::lanes::Mask;
use crate::machine::Grid;
use crate::{BlockRecord, Counters, Culprit, Fault, FaultKind, Location, RegionUse, ValueKinds};

pub(crate) struct Findings {
    pub(crate) faults: Faults,
    /// For each instruction, if counting.
    pub(crate) executions: Vec<Executions>,
    /// By index of location.
    pub(crate) lines: BTreeMap<Option<u32>, Counters>,
    pub(crate) records: Vec<BlockRecord>,
    pub(crate) buffers: Vec<RegionUse>,
    /// By ordinal of block.
    pub(crate) printed: BTreeMap<u64, String>,
    pub(crate) printed_bytes: usize,
    pub(crate) unaccounted_instructions: u64,
}

#[derive(Debug, Clone, Copy, Default)]
pub(crate) struct Executions {
    pub(crate) warps: u64,
    pub(crate) lanes: u64,
}

/// For each kind and line, the first fault of the earliest block, with that block's ordinal.
#[derive(Default)]
pub(crate) struct Faults(BTreeMap<(FaultKind, Option<u32>), (u64, Report)>);

#[derive(Debug, Clone)]
pub(crate) struct Report {
    pub(crate) message: String,
    pub(crate) culprit: Culprit,
}

impl Findings {
    pub(crate) fn new(grid: &Grid) -> Self {
        Self {
            faults: Faults::default(),
            executions: vec![
                Executions::default();
                if grid.options.count { grid.program.code.len() } else { 0 }
            ],
            lines: BTreeMap::new(),
            records: Vec::new(),
            buffers: vec![RegionUse::default(); grid.memory.buffers.len()],
            printed: BTreeMap::new(),
            printed_bytes: 0,
            unaccounted_instructions: 0,
        }
    }

    pub(crate) fn absorb(&mut self, other: Self) {
        for ((kind, location), (ordinal, report)) in other.faults.0 {
            self.faults.report(kind, location, ordinal, || report);
        }
        for (location, counters) in other.lines {
            *self.lines.entry(location).or_default() += counters;
        }
        let either = |a: ValueKinds, b: ValueKinds| ValueKinds {
            f32: a.f32 | b.f32,
            f64: a.f64 | b.f64,
            bits: a.bits | b.bits,
        };
        for (total, more) in self.buffers.iter_mut().zip(other.buffers) {
            total.loaded = either(total.loaded, more.loaded);
            total.stored = either(total.stored, more.stored);
            total.atomic |= more.atomic;
        }
        self.records.extend(other.records);
        self.printed.extend(other.printed);
        self.unaccounted_instructions += other.unaccounted_instructions;
    }
}

impl Executions {
    #[inline(always)]
    pub(crate) fn add(&mut self, active: Mask) {
        self.warps += 1;
        self.lanes += u64::from(active.count_ones());
    }
}

impl Faults {
    /// Records a fault that does not stop the launch.
    pub(crate) fn report(
        &mut self,
        kind: FaultKind,
        location: Option<u32>,
        ordinal: u64,
        describe: impl FnOnce() -> Report,
    ) {
        if self.0.get(&(kind, location)).is_none_or(|(earlier, _)| ordinal < *earlier) {
            self.0.insert((kind, location), (ordinal, describe()));
        }
    }

    /// The faults of blocks up to `last_ordinal`, by source line.
    pub(crate) fn up_to(
        self,
        last_ordinal: u64,
        locate: impl Fn(Option<u32>) -> Option<Location>,
    ) -> Vec<Fault> {
        let kept = self.0.into_iter().filter(|(_, (ordinal, _))| *ordinal <= last_ordinal);
        let mut faults: Vec<_> = kept
            .map(|((kind, location), (_, Report { message, culprit }))| Fault {
                kind,
                location: locate(location),
                message,
                culprit,
            })
            .collect();
        faults.sort_by(|a, b| (&a.location, a.kind).cmp(&(&b.location, b.kind)));
        faults
    }
}
