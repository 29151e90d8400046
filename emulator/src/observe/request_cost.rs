//! The sectors and wavefronts of one request, worked out once for all observers.

use std::cell::OnceCell;

use super::banks::{Wavefronts, wavefronts};
use super::{Access, Pattern};
use crate::lanes::{Lanes, WARP_SIZE};

pub(super) const SECTOR_BYTES: u32 = 32;
/// Addresses that lie this close together are told apart by a bit each, with no sorting.
const NEARBY_BYTES: u32 = 64 * SECTOR_BYTES;

#[derive(Default)]
pub(crate) struct RequestCost {
    sectors: OnceCell<Sectors>,
    shared: OnceCell<(Wavefronts, u32)>,
}

#[derive(Default)]
struct Sectors {
    ascending: [u32; WARP_SIZE],
    count: usize,
    distinct_addresses: u32,
}

impl Access<'_> {
    /// Its distinct sectors in ascending order, and the number of its distinct addresses.
    pub(super) fn sectors(&self) -> (&[u32], u32) {
        let found =
            self.cost.sectors.get_or_init(|| Sectors::of(&self.place.addresses, self.pattern));
        (&found.ascending[..found.count], found.distinct_addresses)
    }

    /// Its cost in shared memory as written, and its wavefronts once ptxas has merged loads.
    pub(super) fn shared_wavefronts(&self) -> (Wavefronts, u32) {
        *self.cost.shared.get_or_init(|| {
            let (op, place) = (self.op, self.place);
            let cost = match self.pattern {
                Pattern::Uniform | Pattern::Consecutive if op.bytes <= 4 => {
                    Wavefronts { actual: 1, ideal: 1 }
                }
                _ => wavefronts(&place.addresses, place.mask, op.bytes),
            };
            let merged = match op.merged {
                None => 0,
                Some((_, bytes)) if bytes == op.bytes => cost.actual,
                Some((shift, bytes)) => {
                    let starts =
                        Lanes::from_fn(|lane| place.addresses[lane].wrapping_add_signed(shift));
                    wavefronts(&starts, place.mask, bytes).actual
                }
            };
            (cost, merged)
        })
    }
}

impl Sectors {
    /// Idle lanes repeat an active one's address, so all can be counted.
    fn of(addresses: &Lanes, pattern: Pattern) -> Self {
        let mut sectors = Self::default();
        match pattern {
            Pattern::Uniform => {
                sectors.push(addresses[0] / SECTOR_BYTES);
                sectors.distinct_addresses = 1;
            }
            Pattern::Consecutive => {
                let [first, last] = [0, WARP_SIZE - 1].map(|lane| addresses[lane] / SECTOR_BYTES);
                (first..=last).for_each(|sector| sectors.push(sector));
                sectors.distinct_addresses = WARP_SIZE as u32;
            }
            Pattern::Scattered => {
                sectors.push_scattered(std::array::from_fn(|lane| addresses[lane]))
            }
        }
        sectors
    }

    fn push_scattered(&mut self, mut addresses: [u32; WARP_SIZE]) {
        let first = addresses.into_iter().fold(u32::MAX, u32::min) / SECTOR_BYTES;
        let start = first * SECTOR_BYTES;
        if addresses.into_iter().fold(0, u32::max) - start >= NEARBY_BYTES {
            addresses.sort_unstable();
            for run in addresses.chunk_by(|a, b| a / SECTOR_BYTES == b / SECTOR_BYTES) {
                self.push(run[0] / SECTOR_BYTES);
            }
            self.distinct_addresses = addresses.chunk_by(u32::eq).count() as u32;
            return;
        }
        let (mut used_sectors, mut used_bytes) = (0_u64, [0_u32; 64]);
        for offset in addresses.map(|address| address - start) {
            let (sector, byte) = (offset / SECTOR_BYTES % 64, 1 << (offset % SECTOR_BYTES));
            self.distinct_addresses += u32::from(used_bytes[sector as usize] & byte == 0);
            used_bytes[sector as usize] |= byte;
            used_sectors |= 1 << sector;
        }
        while used_sectors != 0 {
            self.push(first + used_sectors.trailing_zeros());
            used_sectors &= used_sectors - 1;
        }
    }

    fn push(&mut self, sector: u32) {
        self.ascending[self.count % WARP_SIZE] = sector;
        self.count += 1;
    }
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
        fn near_and_far_addresses_are_counted_alike(steps: [u8; 32], stride in 1u32..20, start: u16) {
            let addresses = steps.map(|step| u32::from(start) + stride * u32::from(step));
            let found = Sectors::of(&Lanes::from_fn(|lane| addresses[lane]), Pattern::Scattered);
            let sectors = BTreeSet::from_iter(addresses.map(|address| address / SECTOR_BYTES));
            prop_assert!(found.ascending[..found.count].iter().eq(&sectors));
            prop_assert_eq!(found.distinct_addresses as usize, BTreeSet::from(addresses).len());
        }
    }
}
