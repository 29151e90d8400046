//! Copies of a program's allocations. Launches and runs share those that are equal.

use std::io;
use std::sync::{Arc, Mutex, PoisonError, Weak};

use super::arena::{Arena, BASE, BYTES};
use crate::working_copy::{Piece, snapshot};

static IN_USE: Mutex<Vec<KnownCopy>> = Mutex::new(Vec::new());

struct KnownCopy {
    address: u64,
    bytes: Weak<Vec<u8>>,
    may_hold_pointers: bool,
}

/// The allocation at `address` as it is now, and whether any of its words could be a device address.
pub(super) fn copy_of(arena: &Arena, address: u64) -> io::Result<(Arc<Vec<u8>>, bool)> {
    let (length, pieces) = (arena.get(address).1.len(), arena.touched_pieces(address));
    let mut copies = IN_USE.lock().unwrap_or_else(PoisonError::into_inner);
    copies.retain(|copy| copy.bytes.strong_count() > 0);
    for copy in copies.iter().rev().filter(|copy| copy.address == address) {
        if let Some(bytes) = copy.bytes.upgrade()
            && bytes.len() == length
            && consists_of(&bytes, &pieces)
        {
            return Ok((bytes, copy.may_hold_pointers));
        }
    }
    let bytes = snapshot(length, &pieces)?;
    let mut words = pieces.iter().flat_map(|(_, piece)| words_of(piece));
    let may_hold_pointers = words.any(|word| word.wrapping_sub(BASE) < BYTES);
    copies.push(KnownCopy { address, bytes: Arc::downgrade(&bytes), may_hold_pointers });
    Ok((bytes, may_hold_pointers))
}

/// Whether `bytes` are `pieces`, with zeros around them.
fn consists_of(bytes: &[u8], pieces: &[Piece<'_>]) -> bool {
    static ZEROS: [u8; 4096] = [0; _];
    let is_zero = |gap: &[u8]| gap.chunks(ZEROS.len()).all(|it| it == &ZEROS[..it.len()]);
    let mut end = 0;
    for &(offset, piece) in pieces {
        if !is_zero(&bytes[end..offset]) || bytes[offset..][..piece.len()] != *piece {
            return false;
        }
        end = offset + piece.len();
    }
    is_zero(&bytes[end..])
}

pub(super) fn words_of(bytes: &[u8]) -> impl Iterator<Item = u64> {
    bytes.as_chunks().0.iter().map(|word| u64::from_le_bytes(*word))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_copy_differs_if_a_piece_does_or_a_gap_is_not_zero() {
        let pieces: [Piece<'_>; 2] = [(1, &[7]), (3, &[8, 9])];
        let same = [0, 7, 0, 8, 9, 0];
        assert!(consists_of(&same, &pieces));
        for at in 0..same.len() {
            let mut other = same;
            other[at] += 1;
            assert!(!consists_of(&other, &pieces));
        }
    }
}
