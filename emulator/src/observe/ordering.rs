//! Which earlier accesses of a block its barriers have ordered before a thread's next one.

use super::clock::{Clock, Times};
use crate::lanes::{ALL_LANES, Lanes, Mask, WARP_SIZE, lanes_of};

/// Time advances at each synchronization that follows an access.
pub(super) struct Ordering {
    now: u32,
    is_time_used: bool,
    warps: Meetings,
    /// For each warp.
    lanes: Vec<Meetings>,
}

/// Vector clocks for 32 parties.
#[derive(Clone, Default)]
struct Meetings {
    /// When all of them last met.
    all: u32,
    /// Up to what time each knows of each other's accesses. Empty until only some meet.
    some: Vec<Lanes>,
}

fn latest(a: &Lanes, b: &Lanes) -> Lanes {
    Lanes::from_fn(|party| a[party].max(b[party]))
}

impl Meetings {
    fn meet(&mut self, parties: Mask, now: u32) {
        if parties == ALL_LANES {
            self.all = now;
            self.some.clear();
            return;
        }
        self.some.resize(WARP_SIZE, Lanes::default());
        let mut known = Lanes::default();
        for party in lanes_of(parties) {
            known = latest(&known, &self.some[party]);
        }
        known.assign(&Lanes::splat(now), parties);
        lanes_of(parties).for_each(|party| self.some[party] = known);
    }

    #[inline]
    fn knows(&self, party: usize, other: usize, time: u32) -> bool {
        time < self.all || self.some.get(party).is_some_and(|known| time < known[other])
    }
}

impl Ordering {
    pub(super) fn new(warps: usize) -> Self {
        Self {
            now: 1,
            is_time_used: false,
            warps: Meetings::default(),
            lanes: vec![Meetings::default(); warps],
        }
    }

    pub(super) fn restart(&mut self) {
        if self.now != 1 {
            self.lanes
                .iter_mut()
                .chain([&mut self.warps])
                .for_each(|meetings| meetings.meet(ALL_LANES, 0));
        }
        self.now = 1;
    }

    /// The time of an access that happens now.
    pub(super) fn stamp(&mut self) -> u32 {
        self.is_time_used = true;
        self.now
    }

    fn tick(&mut self) -> u32 {
        self.now = self.now.saturating_add(std::mem::take(&mut self.is_time_used).into());
        self.now
    }

    pub(super) fn lanes_met(&mut self, warp: usize, lanes: Mask) {
        let now = self.tick();
        self.lanes[warp].meet(lanes, now);
    }

    pub(super) fn warps_met(&mut self, warps: Mask) {
        let now = self.tick();
        self.warps.meet(warps, now);
    }

    /// What block barriers, named barriers and `mbarrier`s have ordered before the warp.
    pub(super) fn known_to_warp(&self, block: u32, warp: usize) -> Clock {
        let times =
            self.warps.some.get(warp).into_iter().flat_map(|times| times.iter().enumerate());
        times.fold(Clock::of_block(block, self.warps.all), |known, (other, &time)| {
            known.join(&Clock::of_warp(block, other, [time; WARP_SIZE]))
        })
    }

    /// The lane's own accesses so far, and those that `__syncwarp` has ordered before it.
    pub(super) fn known_within_warp(&mut self, warp: usize, lane: usize) -> Times {
        let Meetings { all, some } = &self.lanes[warp];
        let mut times = some.get(lane).copied().unwrap_or_default().map(|time| time.max(*all));
        times[lane] = self.tick();
        times
    }

    /// Adds to `clock` the warp's accesses so far, and those that it knows of.
    pub(super) fn release(&mut self, warp: usize, clock: &mut Lanes) {
        if let Some(known) = self.warps.some.get(warp) {
            *clock = latest(clock, known);
        }
        clock[warp] = self.tick();
    }

    pub(super) fn acquire(&mut self, warp: usize, clock: &Lanes) {
        self.warps.some.resize(WARP_SIZE, Lanes::default());
        self.warps.some[warp] = latest(&self.warps.some[warp], clock);
    }

    #[inline]
    pub(super) fn precedes_barrier(&self, time: u32) -> bool {
        time < self.warps.all
    }

    /// Whether a named barrier, or an `mbarrier`, stands between the other warp's accesses at
    /// `time` and this warp.
    #[inline]
    pub(super) fn warp_knows(&self, warp: usize, other: usize, time: u32) -> bool {
        self.warps.knows(warp, other, time)
    }

    #[inline]
    pub(super) fn lane_knows(&self, warp: usize, lane: usize, other: usize, time: u32) -> bool {
        self.lanes[warp].knows(lane, other, time)
    }
}
