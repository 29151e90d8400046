//! Other integer arguments for a recorded launch, so that a kernel cannot be right only at round,
//! square or small sizes. These are guesses; the oracle keeps those on which the original runs clean.

use std::sync::Arc;

use warpsmith_emulator::Kernel;
use warpsmith_workload::Element;

use super::values::{Contents, Passed};
use crate::case::{Call, Inputs, pointer};

/// Smaller integers are more often flags, radii or channel counts than sizes.
const SMALLEST_SIZE: u64 = 16;
const LARGEST_FIELD: u64 = 1 << 28;
const MOST_VARIED: usize = 6;
/// Past the 1,024 threads of a block, and the fixed arrays that go with them.
const LEAST_GROWN_SIZE: u64 = 2085;
const LARGEST_SIZE_TO_GROW: u64 = 1 << 16;
/// How much of a buffer of unknown shape a resized launch gets.
const PREFIX_BYTES: usize = 16 << 20;
const LARGEST_GROWN_BUFFER_BYTES: usize = 32 << 20;
/// More than any buffer takes.
const MOVED_SPACING: u64 = 1 << 34;

/// An integer argument, or such a field of a struct argument.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) struct Change {
    arg: usize,
    /// Its offset, for a field.
    field: Option<usize>,
    pub(super) old: u64,
    pub(super) new: u64,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub(super) struct Resize(pub(super) Vec<Change>);

/// The integers of a launch, each with its new value still the old.
pub(super) struct Integers {
    sizes: Vec<Change>,
    small: Vec<Change>,
}

impl Integers {
    pub(super) fn of(kernel: &Kernel, call: &Call, inputs: &Inputs) -> Self {
        let mut all = Vec::new();
        for (arg, (bytes, passed)) in
            call.launch.args.iter().zip(Passed::of_args(kernel, call, inputs)).enumerate()
        {
            let change = |field, bytes: &[u8]| {
                let old = bytes.iter().rev().fold(0, |value, &byte| value << 8 | u64::from(byte));
                Change { arg, field, old, new: old }
            };
            if passed == Passed::Integer && bytes.last().is_some_and(|&top| top < 0x40) {
                all.push(change(None, bytes));
            } else if passed == Passed::Struct {
                let words = bytes.chunks_exact(4).enumerate().filter(|(at, _)| {
                    !bytes
                        .get(at / 2 * 8..at / 2 * 8 + 8)
                        .is_some_and(|pair| inputs.is_pointer(pair))
                });
                all.extend(
                    words
                        .map(|(at, word)| change(Some(4 * at), word))
                        .filter(|field| (1..LARGEST_FIELD).contains(&field.old)),
                );
            }
        }
        let (mut sizes, mut small): (Vec<_>, Vec<_>) =
            all.into_iter().partition(|change| change.old >= SMALLEST_SIZE);
        sizes.truncate(MOST_VARIED);
        small.truncate(MOST_VARIED);
        Self { sizes, small }
    }

    /// `rule` gets each size's place and old value.
    fn resize(&self, rule: &dyn Fn(u64, u64) -> u64) -> Option<Resize> {
        let changes = self
            .sizes
            .iter()
            .zip(0..)
            .map(|(size, place)| Change { new: rule(place, size.old), ..*size });
        (!self.sizes.is_empty()).then(|| Resize(changes.collect()))
    }

    /// Odd; falling; rising multiples of 4 but not of 8, for vector paths; and tiny.
    pub(super) fn shrunken(&self) -> Vec<Resize> {
        let base = |old: u64| if old > 1 << 16 { 10_007 } else { (old / 3).min(149) };
        let last = self.sizes.len().saturating_sub(1) as u64;
        let step = |old: u64, steps: u64| base(old) - (base(old) * steps / 9).min(base(old) - 1);
        let rules: [&dyn Fn(u64, u64) -> u64; 4] = [
            &|_, old| base(old) | 1,
            &|place, old| step(old, place) | 1,
            &|place, old| step(old, last - place) / 8 * 8 + 4,
            &|_, _| 3,
        ];
        let mut all: Vec<Resize> = rules.into_iter().filter_map(|rule| self.resize(rule)).collect();
        all.dedup();
        all
    }

    /// Smaller multiples of each usual block size, unequal where there are several.
    pub(super) fn rounded(&self) -> Vec<Resize> {
        let multiples = [32, 64, 128, 256, 1024].into_iter().flat_map(|unit: u64| {
            [[3, 5], [3, 3], [1, 1]].map(|factors| {
                self.resize(&|place, old| old.min(unit * factors[place as usize % 2]))
            })
        });
        let mut all: Vec<Resize> = multiples.flatten().collect();
        all.retain(|resize| resize.0.iter().any(|change| change.new != change.old));
        all.dedup();
        all
    }

    pub(super) fn one_less(&self) -> Option<Resize> {
        self.resize(&|_, old| old - 1)
    }

    /// Each size in turn at more than twice its own, with the others tiny; and the same at half of
    /// that. Where one size is every side of a matrix, only the second, smaller choice is affordable.
    pub(super) fn grown(&self) -> Vec<Vec<[Resize; 2]>> {
        let grow = |chosen: u64, size: u64| {
            self.resize(&|place, _| if place == chosen { size } else { 5 })
        };
        let choices = |(size, place): (&Change, u64)| {
            let mut sizes = vec![(2 * size.old + 37).max(LEAST_GROWN_SIZE), 2 * size.old + 37];
            sizes.dedup();
            sizes
                .iter()
                .filter_map(|&size| Some([grow(place, size)?, grow(place, size / 2)?]))
                .collect()
        };
        let places = self.sizes.iter().zip(0..);
        places.filter(|(size, _)| size.old <= LARGEST_SIZE_TO_GROW).map(choices).collect()
    }

    /// Each small integer in turn one less, or one more.
    pub(super) fn nudged(&self) -> Vec<Resize> {
        self.small
            .iter()
            .map(|small| {
                Resize(vec![Change { new: small.old.checked_sub(1).unwrap_or(1), ..*small }])
            })
            .collect()
    }
}

impl Resize {
    pub(super) fn label(&self, names: &[String]) -> String {
        let describe = |change: &Change| {
            let name = names
                .get(change.arg)
                .cloned()
                .unwrap_or_else(|| format!("argument {}", change.arg + 1));
            let field = change.field.map_or(String::new(), |offset| format!(" at byte {offset}"));
            format!("{name}{field} = {}", change.new)
        };
        self.0.iter().map(describe).collect::<Vec<_>>().join(", ")
    }

    pub(super) fn grows(&self) -> bool {
        self.0.iter().any(|change| change.new > change.old)
    }

    /// The call with the new integers, in the old grid.
    pub(super) fn applied(&self, call: &Call) -> Call {
        let mut call = call.clone();
        for change in &self.0 {
            let arg = &mut call.launch.args[change.arg];
            let range = change.field.map_or(0..arg.len(), |offset| offset..offset + 4);
            arg[range.clone()].copy_from_slice(&change.new.to_le_bytes()[..range.len()]);
        }
        call
    }

    /// A grid `slack` times what the new sizes should need, if a size that grew runs along `grown_axis`.
    /// No other axis exceeds the old.
    pub(super) fn grid(&self, old: [u32; 3], grown_axis: Option<usize>, slack: u32) -> [u32; 3] {
        let ratios = self.0.iter().map(|change| change.new as f64 / change.old as f64);
        let scaled = |axis: usize, ratio: f64| {
            ((f64::from(old[axis]) * ratio).ceil() as u32).max(1).saturating_mul(slack)
        };
        let shrinking = ratios.clone().filter(|&ratio| ratio < 1.0).reduce(f64::max).unwrap_or(1.0);
        std::array::from_fn(|axis| match grown_axis {
            Some(grown) if grown == axis => scaled(axis, ratios.clone().fold(0.0, f64::max)),
            _ => scaled(axis, shrinking).min(old[axis]),
        })
    }

    /// Buffers cut to fit, so that an overrun at the new sizes is still one. With `exactly`, a buffer
    /// whose length was a product of sizes gets the same product of the new ones; one that grows moves.
    pub(super) fn inputs(
        &self,
        call: &Call,
        inputs: &Inputs,
        contents: &[Contents],
        exactly: bool,
    ) -> (Call, Inputs) {
        let (mut call, mut inputs) = (call.clone(), inputs.clone());
        let is_slight = self.0.iter().all(|change| change.new + 1 == change.old);
        let mut free_address =
            inputs.buffers.iter().map(|buffer| buffer.address).max().unwrap_or(0) + MOVED_SPACING;
        for (buffer, contents) in
            inputs.buffers.iter_mut().zip(contents).filter(|(buffer, _)| buffer.variable.is_none())
        {
            let words = call.launch.args.iter().flat_map(|arg| arg.chunks(8)).filter_map(pointer);
            let Some(offset) =
                words.filter(|&p| buffer.holds(p)).map(|p| (p - buffer.address) as usize).max()
            else {
                continue;
            };
            let old_length = buffer.bytes.len();
            let fitted = contents
                .element
                .filter(|_| exactly && offset == 0)
                .and_then(|element| self.new_length(old_length, element));
            let fitted =
                fitted.filter(|&length| length <= old_length.max(LARGEST_GROWN_BUFFER_BYTES));
            let length = fitted.unwrap_or(if is_slight {
                old_length
            } else {
                old_length.min(offset + PREFIX_BYTES)
            });
            if length != old_length {
                let mut bytes =
                    buffer.bytes[..length.min(old_length)].repeat(length.div_ceil(old_length));
                bytes.truncate(length);
                buffer.bytes = Arc::new(bytes);
            }
            if length > old_length {
                let words = call.launch.args.iter_mut().flat_map(|arg| arg.chunks_mut(8));
                words
                    .filter(|word| pointer(word) == Some(buffer.address))
                    .for_each(|word| word.copy_from_slice(&free_address.to_le_bytes()));
                (buffer.address, free_address) = (free_address, free_address + MOVED_SPACING);
            }
        }
        (call, inputs)
    }

    /// Equal old sizes leave it open which product was meant, so this is the largest.
    pub(super) fn new_length(&self, old_bytes: usize, element: Element) -> Option<usize> {
        let size = element.bytes() as u64;
        let product = |subset: usize| {
            let chosen = self.0.iter().enumerate().filter(|(place, _)| subset >> place & 1 == 1);
            chosen.fold((size, size), |(old, new), (_, change)| {
                (old.saturating_mul(change.old), new.saturating_mul(change.new))
            })
        };
        let power = |value: u64, exponent: u32| value.saturating_pow(exponent).saturating_mul(size);
        let mut powers = self.0.iter().flat_map(|change| {
            [2, 3].map(|exponent| (power(change.old, exponent), power(change.new, exponent)))
        });
        let matching = |products: &mut dyn Iterator<Item = (u64, u64)>| {
            products.filter(|(old, _)| *old == old_bytes as u64).map(|(_, new)| new as usize).max()
        };
        matching(&mut (1..1 << self.0.len()).map(product)).or_else(|| matching(&mut powers))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_buffer_follows_the_sizes_that_made_it() {
        let resize = Resize(
            [(100, 7), (200, 9), (100, 11)]
                .map(|(old, new)| Change { arg: 0, field: None, old, new })
                .to_vec(),
        );
        assert_eq!(resize.new_length(4 * 200, Element::F32), Some(4 * 9));
        assert_eq!(resize.new_length(4 * 100 * 200, Element::F32), Some(4 * 11 * 9));
        assert_eq!(resize.new_length(8 * 200 * 200, Element::F64), Some(8 * 9 * 9));
        assert_eq!(resize.new_length(12345, Element::U8), None);
    }
}
