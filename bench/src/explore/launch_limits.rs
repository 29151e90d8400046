//! Says how large the sizes can be before CUDA refuses the candidate's launch, and not the original's.

use super::Explorer;
use super::assumptions::grouped;
use super::boundaries::LARGEST_SIZE;
use crate::judge::{Stop, is_accepted};
use crate::oracle::{Recipe, Values};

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
        let refusal = |value: i64| {
            let mut recipe = from.clone();
            recipe.sizes[size] = value;
            match self
                .launches(&recipe)
                .filter(|(original, _)| is_accepted(original.first(), &self.seed.call))
            {
                Some((original, plan)) => self.judge.refusal(self.candidate, &plan, &original),
                None => Ok(None),
            }
        };
        let (mut accepted, mut refused) = (from.sizes[size].max(1), None);
        while accepted < LARGEST_SIZE
            && refused.as_ref().is_none_or(|(value, _)| value - accepted > 1)
        {
            let next =
                refused.as_ref().map_or(2 * accepted, |(value, _)| accepted.midpoint(*value));
            match refusal(next)? {
                Some(why) => refused = Some((next, why)),
                None => accepted = next,
            }
        }
        let why = refused.map(|(_, why)| why.outgrown.unwrap_or("launch is one that CUDA refuses"));
        Ok(why.map(|why| LaunchLimit { size, largest: accepted, why }))
    }
}
