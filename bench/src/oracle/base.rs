//! Finds small sizes at which the original runs, for all other cases to start from, and which values
//! each size can take.

use super::make::{MadeUp, Unfit};
use super::recipe::{Change, Recipe};
use super::sizes::Role;
use super::values::Values;
use super::{Oracle, Seed};

/// The largest size of a base. It rises while the case stays cheap.
const CAPS: [i64; 4] = [13, 45, 149, 1237];
const CHEAP_COST: u64 = 60_000;
const HIGHEST_COST: u64 = 4_000_000;
/// The search gives up once its failed tries may have filled this many bytes that do not shrink with the sizes.
const MOST_FILLED_BYTES: usize = 2 << 30;
const FEWEST_TRIES: usize = 70;
const UNITS: [i64; 10] = [1, 2, 4, 8, 16, 32, 64, 128, 256, 1024];

pub(crate) struct Base {
    /// `None` if the original runs at no smaller sizes.
    pub(crate) recipe: Option<Recipe>,
    /// For each size.
    pub(crate) grains: Vec<Grain>,
}

/// An original with no guards runs only at round sizes.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Grain {
    MultipleOf(i64),
    PowerOfTwo,
}

impl Grain {
    /// The least value from `value` on.
    pub(crate) fn round_up(self, value: i64) -> i64 {
        match self {
            Self::MultipleOf(unit) => (value + unit - 1) / unit * unit,
            Self::PowerOfTwo => (value.max(1) as u64).next_power_of_two() as i64,
        }
    }

    /// A value near `wanted` that is no rounder than it has to be.
    pub(crate) fn odd_near(self, wanted: i64) -> i64 {
        match self {
            Self::MultipleOf(unit) => ((wanted / unit).max(2) | 1).saturating_mul(unit),
            Self::PowerOfTwo => self.round_up(wanted),
        }
    }
}

impl Seed {
    /// The sizes that measure the data, and that the program may change.
    pub(crate) fn extents(&self) -> Vec<usize> {
        (0..self.sizes.len())
            .filter(|&at| self.sizes[at].role == Role::Extent && self.sizes[at].is_binding)
            .collect()
    }

    /// `recipe` with the `chosen` sizes at most about `cap`. Those that were equal stay so, and the
    /// rest keep their order, since one may bound another.
    pub(crate) fn shrunk(
        &self,
        recipe: &Recipe,
        chosen: &[usize],
        cap: i64,
        grains: &[Grain],
    ) -> Recipe {
        let mut recorded: Vec<i64> = chosen.iter().map(|&at| self.sizes[at].recorded).collect();
        recorded.sort_unstable_by(|a, b| b.cmp(a));
        recorded.dedup();
        let mut recipe = recipe.clone();
        for &at in chosen {
            let old = self.sizes[at].recorded;
            let rank = recorded.iter().position(|&value| value == old).unwrap_or(0) as i64;
            let wanted = (cap - (cap * rank / 6).min(cap - 1)).min(old * 3 / 4);
            recipe.sizes[at] = match grains[at] {
                Grain::MultipleOf(unit) if unit > 1 => {
                    let odd = grains[at].odd_near(wanted);
                    [odd, unit]
                        .into_iter()
                        .find(|&value| value < old && old % unit == 0)
                        .unwrap_or(old)
                }
                grain => grain.odd_near(wanted).min(old),
            };
        }
        recipe
    }
}

impl Oracle<'_> {
    pub(crate) fn base<'s>(&self, seed: &'s Seed) -> &'s Base {
        seed.base.get_or_init(|| self.find_base(seed))
    }

    /// The case, if the original does all of its work there.
    pub(crate) fn sound(&self, seed: &Seed, recipe: &Recipe) -> Option<std::sync::Arc<MadeUp>> {
        let made = self.made(seed, recipe, HIGHEST_COST).ok()?;
        // Buffers that keep their lengths do not show that the grid falls short.
        let needs_proof = seed.arrays.iter().any(|array| array.has_fixed_length)
            || recipe.changes.contains(&Change::RecordedGrid);
        let mut axes = (0..3).filter(|&axis| needs_proof && seed.call.launch.grid[axis] > 1);
        let is_sound = *made.is_sound.get_or_init(|| {
            made.case.has_results()
                && !made.is_short
                && axes.all(|axis| made.case.ignores_spare_blocks(&self.original, axis))
        });
        is_sound.then_some(made)
    }

    /// The finest grain, and the first kind of ordinary data, with which the `chosen` sizes can be small.
    fn first_sound(
        &self,
        seed: &Seed,
        chosen: &[usize],
        all_grains: &[Grain],
        keeps_grid: bool,
        tries_left: &mut usize,
    ) -> Option<(Vec<Grain>, Recipe)> {
        for &grain in all_grains {
            let grains = vec![grain; seed.sizes.len()];
            for recipe in seed.ordinary_recipes() {
                let recipe = if keeps_grid { recipe.with(Change::RecordedGrid) } else { recipe };
                let recipe = seed.shrunk(&recipe, chosen, CAPS[0], &grains);
                if !seed.is_resized(&recipe.sizes) {
                    continue;
                }
                *tries_left = tries_left.checked_sub(1)?;
                if self.sound(seed, &recipe).is_some() {
                    return Some((grains, recipe));
                }
                // Other data would cost as much.
                if matches!(self.made(seed, &recipe, HIGHEST_COST), Err(Unfit::Costly(_))) {
                    match grain {
                        Grain::MultipleOf(1) => return None,
                        _ => break,
                    }
                }
            }
        }
        None
    }

    fn find_base(&self, seed: &Seed) -> Base {
        let (extents, count) = (seed.extents(), seed.sizes.len());
        tracing::debug!(sizes = ?seed.sizes, "looking for small sizes");
        let small_sizes = seed
            .sizes
            .iter()
            .map(|size| size.recorded)
            .filter(|it| (3..=256).contains(it) && !UNITS.contains(it));
        let multiples = UNITS.into_iter().chain(small_sizes).map(Grain::MultipleOf);
        let all_grains: Vec<Grain> = multiples.chain([Grain::PowerOfTwo]).collect();
        // One size may have to stay as it is.
        let without = |kept: &usize| {
            Vec::from_iter(
                extents
                    .iter()
                    .copied()
                    .filter(|&at| seed.sizes[at].recorded != seed.sizes[*kept].recorded),
            )
        };
        let mut fewer: Vec<Vec<usize>> = extents.iter().map(without).collect();
        fewer.extend(extents.iter().map(|&at| vec![at]));
        let unsized_arrays = seed.arrays.iter().filter(|array| array.formulas.is_empty());
        let unsized_bytes: usize = unsized_arrays.map(|array| array.length).sum();
        let mut tries_left = (MOST_FILLED_BYTES / unsized_bytes.max(1)).max(FEWEST_TRIES);
        let mut shrink = |chosen, keeps_grid| {
            Some((
                chosen,
                self.first_sound(seed, chosen, &all_grains, keeps_grid, &mut tries_left)?,
            ))
        };
        // A host that rounds its grid down launches nothing at small sizes, but the recorded grid covers them.
        let found = shrink(&extents, false)
            .or_else(|| shrink(&extents, true))
            .or_else(|| fewer.iter().find_map(|chosen| shrink(chosen, false)));
        let Some((chosen, (mut grains, mut recipe))) = found else {
            return Base { recipe: None, grains: vec![Grain::MultipleOf(1); count] };
        };

        let common = grains[0];
        grains.fill(Grain::MultipleOf(1));
        for &at in chosen.iter().filter(|_| common != Grain::MultipleOf(1)) {
            let finer =
                all_grains.iter().take_while(|&&grain| grain != common).find_map(|&grain| {
                    let mut next = recipe.clone();
                    next.sizes[at] = grain.odd_near(recipe.sizes[at]);
                    self.sound(seed, &next).map(|_| (grain, next))
                });
            (grains[at], recipe) = finer.unwrap_or((common, recipe));
        }
        let mut best = None;
        for cap in CAPS {
            let next = seed.shrunk(&recipe, chosen, cap, &grains);
            match self.sound(seed, &next) {
                Some(made) if best.is_none() || made.cost <= CHEAP_COST => best = Some(next),
                Some(_) => break,
                None => {}
            }
        }
        Base { recipe: best.or(Some(recipe)), grains }
    }
}

impl Seed {
    /// The recorded sizes with each kind of ordinary data, the freshest first.
    pub(crate) fn ordinary_recipes(&self) -> impl Iterator<Item = Recipe> {
        let has_integers = self.arrays.iter().any(|array| array.integers.is_some());
        let has_floats = !self.floats.is_empty()
            || self.arrays.iter().any(|it| it.contents.element.is_some_and(|it| it.is_float()));
        let floats = Values::ORDINARY.into_iter().take(if has_floats { 3 } else { 1 });
        floats.flat_map(move |values| {
            [false, true]
                .into_iter()
                .take(1 + usize::from(has_integers))
                .map(move |keeps| self.recorded(values, keeps))
        })
    }
}
