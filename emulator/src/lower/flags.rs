//! Tells the volatile loads that read a flag from those that read data.
//!
//! A flag is there to be read while another block writes it, and its value decides a branch. Data must
//! have been handed over first.

use std::collections::HashSet;

use super::preset_number;
use crate::operation::Verb;
use crate::program::{Action, Instr, Op, Preset, Row, Strength};
use crate::types::Space;

/// Sets [`MemoryOp::reads_data`](crate::program::MemoryOp). Rows must still be virtual.
pub(super) fn mark_data_reads(code: &mut [Instr], presets: &[Preset]) {
    if !code.iter().any(is_strong_load) {
        return;
    }
    let tested = tested_rows(code, presets);
    let used: HashSet<Row> = code.iter().flat_map(Instr::reads).collect();
    for instr in code.iter_mut().filter(|instr| is_strong_load(instr)) {
        if let Op::Memory(op) = &mut instr.op {
            let has_def_in = |rows: &HashSet<Row>| instr.defs.iter().any(|def| rows.contains(def));
            op.reads_data = has_def_in(&used) && !has_def_in(&tested);
        }
    }
}

fn is_strong_load(instr: &Instr) -> bool {
    matches!(instr.op, Op::Memory(op) if op.action == Action::Load && op.strength != Strength::Plain)
}

/// The rows that decide a branch, other than by way of a sum or an extreme of several strong loads.
fn tested_rows(code: &[Instr], presets: &[Preset]) -> HashSet<Row> {
    let loaded = loaded_rows(code);
    let is_transfer = |row: &Row| {
        preset_number(*row).is_some_and(|at| matches!(presets[at], Preset::Transfer(_)))
    };
    let mut tested: HashSet<Row> = code.iter().filter_map(|instr| Some(instr.guard?.row)).collect();
    // One thread often tells its block through a shared variable, whose address is a literal.
    let mut variables = HashSet::new();
    loop {
        let known = tested.len() + variables.len();
        for instr in code.iter().rev() {
            // Another function may test what it is given.
            let is_tested = instr.defs.iter().any(|def| tested.contains(def) || is_transfer(def));
            match instr.op {
                Op::Memory(op)
                    if op.space == Space::Shared && preset_number(instr.uses[0]).is_some() =>
                {
                    let variable = (instr.uses[0], op.offset);
                    if is_tested {
                        variables.insert(variable);
                    }
                    if variables.contains(&variable) {
                        tested.extend(&instr.uses[2..]);
                    }
                }
                Op::Memory(_) => {}
                Op::JumpTable(_) => tested.extend(&instr.uses),
                _ if is_tested && !is_reduction(instr, &loaded) => tested.extend(&instr.uses),
                _ => {}
            }
        }
        if tested.len() + variables.len() == known {
            return tested;
        }
    }
}

/// The rows that are computed from strong loads.
fn loaded_rows(code: &[Instr]) -> HashSet<Row> {
    let mut loaded = HashSet::new();
    loop {
        let known = loaded.len();
        for instr in code {
            let is_derived = !matches!(instr.op, Op::Memory(_))
                && instr.uses.iter().any(|row| loaded.contains(row));
            if is_strong_load(instr) || is_derived {
                loaded.extend(&instr.defs);
            }
        }
        if loaded.len() == known {
            return loaded;
        }
    }
}

fn is_reduction(instr: &Instr, loaded: &HashSet<Row>) -> bool {
    let Some(operation) = instr.operation else { return false };
    let operands = instr.uses.iter().step_by(operation.source.words());
    matches!(
        operation.verb,
        Verb::Add | Verb::Multiply | Verb::MultiplyAdd | Verb::Minimum | Verb::Maximum
    ) && operands.filter(|row| loaded.contains(row)).count() > 1
}
