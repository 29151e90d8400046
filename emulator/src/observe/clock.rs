//! A set of accesses: for each thread of the grid, those before some time.
//!
//! Every thread and every flag holds one, and a counter's grows with each block. So a clock is an immutable
//! radix tree, which shares all that it can with those that it was joined from.

use std::sync::Arc;

use crate::lanes::WARP_SIZE;

/// A key is a block above a warp, or above [`WHOLE_BLOCK`].
const WARP_BITS: u32 = 6;
const WHOLE_BLOCK: usize = 32;

pub(super) type Times = [u32; WARP_SIZE];

#[derive(Clone, Default)]
pub(super) struct Clock(Option<Arc<Node>>);

struct Node {
    /// It holds the keys that differ from this one only in the lowest `free_bits`.
    key: u32,
    free_bits: u32,
    content: Content,
}

enum Content {
    Lanes(Times),
    Halves([Clock; 2]),
}

fn key_of(block: u32, warp: usize) -> u32 {
    block << WARP_BITS | warp as u32
}

impl Clock {
    pub(super) fn of_warp(block: u32, warp: usize, times: Times) -> Self {
        if times == [0; WARP_SIZE] {
            return Self::default();
        }
        Self::new(key_of(block, warp), 0, Content::Lanes(times))
    }

    pub(super) fn of_block(block: u32, time: u32) -> Self {
        Self::of_warp(block, WHOLE_BLOCK, [time; WARP_SIZE])
    }

    pub(super) fn is_empty(&self) -> bool {
        self.0.is_none()
    }

    /// Whether it holds what this thread did at `time`.
    pub(super) fn covers(&self, block: u32, thread: usize, time: u32) -> bool {
        let mut times = [thread / WARP_SIZE, WHOLE_BLOCK]
            .into_iter()
            .filter_map(|warp| self.find(key_of(block, warp)));
        times.any(|times| time < times[thread % WARP_SIZE])
    }

    pub(super) fn reaches_beyond(&self, block: u32) -> bool {
        self.0
            .as_ref()
            .is_some_and(|node| node.free_bits > WARP_BITS || node.key >> WARP_BITS != block)
    }

    /// The union. It is one of the two themselves wherever that one holds all of it.
    pub(super) fn join(&self, other: &Self) -> Self {
        let (a, b) = match (&self.0, &other.0) {
            (Some(a), Some(b)) if !Arc::ptr_eq(a, b) => (a, b),
            (None, _) => return other.clone(),
            _ => return self.clone(),
        };
        // Ties go by address, so that equal trees come to be shared.
        if (a.free_bits, Arc::as_ptr(a)) < (b.free_bits, Arc::as_ptr(b)) {
            return other.join(self);
        }
        if !a.spans(b.key) {
            let halves = if a.key < b.key { [self, other] } else { [other, self] };
            let free_bits = (a.key ^ b.key).ilog2() + 1;
            return Self::new(a.key, free_bits, Content::Halves(halves.map(Self::clone)));
        }
        let content = match (&a.content, &b.content) {
            (Content::Lanes(a), Content::Lanes(b)) => {
                Content::Lanes(std::array::from_fn(|lane| a[lane].max(b[lane])))
            }
            (Content::Halves(own), Content::Halves(more)) if a.free_bits == b.free_bits => {
                Content::Halves([0, 1].map(|side| own[side].join(&more[side])))
            }
            (Content::Halves(own), _) => {
                let (mut halves, side) = (own.clone(), a.side_of(b.key));
                halves[side] = own[side].join(other);
                Content::Halves(halves)
            }
            (Content::Lanes(_), Content::Halves(_)) => unreachable!("`a` is the wider one"),
        };
        if content.is_same(&a.content) {
            self.clone()
        } else if content.is_same(&b.content) {
            other.clone()
        } else {
            Self::new(a.key, a.free_bits, content)
        }
    }

    fn new(key: u32, free_bits: u32, content: Content) -> Self {
        Self(Some(Arc::new(Node { key, free_bits, content })))
    }

    fn find(&self, key: u32) -> Option<&Times> {
        let node = self.0.as_ref().filter(|node| node.spans(key))?;
        match &node.content {
            Content::Lanes(times) => Some(times),
            Content::Halves(halves) => halves[node.side_of(key)].find(key),
        }
    }

    fn address(&self) -> Option<*const Node> {
        self.0.as_ref().map(Arc::as_ptr)
    }
}

impl Node {
    fn spans(&self, key: u32) -> bool {
        (key ^ self.key) >> self.free_bits == 0
    }

    fn side_of(&self, key: u32) -> usize {
        (key >> (self.free_bits - 1) & 1) as usize
    }
}

impl Content {
    fn is_same(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Lanes(a), Self::Lanes(b)) => a == b,
            (Self::Halves(a), Self::Halves(b)) => {
                a.each_ref().map(Clock::address) == b.each_ref().map(Clock::address)
            }
            _ => false,
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::collection::vec;
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #[test]
        fn a_join_covers_just_what_its_parts_do(
            parts in vec(vec((0..9u32, 0..3usize, 0..5u32), 0..8), 0..6),
        ) {
            let leaf = |&(block, warp, time): &_| Clock::of_warp(block, warp, [time; WARP_SIZE]);
            let join = |all: Clock, more: Clock| all.join(&more);
            let trees = parts.iter().map(|part| part.iter().map(leaf).fold(Clock::default(), join));
            let clock = trees.fold(Clock::default(), join);
            for (block, warp, time) in (0..9 * 3 * 5).map(|n| (n / 15, n as usize / 5 % 3, n % 5)) {
                let is_held = parts.iter().flatten().any(|it| (it.0, it.1) == (block, warp) && time < it.2);
                prop_assert_eq!(clock.covers(block, warp * WARP_SIZE, time), is_held);
            }
        }
    }
}
