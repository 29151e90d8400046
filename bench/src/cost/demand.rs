//! The cycles for which work occupies each unit, from one SM's point of view.

use std::ops::{AddAssign, Index, IndexMut, Mul};

/// Units overlap imperfectly: two equal demands take 2^(1/this) of one.
const UNIT_OVERLAP: f64 = 4.8;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Unit {
    Issue,
    Fp32,
    Integer,
    Fp64,
    Special,
    Matrix,
    Constant,
    /// These three are one data path, apart only to say who uses it.
    Shared,
    L1,
    Local,
    L2Reads,
    L2Writes,
    Atomics,
    Dram,
}

impl Unit {
    pub(super) const ALL: [Self; 14] = [
        Self::Issue,
        Self::Fp32,
        Self::Integer,
        Self::Fp64,
        Self::Special,
        Self::Matrix,
        Self::Constant,
        Self::Shared,
        Self::L1,
        Self::Local,
        Self::L2Reads,
        Self::L2Writes,
        Self::Atomics,
        Self::Dram,
    ];
}

#[derive(Debug, Clone, Copy, Default)]
pub(super) struct Demand([f64; Unit::ALL.len()]);

impl Demand {
    pub(super) fn on(unit: Unit, cycles: f64) -> Self {
        Self::default().and(unit, cycles)
    }

    pub(super) fn and(mut self, unit: Unit, cycles: f64) -> Self {
        self[unit] += cycles;
        self
    }

    /// The least time that the work takes, however many warps share it.
    pub(super) fn cycles(&self) -> f64 {
        overlapped(self.paths().map(|(_, cycles)| cycles), UNIT_OVERLAP)
    }

    pub(super) fn busiest(&self) -> Unit {
        self.paths()
            .into_iter()
            .max_by(|a, b| a.1.total_cmp(&b.1))
            .map_or(Unit::Issue, |path| path.0)
    }

    /// The parts of the GPU that work side by side, each with its largest user.
    fn paths(&self) -> [(Unit, f64); 4] {
        let largest = |units: &[Unit]| {
            let unit = units
                .iter()
                .copied()
                .max_by(|&a, &b| self[a].total_cmp(&self[b]))
                .unwrap_or(Unit::Issue);
            (unit, self[unit])
        };
        let summed =
            |units: &[Unit]| (largest(units).0, units.iter().map(|&unit| self[unit]).sum());
        [
            largest(&[
                Unit::Fp32,
                Unit::Integer,
                Unit::Fp64,
                Unit::Special,
                Unit::Matrix,
                Unit::Constant,
                Unit::Issue,
            ]),
            summed(&[Unit::Shared, Unit::L1, Unit::Local]),
            largest(&[Unit::L2Reads, Unit::L2Writes, Unit::Atomics]),
            largest(&[Unit::Dram]),
        ]
    }
}

/// Between the largest of `times`, for a large `exponent`, and their sum, for 1.
pub(super) fn overlapped(times: impl IntoIterator<Item = f64>, exponent: f64) -> f64 {
    times.into_iter().map(|time| time.powf(exponent)).sum::<f64>().powf(exponent.recip())
}

impl Index<Unit> for Demand {
    type Output = f64;

    fn index(&self, unit: Unit) -> &f64 {
        &self.0[unit as usize]
    }
}

impl IndexMut<Unit> for Demand {
    fn index_mut(&mut self, unit: Unit) -> &mut f64 {
        &mut self.0[unit as usize]
    }
}

impl AddAssign for Demand {
    fn add_assign(&mut self, other: Self) {
        self.0.iter_mut().zip(other.0).for_each(|(total, more)| *total += more);
    }
}

impl Mul<f64> for Demand {
    type Output = Self;

    fn mul(self, factor: f64) -> Self {
        Self(self.0.map(|cycles| cycles * factor))
    }
}
