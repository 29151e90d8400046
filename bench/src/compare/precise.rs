//! The original's results in higher precision. A candidate that is as close to them as the original is
//! passes, however far it is from the original.

use std::sync::Arc;

use warpsmith_emulator::RoundingErrors;

use super::tolerance::Tolerance;
use super::{Memory, Yardstick};

/// Where rounding swamps the original's sums, a tree still has about this many ulps of its own.
const ULPS_OF_A_TREE: f64 = 64.0;

pub(crate) struct Precise {
    outputs: Vec<Arc<Vec<u8>>>,
    /// For each buffer.
    errors: Vec<Arc<RoundingErrors>>,
    /// For each buffer, the original's largest error: absolute, and relative.
    worst: Vec<[f64; 2]>,
}

impl Precise {
    pub(crate) fn new(
        yardstick: &Yardstick,
        inputs: &Memory,
        outputs: Vec<Arc<Vec<u8>>>,
        errors: Vec<Arc<RoundingErrors>>,
    ) -> Self {
        let worst = |(at, rule): (usize, &super::Rule)| {
            let (element, mut worst) = (rule.tolerance.element, [0.0_f64; 2]);
            if element.is_float() && !Arc::ptr_eq(&inputs[at], &outputs[at]) {
                for (position, value) in outputs[at].chunks_exact(element.bytes()).enumerate() {
                    let error = errors[at].at(at, position * element.bytes());
                    let relative = error / (element.read(value) + error);
                    worst = [worst[0].max(error.abs()), worst[1].max(relative.abs())];
                }
            }
            worst
        };
        Self { worst: yardstick.buffers.iter().enumerate().map(worst).collect(), outputs, errors }
    }

    /// Whether `found`, at `offset` of a buffer, is no further off than the original is there, or
    /// within what its other results and the tolerance allow.
    pub(super) fn accepts(
        &self,
        (buffer, offset): (usize, usize),
        tolerance: &Tolerance,
        found: f64,
    ) -> bool {
        let (value, error) = (
            tolerance.element.read(&self.outputs[buffer][offset..]),
            self.errors[buffer].at(buffer, offset),
        );
        let ([absolute, relative], size) = (self.worst[buffer], (value + error).abs());
        let usual = absolute.min(relative * size).min(tolerance.cap(size));
        let swamped = ULPS_OF_A_TREE * tolerance.element.epsilon() * size.max(tolerance.typical);
        let swamped =
            if tolerance.unstable_share > 0.0 { swamped.min(tolerance.cap(size)) } else { 0.0 };
        // An error as large as the result says little of where the precise result is.
        let own = error.abs().min(value.abs().max(tolerance.typical) / 2.0);
        let radius = own.max(usual).max(swamped) + tolerance.allowed(value);
        absolute > 0.0 && (found - value - error).abs() <= radius
    }

    /// For a GPU, whose original errs about as much, but otherwise.
    pub(crate) fn widened(&self, yardstick: &Yardstick) -> Yardstick {
        let mut widened = yardstick.clone();
        for (rule, [absolute, _]) in widened.buffers.iter_mut().zip(&self.worst) {
            rule.tolerance = rule.tolerance.widened(4.0 * absolute);
        }
        widened
    }
}
