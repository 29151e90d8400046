//! Divides the steps that ran into the stretches within which ptxas moves instructions freely.

use std::ops::Range;

use warpsmith_emulator::StepKind;

use crate::profile::Profile;

/// ptxas turns a branch around this many instructions into predicates.
const MOST_PREDICATED: usize = 14;
/// ptxas unrolls a plain loop of at most this many instructions.
const MOST_UNROLLED: usize = 48;

pub(super) enum Part {
    /// Positions of steps.
    Stretch(Vec<usize>),
    Barrier(usize),
    Loop(Loop),
}

pub(super) struct Loop {
    pub(super) steps: Range<usize>,
    pub(super) body: Vec<Part>,
    /// For each time that it is entered.
    pub(super) trips: f64,
    pub(super) has_barrier: bool,
    pub(super) is_unrollable: bool,
}

pub(super) struct Outline {
    pub(super) parts: Vec<Part>,
    /// For each step, whether it is a branch that became predicates.
    pub(super) is_predicated: Vec<bool>,
}

struct Divider<'a> {
    profile: &'a Profile,
    is_predicated: &'a [bool],
    is_target: Vec<bool>,
    /// At the first step of a loop, the position after its last.
    loop_end: Vec<Option<usize>>,
}

impl Outline {
    pub(super) fn of(profile: &Profile) -> Self {
        let steps = &profile.steps;
        let (mut is_target, mut loop_end) = (vec![false; steps.len()], vec![None; steps.len()]);
        let mut is_predicated = vec![false; steps.len()];
        // Inner branches come later, and decide for those around them.
        for (at, step) in steps.iter().enumerate().rev() {
            let StepKind::Jump(target) = step.kind else { continue };
            if target <= at {
                loop_end[target] = loop_end[target].or(Some(at + 1));
                continue;
            }
            let is_plain = |skipped: usize| match steps[skipped].kind {
                StepKind::Jump(_) => is_predicated[skipped],
                kind => !ends_stretch(kind) && kind != StepKind::Barrier,
            };
            let issued = steps[at + 1..target].iter().filter(|step| step.is_issued);
            is_predicated[at] = issued.take(MOST_PREDICATED + 1).count() <= MOST_PREDICATED
                && (at + 1..target).all(is_plain);
            is_target[target] |= !is_predicated[at];
        }
        let divider = Divider { profile, is_predicated: &is_predicated, is_target, loop_end };
        Self { parts: divider.parts(0..steps.len(), false), is_predicated }
    }
}

/// A correctly rounded division branches to its rare cases.
fn ends_stretch(kind: StepKind) -> bool {
    use StepKind::{Boundary, Fp32Division, Fp64Division, Jump, WaitForCopies};
    matches!(kind, Jump(_) | Boundary | WaitForCopies(_) | Fp32Division | Fp64Division)
}

impl Divider<'_> {
    fn parts(&self, range: Range<usize>, is_loop_body: bool) -> Vec<Part> {
        let Profile { steps, work, .. } = self.profile;
        let (mut parts, mut is_open, mut at) = (Vec::new(), false, range.start);
        while at < range.end {
            let loop_end = self.loop_end[at].filter(|_| !(is_loop_body && at == range.start));
            is_open &= !self.is_target[at];
            if work[at].executions == 0.0 {
                at += 1;
            } else if let Some(end) = loop_end.map(|end| end.min(range.end)) {
                parts.push(Part::Loop(self.looped(at..end)));
                (is_open, at) = (false, end);
            } else {
                match (steps[at].kind, parts.last_mut()) {
                    (StepKind::Barrier, _) => parts.push(Part::Barrier(at)),
                    (_, Some(Part::Stretch(stretch))) if is_open => stretch.push(at),
                    _ => parts.push(Part::Stretch(vec![at])),
                }
                is_open = self.is_predicated[at] || !ends_stretch(steps[at].kind);
                at += 1;
            }
        }
        parts
    }

    fn looped(&self, range: Range<usize>) -> Loop {
        let Profile { steps, work, .. } = self.profile;
        let mut earlier = work[..range.start].iter().rev().map(|work| work.most_executions);
        let entries = earlier.find(|&count| count > 0.0).unwrap_or(1.0);
        let (own, body) = (&steps[range.clone()], self.parts(range.clone(), true));
        let branches =
            own.iter().filter(|step| matches!(step.kind, StepKind::Jump(_)) && step.is_issued);
        Loop {
            trips: (work[range.start].most_executions / entries).max(1.0),
            has_barrier: own.iter().any(|step| step.kind == StepKind::Barrier),
            is_unrollable: !own[0].stays_rolled
                && branches.count() == 1
                && body.iter().all(|part| matches!(part, Part::Stretch(_)))
                && body.len() == 1
                && own.iter().filter(|step| step.is_issued).count() <= MOST_UNROLLED,
            steps: range,
            body,
        }
    }
}
