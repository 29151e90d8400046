//! Disturbs the results of float arithmetic by one ulp.

use multiversion::multiversion;

use crate::Rounding;
use crate::lanes::{Lanes, Mask, join};
use crate::program::Row;

/// The direction depends on the value and the instruction alone, so that runs repeat and threads that
/// compute the same thing still agree.
#[multiversion(targets("x86_64+avx2+fma"))]
pub(super) fn disturb(rows: &mut [Lanes], defs: &[Row], mask: Mask, rounding: Rounding, pc: usize) {
    let goes_up = |bits: u32| {
        let mixed = (bits ^ (pc as u32).wrapping_mul(0x9e37_79b9)).wrapping_mul(0x85eb_ca6b);
        rounding == Rounding::Inflated || (mixed ^ mixed >> 15).wrapping_mul(0xc2b2_ae35) >> 31 != 0
    };
    match *defs {
        [single] => {
            let values = &mut rows[single.index()];
            let moved = Lanes::from_fn(|lane| {
                let bits = values[lane];
                let stays = !(1..f32::MAX.to_bits()).contains(&(bits & !(1 << 31)));
                if stays {
                    bits
                } else {
                    bits.wrapping_add(if goes_up(bits) { 1 } else { u32::MAX })
                }
            });
            values.assign(&moved, mask);
        }
        [low, high] => {
            let (lows, highs) = (rows[low.index()], rows[high.index()]);
            let moved = |lane: usize| {
                let bits = join(lows[lane], highs[lane]);
                let stays = !(1..f64::MAX.to_bits()).contains(&(bits & !(1 << 63)));
                if stays {
                    bits
                } else {
                    bits.wrapping_add(if goes_up(lows[lane] ^ highs[lane]) { 1 } else { u64::MAX })
                }
            };
            rows[low.index()].assign(&Lanes::from_fn(|lane| moved(lane) as u32), mask);
            rows[high.index()].assign(&Lanes::from_fn(|lane| (moved(lane) >> 32) as u32), mask);
        }
        _ => {}
    }
}
