//! The price of steps that reach no memory.

use warpsmith_emulator::{Step, StepKind};

use super::{INTEGER_LATENCY, Price, Pricer, SCHEDULERS, SHARED_LATENCY};
use crate::cost::demand::{Demand, Unit};

/// Of 64, but multiplications go to another pipe, and so does much that looks like addition.
const INTEGER_LANES: f64 = 96.0;
const SPECIAL_LANES: f64 = 16.0;
const ARITHMETIC_LATENCY: f64 = 4.0;
const FP64_LATENCY: f64 = 10.0;
const SPECIAL_LATENCY: f64 = 18.0;
const BARRIER_LATENCY: f64 = 20.0;
const BARRIER_CYCLES_PER_WARP: f64 = 1.5;

// What ptxas makes of one PTX instruction.
const WIDE_INTEGER_INSTRUCTIONS: f64 = 1.8;
const INTEGER_DIVISION_INSTRUCTIONS: f64 = 21.0;
const FP32_DIVISION_INSTRUCTIONS: f64 = 16.0;
const FP64_DIVISION_INSTRUCTIONS: f64 = 10.0;
const INTEGER_DIVISION_LATENCY: f64 = 130.0;
const FP32_DIVISION_LATENCY: f64 = 90.0;
const FP64_DIVISION_LATENCY: f64 = 120.0;
/// For each float instruction, those that bring its constants.
const FP32_MOVES: f64 = 0.05;
const FP64_MOVES: f64 = 0.5;

impl Pricer<'_> {
    /// The instructions that a pipe takes, with their issue.
    pub(super) fn pipe(&self, unit: Unit, instructions: f64) -> Demand {
        let lanes = match unit {
            Unit::Fp32 => f64::from(self.gpu.fp32_lanes),
            Unit::Fp64 => f64::from(self.gpu.fp64_lanes),
            Unit::Special => SPECIAL_LANES,
            Unit::Shared => f64::from(self.gpu.load_store_lanes),
            _ => INTEGER_LANES,
        };
        Demand::on(unit, instructions * 32.0 / lanes).and(Unit::Issue, instructions / SCHEDULERS)
    }

    pub(super) fn arithmetic(&self, step: &Step, executions: f64) -> Price {
        let gpu = self.gpu;
        let is_wide = step.defs.len() > 1;
        let pipe = |unit, instructions| self.pipe(unit, instructions);
        let sequence = |unit: Unit, instructions: f64, special: f64| {
            let mut demand = pipe(unit, instructions);
            demand += pipe(Unit::Special, special);
            demand
        };
        let issue = Demand::on(Unit::Issue, SCHEDULERS.recip());
        let (demand, latency) = match step.kind {
            StepKind::Integer => {
                let instructions = if is_wide { WIDE_INTEGER_INSTRUCTIONS } else { 1.0 };
                (pipe(Unit::Integer, instructions), instructions * INTEGER_LATENCY)
            }
            StepKind::Fp32 => (
                pipe(Unit::Fp32, 1.0).and(Unit::Issue, FP32_MOVES / SCHEDULERS),
                ARITHMETIC_LATENCY,
            ),
            StepKind::Fp64 => {
                (pipe(Unit::Fp64, 1.0).and(Unit::Issue, FP64_MOVES / SCHEDULERS), FP64_LATENCY)
            }
            StepKind::Special => (pipe(Unit::Special, 1.0), SPECIAL_LATENCY),
            StepKind::IntegerDivision => (
                sequence(Unit::Integer, INTEGER_DIVISION_INSTRUCTIONS, 2.0),
                INTEGER_DIVISION_LATENCY,
            ),
            StepKind::Fp32Division => (
                sequence(Unit::Fp32, 6.0, 1.0)
                    .and(Unit::Issue, (FP32_DIVISION_INSTRUCTIONS - 7.0) / SCHEDULERS),
                FP32_DIVISION_LATENCY,
            ),
            StepKind::Fp64Division => (
                sequence(Unit::Fp64, 8.0, 1.0)
                    .and(Unit::Issue, (FP64_DIVISION_INSTRUCTIONS - 9.0) / SCHEDULERS),
                FP64_DIVISION_LATENCY,
            ),
            StepKind::Shuffle => (pipe(Unit::Shared, 1.0), SHARED_LATENCY),
            StepKind::Matrix { flops_per_lane } => (
                issue.and(
                    Unit::Matrix,
                    32.0 * f64::from(flops_per_lane) / f64::from(gpu.matrix_flops),
                ),
                32.0,
            ),
            StepKind::Barrier => {
                (Demand::on(Unit::Issue, BARRIER_CYCLES_PER_WARP), BARRIER_LATENCY)
            }
            _ => (issue, 0.0),
        };
        // A warp has one scheduler's share of each pipe.
        let busiest = Unit::ALL.iter().map(|&unit| demand[unit]).fold(0.0, f64::max);
        Price {
            demand: demand * executions,
            issue_cycles: SCHEDULERS * busiest,
            latency,
            ..Price::default()
        }
    }
}
