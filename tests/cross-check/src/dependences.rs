//! The dependences in a trace: every two touches of one byte, one of them writing.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};
use warpsmith_extractor::facts::AccessKind;

use crate::observation::Site;

/// What one thread does in one access.
#[derive(Clone, Copy)]
pub(crate) struct Touch {
    /// The block whose shared memory it is.
    pub owner: Option<u16>,
    pub address: u64,
    pub site: u32,
    pub block: u16,
    pub thread: u16,
    pub phase: u32,
}

/// Two sites, the earlier first.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) struct Seen {
    pub from: u32,
    pub to: u32,
    pub threads: Threads,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Threads {
    Same,
    /// Two of one block, with a barrier between the touches.
    AcrossBarrier,
    /// Two with no barrier between.
    Concurrent,
}

/// `touches` are in order of execution.
pub(crate) fn among(touches: Vec<Touch>, sites: &[Site]) -> BTreeSet<Seen> {
    let writes = |site: u32| sites[site as usize].kind != AccessKind::Load;
    let mut cells = in_cells(touches, sites);
    cells.sort_by_key(|touch| (touch.owner, touch.address));
    let mut seen = BTreeSet::new();
    let mut note = |from, to, threads| {
        if writes(from) || writes(to) {
            seen.insert(Seen { from, to, threads });
        }
    };
    let cells = cells.chunk_by_mut(|a, b| (a.owner, a.address) == (b.owner, b.address));
    for cell in cells.filter(|cell| cell.iter().any(|touch| writes(touch.site))) {
        across_blocks(cell, &mut note);
        cell.sort_by_key(|touch| touch.block);
        for of_block in cell.chunk_by_mut(|a, b| a.block == b.block) {
            within_block(of_block, &mut note);
            of_block.sort_by_key(|touch| touch.thread);
            for of_thread in of_block.chunk_by(|a, b| a.thread == b.thread) {
                within_thread(of_thread, &mut note);
            }
        }
    }
    seen
}

/// Drops the touches of arrays that nothing writes, and cuts the others to their array's narrowest.
/// Accesses are aligned, so two of the pieces overlap only if their addresses are equal.
fn in_cells(touches: Vec<Touch>, sites: &[Site]) -> Vec<Touch> {
    let cell_bytes = |site: &Site| {
        let fellows = || sites.iter().filter(|other| other.array == site.array);
        let is_written = fellows().any(|other| other.kind != AccessKind::Load);
        fellows().map(|other| other.bytes as usize).min().filter(|_| is_written)
    };
    let steps: Vec<_> = sites.iter().map(cell_bytes).collect();
    let mut cells = Vec::new();
    for touch in touches {
        let Some(step) = steps[touch.site as usize] else { continue };
        let offsets = (0..u64::from(sites[touch.site as usize].bytes)).step_by(step);
        cells.extend(offsets.map(|offset| Touch { address: touch.address + offset, ..touch }));
    }
    cells
}

/// For each site so far, who touched the cell there: one, or (`None`) several.
#[derive(Default)]
struct Visitors(Vec<(u32, Option<u16>)>);

impl Visitors {
    fn add(&mut self, site: u32, who: Option<u16>) {
        match self.0.iter_mut().find(|visit| visit.0 == site) {
            Some((_, known)) => *known = known.filter(|_| *known == who),
            None => self.0.push((site, who)),
        }
    }

    fn sites_of_others(&self, who: u16) -> impl Iterator<Item = u32> {
        self.0.iter().filter(move |visit| visit.1 != Some(who)).map(|visit| visit.0)
    }
}

fn across_blocks(cell: &[Touch], note: &mut impl FnMut(u32, u32, Threads)) {
    let mut blocks = Visitors::default();
    for touch in cell {
        blocks
            .sites_of_others(touch.block)
            .for_each(|from| note(from, touch.site, Threads::Concurrent));
        blocks.add(touch.site, Some(touch.block));
    }
}

fn within_block(cell: &[Touch], note: &mut impl FnMut(u32, u32, Threads)) {
    let mut earlier = Visitors::default();
    for phase in cell.chunk_by(|a, b| a.phase == b.phase) {
        let mut now = Visitors::default();
        for touch in phase {
            for (visitors, threads) in
                [(&earlier, Threads::AcrossBarrier), (&now, Threads::Concurrent)]
            {
                visitors
                    .sites_of_others(touch.thread)
                    .for_each(|from| note(from, touch.site, threads));
            }
            now.add(touch.site, Some(touch.thread));
        }
        now.0.into_iter().for_each(|(site, who)| earlier.add(site, who));
    }
}

fn within_thread(cell: &[Touch], note: &mut impl FnMut(u32, u32, Threads)) {
    let mut earlier = Vec::new();
    for touch in cell {
        earlier.iter().for_each(|&from| note(from, touch.site, Threads::Same));
        if !earlier.contains(&touch.site) {
            earlier.push(touch.site);
        }
    }
}

#[cfg(test)]
mod tests {
    use rand::rngs::SmallRng;
    use rand::{RngExt, SeedableRng};

    use super::*;

    fn site(kind: AccessKind, bytes: u32, is_shared: bool) -> Site {
        let (array, names, requests_by_sectors) =
            (is_shared.to_string(), Default::default(), Default::default());
        Site {
            line: 1,
            call_line: 1,
            reads_back: false,
            kind,
            bytes,
            is_shared,
            array,
            names,
            requests_by_sectors,
        }
    }

    #[test]
    fn finds_what_trying_every_pair_finds() {
        for mut rng in (0..300).map(SmallRng::seed_from_u64) {
            let kinds = [AccessKind::Load, AccessKind::Store, AccessKind::Atomic];
            let sites: Vec<_> = (0..5)
                .map(|_| {
                    site(kinds[rng.random_range(0..3)], 1 << rng.random_range(0..4), rng.random())
                })
                .collect();
            let touch = |time: u32| {
                let (site, block) = (rng.random_range(0..5), rng.random_range(0..2));
                let Site { bytes, is_shared, .. } = sites[site as usize];
                let address = u64::from(rng.random_range(0..16) / bytes * bytes);
                let (owner, thread) = (is_shared.then_some(block), rng.random_range(0..2));
                Touch { owner, address, site, block, thread, phase: time / 8 }
            };
            let touches: Vec<_> = (0..24).map(touch).collect();
            let of = |touch: &Touch| &sites[touch.site as usize];
            let end = |touch: &Touch| touch.address + u64::from(of(touch).bytes);
            let mut expected = BTreeSet::new();
            for (time, b) in touches.iter().enumerate() {
                for a in &touches[..time] {
                    let overlap = a.owner == b.owner && a.address < end(b) && b.address < end(a);
                    let threads = match (a.block == b.block, a.thread == b.thread) {
                        (true, true) => Threads::Same,
                        (true, false) if a.phase < b.phase => Threads::AcrossBarrier,
                        _ => Threads::Concurrent,
                    };
                    if overlap && [a, b].iter().any(|it| of(it).kind != AccessKind::Load) {
                        expected.insert(Seen { from: a.site, to: b.site, threads });
                    }
                }
            }
            assert_eq!(among(touches, &sites), expected);
        }
    }
}
