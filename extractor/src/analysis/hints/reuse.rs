//! Hints about data that is fetched more than once.

use super::{Advisor, arrays, hint, total, traffic};
use crate::analysis::distinct;
use crate::facts::{Access, AccessKind, Dependence, Hint, HintKind, Order, Space};
use crate::symbolic::{Poly, Variation};

/// Fewer loads of neighbouring elements than this are left to the cache.
const SMALLEST_STENCIL: usize = 5;

impl Advisor<'_> {
    /// A loop whose loads are shared by a row or a column of the block's threads.
    pub(super) fn tile_loops(&self) -> Vec<Hint> {
        let thread_axes: Vec<usize> =
            (0..3).filter(|&axis| self.analysis.model.used_axes()[axis]).collect();
        let ignored_axes = |access: &Access| {
            thread_axes.iter().filter(|&&axis| access.thread_strides[axis] == Some(0)).count()
        };
        let advise = |position: usize| {
            let shared: Vec<_> = (self.directly_in(position))
                .filter(|it| (it.space, it.kind) == (Space::Global, AccessKind::Load) && it.affine)
                .filter(|it| {
                    it.loop_strides.last() != Some(&Some(0))
                        && ignored_axes(it) > 0
                        && it.reuse_in_block != Some(1)
                })
                .collect();
            let about = &self.facts.loops[position];
            let first = shared.first().filter(|_| {
                !about.has_barrier && about.trip_count.is_none_or(|trips| trips >= 8)
            })?;
            let readers = first.reuse_in_block.map_or("many".to_owned(), |count| count.to_string());
            let why = format!(
                "{readers} threads of a block each load {}; stage {} in shared memory, a tile of {} at a time",
                first.text(),
                arrays(&shared),
                self.loop_name(position)
            );
            let legality = match self.reading_early(&shared) {
                (Some(true), _) if !self.runs_in_step(position) => (
                    None,
                    "threads may run the loop a different number of times, which a barrier forbids"
                        .to_owned(),
                ),
                legality => legality,
            };
            let after = |it: &Access| {
                Some(
                    (it.executions? / it.reuse_in_block?.max(1)) as f64
                        * f64::from(it.element_bytes),
                )
            };
            Some(hint(
                HintKind::Tile,
                about.line,
                why,
                legality,
                total(&shared, |it| Some(traffic(it)? - after(it)?)),
            ))
        };
        (0..self.facts.loops.len()).filter_map(advise).collect()
    }

    /// Loads of one array at the same strides overlap between neighbouring threads.
    pub(super) fn tile_stencils(&self) -> Vec<Hint> {
        let neighbourly = |it: &&Access| {
            (it.space, it.kind) == (Space::Global, AccessKind::Load)
                && it.affine
                && it.thread_strides[0] == Some(1)
        };
        let loads: Vec<_> = self.facts.accesses.iter().filter(neighbourly).collect();
        let advise = |array: &String| {
            let own: Vec<_> =
                loads.iter().copied().filter(|access| access.array == *array).collect();
            let model = self.analysis.model;
            let offsets =
                distinct(own.iter().filter_map(|access| model.offset(self.site(access)?)));
            let near = |other: &&Poly| {
                offsets.iter().any(|it| matches!((it.clone() - *other).as_constant(), Some(1..=32)))
            };
            let sliding = own.iter().any(|access| access.loop_strides.contains(&Some(1)));
            let why = match offsets.len() {
                _ if sliding => {
                    format!("the windows that neighbouring threads read of {array} overlap")
                }
                count if count >= SMALLEST_STENCIL && offsets.iter().any(|it| near(&it)) => {
                    format!(
                        "each thread loads {count} elements of {array} that its neighbours load too"
                    )
                }
                _ => return None,
            };
            let once = own[0]
                .executions
                .map(|_| own.iter().filter_map(|it| traffic(it)).fold(f64::MAX, f64::min));
            let once = if sliding {
                model.extents().map(|it| {
                    it.iter().map(|&it| it as f64).product::<f64>()
                        * f64::from(own[0].element_bytes)
                })
            } else {
                once
            };
            let saves = total(&own, traffic).zip(once).map(|(all, once)| all - once);
            Some(hint(
                HintKind::Tile,
                own[0].line,
                format!("{why}; stage the block's part with a halo in shared memory"),
                self.reading_early(&own),
                saves,
            ))
        };
        distinct(loads.iter().map(|access| &access.array)).into_iter().filter_map(advise).collect()
    }

    /// A store to one address in every iteration.
    pub(super) fn accumulate(&self) -> Vec<Hint> {
        let advise = |store: &Access| {
            let position =
                *store.loops.last().filter(|_| store.loop_strides.last() == Some(&Some(0)))?;
            let inside = |it: &&Access| it.array == store.array && it.loops.contains(&position);
            let (same, others): (Vec<_>, Vec<_>) = self
                .facts
                .accesses
                .iter()
                .filter(inside)
                .partition(|it| it.index == store.index && it.loops == store.loops);
            let load = same.iter().find(|access| access.kind == AccessKind::Load)?;
            let why = format!(
                "{} is loaded and stored in every iteration of {}; keep it in a register, and store it once",
                store.text(),
                self.loop_name(position)
            );
            let touches = |it: &Dependence, line| {
                it.array == store.array && [it.from_line, it.to_line].contains(&line)
            };
            let mut related = self.facts.dependences.iter().filter(|it| touches(it, store.line));
            let interferes = |it: &Dependence| {
                let ends = [it.from_access, it.to_access].map(|end| &self.facts.accesses[end]);
                it.between_threads
                    && (it.ordered_by != Order::Barrier || self.facts.loops[position].has_barrier)
                    || !it.between_threads
                        && others.iter().any(|other| touches(it, other.line))
                        && ends.iter().all(|end| end.loops.contains(&position))
            };
            let legality = match related.any(interferes) {
                true => (
                    None,
                    format!(
                        "another access or thread may touch that element of {} meanwhile",
                        store.array
                    ),
                ),
                false => {
                    (Some(true), "nothing else touches that element during the loop".to_owned())
                }
            };
            let kept =
                self.facts.loops[position].trip_count_max.map(|trips| 1.0 / trips.max(1) as f64);
            let saves =
                total(&[load, store], traffic).zip(kept).map(|(bytes, kept)| bytes * (1.0 - kept));
            Some(hint(HintKind::Accumulate, store.line, why, legality, saves))
        };
        let stores = self
            .facts
            .accesses
            .iter()
            .filter(|it| (it.space, it.kind) == (Space::Global, AccessKind::Store));
        stores.filter_map(advise).collect()
    }

    /// Whether all the threads of a block run a loop equally often.
    fn runs_in_step(&self, position: usize) -> bool {
        let form = &self.analysis.model.loops[self.analysis.loop_ids()[position]];
        form.counted && !form.continues.variation().meets(Variation::THREADS)
    }
}
