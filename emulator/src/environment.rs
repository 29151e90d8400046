//! What a running program has set up around a launch, beyond its arguments and buffers.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU32, AtomicUsize};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use crate::Texture;

/// A kernel that needs any of this is unsupported in a run that has none. So a launch that is replayed
/// from its buffers alone is never judged without the rest of its inputs.
#[derive(Debug, Clone, Default)]
pub struct Environment {
    /// Texture and surface objects, by handle.
    pub textures: BTreeMap<u64, Texture>,
    /// For a cooperative launch, whose grid may synchronize, how many blocks the device holds at once.
    pub max_cooperative_blocks: Option<u64>,
    /// What the program has allowed this kernel.
    pub max_dynamic_shared_bytes: Option<u32>,
    /// By address, the regions that are not known to be written throughout. A checked launch keeps
    /// these up to date, and reports the use of other words.
    pub partly_written: BTreeMap<u64, Arc<WrittenWords>>,
    pub heap: Option<Arc<Heap>>,
    /// Set by a launch, for the runtime to tell the program.
    pub has_failed_assertion: Arc<AtomicBool>,
}

/// One bit for each 32-bit word of a region. A word counts once any of its bytes is written.
#[derive(Debug)]
pub struct WrittenWords {
    pub(crate) bits: Box<[AtomicU32]>,
    /// How many leading elements of `bits` were full when last seen.
    full: AtomicUsize,
}

impl WrittenWords {
    pub fn none_of(bytes: usize) -> Self {
        let words = bytes.div_ceil(4);
        let bits = (0..words.div_ceil(32)).map(|_| AtomicU32::new(0)).collect();
        let written = Self { bits, full: AtomicUsize::new(0) };
        written.mark_words(words..words.next_multiple_of(32));
        written
    }

    /// Panics if `bytes` reach beyond the region.
    pub fn mark(&self, bytes: Range<usize>) {
        if !bytes.is_empty() {
            self.mark_words(bytes.start / 4..bytes.end.div_ceil(4));
        }
    }

    pub fn is_complete(&self) -> bool {
        let known = self.full.load(Relaxed);
        let more = self.bits[known..].iter().take_while(|bits| bits.load(Relaxed) == u32::MAX);
        let full = known + more.count();
        self.full.store(full, Relaxed);
        full == self.bits.len()
    }

    #[inline]
    pub(crate) fn mark_words(&self, words: Range<usize>) {
        for (bits, wanted) in self.pieces(words) {
            if bits.load(Relaxed) & wanted != wanted {
                bits.fetch_or(wanted, Relaxed);
            }
        }
    }

    #[inline]
    pub(crate) fn has_words(&self, words: Range<usize>) -> bool {
        self.pieces(words).all(|(bits, wanted)| bits.load(Relaxed) & wanted == wanted)
    }

    /// For `count` words, a power of two below 32, that start at a multiple of it.
    #[inline]
    pub(crate) fn has_aligned_words(&self, first: usize, count: u32) -> bool {
        let wanted = (1 << count) - 1;
        self.bits[first / 32].load(Relaxed) >> (first % 32) & wanted == wanted
    }

    #[inline]
    fn pieces(&self, words: Range<usize>) -> impl Iterator<Item = (&AtomicU32, u32)> {
        (words.start / 32..words.end.div_ceil(32)).map(move |index| {
            let from = |word: usize| {
                u32::MAX.unbounded_shl(word.saturating_sub(32 * index).min(32) as u32)
            };
            (&self.bits[index], from(words.start) & !from(words.end))
        })
    }
}

/// The memory behind device `malloc`. An address is not reused while anything is allocated, because
/// its earlier and later owners would seem to race.
#[derive(Debug)]
pub struct Heap {
    addresses: Range<u64>,
    limit_bytes: u64,
    state: Mutex<HeapState>,
}

#[derive(Debug, Clone, Default)]
pub(crate) struct HeapState {
    sizes: BTreeMap<u64, u64>,
    live_bytes: u64,
    spent_bytes: u64,
}

impl Heap {
    /// `addresses` are those of a region. Past `limit_bytes` of live memory, `malloc` gives null.
    pub fn new(addresses: Range<u64>, limit_bytes: u64) -> Self {
        Self { addresses, limit_bytes, state: Mutex::default() }
    }

    pub(crate) fn state(&self) -> MutexGuard<'_, HeapState> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Call between launches. Gives the state to go back to if the next one is undone.
    pub(crate) fn checkpoint(&self) -> HeapState {
        let mut state = self.state();
        if state.sizes.is_empty() {
            state.spent_bytes = 0;
        }
        state.clone()
    }

    /// `None` if fresh addresses have run out, which is no fault of the program.
    pub(crate) fn allocate(&self, bytes: u64) -> Option<u64> {
        let mut state = self.state();
        let padded = bytes.max(1).checked_next_multiple_of(16);
        let Some(bytes) = padded.filter(|&bytes| bytes <= self.limit_bytes - state.live_bytes)
        else {
            return Some(0);
        };
        let address = self.addresses.start + state.spent_bytes;
        (bytes <= self.addresses.end - address).then(|| {
            state.sizes.insert(address, bytes);
            state.live_bytes += bytes;
            state.spent_bytes += bytes;
            address
        })
    }

    /// Whether `address` was the start of an allocation.
    pub(crate) fn release(&self, address: u64) -> bool {
        let mut state = self.state();
        state.sizes.remove(&address).inspect(|bytes| state.live_bytes -= bytes).is_some()
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::Rng;
    use proptest::test_runner::{RngAlgorithm, TestRng};

    use super::*;

    #[test]
    fn written_words_agree_with_a_plain_list() {
        let mut random = TestRng::deterministic_rng(RngAlgorithm::ChaCha);
        let mut below = |bound: usize| random.next_u32() as usize % bound;
        for _ in 0..200 {
            let size = 1 + below(600);
            let (written, mut plain) = (WrittenWords::none_of(size), vec![false; size.div_ceil(4)]);
            for _ in 0..8 {
                let (a, b) = (below(size + 1), below(size + 1));
                let bytes = a.min(b) * below(2)..a.max(b);
                written.mark(bytes.clone());
                bytes.for_each(|byte| plain[byte / 4] = true);
                let start = below(plain.len());
                let words = start..start + 1 + below(plain.len() - start);
                assert_eq!(written.has_words(words.clone()), !plain[words].contains(&false));
                assert_eq!(written.is_complete(), !plain.contains(&false));
            }
        }
    }
}
