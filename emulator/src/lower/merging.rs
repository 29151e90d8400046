//! Finds the shared loads that ptxas merges: those of one basic block, with no shared store between
//! them, that cover 8 or 16 bytes which it can prove to be aligned.

use std::collections::{BTreeMap, HashMap};

use super::layout::FlowGraph;
use super::preset_number;
use crate::program::{Action, Algebra, Instr, Op, Preset, Row, Strength, Unit};
use crate::types::Space;

/// The loads from one base and of one size, by offset.
type Neighbours = BTreeMap<i64, usize>;

pub(super) fn mark(code: &mut [Instr], presets: &[Preset]) {
    let residues = Residues::of(code, presets);
    for block in FlowGraph::of(code).blocks {
        let mut open: HashMap<(Row, u32), Neighbours> = HashMap::new();
        let mut closed = Vec::new();
        for index in block {
            let instr = &code[index];
            match &instr.op {
                Op::Memory(op) if op.action == Action::Load => {
                    let is_plain = op.strength == Strength::Plain && instr.guard.is_none();
                    if op.space == Space::Shared && matches!(op.bytes, 4 | 8) && is_plain {
                        open.entry((instr.uses[0], op.bytes))
                            .or_default()
                            .entry(op.offset)
                            .or_insert(index);
                    }
                }
                Op::Memory(op) if !matches!(op.space, Space::Shared | Space::Generic) => {}
                Op::Move | Op::Compute(..) => {}
                _ => closed.extend(open.drain()),
            }
            closed.extend(open.extract_if(|(base, _), _| instr.defs.contains(base)));
        }
        for ((base, bytes), loads) in closed.into_iter().chain(open) {
            merge(code, loads, bytes, residues.get(base).unwrap_or(Residue::UNKNOWN));
        }
    }
}

fn merge(code: &mut [Instr], mut loads: Neighbours, bytes: u32, base: Residue) {
    for width in [16, 8].into_iter().filter(|&width| width > bytes && width <= base.modulus) {
        let is_aligned =
            |offset: &i64| base.value.wrapping_add(*offset as u32).is_multiple_of(width);
        for start in loads.keys().copied().filter(is_aligned).collect::<Vec<_>>() {
            let offsets =
                (0..width).step_by(bytes as usize).map(|step| start.wrapping_add(step.into()));
            if !offsets.clone().all(|offset| loads.contains_key(&offset)) {
                continue;
            }
            let members: Vec<_> = offsets.filter_map(|offset| loads.remove(&offset)).collect();
            for &index in &members {
                let is_first = members.iter().all(|&other| index <= other);
                if let Op::Memory(op) = &mut code[index].op {
                    op.merged = is_first.then_some((start.wrapping_sub(op.offset) as i32, width));
                }
                if !is_first {
                    code[index].cost.unit = Unit::Folded;
                }
            }
        }
    }
}

/// A number is `value` modulo `modulus`, a power of two up to 16.
#[derive(Clone, Copy, PartialEq, Eq)]
struct Residue {
    value: u32,
    modulus: u32,
}

impl Residue {
    const UNKNOWN: Self = Self { value: 0, modulus: 1 };

    fn new(value: u32, modulus: u32) -> Self {
        let modulus = modulus.min(16);
        Self { value: value % modulus, modulus }
    }

    /// The greatest power of two known to divide the number.
    fn divisor(self) -> u32 {
        1 << (self.value | self.modulus).trailing_zeros()
    }

    fn either(self, other: Self) -> Self {
        Self::new(
            self.value,
            1 << (self.value ^ other.value | self.modulus | other.modulus).trailing_zeros(),
        )
    }

    fn plus(self, other: Self) -> Self {
        Self::new(self.value + other.value, self.modulus.min(other.modulus))
    }

    fn times(self, other: Self) -> Self {
        Self::new(
            self.value * other.value,
            (self.modulus * other.divisor()).min(other.modulus * self.divisor()),
        )
    }
}

/// What holds of each row at every point of the function.
struct Residues<'a> {
    known: HashMap<Row, Residue>,
    presets: &'a [Preset],
}

impl<'a> Residues<'a> {
    fn of(code: &[Instr], presets: &'a [Preset]) -> Self {
        let mut residues = Self { known: HashMap::new(), presets };
        let mut changed = code
            .iter()
            .any(|instr| matches!(instr.op, Op::Memory(op) if op.space == Space::Shared));
        while std::mem::take(&mut changed) {
            for instr in code {
                for (word, &def) in instr.defs.iter().enumerate() {
                    let Some(found) = residues.result(instr, word) else { continue };
                    let joined =
                        residues.known.get(&def).map_or(found, |known| known.either(found));
                    changed |= residues.known.insert(def, joined) != Some(joined);
                }
            }
        }
        residues
    }

    fn literal(&self, row: Row) -> Option<u32> {
        match self.presets[preset_number(row)?] {
            Preset::Literal(value) => Some(value),
            _ => None,
        }
    }

    /// `None` while no definition of the row has been evaluated.
    fn get(&self, row: Row) -> Option<Residue> {
        match preset_number(row) {
            Some(_) => {
                Some(self.literal(row).map_or(Residue::UNKNOWN, |value| Residue::new(value, 16)))
            }
            None => self.known.get(&row).copied(),
        }
    }

    fn result(&self, instr: &Instr, word: usize) -> Option<Residue> {
        let get = |row: &Row| self.get(*row);
        Some(match (&instr.op, &instr.uses[..]) {
            (Op::Move, uses) => get(&uses[word])?,
            _ if instr.defs.len() > 1 => Residue::UNKNOWN,
            (Op::Compute(_, algebra), [a, b, rest @ ..]) => match (algebra, rest) {
                (Algebra::Add, []) => get(a)?.plus(get(b)?),
                (Algebra::Multiply, []) => get(a)?.times(get(b)?),
                (Algebra::MultiplyAdd, [c]) => get(a)?.times(get(b)?).plus(get(c)?),
                (Algebra::ShiftLeft, []) => get(a)?.times(
                    self.literal(*b)
                        .map_or(Residue::UNKNOWN, |by| Residue::new(1 << by.min(4), 16)),
                ),
                (Algebra::And, []) => Residue::new(0, get(a)?.divisor().max(get(b)?.divisor())),
                (Algebra::Or, []) => Residue::new(
                    get(a)?.value | get(b)?.value,
                    get(a)?.modulus.min(get(b)?.modulus),
                ),
                (Algebra::Select, [_]) => get(a)?.either(get(b)?),
                _ => Residue::UNKNOWN,
            },
            _ => Residue::UNKNOWN,
        })
    }
}
