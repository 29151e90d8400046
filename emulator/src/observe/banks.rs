//! The cost of a shared-memory request.

use crate::lanes::{Lanes, Mask, WARP_SIZE, lanes_of, mask_where};

const BANKS: u32 = 32;

pub(super) struct Wavefronts {
    pub(super) actual: u32,
    /// With no bank conflict.
    pub(super) ideal: u32,
}

/// A request is served in phases of 128 bytes: the whole warp, half-warps for 64 bits, quarter-warps for
/// 128. Phases pair up when neighbouring lanes read the same address, lane `i` as `i ^ 1` throughout
/// or as `i ^ 2` throughout. A phase takes as many wavefronts as its busiest bank has distinct words.
pub(super) fn wavefronts(offsets: &Lanes, mask: Mask, bytes: u32) -> Wavefronts {
    let words = bytes.div_ceil(4);
    let is_paired = |distance: usize| {
        mask & mask_where(|lane| {
            mask >> (lane ^ distance) & 1 != 0 && offsets[lane] != offsets[lane ^ distance]
        }) == 0
    };
    let phases = if words > 1 && (is_paired(1) || is_paired(2)) { words / 2 } else { words };
    let width = WARP_SIZE as u32 / phases;
    let mut total = Wavefronts { actual: 0, ideal: 0 };
    for lanes in (0..phases).map(|phase| mask & (Mask::MAX >> (32 - width)) << (phase * width)) {
        total.actual += busiest_bank(offsets, lanes);
        total.ideal += u32::from(lanes != 0);
    }
    total
}

/// Wide accesses are aligned, so two of them share all their banks or none: the first word decides.
fn busiest_bank(offsets: &Lanes, lanes: Mask) -> u32 {
    let (mut first_word, mut used, mut conflicts) = ([0; BANKS as usize], 0u32, false);
    for lane in lanes_of(lanes) {
        let word = offsets[lane] / 4;
        let bank = word % BANKS;
        conflicts |= (used >> bank & 1 != 0) & (first_word[bank as usize] != word);
        first_word[bank as usize] = word;
        used |= 1 << bank;
    }
    if !conflicts {
        return u32::from(lanes != 0);
    }
    let (mut words_in_bank, mut rest) = ([0; BANKS as usize], lanes);
    while let Some(word) = lanes_of(rest).next().map(|lane| offsets[lane] / 4) {
        words_in_bank[(word % BANKS) as usize] += 1;
        rest &= !mask_where(|lane| offsets[lane] / 4 == word);
    }
    words_in_bank.into_iter().max().unwrap_or(0)
}
