//! Loops that other blocks shorten. Where each thread follows links and stores how far it got, the
//! paths halve each round. A sampled block, with no others around it, walks them link by link.

use std::collections::HashSet;
use std::ops::Range;

use warpsmith_emulator::{Step, StepKind};

use super::{Profile, Work};

/// No path needs more halvings, so a loop this short is believed.
const MOST_ROUNDS: f64 = 64.0;

impl Profile {
    pub(super) fn shorten_pointer_jumping(&mut self) {
        let executions = |work: &[Work]| work.iter().map(|it| it.executions).sum::<f64>();
        let (sampled, loops) = (executions(&self.work), innermost_loops(&self.steps));
        for body in loops {
            let mut before = self.work[..body.start].iter().rev().map(|it| it.most_executions);
            let entries = before.find(|&count| count > 0.0).unwrap_or(1.0);
            let trips = self.work[body.start].most_executions / entries;
            // The first blocks of a sample walk the whole way, and shorten it for the rest.
            let most_trips = trips * self.longest_block;
            if most_trips > MOST_ROUNDS && (0..self.read.len()).any(|it| self.jumps(&body, it)) {
                let share = (most_trips.log2() / trips).min(1.0);
                self.work[body].iter_mut().for_each(|work| work.scale(share));
            }
        }
        if executions(&self.work) < sampled {
            self.longest_block = 1.0;
            self.counters = self.counters.scaled(executions(&self.work) / sampled);
        }
    }

    /// Whether the loop follows other blocks' links in `region` until they end, and stores there.
    fn jumps(&self, body: &Range<usize>, region: usize) -> bool {
        let reaches = |at: &usize, is_write: bool| {
            let traffic = self.work[*at].traffic.as_ref();
            traffic.is_some_and(|it| it.region == Some(region) && it.is_write == is_write)
        };
        let loads: Vec<&Step> =
            body.clone().filter(|at| reaches(at, false)).map(|at| &self.steps[at]).collect();
        let steps = &self.steps[body.clone()];
        let links = derived(steps, loads.iter().flat_map(|load| load.defs.iter().copied()));
        let uses_link = |step: &Step| step.uses.iter().any(|row| links.contains(row));
        // A thread that sorts or sifts its own part of a buffer reads no more than it writes.
        let [read, written] = [&self.read, &self.written].map(|it| it[region].sectors.bytes(1.0));
        read > 2.0 * written
            && body.clone().any(|at| reaches(&at, true))
            && loads.iter().any(|load| uses_link(load))
            && steps.iter().any(|step| leaves(step, body) && uses_link(step))
    }
}

impl Work {
    fn scale(&mut self, factor: f64) {
        self.executions *= factor;
        self.most_executions *= factor;
        if let Some(whole) = self.traffic.take() {
            self.traffic.get_or_insert_default().absorb(&whole, factor);
        }
    }
}

fn innermost_loops(steps: &[Step]) -> Vec<Range<usize>> {
    let mut loops: Vec<Range<usize>> = Vec::new();
    for (at, step) in steps.iter().enumerate() {
        let StepKind::Jump(first) = step.kind else { continue };
        match loops.last_mut() {
            Some(last) if last.start == first => last.end = at + 1,
            Some(last) if last.end > first => {}
            _ if first <= at => loops.push(first..at + 1),
            _ => {}
        }
    }
    loops
}

/// Whether the step decides if the loop goes on.
fn leaves(step: &Step, body: &Range<usize>) -> bool {
    matches!(step.kind, StepKind::Jump(to) if to <= body.start || to >= body.end)
}

/// The registers that `steps`, repeated, compute from `sources`.
fn derived(steps: &[Step], sources: impl Iterator<Item = u32>) -> HashSet<u32> {
    let (mut rows, mut known): (HashSet<u32>, _) = (sources.collect(), 0);
    while rows.len() > known {
        known = rows.len();
        for step in steps {
            if step.uses.iter().any(|row| rows.contains(row)) {
                rows.extend(&step.defs);
            }
        }
    }
    rows
}
