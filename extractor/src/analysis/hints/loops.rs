//! Hints that rearrange loops: interchange, fusion and unrolling.

use super::{Advisor, Legality, arrays, hint, total, traffic};
use crate::dependence::reduction;
use crate::facts::{
    Access, AccessKind, Carries, Direction, Hint, HintKind, Loop, LoopShape, Space,
};
use crate::symbolic::Progress;

const LONGEST_UNROLLED: u64 = 64;
const MOST_UNROLL_HINTS: usize = 2;

impl Advisor<'_> {
    /// A nest whose inner loop jumps through memory while the outer one walks.
    pub(super) fn interchange_loops(&self) -> Vec<Hint> {
        let advise = |(inner, about): (usize, &Loop)| {
            let (outer, level) = (about.parent?, about.depth.checked_sub(2)? as usize);
            let walks =
                |access: &Access, level: usize| matches!(access.loop_strides[level], Some(-1..=1));
            // Where lanes are neighbours, the warp already uses each sector whole.
            let alone = |it: &&Access| {
                it.space == Space::Global
                    && it.affine
                    && !matches!(it.thread_strides[0], Some(1 | -1))
            };
            let turned = self
                .directly_in(inner)
                .filter(alone)
                .filter(|it| walks(it, level) != walks(it, level + 1));
            let (gained, lost): (Vec<_>, Vec<_>) = turned.partition(|access| walks(access, level));
            let first = gained
                .iter()
                .find(|it| it.loop_strides[level] != Some(0))
                .filter(|_| gained.len() > lost.len())?;
            let why = format!(
                "{} jumps between rows in {} and is contiguous in {}; swap the two loops",
                first.text(),
                self.loop_name(inner),
                self.loop_name(outer)
            );
            let saved = |it: &Access| {
                Some(traffic(it)? * (1.0 - f64::from(it.element_bytes.min(32)) / 32.0))
            };
            let saves =
                total(&gained, saved).zip(total(&lost, saved)).map(|(gain, loss)| gain - loss);
            Some(hint(
                HintKind::Interchange,
                self.facts.loops[outer].line,
                why,
                self.swapping(outer, inner, level),
                saves,
            ))
        };
        self.facts.loops.iter().enumerate().filter_map(advise).collect()
    }

    fn swapping(&self, outer: usize, inner: usize, level: usize) -> Legality {
        use Direction::{Any, Negative, NonNegative, NonPositive, Positive};
        let (facts, model) = (self.facts, self.analysis.model);
        let inside = |access: usize| facts.accesses[access].loops.contains(&inner);
        let reversed = facts.dependences.iter().filter(|it| {
            !it.between_threads
                && !it.reduction
                && inside(it.from_access)
                && inside(it.to_access)
                && it.direction[..level].iter().all(|it| !matches!(it, Positive | Negative))
                && matches!(
                    it.direction[level..],
                    [Positive | NonNegative | Any, Negative | NonPositive | Any, ..]
                )
        });
        if let Some(worst) = reversed.max_by_key(|dependence| dependence.certain) {
            return (
                worst.certain.then_some(false),
                format!("it would reverse a dependence on {}", worst.array),
            );
        }
        let ids = self.analysis.loop_ids();
        let imperfect =
            facts.accesses.iter().any(|it| it.loops.contains(&outer) && !it.loops.contains(&inner));
        let carries_variable = [outer, inner].iter().any(|&it| {
            let unknown = model.loops[ids[it]]
                .variables
                .iter()
                .filter(|it| matches!(it.1, Progress::Unknown));
            unknown.into_iter().any(|&(phi, _)| !reduction::accumulates(model, ids[it], phi))
        });
        match () {
            _ if facts.loops[outer].has_barrier => (None, "the nest holds a barrier".to_owned()),
            _ if [outer, inner].iter().any(|&it| !facts.loops[it].affine) => {
                (None, "a bound is not affine".to_owned())
            }
            _ if carries_variable => {
                (None, "a variable is carried from one iteration to the next".to_owned())
            }
            _ if imperfect => (
                None,
                "the outer loop has statements of its own, which must be split off first"
                    .to_owned(),
            ),
            _ if facts.loops[inner].shape == LoopShape::Triangular => (
                Some(true),
                "no dependence is reversed, but the bounds must be rewritten".to_owned(),
            ),
            _ if facts.loops[outer].carries == Carries::Reduction => {
                (Some(true), "only the order of an accumulation changes".to_owned())
            }
            _ => (Some(true), "no dependence is reversed".to_owned()),
        }
    }

    /// A short loop that indexes a local array, or a plain inner loop that waits on its loads.
    pub(super) fn unroll(&self) -> Vec<Hint> {
        let model = self.analysis.model;
        let advise = |(position, id): (usize, usize)| {
            let about = &self.facts.loops[position];
            if model.flow.loops[id]
                .latches
                .iter()
                .any(|&latch| model.kernel.blocks[latch].unroll_pragma)
            {
                return None;
            }
            let fixed_trips = self.analysis.wording.0.loops[id].fewest_trips.and(about.trip_count);
            let moves = |it: &&Access| {
                it.loops
                    .iter()
                    .zip(&it.loop_strides)
                    .any(|(&at, stride)| at == position && *stride != Some(0))
            };
            let local: Vec<_> = self
                .facts
                .accesses
                .iter()
                .filter(|it| it.space == Space::Local && it.affine)
                .filter(moves)
                .collect();
            let innermost = self.facts.loops.iter().all(|other| other.parent != Some(position));
            let loads = self
                .directly_in(position)
                .filter(|it| (it.space, it.kind) == (Space::Global, AccessKind::Load))
                .filter(moves)
                .count();
            let why = match fixed_trips {
                Some(trips @ 2..=LONGEST_UNROLLED) if !local.is_empty() => {
                    format!(
                        "{} runs {trips} times and indexes {}; unrolled fully, that can stay in registers",
                        self.loop_name(position),
                        arrays(&local)
                    )
                }
                None if innermost
                    && about.affine
                    && (1..=2).contains(&loads)
                    && !about.has_barrier
                    && about.trip_count_max.is_none_or(|it| it >= 8)
                    && matches!(about.carries, Carries::None | Carries::Reduction) =>
                {
                    format!(
                        "{} has few loads in flight, and its length is unknown when compiled; unroll it by 4 or 8",
                        self.loop_name(position)
                    )
                }
                _ => return None,
            };
            Some(hint(
                HintKind::Unroll,
                about.line,
                why,
                (Some(true), "unrolling keeps the order of operations".to_owned()),
                None,
            ))
        };
        self.analysis
            .loop_ids()
            .into_iter()
            .enumerate()
            .filter_map(advise)
            .take(MOST_UNROLL_HINTS)
            .collect()
    }
}
