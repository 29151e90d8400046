//! Device memory: one sparse shared file, which the program maps at a fixed address.

use std::collections::BTreeMap;
use std::fs::File;
use std::io;
use std::os::fd::OwnedFd;

use memmap2::{MmapMut, MmapOptions};
use rustix::fs::{FallocateFlags, MemfdFlags, SeekFrom, fallocate, memfd_create, seek};
use warpsmith_emulator::Region;

use crate::working_copy::{Piece, free_unused_images};

/// Far from where Linux puts anything, and unlike any likely integer or float, so that a word in
/// this range can be taken for a pointer.
pub(crate) const BASE: u64 = 0x2B7E_0000_0000;
pub(crate) const BYTES: u64 = 1 << 38;
const VARIABLES: u64 = BASE + BYTES / 8 * 7;
const GAP_UNIT: u64 = 1 << 16;

pub(super) struct Arena {
    file: File,
    map: MmapMut,
    allocations: BTreeMap<u64, Allocation>,
    live_bytes: u64,
    pub(super) most_bytes: u64,
    allocations_made: u64,
}

pub(super) struct Allocation {
    pub(super) bytes: u64,
    pub(super) symbol: Option<String>,
    /// What messages call it.
    pub(super) name: String,
}

/// The address space that an allocation takes. The gap after it is at least as big as itself, so
/// that an overrun lands in nothing and not in a neighbour.
pub(crate) fn slot_bytes(bytes: u64) -> u64 {
    (2 * bytes).next_multiple_of(GAP_UNIT) + GAP_UNIT
}

impl Arena {
    pub(super) fn new(most_bytes: u64) -> io::Result<Self> {
        free_unused_images();
        let file = File::from(memfd_create("warpsmith-device-memory", MemfdFlags::CLOEXEC)?);
        file.set_len(BYTES)?;
        // SAFETY: the only other user of the file is the program, which waits while we use it.
        let map = unsafe { MmapOptions::new().no_reserve_swap().map_mut(&file)? };
        Ok(Self {
            file,
            map,
            allocations: BTreeMap::new(),
            live_bytes: 0,
            most_bytes,
            allocations_made: 0,
        })
    }

    pub(super) fn descriptor(&self) -> io::Result<OwnedFd> {
        Ok(self.file.try_clone()?.into())
    }

    /// Zeroed memory, or `None` past the limit.
    pub(super) fn allocate(&mut self, bytes: u64, symbol: Option<String>) -> Option<u64> {
        if bytes > self.most_bytes - self.live_bytes {
            return None;
        }
        // Variables lie apart, so that a new one does not move the program's allocations.
        let zone = if symbol.is_some() { VARIABLES..BASE + BYTES } else { BASE..VARIABLES };
        let last = self.allocations.range(zone.clone()).next_back();
        let address = last.map_or(zone.start + GAP_UNIT, |(at, last)| at + slot_bytes(last.bytes));
        if address + slot_bytes(bytes) > zone.end {
            return None;
        }
        self.live_bytes += bytes;
        self.allocations_made += 1;
        let numbered = || format!("allocation {}", self.allocations_made);
        let name = symbol.as_deref().map_or_else(numbered, crate::stable_name);
        self.allocations.insert(address, Allocation { bytes, symbol, name });
        Some(address)
    }

    /// Whether `address` was the start of an allocation.
    pub(super) fn release(&mut self, address: u64) -> io::Result<bool> {
        let Some(allocation) = self.allocations.remove(&address) else { return Ok(false) };
        self.live_bytes -= allocation.bytes;
        let hole = FallocateFlags::PUNCH_HOLE | FallocateFlags::KEEP_SIZE;
        fallocate(&self.file, hole, address - BASE, slot_bytes(allocation.bytes))?;
        Ok(true)
    }

    /// The start of the allocation that `pointer` is in, or just past.
    pub(super) fn owner(&self, pointer: u64) -> Option<u64> {
        if pointer.wrapping_sub(BASE) >= BYTES {
            return None;
        }
        let (&start, allocation) = self.allocations.range(..=pointer).next_back()?;
        (pointer - start <= allocation.bytes).then_some(start)
    }

    pub(super) fn variable(&self, symbol: &str) -> Option<u64> {
        let mut all = self.allocations.iter();
        all.find(|(_, allocation)| allocation.symbol.as_deref() == Some(symbol)).map(|(at, _)| *at)
    }

    /// The allocation that starts at `address`, and its contents.
    pub(super) fn get(&self, address: u64) -> (&Allocation, &[u8]) {
        let allocation = &self.allocations[&address];
        (allocation, &self.map[(address - BASE) as usize..][..allocation.bytes as usize])
    }

    /// The parts of those contents that something has touched. To read the rest would take memory.
    pub(super) fn touched_pieces(&self, address: u64) -> Vec<Piece<'_>> {
        let (contents, start) = (self.get(address).1, address - BASE);
        let offset_of = |from| {
            let found = seek(&self.file, from).unwrap_or(u64::MAX);
            (found - start).min(contents.len() as u64) as usize
        };
        let (mut pieces, mut end) = (Vec::new(), 0);
        while end < contents.len() {
            let first = offset_of(SeekFrom::Data(start + end as u64));
            end = offset_of(SeekFrom::Hole(start + first as u64));
            pieces.push((first, &contents[first..end]));
        }
        pieces
    }

    pub(super) fn write(&mut self, address: u64, bytes: &[u8]) {
        self.map[(address - BASE) as usize..][..bytes.len()].copy_from_slice(bytes);
    }

    /// All live memory, for the emulator.
    pub(super) fn regions(&mut self) -> Vec<Region<'_>> {
        let (mut rest, mut rest_address) = (&mut self.map[..], BASE);
        let mut regions = Vec::with_capacity(self.allocations.len());
        for (&address, allocation) in &self.allocations {
            let from_start = &mut rest[(address - rest_address) as usize..];
            let (bytes, after) = from_start.split_at_mut(allocation.bytes as usize);
            (rest, rest_address) = (after, address + allocation.bytes);
            let (name, symbol) = (allocation.name.clone(), allocation.symbol.clone());
            regions.push(Region { address, bytes, name, symbol });
        }
        regions
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::working_copy::snapshot;

    #[test]
    fn released_memory_comes_back_zeroed() {
        let mut arena = Arena::new(8 << 30).unwrap();
        let first = arena.allocate(100, None).unwrap();
        arena.write(first, &[7; 100]);
        assert!(arena.release(first).unwrap() && !arena.release(first).unwrap());
        let second = arena.allocate(100, None).unwrap();
        assert_eq!(arena.get(second).1, [0; 100]);
    }

    #[test]
    fn contents_with_untouched_pages_are_read_whole_and_leave_them_untouched() {
        let mut arena = Arena::new(8 << 30).unwrap();
        let (address, mut expected) =
            (arena.allocate(9_000_001, None).unwrap(), vec![0; 9_000_001]);
        for offset in [5000, 5001, 4_000_000, 9_000_000] {
            let copy = snapshot(expected.len(), &arena.touched_pieces(address)).unwrap();
            assert!(*copy == expected);
            arena.write(address + offset, &[7]);
            expected[offset as usize] = 7;
        }
        let touched = arena.touched_pieces(address).into_iter().map(|(_, piece)| piece.len());
        assert!(touched.sum::<usize>() < expected.len() / 2);
    }

    #[test]
    fn inner_pointers_have_an_owner_and_gaps_have_none() {
        let mut arena = Arena::new(8 << 30).unwrap();
        let (a, b) = (arena.allocate(1000, None).unwrap(), arena.allocate(8, None).unwrap());
        assert_eq!(
            [a + 400, a + 1000, a + 1001, b].map(|p| arena.owner(p)),
            [Some(a), Some(a), None, Some(b)]
        );
        assert_eq!(arena.allocate(arena.most_bytes, None), None);
    }
}
