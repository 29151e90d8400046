//! Finds the global loads that cannot overlap with earlier ones.

use std::collections::HashMap;

use super::layout::FlowGraph;
use crate::program::{Action, Instr, Op, Row, Strength};
use crate::types::Space;

/// Sets [`MemoryOp::waits`](crate::program::MemoryOp) on the first load of each round trip.
pub(super) fn mark(code: &mut [Instr]) {
    for block in FlowGraph::of(code).blocks {
        // The number of round trips that must end before a value is there.
        let mut ready_after: HashMap<Row, u32> = HashMap::new();
        let (mut trips, mut before_store, mut before_barrier) = (0, 0, 0);
        for instr in &mut code[block] {
            let mut after =
                instr.reads().filter_map(|row| ready_after.get(&row).copied()).max().unwrap_or(0);
            match &mut instr.op {
                Op::Memory(op) if matches!(op.space, Space::Global | Space::Generic) => {
                    if op.action == Action::Load {
                        let may_pass_stores = op.is_read_only && op.strength == Strength::Plain;
                        after = 1 + after.max(if may_pass_stores {
                            before_barrier
                        } else {
                            before_store
                        });
                        op.waits = after > trips;
                        trips = trips.max(after);
                    } else {
                        before_store = trips;
                    }
                }
                Op::Barrier(_) | Op::Fence(_) | Op::Call { .. } => {
                    (before_store, before_barrier) = (trips, trips)
                }
                _ => {}
            }
            ready_after.extend(instr.defs.iter().map(|&row| (row, after)));
        }
    }
}
