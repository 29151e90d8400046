//! Says how large the sizes can be before the candidate's launch goes wrong, and not the original's.

use super::Explorer;
use super::assumptions::grouped;
use super::bisection::last_same_below;
use super::boundaries::LARGEST_SIZE;
use crate::judge::{Stop, is_accepted};
use crate::oracle::{Recipe, Values};
use crate::plan::LaunchPlan;

/// The largest value of one size that can be launched, and what the next outgrows.
struct LaunchLimit {
    size: usize,
    largest: i64,
    why: &'static str,
}

impl Explorer<'_> {
    pub(super) fn find_launch_limits(&mut self) -> Result<(), Stop> {
        let (recorded, sizes) = (self.seed.recorded(Values::Signed, false), &self.seed.sizes);
        let mut limits = Vec::new();
        for size in self.growable() {
            limits.extend(self.launch_limit(&recorded, size)?);
        }
        while let Some(LaunchLimit { size, largest, why }) = limits.pop() {
            // Sizes that are multiplied use up one limit together.
            let (mut factors, mut most) = (vec![size], largest);
            for other in limits.iter().filter(|it| it.why == why).map(|it| it.size) {
                let mut doubled = recorded.clone();
                doubled.sizes[other] = 2 * sizes[other].recorded.max(1);
                if self.launch_limit(&doubled, size)?.is_some_and(|it| it.largest < largest) {
                    factors.insert(0, other);
                    most = most.saturating_mul(sizes[other].recorded.max(1));
                }
            }
            limits.retain(|it| !factors.contains(&it.size));
            factors.sort_unstable();
            let name = Vec::from_iter(factors.iter().map(|&at| &*sizes[at].name)).join(" * ");
            let about = if factors.len() > 1 { "about " } else { "" };
            let text = format!(
                "{name} is at most {about}{}: beyond that, the candidate's {why}",
                grouped(most)
            );
            self.found.assume_once(&format!("launch {name}"), text);
        }
        Ok(())
    }

    /// With the other sizes as in `from`.
    fn launch_limit(&self, from: &Recipe, size: usize) -> Result<Option<LaunchLimit>, Stop> {
        let launches = |value: i64| {
            let mut recipe = from.clone();
            recipe.sizes[size] = value;
            self.launches(&recipe)
                .filter(|(original, _)| is_accepted(original.first(), &self.seed.call))
        };
        let start = from.sizes[size].max(1);
        let refusal = |value| {
            let Some((original, plan)) = launches(value) else { return Ok(None) };
            self.judge.refusal(self.candidate, &plan, &original)
        };
        let is_launched = |_, value| refusal(value).map(|it| it.is_none());
        let Some(largest) = last_same_below((start, LARGEST_SIZE), is_launched)? else {
            return Ok(None);
        };

        // A stated limit is read as a promise, so it must not lie past an overflow.
        let words = |value| launches(value).map_or(Vec::new(), |(_, plan)| self.new_words(&plan));
        let is_growing: Vec<bool> =
            words(start).iter().zip(words(2 * start)).map(|(&a, b)| 0 <= a && a < b).collect();
        let has_not_fallen = |good, value| {
            let mut steps = words(good).into_iter().zip(words(value)).zip(&is_growing);
            Ok::<_, Stop>(steps.all(|((before, now), &is_growing)| !is_growing || now >= before))
        };
        if let Some(largest) = last_same_below((start, largest), has_not_fallen)? {
            return Ok(Some(LaunchLimit { size, largest, why: "new 32-bit argument overflows" }));
        }
        let outgrown = refusal(largest + 1)?.and_then(|it| it.outgrown);
        let why = outgrown.unwrap_or("launch is one that CUDA refuses");
        Ok(Some(LaunchLimit { size, largest, why }))
    }

    /// The 32-bit integers that `plan` passes and the original does not.
    fn new_words(&self, plan: &LaunchPlan) -> Vec<i32> {
        let mut words = Vec::new();
        for step in &plan.steps {
            let Ok(kernel) = self.candidate.build().kernel(&step.call.symbol) else { continue };
            let args = step.call.launch.args.iter().zip(&kernel.params).zip(&step.repeats);
            let new = args.filter(|((_, param), repeat)| !param.is_float && repeat.is_none());
            let sized = new.filter_map(|((bytes, _), _)| bytes[..].try_into().ok());
            words.extend(sized.map(i32::from_le_bytes));
        }
        words
    }
}
