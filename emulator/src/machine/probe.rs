//! Gathers a launch's [`Coverage`], by following where each register's value came from.

use rustc_hash::FxHashMap;

use super::Grid;
use super::interpret::Running;
use super::operands::{Seen, compare_floats, compare_integers, compare_numbers, largest_magnitude};
use crate::coverage::{Comparison, Coverage, Detail, RegionReach, Scalar, Source};
use crate::lanes::{Lanes, Mask, first_lane};
use crate::observe::Access;
use crate::operation::{Operation, Verb};
use crate::program::{Action, Algebra, Instr, Op, Preset, Row};
use crate::types::{Space, Type};

/// What is known of one row, for a warp as a whole.
#[derive(Clone, Copy, Default)]
pub(super) struct Provenance {
    copy_of: Input,
    depends_on_memory: bool,
    /// The largest 32-bit value that was widened into it.
    largest_narrow: u32,
}

#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
enum Input {
    #[default]
    Computed,
    Literal,
    /// At this byte of all parameters together.
    Parameter {
        offset: u16,
        bytes: u8,
    },
    Load {
        step: u32,
        word: u8,
    },
}

/// The findings of one resident block, or of several together.
#[derive(Default)]
pub(super) struct Probe {
    steps: Vec<u8>,
    comparisons: FxHashMap<usize, Operands>,
    uses: FxHashMap<Input, Scalar>,
    /// By step.
    loads: FxHashMap<u32, Loaded>,
    buffers: Vec<RegionReach>,
}

#[derive(Clone, Copy)]
struct Operands {
    inputs: [Input; 2],
    ranges: [[f64; 2]; 2],
    is_of_data: bool,
}

#[derive(Clone, Copy)]
struct Loaded {
    buffer: usize,
    /// `None` once it has read two places.
    offset: Option<usize>,
}

impl Input {
    fn next_word(self) -> Self {
        match self {
            Self::Parameter { offset, bytes } => Self::Parameter { offset: offset + 4, bytes },
            Self::Load { step, word } => Self::Load { step, word: word + 1 },
            Self::Computed | Self::Literal => self,
        }
    }
}

impl Provenance {
    /// Of each row of a new warp.
    pub(super) fn of_rows(grid: &Grid) -> Vec<Self> {
        let mut rows = vec![Self::default(); grid.program.row_count];
        for (row, preset) in rows.iter_mut().zip(&grid.program.presets) {
            row.copy_of = match *preset {
                Preset::Literal(_) => Input::Literal,
                Preset::Param(offset) => Input::Parameter { offset: offset as u16, bytes: 4 },
                _ => Input::Computed,
            };
        }
        rows
    }
}

impl Running<'_, '_> {
    /// Watches an instruction that is about to run. `present` includes the lanes whose guard fails.
    #[inline(always)]
    pub(super) fn probe(&mut self, pc: usize, instr: &Instr, present: Mask, active: Mask) {
        let held = match instr.op {
            Op::Compute(_, Algebra::Select) => {
                Some(active & self.warp.rows[instr.uses[instr.uses.len() - 1].index()].truth())
            }
            _ => instr.guard.map(|_| active),
        };
        if let Some(held) = held {
            self.block.probe.steps[pc] |= (u8::from(held != 0) * Coverage::HELD)
                | (u8::from(held != present) * Coverage::FAILED);
        }
        if active != 0 && !self.warp.provenance.is_empty() {
            self.follow_values(pc, instr, active);
        }
    }

    #[inline(never)]
    fn follow_values(&mut self, pc: usize, instr: &Instr, active: Mask) {
        self.block.probe.steps[pc] |= Coverage::RAN;
        let result = match (&instr.op, instr.operation) {
            (Op::Move, _) => {
                for (to, from) in instr.defs.iter().zip(&instr.uses) {
                    self.warp.provenance[to.index()] = self.warp.provenance[from.index()];
                }
                return;
            }
            // Its address is needed once it is resolved.
            (Op::Memory(_), _) => return,
            (Op::Compute(..), Some(operation)) => {
                self.follow_operation(pc, instr, operation, active)
            }
            _ => self.joined(&instr.uses),
        };
        instr.defs.iter().for_each(|def| self.warp.provenance[def.index()] = result);
    }

    fn joined(&self, rows: &[Row]) -> Provenance {
        let mut result = Provenance::default();
        for part in rows.iter().map(|row| self.warp.provenance[row.index()]) {
            result.depends_on_memory |= part.depends_on_memory;
            result.largest_narrow = result.largest_narrow.max(part.largest_narrow);
        }
        result
    }

    fn follow_operation(
        &mut self,
        pc: usize,
        instr: &Instr,
        Operation { verb, source: ty, result: result_type, .. }: Operation,
        active: Mask,
    ) -> Provenance {
        let mut result = self.joined(&instr.uses);
        let is_widening = ty.bits() == 32
            && result_type.bits() == 64
            && !ty.is_float()
            && !result_type.is_float();
        let compares = matches!(
            verb,
            Verb::Compare
                | Verb::TestForEquality
                | Verb::TestForNan
                | Verb::Minimum
                | Verb::Maximum
        );
        if result_type.bits() <= 32 {
            result.largest_narrow = 0;
        }
        // Most instructions only compute with what was computed.
        let is_plain = |row: &Row| self.warp.provenance[row.index()].copy_of == Input::Computed;
        if !is_widening && !compares && instr.uses.iter().all(is_plain) {
            return result;
        }
        let operand = |number: usize| instr.uses.get(number * ty.words()).copied();
        let input = |number: usize| {
            operand(number).map_or(Input::Computed, |row| self.warp.provenance[row.index()].copy_of)
        };
        let word = |number: usize| {
            operand(number).map_or(0, |row| self.warp.rows[row.index()][first_lane(active)])
        };
        let (inputs, mut tested_bits) = ([input(0), input(1), input(2)], 0);
        if is_widening {
            let factors = (0..2).filter(|&number| inputs[number] != Input::Literal);
            for row in factors.filter_map(operand) {
                let largest = largest_magnitude(&self.warp.rows[row.index()], active);
                result.largest_narrow = result.largest_narrow.max(largest);
            }
        }
        let mut is_computed_with = true;
        match (verb, inputs) {
            (
                Verb::ExtractBits,
                [Input::Parameter { offset, .. }, Input::Literal, Input::Literal],
            ) => {
                let (offset, bytes) = (offset + word(1) as u16 / 8, (word(2) / 8).max(1) as u8);
                return Provenance { copy_of: Input::Parameter { offset, bytes }, ..result };
            }
            (Verb::Convert | Verb::Absolute | Verb::ExtractBits, _) => {
                result.copy_of = inputs[0];
                is_computed_with = ty.is_float() || result_type.is_float();
            }
            (Verb::And, [_, Input::Literal, _]) if word(1) == 0xff || word(1).is_power_of_two() => {
                (result.copy_of, is_computed_with) = (inputs[0], false);
                tested_bits = if word(1) == 0xff { 0 } else { word(1) };
            }
            _ if compares => {
                self.note_comparison(pc, instr, ty, [inputs[0], inputs[1]], active);
                is_computed_with = matches!(verb, Verb::Minimum | Verb::Maximum)
                    || !inputs[..2].contains(&Input::Literal);
            }
            _ => {}
        }
        for (number, input) in inputs.into_iter().enumerate() {
            if !self.block.probe.may_be_scalar(input) {
                continue;
            }
            let high_word = instr.uses.get(2 * number + 1).filter(|_| ty.bits() == 64);
            let high_word = high_word.map(|row| self.warp.provenance[row.index()].copy_of);
            let scalar = self.block.probe.uses.entry(input).or_default();
            scalar.is_float |= ty.is_float();
            scalar.is_wide |= high_word == Some(input.next_word());
            scalar.is_computed_with |= is_computed_with;
            scalar.tested_bits |= tested_bits;
            scalar.is_more_than_added |= !matches!(verb, Verb::Add | Verb::Select);
        }
        result
    }

    fn note_comparison(
        &mut self,
        pc: usize,
        instr: &Instr,
        ty: Type,
        inputs: [Input; 2],
        active: Mask,
    ) {
        let rows = &self.warp.rows;
        // A test of a value's class has one operand.
        let second = if instr.uses.len() >= 2 * ty.words() { ty.words() } else { 0 };
        let words = |at: usize| {
            [&rows[instr.uses[at].index()], &rows[instr.uses[at + ty.words() - 1].index()]]
        };
        let operands = [words(0), words(second)];
        let (seen, mut sides) = match ty {
            // As the source most often has it: nvcc compares with -1 unsigned.
            Type::Signed(32) | Type::Unsigned(32) => {
                compare_integers(operands[0][0], operands[1][0], active)
            }
            Type::Signed(16) | Type::Unsigned(16) => {
                let [a, b] = operands
                    .map(|[low, _]| Lanes::from_fn(|lane| ty.extend(low[lane].into()) as u32));
                compare_integers(&a, &b, active)
            }
            Type::F32 => compare_floats(operands[0][0], operands[1][0], active),
            _ => compare_numbers(ty, operands, active),
        };
        let is_odd = |at: usize| seen[at].has_non_finite && inputs[at] != Input::Literal;
        sides |= u8::from(is_odd(0) || is_odd(1)) * Coverage::NOT_FINITE;
        let is_of_data = self.joined(&instr.uses).depends_on_memory;
        let probe = &mut self.block.probe;
        let unseen = Operands { inputs, ranges: [Seen::NOTHING.range; 2], is_of_data };
        let Operands { ranges, .. } = probe.comparisons.entry(pc).or_insert(unseen);
        for ([least, most], Seen { range: [low, high], .. }) in ranges.iter_mut().zip(seen) {
            (*least, *most) = (least.min(low), most.max(high));
        }
        probe.steps[pc] |= sides;
    }

    /// Watches one part of an access. `address` is what was known of its rows before the first.
    #[inline(never)]
    pub(super) fn probe_access(&mut self, instr: &Instr, access: &Access, address: Provenance) {
        let (op, place, probe) = (access.op, access.place, &mut self.block.probe);
        let is_global = !matches!(place.space, Space::Shared | Space::Local);
        if is_global {
            let last = (0..place.addresses.len()).map(|lane| place.offset(lane)).max().unwrap_or(0);
            let reach = &mut probe.buffers[place.buffer];
            reach.absorb(RegionReach {
                end: last + op.bytes as usize
                    - self.grid.memory.buffers[place.buffer].lead as usize,
                widest_access_bytes: op.bytes,
                is_indexed_by_data: address.depends_on_memory,
                largest_narrow_index: address.largest_narrow,
            });
            if op.action == Action::Load {
                let offset = place.addresses.has_stride(0).then_some(last);
                probe.note_load(access.pc as u32, Loaded { buffer: place.buffer, offset });
            }
        }
        for (word, def) in instr.defs.iter().enumerate() {
            let copy_of = match op.action {
                Action::Load if is_global => {
                    Input::Load { step: access.pc as u32, word: word as u8 }
                }
                _ => Input::Computed,
            };
            let depends_on_memory = place.space != Space::Const || address.depends_on_memory;
            self.warp.provenance[def.index()] =
                Provenance { copy_of, depends_on_memory, largest_narrow: 0 };
        }
    }
}

impl RegionReach {
    fn absorb(&mut self, other: Self) {
        self.end = self.end.max(other.end);
        self.widest_access_bytes = self.widest_access_bytes.max(other.widest_access_bytes);
        self.is_indexed_by_data |= other.is_indexed_by_data;
        self.largest_narrow_index = self.largest_narrow_index.max(other.largest_narrow_index);
    }
}

impl Probe {
    pub(super) fn new(grid: &Grid) -> Self {
        match grid.extras.detail {
            None => Self::default(),
            Some(_) => Self {
                steps: vec![0; grid.program.code.len()],
                buffers: vec![RegionReach::default(); grid.memory.buffers.len()],
                ..Self::default()
            },
        }
    }

    fn may_be_scalar(&self, input: Input) -> bool {
        match input {
            Input::Parameter { .. } => true,
            Input::Load { step, .. } => self.loads.get(&step).is_some_and(|it| it.offset.is_some()),
            Input::Computed | Input::Literal => false,
        }
    }

    fn note_load(&mut self, step: u32, loaded: Loaded) {
        let known = self.loads.entry(step).or_insert(loaded);
        if (known.buffer, known.offset) != (loaded.buffer, loaded.offset) {
            known.offset = None;
        }
    }

    pub(super) fn absorb(&mut self, other: Self) {
        self.steps.iter_mut().zip(other.steps).for_each(|(own, more)| *own |= more);
        self.buffers.iter_mut().zip(other.buffers).for_each(|(own, more)| own.absorb(more));
        other.loads.into_iter().for_each(|(step, loaded)| self.note_load(step, loaded));
        for (step, more) in other.comparisons {
            let own = self.comparisons.entry(step).or_insert(more);
            for ([least, most], [low, high]) in own.ranges.iter_mut().zip(more.ranges) {
                (*least, *most) = (least.min(low), most.max(high));
            }
        }
        for (input, more) in other.uses {
            self.uses.entry(input).or_default().absorb(more);
        }
    }

    pub(super) fn into_coverage(self, grid: &Grid) -> Coverage {
        let program = grid.program;
        if grid.extras.detail != Some(Detail::Values) {
            return Coverage { steps: self.steps, ..Coverage::default() };
        }
        let source = |input: Input| match input {
            Input::Computed => Source::Computed,
            Input::Literal => Source::Literal,
            Input::Parameter { offset, bytes } => {
                let after = program.param_offsets.partition_point(|&start| start <= offset.into());
                let offset = usize::from(offset) - program.param_offsets[after - 1];
                Source::Parameter { position: after - 1, offset, bytes: bytes.into() }
            }
            Input::Load { step, word } => match self.loads[&step] {
                Loaded { buffer, offset } if buffer < grid.memory.region_count => Source::Memory {
                    region: buffer,
                    offset: offset.map(|offset| offset + 4 * usize::from(word)),
                },
                _ => Source::Computed,
            },
        };
        let describe = |(&step, operands): (&usize, &Operands)| {
            let instr = &program.code[step];
            let is_any =
                |verbs: &[Verb]| instr.operation.is_some_and(|it| verbs.contains(&it.verb));
            Comparison {
                step,
                location: instr.location.map(|at| program.locations[at as usize].clone()),
                is_float: instr.operation.is_some_and(|it| it.source.is_float()),
                tests_for_nan: is_any(&[Verb::TestForNan]),
                is_equality: is_any(&[Verb::TestForEquality]),
                is_extreme: is_any(&[Verb::Minimum, Verb::Maximum]),
                is_of_data: operands.is_of_data,
                sources: operands.inputs.map(source),
                ranges: operands.ranges,
            }
        };
        let mut comparisons: Vec<Comparison> = self.comparisons.iter().map(describe).collect();
        comparisons.sort_by_key(|comparison| comparison.step);
        let mut scalars = std::collections::BTreeMap::new();
        for (&input, &used) in &self.uses {
            let source = source(input);
            if !matches!(source, Source::Computed | Source::Memory { offset: None, .. }) {
                scalars.entry(source).or_insert(Scalar { source, ..used }).absorb(used);
            }
        }
        Coverage {
            comparisons,
            scalars: scalars.into_values().collect(),
            regions: self.buffers[..grid.memory.region_count].to_vec(),
            steps: self.steps,
        }
    }
}

impl Scalar {
    fn absorb(&mut self, other: Self) {
        self.is_float |= other.is_float;
        self.is_wide |= other.is_wide;
        self.is_computed_with |= other.is_computed_with;
        self.is_more_than_added |= other.is_more_than_added;
        self.tested_bits |= other.tested_bits;
    }
}
