//! Works out from the recorded grid how it follows the sizes, for when the host code does not say.

use warpsmith_emulator::Launch;

use super::sizes::Size;

/// For each axis, the simplest ways to get its recorded size.
#[derive(Default)]
pub(super) struct GridGuess([Vec<Quotient>; 3]);

/// A product of sizes, divided and rounded up.
struct Quotient {
    factors: Vec<usize>,
    divisor: i64,
    /// Whether the divisor is the block's size along the axis, or all its threads.
    is_by_block: bool,
}

impl GridGuess {
    pub(super) fn of(launch: &Launch, sizes: &[Size]) -> Self {
        let all: Vec<usize> = (0..sizes.len())
            .filter(|&at| sizes[at].recorded > 1 && !sizes[at].role.is_flag())
            .collect();
        let mut products: Vec<Vec<usize>> = all.iter().map(|&at| vec![at]).collect();
        for length in 1..3 {
            let longest = products.iter().filter(|factors| factors.len() == length);
            let longer = longest.flat_map(|factors| {
                all.iter()
                    .filter(|&&at| at > factors[length - 1])
                    .map(|&at| [&factors[..], &[at]].concat())
            });
            products.extend(longer.collect::<Vec<_>>());
        }
        let recorded: Vec<i64> = sizes.iter().map(|size| size.recorded).collect();
        let threads: i64 = launch.block.iter().map(|&size| i64::from(size)).product();
        Self(std::array::from_fn(|axis| {
            let (blocks, width) = (i64::from(launch.grid[axis]), i64::from(launch.block[axis]));
            // One block says little of how many there would be.
            let plain = if blocks > 1 { vec![1, width, threads] } else { vec![width] };
            let coarse =
                [2 * width, 4 * width, 8 * width, 16 * width, threads / 32, 16, 32, 64, 128];
            let groups = [&plain[..], &coarse[..if blocks > 1 { coarse.len() } else { 0 }]];
            let tiers = groups
                .into_iter()
                .flat_map(|divisors| (1..=3).map(move |length| (divisors, length)));
            let fitting = |(divisors, length): (&[i64], usize)| {
                let pairs = products
                    .iter()
                    .filter(|it| it.len() == length)
                    .flat_map(|it| divisors.iter().map(move |&by| (it, by)));
                let mut found: Vec<Quotient> = pairs
                    .filter(|&(_, divisor)| divisor > 0)
                    .map(|(factors, divisor)| Quotient {
                        factors: factors.clone(),
                        divisor,
                        is_by_block: divisor > 1 && [width, threads].contains(&divisor),
                    })
                    .filter(|quotient| quotient.at(&recorded) == blocks)
                    .collect();
                found.dedup_by(|a, b| (&a.factors, a.divisor) == (&b.factors, b.divisor));
                Some(found).filter(|found| !found.is_empty())
            };
            tiers.into_iter().find_map(fitting).unwrap_or_default()
        }))
    }

    pub(super) fn divides_by_block(&self, axis: usize) -> bool {
        self.0[axis].iter().any(|quotient| quotient.is_by_block)
    }

    /// Whether the axis has a block, or a thread, for each of something.
    pub(super) fn is_plain(&self, axis: usize) -> bool {
        self.0[axis].iter().any(|quotient| quotient.is_by_block || quotient.divisor == 1)
    }

    /// The grids to try at other sizes, the widest first, and whether the guesses disagree.
    pub(super) fn grids(&self, old: [u32; 3], sizes: &[i64]) -> (Vec<[u32; 3]>, bool) {
        let choices = self.0.each_ref().map(|quotients| {
            Vec::from_iter(quotients.iter().map(|it| it.at(sizes).clamp(1, u32::MAX.into()) as u32))
        });
        let grid = |pick: &dyn Fn(&[u32]) -> Option<u32>| {
            std::array::from_fn(|axis| pick(&choices[axis]).unwrap_or(old[axis]))
        };
        let mut grids = vec![grid(&|all| all.iter().copied().max())];
        for nth in 0..3 {
            grids.push(grid(&|all| all.iter().copied().cycle().nth(nth)));
        }
        let is_ambiguous = choices.iter().any(|all| all.iter().any(|blocks| *blocks != all[0]));
        (grids, is_ambiguous)
    }
}

impl Quotient {
    fn at(&self, sizes: &[i64]) -> i64 {
        let product =
            self.factors.iter().fold(1_i64, |product, &at| product.saturating_mul(sizes[at]));
        (product - 1) / self.divisor + 1
    }
}
