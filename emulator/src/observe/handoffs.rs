//! Which accesses fences and flags have ordered before each thread of a block.
//!
//! A fence makes visible all that its thread knows to have happened. A volatile or atomic write leaves what
//! is visible to its thread with the flag that it writes, and a volatile or atomic read takes it from there.
//! Threads that wait for each other pool it. The reader needs no fence, as in NVIDIA's own examples.

use rustc_hash::{FxHashMap, FxHashSet};

use super::Access;
use super::clock::Clock;
use super::ordering::Ordering;
use super::shadow::GlobalShadow;
use crate::lanes::{ALL_LANES, Mask, WARP_SIZE, lanes_of};
use crate::program::MemoryScope;
use crate::types::Space;

/// A word, or a smaller access's first byte.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Flag {
    Shared { offset: usize },
    Global { buffer: usize, offset: usize },
}

pub(super) struct Handoffs {
    block: u32,
    thread_count: usize,
    /// What every thread had at the last barrier of the whole block.
    common: Visible,
    /// Empty while each has just `common`.
    threads: Vec<Visible>,
    /// What this block has left with each flag. Other blocks find their part in the [`GlobalShadow`].
    flags: FxHashMap<Flag, Visible>,
    /// What has arrived at any `mbarrier`.
    arrived: Visible,
    /// The flags that the block has tested at device scope.
    polled: FxHashSet<Flag>,
}

/// Accesses that a fence has made visible, by its scope.
#[derive(Clone, Default)]
struct Visible {
    in_block: Clock,
    on_device: Clock,
}

impl Visible {
    fn add(&mut self, more: &Self) {
        self.in_block = self.in_block.join(&more.in_block);
        self.on_device = self.on_device.join(&more.on_device);
    }

    fn is_empty(&self) -> bool {
        self.in_block.is_empty() && self.on_device.is_empty()
    }
}

impl Handoffs {
    pub(super) fn new(warps: usize) -> Self {
        Self {
            block: 0,
            thread_count: warps * WARP_SIZE,
            common: Visible::default(),
            threads: Vec::new(),
            flags: FxHashMap::default(),
            arrived: Visible::default(),
            polled: FxHashSet::default(),
        }
    }

    pub(super) fn restart(&mut self, block: u32) {
        *self = Self { block, ..Self::new(self.thread_count / WARP_SIZE) };
    }

    /// Whether what `other`, a thread of `block`, did at `time` is visible to `thread`.
    #[inline(never)]
    pub(super) fn covers(&self, thread: usize, block: u32, other: usize, time: u32) -> bool {
        let Visible { in_block, on_device } = self.of(thread);
        in_block.covers(block, other, time) || on_device.covers(block, other, time)
    }

    pub(super) fn has_heard_from_other_blocks(&self, thread: usize) -> bool {
        self.of(thread).on_device.reaches_beyond(self.block)
    }

    pub(super) fn has_polled(&self, flag: Flag) -> bool {
        self.polled.contains(&flag)
    }

    pub(super) fn fence(
        &mut self,
        warp: usize,
        lanes: Mask,
        scope: MemoryScope,
        ordering: &mut Ordering,
    ) {
        let block = self.block;
        let known_to_warp = ordering.known_to_warp(block, warp);
        for lane in lanes_of(lanes) {
            let own_warp = Clock::of_warp(block, warp, ordering.known_within_warp(warp, lane));
            let visible = self.of_mut(warp * WARP_SIZE + lane);
            visible.in_block = visible.in_block.join(&known_to_warp).join(&own_warp);
            if scope == MemoryScope::Device {
                visible.on_device = visible.on_device.join(&visible.in_block);
            }
        }
    }

    /// Must come before the write, which a block on another core may see at once.
    pub(super) fn release(&mut self, access: &Access, shadow: &GlobalShadow) {
        for (thread, flag) in flags_of(access) {
            let visible = self.threads.get(thread).unwrap_or(&self.common);
            if visible.is_empty() {
                continue;
            }
            self.flags.entry(flag).or_default().add(visible);
            if reaches_other_blocks(access) {
                shadow.release(flag, &visible.on_device);
            }
        }
    }

    pub(super) fn acquire(&mut self, access: &Access, shadow: &GlobalShadow) {
        let mut last: Option<(Flag, Visible)> = None;
        for (thread, flag) in flags_of(access) {
            // Most often all lanes read one flag.
            last.take_if(|(earlier, _)| *earlier != flag);
            let (_, left) = last.get_or_insert_with(|| (flag, self.read(flag, access, shadow)));
            if !left.is_empty() {
                self.of_mut(thread).add(left);
            }
        }
    }

    fn read(&mut self, flag: Flag, access: &Access, shadow: &GlobalShadow) -> Visible {
        let mut left = self.flags.get(&flag).cloned().unwrap_or_default();
        if reaches_other_blocks(access) {
            left.on_device = left.on_device.join(&shadow.acquire(flag));
            self.polled.extend((!access.op.reads_data).then_some(flag));
        }
        left
    }

    pub(super) fn lanes_met(&mut self, warp: usize, lanes: Mask) {
        self.pool(|| lanes_of(lanes).map(|lane| warp * WARP_SIZE + lane));
    }

    pub(super) fn warps_met(&mut self, warps: Mask) {
        if warps == ALL_LANES {
            self.threads.drain(..).for_each(|visible| self.common.add(&visible));
        } else {
            self.pool(|| lanes_of(warps).flat_map(threads_of));
        }
    }

    pub(super) fn arrive(&mut self, warp: usize) {
        for visible in self.threads.get(threads_of(warp)).unwrap_or_default() {
            self.arrived.add(visible);
        }
    }

    pub(super) fn await_arrivals(&mut self, warp: usize) {
        let arrived = self.arrived.clone();
        if !arrived.is_empty() {
            threads_of(warp).for_each(|thread| self.of_mut(thread).add(&arrived));
        }
    }

    fn pool<I: Iterator<Item = usize>>(&mut self, threads: impl Fn() -> I) {
        if self.threads.is_empty() {
            return;
        }
        let mut all = Visible::default();
        threads().for_each(|thread| all.add(&self.threads[thread]));
        threads().for_each(|thread| self.threads[thread] = all.clone());
    }

    fn of(&self, thread: usize) -> &Visible {
        self.threads.get(thread).unwrap_or(&self.common)
    }

    fn of_mut(&mut self, thread: usize) -> &mut Visible {
        self.threads.resize_with(self.thread_count, || self.common.clone());
        &mut self.threads[thread]
    }
}

fn threads_of(warp: usize) -> std::ops::Range<usize> {
    warp * WARP_SIZE..(warp + 1) * WARP_SIZE
}

fn reaches_other_blocks(access: &Access) -> bool {
    access.place.space == Space::Global && access.op.scope == MemoryScope::Device
}

/// Each thread of an access to shared or global memory, with each flag that it touches.
fn flags_of(access: &Access) -> impl Iterator<Item = (usize, Flag)> {
    access.lanes().flat_map(move |lane| {
        let start = access.place.offset(lane);
        (start..start + access.op.bytes as usize).step_by(4).map(move |offset| {
            let flag = match access.place.space {
                Space::Shared => Flag::Shared { offset },
                _ => Flag::Global { buffer: access.place.buffer, offset },
            };
            (access.warp * WARP_SIZE + lane, flag)
        })
    })
}
