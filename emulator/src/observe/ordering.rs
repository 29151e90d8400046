//! Which earlier accesses of a block are known to have happened before a thread's next one.

use crate::lanes::{ALL_LANES, Lanes, Mask, WARP_SIZE, lanes_of};

/// Time advances at each synchronization that follows an access.
pub(super) struct Ordering {
    now: u32,
    is_time_used: bool,
    warps: Meetings,
    /// For each warp.
    lanes: Vec<Meetings>,
    /// What all fences so far have released. A volatile or atomic read acquires it.
    fenced: Option<Lanes>,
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
            fenced: None,
        }
    }

    pub(super) fn restart(&mut self) {
        if self.now != 1 {
            self.lanes
                .iter_mut()
                .chain([&mut self.warps])
                .for_each(|meetings| meetings.meet(ALL_LANES, 0));
        }
        (self.now, self.fenced) = (1, None);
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

    pub(super) fn fence(&mut self, warp: usize) -> u32 {
        let mut clock = self.fenced.unwrap_or_default();
        self.release(warp, &mut clock);
        self.fenced = Some(clock);
        self.now
    }

    pub(super) fn poll(&mut self, warp: usize) {
        if let Some(clock) = self.fenced {
            self.acquire(warp, &clock);
        }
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

    /// Whether a named barrier, or a release and then an acquire, stands between the other warp's accesses at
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
