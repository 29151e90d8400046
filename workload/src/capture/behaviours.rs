//! The launches of one series that stand out: by a branch that none took before, by a small integer
//! such as a stage, or by the least or greatest value of a size.

use std::collections::BTreeMap;

use warpsmith_emulator::Launch;

use crate::Sample;

/// An integer with more small values than this counts steps, and chooses nothing.
const MOST_CHOICES: usize = 8;
const LARGEST_CHOICE: u64 = 15;
const MOST_NEW_WAYS: usize = 8;
/// Of each kind of sample.
const MOST_BYTES: usize = 512 << 20;
/// A struct's later words are seldom sizes that change.
const MOST_WORDS: usize = 8;

#[derive(Default)]
pub(super) struct Behaviours {
    /// For each step of the kernel.
    ways: Vec<u8>,
    with_new_ways: Vec<Sample>,
    /// The grid's blocks, and then each word of the arguments.
    integers: Vec<Integer>,
}

struct Integer {
    /// `None` once it has had a large value, or too many.
    choices: Option<BTreeMap<u64, Sample>>,
    least: (u64, Sample),
    greatest: (u64, Sample),
}

impl Behaviours {
    pub(super) fn note_ways(&mut self, ways: &[u8], sample: &Sample) {
        self.ways.resize(self.ways.len().max(ways.len()), 0);
        let mut is_new = false;
        for (known, taken) in self.ways.iter_mut().zip(ways) {
            is_new |= taken & !*known != 0;
            *known |= taken;
        }
        if is_new && self.with_new_ways.len() < MOST_NEW_WAYS.min(room(sample)) {
            self.with_new_ways.push(sample.clone());
        }
    }

    pub(super) fn note_integers(&mut self, launch: &Launch, sample: &Sample) {
        let blocks = launch.grid.iter().map(|&size| u64::from(size)).product();
        let words = launch.args.iter().flat_map(|arg| arg.chunks(4).take(MOST_WORDS));
        let values = words
            .map(|word| word.iter().rev().fold(0, |value, &byte| value << 8 | u64::from(byte)));
        // A pointer's words, and a float's, are not sizes.
        let is_pointer = |arg: &Vec<u8>| arg.len() == 8 && arg[5] != 0;
        let are_pointers = launch
            .args
            .iter()
            .flat_map(|arg| arg.chunks(4).take(MOST_WORDS).map(move |_| is_pointer(arg)));
        let values = values
            .zip(are_pointers)
            .map(|(value, is_pointer)| if is_pointer || value >> 29 != 0 { 0 } else { value });
        for (at, value) in std::iter::once(blocks).chain(values).enumerate() {
            if at == self.integers.len() {
                let first = (value, sample.clone());
                self.integers.push(Integer {
                    choices: Some(BTreeMap::new()),
                    least: first.clone(),
                    greatest: first,
                });
            }
            let integer = &mut self.integers[at];
            if value < integer.least.0 && room(sample) > 1 {
                integer.least = (value, sample.clone());
            } else if value > integer.greatest.0 && room(sample) > 1 {
                integer.greatest = (value, sample.clone());
            }
            if let Some(choices) = &mut integer.choices {
                choices.entry(value).or_insert_with(|| sample.clone());
            }
            integer.choices.take_if(|choices| {
                at == 0 || value > LARGEST_CHOICE || choices.len() > MOST_CHOICES.min(room(sample))
            });
        }
    }

    pub(super) fn into_samples(self) -> impl Iterator<Item = Sample> {
        let of_integer = |Integer { choices, least, greatest }| {
            choices.into_iter().flat_map(BTreeMap::into_values).chain([least.1, greatest.1])
        };
        self.with_new_ways.into_iter().chain(self.integers.into_iter().flat_map(of_integer))
    }
}

/// How many samples of this size may be kept.
fn room(sample: &Sample) -> usize {
    MOST_BYTES / sample.buffers.iter().map(|buffer| buffer.bytes.len()).sum::<usize>().max(1)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The launches that are kept of 100, each with one integer argument.
    fn kept(argument: fn(usize) -> u32, ways: fn(usize) -> u8) -> Vec<usize> {
        let mut behaviours = Behaviours::default();
        for launch in 0..100 {
            let (sample, args) = (
                Sample { launch, buffers: Vec::new(), synthetic: false },
                vec![argument(launch).to_le_bytes().to_vec()],
            );
            behaviours.note_integers(
                &Launch { grid: [1; 3], block: [1; 3], dynamic_shared_bytes: 0, args },
                &sample,
            );
            behaviours.note_ways(&[ways(launch)], &sample);
        }
        let mut kept: Vec<usize> = behaviours.into_samples().map(|sample| sample.launch).collect();
        kept.sort_unstable();
        kept.dedup();
        kept
    }

    #[test]
    fn each_stage_is_kept_but_not_each_step() {
        assert_eq!(kept(|launch| launch as u32 % 4, |_| 1), [0, 1, 2, 3]);
        assert_eq!(kept(|launch| launch as u32, |_| 1), [0, 99]);
    }

    #[test]
    fn extremes_and_new_branches_are_kept_wherever_they_come() {
        assert_eq!(
            kept(|launch| 20 + launch.abs_diff(70) as u32, |launch| 1 + u8::from(launch == 37)),
            [0, 37, 70]
        );
    }
}
