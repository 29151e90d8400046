//! Where a buffer's values lie among each other. A shortcut may hold for scattered values, and not for
//! those that repeat a block's width apart, or that rise, or that are zero for a whole tile.

use rand::rngs::SmallRng;
use rand::{RngExt, SeedableRng};
use warpsmith_workload::Element;

/// Each number counts elements. Up to `Falling`, they use only values that were there.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) enum Layout {
    /// The first values, over and over.
    Periodic(usize),
    /// Each value this many times in a row.
    Runs(usize),
    /// So many different values, at random.
    Levels(usize),
    /// The highest values lie this far apart.
    HighColumn(usize),
    LowColumn(usize),
    /// In pieces of this length.
    Rising(usize),
    Falling(usize),
    /// Zeros, but for one stretch of this length in every three.
    Islands(usize),
    /// Integers that mostly go up by one, in pieces of this length.
    Counting(usize),
    /// A single stretch of zeros, of this length.
    Hole(usize),
    /// Every other piece of this length is 10^12 times smaller, as rows in other units are.
    Faint(usize),
    /// One value in this many leaves whatever pattern the others have.
    Strays(usize),
}

impl Layout {
    /// The ones that only move values, and so keep a permutation one.
    pub(crate) const PERMUTING: [fn(usize) -> Self; 4] =
        [Self::HighColumn, Self::LowColumn, Self::Rising, Self::Falling];
    pub(crate) const REPEATING: [fn(usize) -> Self; 5] =
        [Self::Periodic, Self::Runs, Self::Levels, Self::Islands, Self::Hole];

    pub(crate) fn has_ties(self) -> bool {
        !matches!(
            self,
            Self::HighColumn(_)
                | Self::LowColumn(_)
                | Self::Rising(_)
                | Self::Falling(_)
                | Self::Faint(_)
                | Self::Strays(_)
        )
    }

    pub(super) fn label(self) -> String {
        match self {
            Self::Periodic(period) => format!("values that repeat every {period}"),
            Self::Runs(length) => format!("runs of {length} equal values"),
            Self::Levels(count) => format!("only {count} different values"),
            Self::HighColumn(gap) => format!("the highest values {gap} apart"),
            Self::LowColumn(gap) => format!("the lowest values {gap} apart"),
            Self::Rising(length) => format!("rising pieces of {length}"),
            Self::Falling(length) => format!("falling pieces of {length}"),
            Self::Islands(length) => format!("stretches of {length} among zeros"),
            Self::Counting(length) => format!("nearly consecutive pieces of {length}"),
            Self::Hole(1) => "a single zero".to_owned(),
            Self::Hole(length) => format!("one stretch of {length} zeros"),
            Self::Faint(length) => format!("every other piece of {length} near 1e-12"),
            Self::Strays(gap) => format!("one value in {gap} changed"),
        }
    }

    pub(super) fn apply(self, element: Element, bytes: &mut [u8], seed: u64) {
        let (size, mut random) = (element.bytes(), SmallRng::seed_from_u64(seed));
        let (old, count) = (bytes.to_vec(), bytes.len() / size);
        let values: Vec<f64> = old.chunks_exact(size).map(|it| element.read(it)).collect();
        let ascending = |a: &usize, b: &usize| values[*a].total_cmp(&values[*b]);
        // For each element, which one it is copied from.
        let mut sources: Vec<usize> = (0..count).collect();
        match self {
            Self::Periodic(period) => sources.iter_mut().for_each(|at| *at %= period),
            Self::Runs(length) => sources.iter_mut().for_each(|at| *at -= *at % length),
            Self::Levels(levels) => sources.fill_with(|| random.random_range(0..levels.min(count))),
            Self::Rising(length) => sources.chunks_mut(length).for_each(|it| it.sort_by(ascending)),
            Self::Falling(length) => {
                sources.chunks_mut(length).for_each(|it| it.sort_by(|a, b| ascending(b, a)));
            }
            Self::HighColumn(gap) | Self::LowColumn(gap) => {
                let is_high = self == Self::HighColumn(gap);
                let order =
                    |a: &usize, b: &usize| if is_high { ascending(b, a) } else { ascending(a, b) };
                let mut ranked = sources.clone();
                if count > 0 {
                    ranked.select_nth_unstable_by((count - 1) / gap, order);
                }
                let mut is_placed = vec![false; count];
                let column = (random.random_range(0..gap)..count).step_by(gap);
                let placed: Vec<(usize, usize)> = column.zip(ranked).collect();
                placed.iter().for_each(|&(_, source)| is_placed[source] = true);
                sources.retain(|&source| !is_placed[source]);
                let (mut rest, mut placed) = (sources.into_iter(), placed.into_iter().peekable());
                let next =
                    |at| placed.next_if(|it| it.0 == at).map(|it| it.1).or_else(|| rest.next());
                sources = (0..count).filter_map(next).collect();
            }
            Self::Islands(length) => {
                let kept = random.random_range(0..3);
                let stretches = bytes.chunks_mut(length * size).enumerate();
                return stretches.filter(|(at, _)| at % 3 != kept).for_each(|(_, it)| it.fill(0));
            }
            Self::Hole(length) => {
                return bytes.chunks_mut(length * size).skip(1).take(1).for_each(|it| it.fill(0));
            }
            Self::Faint(length) => {
                for (at, bytes) in bytes.chunks_exact_mut(size).enumerate() {
                    element.write(values[at] * [1.0, 1e-12][at / length % 2], bytes);
                }
                return;
            }
            Self::Strays(gap) => {
                for (at, bytes) in bytes.chunks_exact_mut(size).enumerate() {
                    if random.random_range(0..gap) == 0 {
                        element.write(stray(element, &values, at, &mut random), bytes);
                    }
                }
                return;
            }
            Self::Counting(length) => {
                let (highest, mut last) = (values.iter().copied().fold(f64::MIN, f64::max), 0.0);
                for (at, bytes) in bytes.chunks_exact_mut(size).enumerate() {
                    let step = [0.0, 2.0].get(random.random_range(0..12)).unwrap_or(&1.0);
                    last = if at % length == 0 { values[at] } else { highest.min(last + step) };
                    element.write(last, bytes);
                }
                return;
            }
        }
        for (bytes, source) in bytes.chunks_exact_mut(size).zip(sources) {
            bytes.copy_from_slice(&old[source * size..][..size]);
        }
    }
}

/// Another value for the element `at`. It lies among its neighbours, so that an index stays in range.
fn stray(element: Element, values: &[f64], at: usize, random: &mut SmallRng) -> f64 {
    let near = &values[at.saturating_sub(1)..values.len().min(at + 2)];
    let [low, high] = [f64::min, f64::max].map(|end| near.iter().copied().fold(values[at], end));
    let share: f64 = random.random();
    match (element.is_float(), low < high) {
        (true, true) => low + share * (high - low),
        (true, false) if low == 0.0 => share,
        (true, false) => low * (0.5 + share / 2.0),
        (false, true) => (low + share * (high - low)).round(),
        (false, false) if low > 0.0 => low - 1.0,
        (false, false) => low + 1.0,
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    fn laid_out(layout: Layout, mut values: Vec<u8>) -> Vec<u8> {
        layout.apply(Element::U8, &mut values, 1);
        values
    }

    fn sorted(mut values: Vec<u8>) -> Vec<u8> {
        values.sort_unstable();
        values
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn moving_values_loses_none(values: Vec<u8>, number in 1usize..150) {
            for layout in Layout::PERMUTING {
                prop_assert_eq!(sorted(laid_out(layout(number), values.clone())), sorted(values.clone()));
            }
        }

        #[test]
        fn no_layout_goes_past_the_highest_index(values: Vec<u8>, number in 1usize..150) {
            for layout in Layout::REPEATING.into_iter().chain([Layout::Counting as fn(_) -> _]) {
                prop_assert!(laid_out(layout(number), values.clone()).iter().max() <= values.iter().max());
            }
        }
    }

    #[test]
    fn strays_are_few_and_keep_a_table_in_order() {
        let even: Vec<u8> = (0..50).map(|at| 5 * at).collect();
        let strayed = laid_out(Layout::Strays(8), even.clone());
        let changed = even.iter().zip(&strayed).filter(|(old, new)| old != new).count();
        assert!((1..15).contains(&changed) && strayed.is_sorted(), "{strayed:?}");
    }

    #[test]
    fn a_column_gets_all_the_highest_values() {
        let values = laid_out(Layout::HighColumn(8), (0..32).collect());
        let first = values.iter().position(|&value| value >= 28).unwrap();
        assert_eq!(sorted(values[first..].iter().step_by(8).copied().collect()), [28, 29, 30, 31]);
    }
}
