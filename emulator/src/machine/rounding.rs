//! Disturbs the results of float arithmetic by one ulp.

use multiversion::multiversion;

use crate::Rounding;
use crate::lanes::{Lanes, Mask, join};
use crate::program::{Algebra, Instr, Op, Row};
use crate::types::Type;

/// The direction depends on the value and the instruction alone, so that runs repeat and threads that
/// compute the same thing still agree.
#[derive(Clone, Copy)]
pub(super) struct Disturbance {
    pub(super) rounding: Rounding,
    pub(super) pc: usize,
}

impl Disturbance {
    /// Runs `instr` by `compute`, and disturbs its result. The jitter of a multiply-add moves its first
    /// factor too, since the same source may as well round the product before a sum that cancels. That
    /// of a widening moves only its operand, since the same source may as well compute in float.
    #[inline(never)]
    pub(super) fn around(
        self,
        compute: impl Fn(&mut [Lanes]),
        rows: &mut [Lanes],
        instr: &Instr,
        mask: Mask,
    ) {
        let width = instr.defs.len();
        let is_fused = instr.cost.flops == 2 && instr.uses.len() == 3 * width;
        let is_widening = matches!(instr.op, Op::Compute(_, Algebra::Widening));
        let operand = match self.rounding {
            Rounding::Jittered if is_widening => &instr.uses[..],
            Rounding::Jittered if is_fused => &instr.uses[..width],
            _ => &[],
        };
        let before =
            [operand.first(), operand.get(1)].map(|row| row.map(|row| (*row, rows[row.index()])));
        disturb(rows, operand, mask, self);
        compute(rows);
        for (row, values) in
            before.into_iter().flatten().filter(|(row, _)| !instr.defs.contains(row))
        {
            rows[row.index()] = values;
        }
        if !is_widening {
            disturb(rows, &instr.defs, mask, self);
        }
    }

    /// Leaves alone what is not a float or a double.
    pub(super) fn apply(self, bits: u64, ty: Type) -> u64 {
        match ty {
            _ if self.rounding == Rounding::Exact => bits,
            Type::F32 => self.single(bits as u32).into(),
            Type::F64 => self.double(bits),
            _ => bits,
        }
    }

    #[inline(always)]
    fn single(self, bits: u32) -> u32 {
        let moves = (1..f32::MAX.to_bits()).contains(&(bits & !(1 << 31)));
        bits.wrapping_add_signed(if moves { self.step(bits) } else { 0 })
    }

    #[inline(always)]
    fn double(self, bits: u64) -> u64 {
        let moves = (1..f64::MAX.to_bits()).contains(&(bits & !(1 << 63)));
        bits.wrapping_add_signed(if moves {
            self.step((bits ^ bits >> 32) as u32).into()
        } else {
            0
        })
    }

    #[inline(always)]
    fn step(self, bits: u32) -> i32 {
        let mixed = (bits ^ (self.pc as u32).wrapping_mul(0x9e37_79b9)).wrapping_mul(0x85eb_ca6b);
        let is_heads = (mixed ^ mixed >> 15).wrapping_mul(0xc2b2_ae35) >> 31 != 0;
        if self.rounding == Rounding::Inflated || is_heads { 1 } else { -1 }
    }
}

/// `defs` holds a float or a double.
#[multiversion(targets("x86_64+avx2+fma"))]
fn disturb(rows: &mut [Lanes], defs: &[Row], mask: Mask, disturbance: Disturbance) {
    match *defs {
        [single] => {
            let values = &mut rows[single.index()];
            values.assign(&Lanes::from_fn(|lane| disturbance.single(values[lane])), mask);
        }
        [low, high] => {
            let (lows, highs) = (rows[low.index()], rows[high.index()]);
            let moved = |lane: usize| disturbance.double(join(lows[lane], highs[lane]));
            rows[low.index()].assign(&Lanes::from_fn(|lane| moved(lane) as u32), mask);
            rows[high.index()].assign(&Lanes::from_fn(|lane| (moved(lane) >> 32) as u32), mask);
        }
        _ => {}
    }
}
