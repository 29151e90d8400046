//! What the race checker needs to know about a kernel's pointers and atomics.

use std::collections::{HashMap, HashSet};

use super::preset_number;
use crate::program::{Action, Algebra, Instr, Op, Preset, Row, Strength, TextureOp};
use crate::types::Space;

/// One bit for each of the first presets. The last bit stands for anything else.
type Origins = u128;
const UNKNOWN: Origins = 1 << 127;

/// The parameters and variables from which the addresses of global writes derive; `None` if they could
/// be anything. Reads of other buffers need no tracking.
pub(super) fn written_through(code: &[Instr], presets: &[Preset]) -> Option<Vec<Preset>> {
    let mut origins: HashMap<Row, Origins> = HashMap::new();
    let of = |origins: &HashMap<Row, Origins>, row: Row| match preset_number(row)
        .map(|at| (at, presets[at]))
    {
        Some((number, Preset::Param(_) | Preset::Variable { .. })) => 1 << number.min(127),
        Some((_, Preset::Transfer(_))) => UNKNOWN,
        Some(_) => 0,
        None => origins.get(&row).copied().unwrap_or(0),
    };
    let mut changed = true;
    while std::mem::take(&mut changed) {
        for instr in code {
            let found = match instr.op {
                Op::Memory(op) if op.bytes >= 8 && !op.ty.is_float() => UNKNOWN,
                Op::Memory(_) => 0,
                Op::Texture(TextureOp::Locate { .. }) | Op::Allocate => UNKNOWN,
                _ => instr.uses.iter().fold(0, |all, &row| all | of(&origins, row)),
            };
            for &def in &instr.defs {
                let known = origins.entry(def).or_default();
                changed |= found & !*known != 0;
                *known |= found;
            }
        }
    }
    let written = code.iter().fold(0, |all, instr| match instr.op {
        Op::Memory(op)
            if op.action != Action::Load && matches!(op.space, Space::Global | Space::Generic) =>
        {
            all | of(&origins, instr.uses[0]) | of(&origins, instr.uses[1])
        }
        _ => all,
    });
    (written & UNKNOWN == 0)
        .then(|| (0..127).filter(|bit| written >> bit & 1 != 0).map(|bit| presets[bit]).collect())
}

/// A load that an atomic on the same address follows only guesses at what the atomic will find, as in
/// a compare-and-swap loop or `if (v > *max) atomicMax(max, v)`. It counts as atomic itself.
pub(super) fn excuse_guesses(code: &mut [Instr], presets: &[Preset]) {
    // Each row that is another plus a constant.
    let mut derived: HashMap<Row, (Row, u32)> = HashMap::new();
    for instr in code.iter() {
        match instr.op {
            Op::Move => derived
                .extend(instr.defs.iter().zip(&instr.uses).map(|(&to, &from)| (to, (from, 0)))),
            Op::Compute(_, Algebra::Add) => {
                if let Some(Preset::Literal(addend)) =
                    preset_number(instr.uses[instr.uses.len() / 2]).map(|at| presets[at])
                {
                    derived.insert(instr.defs[0], (instr.uses[0], addend));
                }
            }
            _ => {}
        }
    }
    derived.retain(|row, (base, _)| row != base);
    let base_of = |&(row, offset): &(Row, u32)| {
        derived.get(&row).map(|&(base, addend)| (base, offset.wrapping_add(addend)))
    };
    let mut atomics_ahead = Vec::new();
    for instr in code.iter_mut().rev() {
        match &mut instr.op {
            Op::Barrier(_) => atomics_ahead.clear(),
            Op::Memory(op) => {
                let address =
                    std::iter::successors(Some((instr.uses[0], op.offset as u32)), base_of)
                        .take(8)
                        .last();
                match op.action {
                    Action::Atomic(_) => atomics_ahead.push(address),
                    Action::Load if atomics_ahead.contains(&address) => {
                        (op.strength, op.reads_data) = (Strength::Atomic, false)
                    }
                    _ => {}
                }
            }
            _ => {}
        }
    }
}

/// Drops the results of atomics that nothing reads. Such an atomic waits for nobody and learns nothing.
pub(super) fn drop_unread_results(code: &mut [Instr]) {
    let read: HashSet<Row> = code.iter().flat_map(Instr::reads).collect();
    for instr in code {
        let is_atomic =
            matches!(instr.op, Op::Memory(op) if matches!(op.action, Action::Atomic(_)));
        if is_atomic && !instr.defs.iter().any(|def| read.contains(def)) {
            instr.defs = Box::default();
        }
    }
}
