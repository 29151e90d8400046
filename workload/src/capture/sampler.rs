//! Keeps the buffers of a launch for each distinct behaviour, without knowing how many will come: the
//! first, a middle and the last, and those that stand out by their branches or their integers.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::io;
use std::sync::Arc;

use super::arena::Arena;
use super::behaviours::Behaviours;
use super::copies::{copy_of, words_of};
use crate::{Buffer, LaunchRecord, Sample};

/// After this much copying, only launches 1, 2, 4, 8... of a series are copied.
const COPY_BUDGET_BYTES: u64 = 2 << 30;
/// A series whose buffers are larger keeps those of its first launch for all.
const LARGEST_RECOPIED_BYTES: usize = 128 << 20;
const MAX_SERIES_PER_KERNEL: usize = 8;

#[derive(Default)]
pub(super) struct Sampler {
    series: HashMap<Arc<str>, Vec<Series>>,
    copied_bytes: u64,
}

/// Launches that a rewrite would treat alike.
struct Series {
    shape: LaunchShape,
    count: usize,
    first: Sample,
    /// The latest two launches whose number is a power of two, with that number.
    checkpoints: Vec<(usize, Sample)>,
    last: Sample,
    behaviours: Behaviours,
}

#[derive(PartialEq)]
struct LaunchShape {
    site: u64,
    block: [u32; 3],
    /// For each pointer, the first one into the same allocation, and its alignment.
    pointers: Vec<(usize, u64)>,
}

impl Sampler {
    /// Call before `launches[index]`, which is `record`, runs.
    pub(super) fn observe(
        &mut self,
        arena: &Arena,
        (index, record): (usize, &LaunchRecord),
        variables: &[String],
        synthetic: bool,
    ) -> io::Result<()> {
        let words = record.launch.args.iter().flat_map(|arg| words_of(arg));
        let pointers: Vec<(u64, u64)> = words.filter_map(|w| Some((arena.owner(w)?, w))).collect();
        let first_alias = |owner| pointers.iter().position(|p| p.0 == owner).unwrap_or(0);
        let shape = LaunchShape {
            site: record.site,
            block: record.launch.block,
            pointers: pointers.iter().map(|&(owner, p)| (first_alias(owner), p % 16)).collect(),
        };
        let named = variables.iter().filter_map(|symbol| arena.variable(symbol));
        let roots: BTreeSet<u64> = pointers.iter().map(|p| p.0).chain(named).collect();

        let mut all = self.series.remove(&record.symbol).unwrap_or_default();
        let alike = all.iter().position(|series| series.shape == shape);
        match alike.or((all.len() == MAX_SERIES_PER_KERNEL).then(|| all.len() - 1)) {
            None => {
                let first = Sample { launch: index, buffers: self.copy(arena, roots)?, synthetic };
                let last = first.clone();
                let mut behaviours = Behaviours::default();
                behaviours.note_integers(&record.launch, &first);
                all.push(Series {
                    shape,
                    count: 1,
                    first,
                    checkpoints: Vec::new(),
                    last,
                    behaviours,
                });
            }
            Some(position) => {
                let series = &mut all[position];
                series.count += 1;
                let is_checkpoint = series.count.is_power_of_two();
                let is_held = |&root: &u64| {
                    let size = arena.get(root).1.len();
                    series.last.buffers.iter().any(|b| b.address == root && b.bytes.len() == size)
                };
                let is_all_held = roots.iter().all(is_held);
                let bytes: usize = series.last.buffers.iter().map(|it| it.bytes.len()).sum();
                // What follows a skipped launch is synthetic whenever it is copied.
                let is_worth_copying = match is_all_held {
                    true if bytes > LARGEST_RECOPIED_BYTES => false,
                    true if series.last.synthetic => is_checkpoint,
                    _ => is_checkpoint || self.copied_bytes < COPY_BUDGET_BYTES,
                };
                if is_worth_copying {
                    series.last =
                        Sample { launch: index, buffers: self.copy(arena, roots)?, synthetic };
                } else if is_all_held {
                    (series.last.launch, series.last.synthetic) = (index, true);
                }
                if series.last.launch == index {
                    series.behaviours.note_integers(&record.launch, &series.last);
                }
                if is_checkpoint {
                    series.checkpoints.drain(..series.checkpoints.len().saturating_sub(1));
                    series.checkpoints.push((series.count, series.last.clone()));
                }
            }
        }
        self.series.insert(record.symbol.clone(), all);
        Ok(())
    }

    /// Call after the launch `index` has run.
    pub(super) fn note_ways(&mut self, symbol: &str, index: usize, ways: &[u8]) {
        let mut all = self.series.get_mut(symbol).into_iter().flatten();
        if let Some(series) = all.find(|series| series.last.launch == index) {
            series.behaviours.note_ways(ways, &series.last);
        }
    }

    /// Copies `roots` and all that pointers inside them reach.
    fn copy(&mut self, arena: &Arena, mut pending: BTreeSet<u64>) -> io::Result<Vec<Buffer>> {
        let mut buffers = BTreeMap::new();
        while let Some(address) = pending.pop_first() {
            let allocation = arena.get(address).0;
            self.copied_bytes += allocation.bytes;
            let (bytes, may_hold_pointers) = copy_of(arena, address)?;
            let variable = allocation.symbol.is_some().then(|| allocation.name.clone());
            buffers.insert(address, Buffer { address, bytes: bytes.clone(), variable });
            let words = words_of(if may_hold_pointers { &bytes } else { &[] });
            let reached = words.filter_map(|word| arena.owner(word));
            pending.extend(reached.filter(|owner| !buffers.contains_key(owner)));
        }
        Ok(buffers.into_values().collect())
    }

    pub(super) fn finish(self, launches: &[LaunchRecord]) -> Vec<Sample> {
        let is_repeat = |earlier: &Sample, later: &Sample| {
            let copies =
                |it: &Sample| Vec::from_iter(it.buffers.iter().map(|it| Arc::as_ptr(&it.bytes)));
            launches[earlier.launch].launch == launches[later.launch].launch
                && copies(earlier) == copies(later)
        };
        let mut samples = Vec::new();
        for series in self.series.into_values().flatten() {
            let distance =
                |(number, _): &(usize, Sample)| number.abs_diff(series.count.div_ceil(2));
            let middle = series.checkpoints.into_iter().min_by_key(distance).map(|(_, s)| s);
            let ends = [Some(series.first), middle, Some(series.last)].into_iter().flatten();
            let mut own: Vec<Sample> = ends.chain(series.behaviours.into_samples()).collect();
            own.sort_by_key(|sample| sample.launch);
            own.dedup_by(|later, earlier| {
                later.launch == earlier.launch || is_repeat(earlier, later)
            });
            samples.extend(own);
        }
        samples.sort_by_key(|sample| sample.launch);
        samples
    }
}
