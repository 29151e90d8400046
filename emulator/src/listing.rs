//! A kernel's steps, and what one block did at each: the raw material of a cost model.

use serde::{Deserialize, Serialize};

use crate::program::{
    Action, Algebra, BarrierKind, Instr, Op, Preset, Program, Row, Strength, Unit,
};
use crate::types::Space;

/// Steps are so ordered that a loop is a range of them, which ends in a jump to its first.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Step {
    pub kind: StepKind,
    /// Whether the GPU issues an instruction for it.
    pub is_issued: bool,
    /// The first step of a loop that ptxas may not unroll.
    pub stays_rolled: bool,
    /// The 32-bit registers written and read.
    pub defs: Box<[u32]>,
    pub uses: Box<[u32]>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum StepKind {
    Integer,
    Fp32,
    Fp64,
    /// An approximate function, or a conversion.
    Special,
    /// These three stand for sequences. A correctly rounded root counts as a division.
    IntegerDivision,
    Fp32Division,
    Fp64Division,
    Matrix {
        flops_per_lane: u16,
    },
    Shuffle,
    Load {
        /// `.nc`, so that it may pass a store.
        is_read_only: bool,
    },
    Store {
        /// Of a `cp.async`: the warp goes on before the data is there.
        is_async: bool,
    },
    Atomic {
        is_float: bool,
    },
    /// Waits for all but this many groups of `cp.async`s.
    WaitForCopies(u32),
    Barrier,
    /// A fence, call, return or exit: nothing moves across it.
    Boundary,
    Jump(usize),
}

/// What a block in [`Options::watched`](crate::Options) did.
#[derive(Debug, Clone, Default)]
pub struct BlockRecord {
    pub index: [u32; 3],
    /// For each step, its executions by all warps.
    pub executions: Vec<u64>,
    /// For each step, its executions by the warp that has most.
    pub most_executions: Vec<u64>,
    /// By position of step.
    pub traffic: Vec<(usize, Traffic)>,
    /// For each region, the sectors read and those written, ascending.
    pub read: Vec<Vec<u32>>,
    pub written: Vec<Vec<u32>>,
}

/// The requests of one step. These are floats so that they can be weighed and averaged.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Traffic {
    /// The region reached last; `None` for shared, local and constant memory.
    pub region: Option<usize>,
    pub is_local: bool,
    /// A store or an atomic.
    pub is_write: bool,
    pub requests: f64,
    /// Passes through the 32 banks that shared memory and L1 have in common. For constant memory, distinct addresses.
    pub wavefronts: f64,
    /// Of an atomic: its lanes, and the most that meet at one address, summed over requests.
    pub lanes: f64,
    pub collisions: f64,
    pub lines: f64,
    pub sectors: f64,
    /// Sectors that a store fills only in part.
    pub partial_sectors: f64,
    /// Sectors, and the lines that hold them, that the block had not loaded before; for a write, not written.
    pub new_sectors: f64,
    pub new_lines: f64,
    /// Loads that reach a sector which their own warp had not, and an aligned pair of sectors.
    pub first_loads: f64,
    pub first_pair_loads: f64,
    /// Loads of a sector that their warp has written since it last loaded it.
    pub loads_after_store: f64,
    /// At `i`: sectors that a warp loads again after it has touched about `2^i` other lines.
    pub reloaded_sectors: [f64; 16],
    /// The lines that a load is first to reach in its warp, and in its block.
    pub warp_lines: f64,
    pub block_lines: f64,
}

impl Traffic {
    /// Adds `weight` times `other`.
    pub fn absorb(&mut self, other: &Self, weight: f64) {
        self.region = other.region.or(self.region);
        (self.is_local, self.is_write) = (other.is_local, other.is_write);
        let mut other = other.clone();
        self.counts().zip(other.counts()).for_each(|(total, more)| *total += weight * *more);
    }

    fn counts(&mut self) -> impl Iterator<Item = &mut f64> {
        let single = [
            &mut self.requests,
            &mut self.wavefronts,
            &mut self.lanes,
            &mut self.collisions,
            &mut self.lines,
            &mut self.sectors,
            &mut self.partial_sectors,
            &mut self.new_sectors,
            &mut self.new_lines,
            &mut self.first_loads,
            &mut self.first_pair_loads,
            &mut self.loads_after_store,
            &mut self.warp_lines,
            &mut self.block_lines,
        ];
        single.into_iter().chain(&mut self.reloaded_sectors)
    }
}

pub(crate) fn steps(program: &Program) -> Vec<Step> {
    let step = |instr: &Instr| Step {
        kind: kind(instr),
        is_issued: is_issued(instr),
        stays_rolled: instr.stays_rolled,
        defs: instr.defs.iter().map(|row| row.0).collect(),
        uses: instr.reads().map(|row| row.0).collect(),
    };
    let mut steps: Vec<Step> = program.code.iter().map(step).collect();
    for (at, instr) in program.code.iter().enumerate() {
        if let Op::Jump(first) = instr.op
            && first <= at
            && !is_counted(program, &program.code[first..=at])
        {
            steps[first].stays_rolled = true;
        }
    }
    steps
}

/// Whether a loop ends by a counter with a constant step. ptxas unrolls no other.
fn is_counted(program: &Program, body: &[Instr]) -> bool {
    let definition = |row: &Row| body.iter().rfind(|instr| instr.defs.contains(row));
    let is_literal =
        |row: &Row| matches!(program.presets.get(row.index()), Some(Preset::Literal(_)));
    let is_counter = |instr: &Instr| {
        matches!(instr.op, Op::Compute(_, Algebra::Add)) && instr.uses.iter().any(is_literal)
    };
    let guards =
        body.iter().filter(|instr| matches!(instr.op, Op::Jump(_))).filter_map(|instr| instr.guard);
    let mut tests = guards.filter_map(|guard| definition(&guard.row));
    tests.any(|test| test.uses.iter().filter_map(definition).any(is_counter))
}

/// ptxas also folds a widening multiplication into the addition that makes an address of it, and
/// logic on predicates into comparisons.
fn is_issued(instr: &Instr) -> bool {
    match instr.op {
        Op::Compute(_, Algebra::Both | Algebra::Either) => false,
        Op::Compute(_, Algebra::Multiply) if instr.defs.len() == instr.uses.len() => false,
        _ => !matches!(instr.cost.unit, Unit::Uncounted | Unit::Folded),
    }
}

fn kind(instr: &Instr) -> StepKind {
    match &instr.op {
        Op::Memory(op) if matches!(op.space, Space::Const | Space::Param) => StepKind::Integer,
        Op::Memory(op) => match op.action {
            Action::Load => {
                StepKind::Load { is_read_only: op.is_read_only && op.strength == Strength::Plain }
            }
            Action::Store => StepKind::Store { is_async: op.is_async },
            Action::Atomic(_) => StepKind::Atomic { is_float: op.ty.is_float() },
        },
        Op::Barrier(barrier) if barrier.kind != BarrierKind::Arrive => StepKind::Barrier,
        Op::WaitForCopies(kept) => StepKind::WaitForCopies(*kept),
        Op::Jump(target) => StepKind::Jump(*target),
        Op::Fence(_) | Op::Call { .. } | Op::Return | Op::Exit | Op::JumpTable(_) => {
            StepKind::Boundary
        }
        _ => match instr.cost.unit {
            Unit::Fp32 => StepKind::Fp32,
            Unit::Fp64 => StepKind::Fp64,
            Unit::Special => StepKind::Special,
            Unit::Division(ty) if !ty.is_float() => StepKind::IntegerDivision,
            Unit::Division(ty) if ty.bits() == 64 => StepKind::Fp64Division,
            Unit::Division(_) => StepKind::Fp32Division,
            Unit::Shuffle => StepKind::Shuffle,
            _ if instr.cost.flops > 4 => StepKind::Matrix { flops_per_lane: instr.cost.flops },
            _ => StepKind::Integer,
        },
    }
}
