//! Finds uses of uninitialized memory.
//!
//! Loading an undefined value is harmless: tiles have cells that only idle threads read. So such a value
//! carries a taint through registers and memory, and is a fault only when it reaches global memory, an
//! address or a branch. A warp that has loaded none pays nothing for its registers.

use super::interpret::Running;
use crate::lanes::{Lanes, Mask, WARP_SIZE, lanes_of, mask_where};
use crate::observe::{Access, Pattern, Report, describe_shared_byte};
use crate::program::{Action, Algebra, AtomicOp, Instr, Op, Row};
use crate::types::Space;
use crate::{Culprit, FaultKind, WrittenWords};

/// Where an undefined value came from, packed as location, word and source above four free bits; zero
/// for a defined value. In memory those four bits say which bytes of the word are undefined.
pub(super) type Taint = u32;

const ALL_BYTES: Taint = 0xf;
const MAX_WORD: usize = 0xffff;
const NO_LOCATION: u32 = 0x3ff;

#[derive(Clone, Copy)]
pub(super) enum Source {
    /// Its word is a position, from 1, in the block's list of such loads.
    Global = 0,
    Shared = 1,
    Local = 2,
    AbsentLane = 3,
}

pub(super) fn taint(source: Source, location: Option<u32>, word: usize) -> Taint {
    location.unwrap_or(NO_LOCATION).min(NO_LOCATION) << 22
        | (word.min(MAX_WORD) as u32) << 6
        | (source as u32) << 4
}

impl Running<'_, '_> {
    pub(super) fn taint_of(&self, row: Row) -> Lanes {
        self.warp.taints.get(row.index()).copied().unwrap_or_default()
    }

    fn taint_of_any(&self, rows: &[Row]) -> Lanes {
        rows.iter().map(|&row| self.taint_of(row)).fold(Lanes::default(), |a, b| either(&a, &b))
    }

    pub(super) fn set_taint(&mut self, row: Row, taints: &Lanes, lanes: Mask) {
        if self.warp.taints.is_empty() && lanes_where_tainted(taints) & lanes != 0 {
            self.warp.taints.resize(self.warp.rows.len(), Lanes::default());
        }
        if let Some(row) = self.warp.taints.get_mut(row.index()) {
            row.assign(taints, lanes);
        }
    }

    /// Follows taints through an instruction that is about to run. `present` includes the lanes whose
    /// guard fails.
    #[inline(never)]
    pub(super) fn propagate(&mut self, instr: &Instr, present: Mask, active: Mask) {
        let guard = instr.guard.map(|guard| self.taint_of(guard.row)).unwrap_or_default();
        match &instr.op {
            Op::Move => {
                for (&to, &from) in instr.defs.iter().zip(&instr.uses) {
                    self.set_taint(to, &self.taint_of(from), active);
                }
            }
            Op::Compute(_, algebra) => {
                let result = self.result_taint(instr, *algebra);
                instr.defs.iter().for_each(|&def| self.set_taint(def, &result, active));
            }
            op => {
                self.demand(instr, &guard, present, "a branch");
                match op {
                    Op::Memory(_) => self.demand(
                        instr,
                        &self.taint_of_any(&instr.uses[..2]),
                        active,
                        "an address",
                    ),
                    Op::Texture(_) => {
                        self.demand(instr, &self.taint_of_any(&instr.uses), active, "an address")
                    }
                    Op::Collective(_) | Op::Matrix(_) => return,
                    // Recursion restores registers, but not their taints.
                    Op::Return if self.grid.program.is_recursive => self.warp.taints.clear(),
                    _ => self.demand(instr, &self.taint_of_any(&instr.uses), active, "a branch"),
                }
                if !matches!(op, Op::Memory(_)) {
                    instr
                        .defs
                        .iter()
                        .for_each(|&def| self.set_taint(def, &Lanes::default(), active));
                }
                return;
            }
        }
        let uncertain = present & lanes_where_tainted(&guard);
        instr.defs.iter().for_each(|&def| self.set_taint(def, &guard, uncertain));
    }

    /// A result is defined if its defined sources settle it.
    fn result_taint(&self, instr: &Instr, algebra: Algebra) -> Lanes {
        let any = self.taint_of_any(&instr.uses);
        let value = |row: Row| &self.warp.rows[row.index()];
        let unless_settled = |a: Row, b: Row, settles: fn(u32) -> bool| {
            let (taint_a, taint_b) = (self.taint_of(a), self.taint_of(b));
            Lanes::from_fn(|lane| {
                let is_settled = taint_a[lane] == 0 && settles(value(a)[lane])
                    || taint_b[lane] == 0 && settles(value(b)[lane]);
                if is_settled { 0 } else { taint_a[lane].max(taint_b[lane]) }
            })
        };
        match (algebra, &instr.uses[..]) {
            _ if lanes_where_tainted(&any) == 0 => any,
            (Algebra::And | Algebra::Multiply, &[a, b]) => unless_settled(a, b, |value| value == 0),
            (Algebra::MultiplyAdd, &[a, b, c]) => {
                either(&unless_settled(a, b, |value| value == 0), &self.taint_of(c))
            }
            (Algebra::Both, &[a, b]) => unless_settled(a, b, |value| value & 1 == 0),
            (Algebra::Either, &[a, b]) => unless_settled(a, b, |value| value & 1 != 0),
            (Algebra::Select, [choices @ .., condition]) => {
                let (first, second) = choices.split_at(choices.len() / 2);
                let mut chosen = self.taint_of_any(second);
                chosen.assign(&self.taint_of_any(first), value(*condition).truth());
                either(&chosen, &self.taint_of(*condition))
            }
            _ => any,
        }
    }

    /// Moves taints between registers and memory for an access that has just happened.
    #[inline(always)]
    pub(super) fn track_access(&mut self, instr: &Instr, access: &Access) {
        let is_scratch = matches!(access.place.space, Space::Shared | Space::Local);
        if is_scratch {
            if !self.warp.taints.is_empty() || !self.is_plainly_defined(access) {
                self.track_scratch(instr, access);
            }
            return;
        }
        if !self.warp.taints.is_empty() {
            self.track_global(instr, access);
        }
        if let Some(written) = self.grid.memory.buffers[access.place.buffer].written {
            self.track_partly_written(instr, access, written);
        }
    }

    #[inline(never)]
    fn track_partly_written(&mut self, instr: &Instr, access: &Access, written: &WrittenWords) {
        let (op, place) = (access.op, access.place);
        let words = op.bytes.div_ceil(4);
        let is_written = |lane| written.has_aligned_words(place.offset(lane) / 4, words);
        if access.pattern == Pattern::Scattered && (0..WARP_SIZE).all(is_written) {
            return;
        }
        let (starts, bytes) = match access.pattern {
            Pattern::Uniform => (1, op.bytes as usize),
            Pattern::Consecutive => (1, op.bytes as usize * WARP_SIZE),
            Pattern::Scattered => (place.mask, op.bytes as usize),
        };
        let runs = || {
            let offsets = lanes_of(starts).map(|lane| place.offset(lane));
            offsets.map(|offset| offset / 4..(offset + bytes).div_ceil(4))
        };
        if op.action != Action::Store && !runs().all(|words| written.has_words(words)) {
            for word in 0..op.bytes.div_ceil(4) as usize {
                let (mut loaded, loads) = (Lanes::default(), &mut self.block.unwritten_loads);
                for lane in lanes_of(place.mask) {
                    let offset = place.offset(lane) + 4 * word;
                    if !written.has_words(offset / 4..offset / 4 + 1) {
                        loads
                            .extend((loads.len() + 1 < MAX_WORD).then_some((place.buffer, offset)));
                        let is_listed = loads.last() == Some(&(place.buffer, offset));
                        let number = if is_listed { loads.len() } else { MAX_WORD };
                        loaded[lane] = taint(Source::Global, instr.location, number);
                    }
                }
                if !matches!(op.action, Action::Load | Action::Atomic(AtomicOp::Exchange)) {
                    self.demand(instr, &loaded, place.mask, "global memory");
                } else if let Some(&def) = instr.defs.get(word) {
                    self.set_taint(def, &loaded, place.mask);
                }
            }
        }
        if op.action != Action::Load {
            runs().for_each(|words| written.mark_words(words));
        }
    }

    /// Whether the access is to defined words and leaves them so.
    #[inline(always)]
    fn is_plainly_defined(&self, access: &Access) -> bool {
        let place = access.place;
        let scratch =
            if place.space == Space::Shared { &self.block.shared } else { &self.block.local };
        let words = access.op.bytes.div_ceil(4) as usize;
        let is_clean = |start: usize, count: usize| {
            scratch.taints[start / 4..][..count].iter().fold(0, |a, b| a | b) == 0
        };
        !access.op.is_async
            && match access.pattern {
                Pattern::Uniform => is_clean(place.offset(0), words),
                Pattern::Consecutive if access.op.bytes >= 4 => {
                    is_clean(place.offset(0), words * WARP_SIZE)
                }
                _ => (0..WARP_SIZE).all(|lane| is_clean(place.offset(lane), words)),
            }
    }

    #[inline(never)]
    fn track_global(&mut self, instr: &Instr, access: &Access) {
        let data = &instr.uses[2..];
        let mut lanes = access.place.mask;
        if !access.op.ty.is_float() {
            // Raw words, only some of them undefined, are a struct with padding.
            lanes = data
                .iter()
                .fold(lanes, |lanes, &row| lanes & lanes_where_tainted(&self.taint_of(row)));
        }
        self.demand(instr, &self.taint_of_any(data), lanes, "global memory");
        instr
            .defs
            .iter()
            .for_each(|&def| self.set_taint(def, &Lanes::default(), access.place.mask));
    }

    #[inline(never)]
    fn track_scratch(&mut self, instr: &Instr, access: &Access) {
        let (op, place) = (access.op, access.place);
        let source = if place.space == Space::Shared { Source::Shared } else { Source::Local };
        let operands = self.taint_of_any(&instr.uses[2..]);
        let stack_words = self.grid.program.stack_bytes as usize / 4;
        let own_words = if place.space == Space::Shared { usize::MAX } else { stack_words };
        for word in 0..op.bytes.div_ceil(4) as usize {
            let data = if op.action == Action::Store {
                self.taint_of(instr.uses[2 + word])
            } else {
                operands
            };
            let scratch = if place.space == Space::Shared {
                &mut self.block.shared
            } else {
                &mut self.block.local
            };
            let mut loaded = Lanes::default();
            for lane in access.lanes() {
                let index = place.offset(lane) / 4 + word;
                let bytes =
                    (ALL_BYTES >> 4u32.saturating_sub(op.bytes)) << (place.offset(lane) % 4);
                let cell = &mut scratch.taints[index];
                if *cell & bytes == bytes {
                    let carried = *cell & !ALL_BYTES;
                    let origin = || taint(source, instr.location, index % own_words);
                    loaded[lane] = if carried != 0 { carried } else { origin() };
                }
                let stored = match op.action {
                    Action::Load => continue,
                    Action::Store if op.is_async => {
                        *cell = ALL_BYTES;
                        continue;
                    }
                    Action::Store | Action::Atomic(AtomicOp::Exchange) => data[lane],
                    Action::Atomic(_) => data[lane].max(loaded[lane]),
                };
                *cell = match (stored, *cell & ALL_BYTES & !bytes) {
                    (0, 0) => 0,
                    (0, _) => *cell & !bytes,
                    (_, others) => stored | others | bytes,
                };
            }
            if let Some(&def) = instr.defs.get(word) {
                self.set_taint(def, &loaded, place.mask);
            }
        }
    }

    /// Reports, at the line that read it, an undefined value that `instr` lets reach `sink`.
    fn demand(&mut self, instr: &Instr, taints: &Lanes, lanes: Mask, sink: &str) {
        let Some(lane) = lanes_of(lanes & lanes_where_tainted(taints)).next() else { return };
        let (grid, ordinal, thread) =
            (self.grid, self.block.ordinal, self.warp.number * WARP_SIZE + lane);
        let (location, word, source) =
            (taints[lane] >> 22, taints[lane] >> 6 & 0xffff, taints[lane] >> 4 & 3);
        let location = if location == NO_LOCATION { instr.location } else { Some(location) };
        let loads = &self.block.unwritten_loads;
        self.block.findings.faults.report(FaultKind::Uninitialized, location, ordinal, || {
            let unnamed = |what: &str| (what.to_owned(), Culprit::default());
            let (memory, place) = match loads.get((word as usize).wrapping_sub(1)) {
                _ if source == Source::Shared as u32 => {
                    describe_shared_byte(grid, 4 * word as usize)
                }
                _ if source == Source::Local as u32 => {
                    let at = Some(4 * i64::from(word)).filter(|_| (word as usize) < MAX_WORD);
                    let place = Culprit { offset: at, address: at, ..Culprit::default() };
                    let byte = at.map(|at| format!("byte {at} of ")).unwrap_or_default();
                    (byte + "local memory", place)
                }
                Some(&(buffer, offset)) if source == Source::Global as u32 => {
                    grid.memory.buffers[buffer].describe_byte(offset)
                }
                _ => unnamed("global memory"),
            };
            let what = match source == Source::AbsentLane as u32 {
                true => "a shuffle reads a lane that does not take part".to_owned(),
                false => format!("{memory} is read before it is written"),
            };
            let (who, line) =
                (grid.describe_thread(ordinal, thread), grid.describe_line(instr.location));
            Report {
                message: format!("{what}, and in {who} the value reaches {sink} on {line}"),
                culprit: grid.culprit(ordinal, thread).at(place),
            }
        });
    }
}

/// The taint of memory that nothing has written.
pub(super) const UNWRITTEN: Taint = ALL_BYTES;

#[inline(always)]
fn either(a: &Lanes, b: &Lanes) -> Lanes {
    Lanes::from_fn(|lane| a[lane].max(b[lane]))
}

#[inline(always)]
fn lanes_where_tainted(taints: &Lanes) -> Mask {
    mask_where(|lane| taints[lane] != 0)
}
