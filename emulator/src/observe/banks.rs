//! The cost of a shared-memory request.

use crate::lanes::{Lanes, Mask, WARP_SIZE, lanes_of, mask_where};

const BANKS: u32 = 32;

#[derive(Clone, Copy)]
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
    // Each bank's distinct words form a chain through the lanes that first had them.
    const NONE: u8 = u8::MAX;
    let (mut latest, mut earlier) = ([NONE; BANKS as usize], [NONE; WARP_SIZE]);
    let (mut words_in_bank, mut highest_word) = ([0; BANKS as usize], None);
    for lane in lanes_of(lanes) {
        let word = offsets[lane] / 4;
        let bank = (word % BANKS) as usize;
        let mut known = if Some(word) > highest_word { NONE } else { latest[bank] };
        while known != NONE && offsets[known as usize] / 4 != word {
            known = earlier[known as usize];
        }
        if known == NONE {
            earlier[lane] = std::mem::replace(&mut latest[bank], lane as u8);
            words_in_bank[bank] += 1;
        }
        highest_word = highest_word.max(Some(word));
    }
    words_in_bank.into_iter().max().unwrap_or(0)
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn the_busiest_bank_has_most_distinct_words(words: [u8; 32], stride in 1u32..40, mask: Mask) {
            let offsets = Lanes::from_fn(|lane| 4 * stride * u32::from(words[lane] / 4));
            let distinct = BTreeSet::from_iter(lanes_of(mask).map(|lane| offsets[lane] / 4));
            let in_bank = |bank| distinct.iter().filter(|&word| word % BANKS == bank).count() as u32;
            prop_assert_eq!(Some(busiest_bank(&offsets, mask)), (0..BANKS).map(in_bank).max());
        }
    }
}
