//! Other sizes for a recorded launch, so that a kernel cannot be right only at round or square ones.
//! These are guesses; the oracle keeps those on which the original runs clean.

use std::sync::Arc;

use warpsmith_emulator::Kernel;
use warpsmith_workload::{Element, KernelName};

use super::values::Contents;
use crate::case::{Call, Inputs, pointer};

/// Smaller integers are more often flags, radii or channel counts than sizes.
const SMALLEST_SIZE: u64 = 16;
const MOST_SIZES: usize = 8;
/// How much of a buffer of unknown shape a shrunken launch gets.
const PREFIX_BYTES: usize = 16 << 20;

/// The positions of the arguments that look like sizes, each with its old and its new value.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(super) struct Resize(Vec<(usize, u64, u64)>);

impl Resize {
    /// Odd; falling; rising multiples of 4 but not of 8, for vector paths; and tiny.
    pub(super) fn shrunken(kernel: &Kernel, call: &Call, inputs: &Inputs) -> Vec<Self> {
        let sizes = sizes(kernel, call, inputs);
        let base = |old: u64| if old > 1 << 16 { 10_007 } else { (old / 3).min(149) };
        let last = sizes.len().saturating_sub(1) as u64;
        let step = |old: u64, steps: u64| base(old) - (base(old) * steps / 9).min(base(old) - 1);
        let rules: [&dyn Fn(u64, u64) -> u64; 4] = [
            &|_, old| base(old) | 1,
            &|place, old| step(old, place) | 1,
            &|place, old| step(old, last - place) / 8 * 8 + 4,
            &|_, _| 3,
        ];
        let apply = |rule: &dyn Fn(u64, u64) -> u64| {
            Self(
                sizes
                    .iter()
                    .zip(0..)
                    .map(|(&(at, old), place)| (at, old, rule(place, old)))
                    .collect(),
            )
        };
        let mut all: Vec<Self> =
            rules.into_iter().map(apply).filter(|resize| !resize.0.is_empty()).collect();
        all.dedup();
        all
    }

    pub(super) fn one_less(kernel: &Kernel, call: &Call, inputs: &Inputs) -> Option<Self> {
        let changes: Vec<_> =
            sizes(kernel, call, inputs).into_iter().map(|(at, old)| (at, old, old - 1)).collect();
        (!changes.is_empty()).then_some(Self(changes))
    }

    pub(super) fn label(&self, names: &[String]) -> String {
        let name =
            |at: usize| names.get(at).cloned().unwrap_or_else(|| format!("argument {}", at + 1));
        self.0
            .iter()
            .map(|&(at, _, new)| format!("{} = {new}", name(at)))
            .collect::<Vec<_>>()
            .join(", ")
    }

    /// The call at the new sizes, in a grid `slack` times what they should need, and no larger than the old.
    pub(super) fn call(&self, call: &Call, slack: u32) -> Call {
        let mut call = call.clone();
        for &(at, _, new) in &self.0 {
            let bytes = call.launch.args[at].len();
            call.launch.args[at].copy_from_slice(&new.to_le_bytes()[..bytes]);
        }
        let ratio = self.0.iter().map(|&(_, old, new)| new as f64 / old as f64).fold(0.0, f64::max);
        call.launch.grid = call
            .launch
            .grid
            .map(|old| ((f64::from(old) * ratio).ceil() as u32).saturating_mul(slack).min(old));
        call
    }

    /// Buffers cut to fit, so that an overrun at the new sizes is still one. With `exactly`, a buffer
    /// whose length was a product of sizes gets the same product of the new ones.
    pub(super) fn inputs(
        &self,
        call: &Call,
        inputs: &Inputs,
        contents: &[Contents],
        exactly: bool,
    ) -> Inputs {
        let mut inputs = inputs.clone();
        for (buffer, contents) in
            inputs.buffers.iter_mut().zip(contents).filter(|(buffer, _)| buffer.variable.is_none())
        {
            let pointers =
                call.launch.args.iter().filter_map(|arg| pointer(arg)).filter(|&p| buffer.holds(p));
            let Some(offset) = pointers.map(|p| (p - buffer.address) as usize).max() else {
                continue;
            };
            let fitted = contents
                .element
                .filter(|_| exactly && offset == 0)
                .and_then(|element| self.new_length(buffer.bytes.len(), element));
            let is_slight = self.0.iter().all(|&(_, old, new)| new + 1 == old);
            let length =
                fitted.unwrap_or(if is_slight { usize::MAX } else { offset + PREFIX_BYTES });
            if length < buffer.bytes.len() {
                buffer.bytes = Arc::new(buffer.bytes[..length].to_vec());
            }
        }
        inputs
    }

    /// Equal old sizes leave it open which product was meant, so this is the largest.
    fn new_length(&self, old_bytes: usize, element: Element) -> Option<usize> {
        let product = |subset: usize| {
            let chosen = self.0.iter().enumerate().filter(|(place, _)| subset >> place & 1 == 1);
            let start = element.bytes() as u64;
            chosen.fold((start, start), |(a, b), (_, &(_, old, new))| {
                (a.saturating_mul(old), b.saturating_mul(new))
            })
        };
        let squares = self.0.iter().flat_map(|&(_, old, new)| {
            [2, 3].map(|power| {
                let bytes =
                    |size: u64| size.saturating_pow(power).saturating_mul(element.bytes() as u64);
                (bytes(old), bytes(new))
            })
        });
        let matching = |products: &mut dyn Iterator<Item = (u64, u64)>| {
            products.filter(|(old, _)| *old == old_bytes as u64).map(|(_, new)| new as usize).max()
        };
        matching(&mut (1..1 << self.0.len()).map(product))
            .or_else(|| matching(&mut squares.clone()))
    }
}

fn sizes(kernel: &Kernel, call: &Call, inputs: &Inputs) -> Vec<(usize, u64)> {
    let types = KernelName::of(&call.symbol).parameter_types;
    let size = |(at, (arg, param)): (usize, (&Vec<u8>, &warpsmith_emulator::Param))| {
        let is_integer = |text: &String| {
            !text.contains('*')
                && Element::of_type(text).is_some_and(|(e, lanes)| lanes == 1 && !e.is_float())
        };
        let element = match arg.len() {
            4 => Element::I32,
            8 => Element::I64,
            _ => return None,
        };
        let value = element.read(arg) as u64;
        let is_size = !param.is_float
            && types.get(at).is_none_or(is_integer)
            && value >= SMALLEST_SIZE
            && !inputs.buffers.iter().any(|b| b.holds(value));
        is_size.then_some((at, value))
    };
    call.launch
        .args
        .iter()
        .zip(&kernel.params)
        .enumerate()
        .filter_map(size)
        .take(MOST_SIZES)
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_buffer_follows_the_sizes_that_made_it() {
        let resize = Resize(vec![(0, 100, 7), (1, 200, 9), (2, 100, 11)]);
        assert_eq!(resize.new_length(4 * 200, Element::F32), Some(4 * 9));
        assert_eq!(resize.new_length(4 * 100 * 200, Element::F32), Some(4 * 11 * 9));
        assert_eq!(resize.new_length(8 * 200 * 200, Element::F64), Some(8 * 9 * 9));
        assert_eq!(resize.new_length(12345, Element::U8), None);
    }
}
