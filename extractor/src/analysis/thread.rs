//! Lists the addresses of one thread, by walking its loops with the formulas.

use super::Analysis;
use crate::facts::{ThreadAddresses, Touch};
use crate::flow::LoopId;
use crate::ir::BlockId;
use crate::memory::Site;
use crate::symbolic::{Cond, Point, Poly};

/// Bounds the work on loops whose accesses this thread skips.
const MOST_ITERATIONS: u32 = 1 << 20;

struct Walk<'a> {
    analysis: &'a Analysis<'a>,
    /// For each access: its block, its guard, and its offset if that is static.
    accesses: Vec<(BlockId, Cond, Option<Poly>)>,
    point: Point,
    most: usize,
    iterations_left: u32,
    listed: ThreadAddresses,
}

impl Analysis<'_> {
    /// `index` is `threadIdx`, then `blockIdx`.
    pub(super) fn thread_addresses(&self, index: [i128; 6], most: usize) -> ThreadAddresses {
        let model = self.model;
        let describe = |site: &Site| {
            (site.block, model.guard(site.block), site.sole_root().and_then(|_| model.offset(site)))
        };
        let mut walk = Walk {
            analysis: self,
            accesses: self.listed_sites().map(describe).collect(),
            point: Point { index: Some(index), ..Point::default() },
            most,
            iterations_left: MOST_ITERATIONS,
            listed: ThreadAddresses::default(),
        };
        walk.listed.truncated = walk.stretch(0..walk.accesses.len(), true).is_none();
        walk.listed
    }
}

impl Walk<'_> {
    /// Runs the accesses of one iteration of the present loop. `None` once a limit is reached.
    fn stretch(&mut self, mut accesses: std::ops::Range<usize>, certain: bool) -> Option<()> {
        let flow = &self.analysis.model.flow;
        while !accesses.is_empty() {
            let first = accesses.start;
            match flow.nest(self.accesses[first].0).get(self.point.iterations.len()) {
                Some(&inner) => {
                    accesses.start += accesses
                        .clone()
                        .take_while(|&it| flow.contains(inner, self.accesses[it].0))
                        .count();
                    self.repeat(inner, first..accesses.start, certain)?;
                }
                None => {
                    accesses.start += 1;
                    self.touch(first, certain)?;
                }
            }
        }
        Some(())
    }

    fn repeat(
        &mut self,
        id: LoopId,
        accesses: std::ops::Range<usize>,
        mut certain: bool,
    ) -> Option<()> {
        let form = &self.analysis.model.loops[id];
        let has_bound =
            form.repeats.as_ref().is_some_and(|repeats| self.point.value(repeats).is_some());
        let (mut goes_on, mut iteration, before) =
            (self.point.holds(&form.entered) != Some(false), 0, self.listed.touches.len());
        while goes_on {
            self.iterations_left = self.iterations_left.checked_sub(1)?;
            self.point.iterations.push((id, iteration));
            self.stretch(accesses.clone(), certain)?;
            let continues = self.point.holds(&form.continues);
            self.point.iterations.pop();
            (goes_on, iteration) = (continues.unwrap_or(has_bound), iteration + 1);
            certain &= continues.is_some();
            if continues.is_none() && !has_bound {
                self.listed.touches[before..].iter_mut().for_each(|touch| touch.certain = false);
            }
        }
        Some(())
    }

    fn touch(&mut self, access: usize, certain: bool) -> Option<()> {
        let (_, guard, offset) = &self.accesses[access];
        let runs = self.point.holds(guard);
        if runs == Some(false) {
            return Some(());
        }
        let listed = self
            .point
            .iterations
            .iter()
            .filter(|(id, _)| self.analysis.listed_loops[*id].is_some());
        let touch = Touch {
            access,
            iterations: listed.map(|&(_, iteration)| iteration as u64).collect(),
            offset_bytes: offset
                .as_ref()
                .and_then(|offset| self.point.value(offset)?.try_into().ok()),
            certain: certain && runs.is_some(),
        };
        (self.listed.touches.len() < self.most).then(|| self.listed.touches.push(touch))
    }
}
