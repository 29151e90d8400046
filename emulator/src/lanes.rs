//! One 32-bit value for each lane of a warp.

use std::ops::{Deref, DerefMut};

pub(crate) const WARP_SIZE: usize = 32;

/// One bit for each lane.
pub(crate) type Mask = u32;
pub(crate) const ALL_LANES: Mask = u32::MAX;

/// What undefined registers and memory hold: a NaN as half, bf16, float and double.
pub(crate) const POISON: u32 = 0x7ffa_7ffa;

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
#[repr(align(64))]
pub(crate) struct Lanes(pub(crate) [u32; WARP_SIZE]);

impl Lanes {
    #[inline(always)]
    pub(crate) fn splat(value: u32) -> Self {
        Self([value; WARP_SIZE])
    }

    #[inline(always)]
    #[expect(clippy::needless_range_loop, reason = "this form vectorizes in every caller")]
    pub(crate) fn from_fn(mut value: impl FnMut(usize) -> u32) -> Self {
        let mut values = [0; WARP_SIZE];
        for lane in 0..WARP_SIZE {
            values[lane] = value(lane);
        }
        Self(values)
    }

    /// Takes `values` in the lanes of `mask` only.
    #[inline(always)]
    pub(crate) fn assign(&mut self, values: &Self, mask: Mask) {
        if mask == ALL_LANES {
            *self = *values;
        } else {
            *self = Self::from_fn(|lane| {
                let take = u32::from(mask & (1 << lane) != 0).wrapping_neg();
                values[lane] & take | self[lane] & !take
            });
        }
    }

    /// Whether each lane holds `stride` more than the one before.
    #[inline(always)]
    pub(crate) fn has_stride(&self, stride: u32) -> bool {
        let off_by = Self::from_fn(|lane| self[lane] ^ self[0].wrapping_add(lane as u32 * stride));
        off_by.iter().fold(0, |any, bits| any | bits) == 0
    }

    /// As `==`, but with no call.
    #[inline(always)]
    pub(crate) fn equals(&self, other: &Self) -> bool {
        Self::from_fn(|lane| self[lane] ^ other[lane]).iter().fold(0, |any, bits| any | bits) == 0
    }

    /// The lanes in which a predicate holds. A predicate is the lowest bit of its row.
    #[inline(always)]
    pub(crate) fn truth(&self) -> Mask {
        mask_where(|lane| self[lane] & 1 != 0)
    }
}

impl Deref for Lanes {
    type Target = [u32; WARP_SIZE];

    #[inline(always)]
    fn deref(&self) -> &Self::Target {
        &self.0
    }
}

impl DerefMut for Lanes {
    #[inline(always)]
    fn deref_mut(&mut self) -> &mut Self::Target {
        &mut self.0
    }
}

#[inline(always)]
pub(crate) fn mask_where(mut holds: impl FnMut(usize) -> bool) -> Mask {
    let mut mask = 0;
    for lane in 0..WARP_SIZE {
        mask |= u32::from(holds(lane)) << lane;
    }
    mask
}

/// The set bits of `mask`, lowest first.
#[inline(always)]
pub(crate) fn lanes_of(mut mask: Mask) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let lane = (mask != 0).then(|| first_lane(mask));
        mask &= mask.wrapping_sub(1);
        lane
    })
}

#[inline(always)]
pub(crate) fn first_lane(mask: Mask) -> usize {
    mask.trailing_zeros() as usize % WARP_SIZE
}

#[inline(always)]
pub(crate) fn join(low: u32, high: u32) -> u64 {
    u64::from(high) << 32 | u64::from(low)
}
