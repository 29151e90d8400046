//! Finds out whether a kernel's results are doubles, or only some steps on the way to them.

use std::collections::HashSet;

use crate::program::{Action, Algebra, Instr, Op, Row};
use crate::types::{Space, Type};

/// Whether a double may reach global memory, even as an integer's bits. Rows must still be virtual.
pub(super) fn are_stored(code: &[Instr]) -> bool {
    let mut doubles: HashSet<Row> = HashSet::new();
    loop {
        let known = doubles.len();
        for instr in code {
            let is_copy = matches!(instr.op, Op::Move | Op::Compute(_, Algebra::Select));
            if instr.operation.is_some_and(|operation| operation.result == Type::F64)
                || is_copy && instr.uses.iter().any(|row| doubles.contains(row))
            {
                doubles.extend(&instr.defs);
            }
        }
        if doubles.len() == known {
            break;
        }
    }
    code.iter().any(|instr| match instr.op {
        Op::Memory(op)
            if op.action != Action::Load && matches!(op.space, Space::Global | Space::Generic) =>
        {
            op.ty == Type::F64 || instr.uses[2..].iter().any(|row| doubles.contains(row))
        }
        _ => false,
    })
}

/// Where results are doubles, a float that is widened is an exact input to them.
pub(super) fn spare_widenings(code: &mut [Instr]) {
    for instr in code {
        if let Op::Compute(_, algebra @ Algebra::Widening) = &mut instr.op {
            *algebra = Algebra::Other;
        }
    }
}
