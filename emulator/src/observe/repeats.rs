//! Spares the race checker the accesses that only repeat earlier ones, as in `c[i] += …` in a loop.
//!
//! While one warp alone goes over the same addresses of a buffer, with no synchronization, two rounds of
//! an instruction show all that more would. Other blocks find its records as they are.

use super::Access;
use crate::lanes::{Lanes, Mask};
use crate::program::{Action, Strength};

const ROUNDS: u32 = 2;

pub(super) struct Repeats {
    /// By the low bits of the buffer's number.
    footprints: [Footprint; 4],
    /// By site.
    rounds: Vec<Rounds>,
    serial: u64,
}

/// Where the block last reached a buffer.
#[derive(Default)]
struct Footprint {
    /// The buffer, origin, warp, mask, width and time.
    key: (usize, usize, usize, Mask, u32, u32),
    addresses: Lanes,
    serial: u64,
    is_written: bool,
}

/// What an instruction has done in the footprint with this serial number.
#[derive(Clone, Default)]
struct Rounds {
    serial: u64,
    count: u32,
    changed: [Mask; 4],
}

impl Footprint {
    #[inline]
    fn is_that_of(&self, access: &Access, time: u32) -> bool {
        self.key == key_of(access, time) && self.addresses.equals(&access.place.addresses)
    }
}

fn key_of(access: &Access, time: u32) -> (usize, usize, usize, Mask, u32, u32) {
    let place = access.place;
    (place.buffer, place.origin, access.warp, place.mask, access.op.bytes, time)
}

impl Repeats {
    pub(super) fn new(sites: usize) -> Self {
        Self { footprints: Default::default(), rounds: vec![Rounds::default(); sites], serial: 0 }
    }

    pub(super) fn forget(&mut self) {
        self.footprints.iter_mut().for_each(|footprint| footprint.key = Default::default());
    }

    /// Whether the block has already written just these addresses.
    pub(super) fn is_rewrite(&self, access: &Access) -> bool {
        let footprint = &self.footprints[access.place.buffer % self.footprints.len()];
        footprint.is_written && footprint.is_that_of(access, footprint.key.5)
    }

    /// Notes an access to global memory, and says whether checking it would add nothing.
    pub(super) fn is_redundant(&mut self, access: &Access, time: u32) -> bool {
        let footprint = &mut self.footprints[access.place.buffer % self.footprints.len()];
        if access.op.strength != Strength::Plain || !footprint.is_that_of(access, time) {
            self.serial += 1;
            let (key, addresses) = (key_of(access, time), access.place.addresses);
            *footprint = Footprint { key, addresses, serial: self.serial, is_written: false };
        }
        footprint.is_written |= access.op.action != Action::Load;
        let rounds = &mut self.rounds[access.op.site];
        let changed = std::array::from_fn(|word| rounds.changed[word] | access.changed[word]);
        if rounds.serial != footprint.serial {
            *rounds = Rounds { serial: footprint.serial, count: 0, changed: access.changed };
        } else if rounds.changed != changed {
            (rounds.count, rounds.changed) = (0, changed);
        }
        rounds.count = rounds.count.saturating_add(1);
        rounds.count > ROUNDS
    }
}
