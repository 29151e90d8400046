//! Changes a few values of data that has a pattern. A candidate that looks at some elements, and takes
//! the rest to follow, is right on regular data and on random data, and wrong just beside the regular.

use rand::RngExt;
use rand::seq::IndexedRandom;

use super::draws::Dice;
use super::{Explorer, Visit};
use crate::judge::Stop;
use crate::oracle::{Array, Change, Layout, Order, Recipe, Role, Values};

/// Each parent gets these first. A shortcut that looks at many elements is taken only if the strays are rare.
const FIRST_GAPS: [usize; 2] = [24, 6];
const WIDE_GAP: i64 = 128;
const WIDEST_GAP: i64 = 1500;
const DRAWN_CASES: usize = 80;
/// About how many elements a case gets, so that its strays land at many places within a tile.
const VOLUME: f64 = 40_000.0;

impl Explorer<'_> {
    /// Starts from the program's own data, and from each case whose data led the candidate a new way.
    pub(super) fn try_near_misses(&mut self, base: &Visit, percent: u64) -> Result<(), Stop> {
        let own =
            Recipe { values: Values::Recorded, keeps_integers: true, ..base.made.recipe.clone() };
        let is_shortcut = |it: &&Visit| {
            let has_pattern =
                !it.made.recipe.changes.is_empty() || it.made.recipe.values != Values::Signed;
            has_pattern && it.has_ways_beyond(base)
        };
        let shortcuts =
            Vec::from_iter(self.corpus.iter().filter(is_shortcut).map(|it| &it.made.recipe));
        let buffers = self.stray_buffers(base);
        let mut recipes = Vec::new();
        for layout in FIRST_GAPS.map(Layout::Strays) {
            for parent in std::iter::once(&own).chain(shortcuts.iter().copied()) {
                recipes.extend(
                    buffers.iter().map(|&buffer| parent.with(Change::Layout { buffer, layout })),
                );
            }
        }
        let dice = &mut Dice::seeded(7);
        for _ in 0..DRAWN_CASES {
            if let Some((parent, &buffer)) =
                shortcuts.choose(&mut dice.0).zip(buffers.choose(&mut dice.0))
            {
                let mut recipe = self.with_strays(parent, buffer, dice);
                // What the shortcut leaves out may count only with another rule or radius.
                for at in self
                    .growable()
                    .into_iter()
                    .filter(|&at| self.seed.sizes[at].role == Role::Small)
                {
                    if dice.one_in(2) {
                        recipe.sizes[at] = self.grains[at]
                            .round_up(dice.0.random_range(1..16))
                            .min(self.largest_sizes[at]);
                    }
                }
                recipes.push(recipe);
            }
        }
        self.try_further(base, recipes, percent)
    }

    /// A shortcut that a warp or a block votes on needs about one stray for each.
    pub(super) fn with_strays(&self, parent: &Recipe, buffer: usize, dice: &mut Dice) -> Recipe {
        let mut recipe = Recipe { draw: dice.0.random(), ..parent.clone() };
        recipe.changes.retain(|change| {
            !matches!(*change, Change::Layout { buffer: own, layout: Layout::Strays(_) } if own == buffer)
        });
        let widths = Vec::from_iter(self.boundaries.values().filter(|it| *it <= WIDEST_GAP));
        let gap = match widths.choose(&mut dice.0) {
            _ if dice.one_in(3) => {
                self.seed.call.launch.block.iter().map(|&it| i64::from(it)).product::<i64>().max(2)
            }
            Some(&width) if dice.one_in(2) => width,
            _ => 1 + dice.up_to(WIDEST_GAP),
        };
        let extents = self.seed.extents();
        // Rare strays need room.
        let most = (VOLUME / self.volume(&recipe)) as i64;
        let growth = if gap >= WIDE_GAP { most.max(1) } else { dice.up_to(most) } as f64;
        let each = growth.powf(1.0 / extents.len() as f64);
        for at in extents {
            let size = self.grains[at].round_up((each * recipe.sizes[at] as f64) as i64);
            recipe.sizes[at] = size.min(self.largest_sizes[at]);
        }
        recipe.with(Change::Layout { buffer, layout: Layout::Strays(gap as usize) })
    }

    /// The buffers that `base` reads and that may be given strays.
    pub(super) fn stray_buffers(&self, base: &Visit) -> Vec<usize> {
        self.read_arrays(base).filter(|(_, array)| can_stray(array)).map(|(at, _)| at).collect()
    }
}

/// Row offsets and permutations would stop being such.
pub(super) fn can_stray(array: &Array) -> bool {
    match &array.integers {
        Some(integers) => matches!(integers.order, Order::Any | Order::Sorted),
        None => array.contents.plain_floats().is_some(),
    }
}
