//! Finds how large or small a buffer's floats can be before the kernels differ, so that a pass gives the bound.

use super::assumptions::Limit;
use super::standing::NEAR_MISS;
use super::{Explorer, Visit};
use crate::judge::{Cause, Difference, Stop};
use crate::oracle::{Change, MadeUp, Number};

/// Exponents of two. Ordinary data lies within the first, and is tested before.
const ORDINARY_EXPONENT: i32 = 7;
const FARTHEST_EXPONENT: i32 = 31;
/// For a candidate that takes what is below some tiny threshold for zero.
const SMALLEST_EXPONENT: i32 = 61;
const EXPONENT_STEP: usize = 6;
/// If the budget holds fewer cases than this, agreeing at the farthest size stands for those between.
const COSTLY_SHARE: u64 = 25;

/// Beyond this size, the kernels differ.
pub(super) struct Magnitude {
    buffer: usize,
    bound: f64,
}

impl Explorer<'_> {
    pub(super) fn find_magnitudes(&mut self, base: &Visit) -> Result<(), Stop> {
        for buffer in self.float_inputs(base) {
            for direction in [1, -1] {
                let Some(bound) = self.last_agreeing_size(base, buffer, direction)? else {
                    continue;
                };
                let (name, shown) = (&self.seed.inputs.names[buffer], Number::rounded(bound, 7));
                let text = match direction {
                    1 => format!(
                        "the values in {name} stay within ±{shown}: beyond, the two kernels differ"
                    ),
                    _ => format!(
                        "the values in {name} are not all within ±{shown}: there the two kernels differ"
                    ),
                };
                let has_arguments = !self.seed.floats.is_empty();
                let text = text
                    + if has_arguments {
                        ". Other float arguments may move that bound"
                    } else {
                        ""
                    };
                self.found.assume(Limit::other(&format!("{name} {direction}"), text));
                self.magnitudes.push(Magnitude { buffer, bound });
            }
        }
        Ok(())
    }

    /// `None` if they agree at every size in that direction.
    fn last_agreeing_size(
        &mut self,
        base: &Visit,
        buffer: usize,
        direction: i32,
    ) -> Result<Option<f64>, Stop> {
        let size = |exponent: i32| f64::from(direction * exponent).exp2();
        let tiny = size(SMALLEST_EXPONENT)..size(FARTHEST_EXPONENT);
        let has_tiny_threshold =
            base.tests().any(|it| !it.is_originals && tiny.contains(&it.against));
        let farthest = if has_tiny_threshold { SMALLEST_EXPONENT } else { FARTHEST_EXPONENT };
        let is_costly = base.cost > self.budget / COSTLY_SHARE;
        // `None` if the original does not run there.
        let mut differs = |exponent: i32| -> Result<Option<bool>, Stop> {
            let ends = [-size(exponent), size(exponent)].map(Number::new);
            let recipe = base
                .made
                .recipe
                .with(Change::RecordedScalars)
                .with(Change::Between { buffer, ends });
            let run = self.run(&recipe, self.allowance(base))?;
            let is_clear =
                |it: Difference| matches!(it.cause, Cause::Fault | Cause::Results(NEAR_MISS..));
            Ok(run.map(|(.., run)| run.difference.is_some_and(is_clear)))
        };
        if is_costly && differs(farthest)? == Some(false) {
            return Ok(None);
        }
        for far in (ORDINARY_EXPONENT..=farthest).step_by(EXPONENT_STEP).skip(1) {
            if differs(far)? == Some(true) {
                let mut last = far - EXPONENT_STEP as i32;
                while differs(last + 1)? != Some(true) {
                    last += 1;
                }
                return Ok(Some(size(last)));
            }
        }
        Ok(None)
    }

    /// Whether a bound that the pass states already rules the case out.
    pub(super) fn is_beyond_magnitudes(&self, made: &MadeUp) -> bool {
        self.magnitudes.iter().any(|&Magnitude { buffer, bound }| {
            let Some(element) = self.seed.arrays[buffer].contents.plain_floats() else {
                return false;
            };
            let values = made.case.inputs.buffers[buffer].bytes.chunks_exact(element.bytes());
            let sizes = values.map(|it| element.read(it).abs()).filter(|it| it.is_finite());
            let largest = sizes.fold(0.0, f64::max);
            if bound > 1.0 { largest > bound } else { largest <= bound }
        })
    }
}
