//! The launches to try for a recipe: its integers in their places, and a grid and block for them.

use warpsmith_emulator::Launch;

use super::Seed;
use super::recipe::{Change, Recipe};
use super::sizes::{self, Place, Role, Rule};
use super::values::Values;
use crate::Followed;
use crate::case::{Call, Geometry, Origin};
use crate::oracle::host::{OtherSize, Variation};

/// Offsets are not summed over more rows than this.
const MOST_ROWS: usize = 1 << 24;

#[derive(Clone)]
pub(crate) struct SizedCall {
    pub(crate) origin: Origin,
    /// Its pointers and floats are still the seed's.
    pub(crate) call: Call,
    /// With those that follow from others.
    pub(crate) sizes: Vec<i64>,
    pub(crate) variation: Variation,
}

impl Seed {
    /// The host's own launch comes first. There is none if the host would not launch at these sizes.
    pub(crate) fn sized_calls(&self, recipe: &Recipe) -> Vec<SizedCall> {
        let Some((mut sized, followed)) = self.followed(recipe) else { return Vec::new() };
        let old = &self.call.launch;
        if !self.is_resized(&sized.sizes) {
            return vec![sized];
        }
        if recipe.changes.contains(&Change::RecordedGrid) {
            let is_covered =
                self.extents().into_iter().all(|at| sized.sizes[at] <= self.sizes[at].recorded);
            return Vec::from_iter(
                is_covered.then(|| self.with_launch(&sized, old.clone(), Geometry::OneLess)),
            );
        }
        let (hosts, is_known) = match followed {
            Followed::Launch(launch) => (launch, true),
            Followed::Unknown => (old.clone(), false),
            Followed::RoundedDown(_) | Followed::Elsewhere => return Vec::new(),
        };
        sized.sizes = self.with_launch(&sized, hosts.clone(), Geometry::Followed).sizes;
        let (grids, is_ambiguous) = self.grid_guess.grids(old.grid, &sized.sizes);
        let other = if is_known {
            Geometry::Imposed { is_ambiguous }
        } else {
            Geometry::Guessed { is_ambiguous }
        };
        // A grid that the host does size is never second-guessed.
        let guesses =
            grids.into_iter().filter(|_| hosts.grid == old.grid).map(|grid| (grid, other));
        let own = (hosts.grid, if is_known { Geometry::Followed } else { other });
        let mut all: Vec<_> = guesses.collect();
        all.insert(if is_known { 0 } else { all.len() }, own);
        let mut calls: Vec<SizedCall> = Vec::new();
        for (grid, geometry) in all {
            let launch = self.imposed(Launch { grid, ..hosts.clone() }, &recipe.sizes);
            let is_imposed = (launch.grid, launch.block) != (grid, hosts.block);
            let geometry =
                if is_imposed { Geometry::Imposed { is_ambiguous: false } } else { geometry };
            let next = self.with_launch(&sized, launch, geometry);
            if calls.iter().all(|known| known.call != next.call)
                && self.is_meant_for(&next.call.launch)
            {
                calls.push(next);
            }
        }
        calls
    }

    /// The recipe's integers in the recorded geometry, and what the host makes of them.
    fn followed(&self, recipe: &Recipe) -> Option<(SizedCall, Followed)> {
        let (mut values, mut call) = (recipe.sizes.clone(), self.call.clone());
        for (at, size) in self.sizes.iter().enumerate() {
            values[at] = match size.rule {
                None => continue,
                Some(Rule::Product(a, b)) => values[a].checked_mul(values[b])?,
                Some(Rule::Total(buffer)) => {
                    let array = &self.arrays[buffer];
                    let count = array.lengths(&self.sizes, &values).last().unwrap_or(&array.length)
                        / array.unit();
                    let shape = recipe.shape_of(buffer);
                    match array.integers.as_ref()? {
                        _ if count > MOST_ROWS => return None,
                        _ if shape.is_none() && count * array.unit() == array.length => {
                            size.recorded
                        }
                        integers => integers.offsets(count, shape).last()?,
                    }
                }
            };
        }
        let mut other_sizes = Vec::new();
        for (size, &new) in self.sizes.iter().zip(&values) {
            if let Place::Argument { position, offset, bytes, .. } = size.place {
                let own = &mut call.launch.args[position][offset..][..bytes];
                own.copy_from_slice(&new.to_le_bytes()[..bytes]);
                (sizes::read(own) == new).then_some(())?;
            }
            if size.is_variable() || size.is_stored() {
                let name = size.is_variable().then(|| size.name.clone());
                let is_constant = size.place == Place::Variable { is_constant: true };
                let field = size.name.rsplit('.').next().unwrap_or_default().to_owned();
                other_sizes.push(OtherSize { name, field, is_constant, old: size.recorded, new });
            }
        }
        let follow =
            |site: &dyn crate::oracle::host::Site| site.follow(&mut call.launch.args, &other_sizes);
        let followed = self.site.as_deref().map_or(Followed::Unknown, follow);
        for (size, value) in self.sizes.iter().zip(&mut values) {
            if let Place::Argument { position, offset, bytes, .. } = size.place {
                *value = sizes::read(&call.launch.args[position][offset..][..bytes]);
            }
            // As the size of a result, if a window is larger than its image.
            if size.role == Role::Follows && size.recorded > 0 && *value < 0 {
                return None;
            }
        }
        let variation = Variation { other_sizes, lengths: Vec::new() };
        Some((SizedCall { origin: self.origin, call, sizes: values, variation }, followed))
    }

    /// With the sizes that live only in the grid and the block.
    fn imposed(&self, mut launch: Launch, values: &[i64]) -> Launch {
        let changed = self
            .sizes
            .iter()
            .zip(values)
            .filter(|(size, value)| size.role != Role::Follows && size.recorded != **value);
        for (size, &value) in changed {
            let scaled = |amount: u32, [by, over]: [i64; 2]| {
                ((i64::from(amount) * by + over - 1) / over) as u32
            };
            // The host's way to this variable could not be followed.
            let is_lost = size.is_variable()
                && size.role == Role::BlockSize
                && launch.block == [size.recorded as u32, 1, 1];
            match if is_lost { Place::Block(0) } else { size.place.clone() } {
                Place::Grid(axis) => launch.grid[axis] = value.try_into().unwrap_or(0),
                Place::Block(axis) => {
                    launch.block[axis] = value as u32;
                    launch.dynamic_shared_bytes =
                        scaled(launch.dynamic_shared_bytes, [value, size.recorded]);
                    if self.grid_guess.divides_by_block(axis) {
                        launch.grid[axis] = scaled(launch.grid[axis], [size.recorded, value]);
                    }
                }
                _ => {}
            }
        }
        launch
    }

    fn with_launch(&self, sized: &SizedCall, launch: Launch, geometry: Geometry) -> SizedCall {
        let mut sized = sized.clone();
        for (size, value) in
            self.sizes.iter().zip(&mut sized.sizes).filter(|(size, _)| size.role == Role::Follows)
        {
            match size.place {
                Place::Grid(axis) => *value = launch.grid[axis].into(),
                Place::Block(axis) => *value = launch.block[axis].into(),
                _ => {}
            }
        }
        sized.call.launch = Launch { args: sized.call.launch.args, ..launch };
        sized.origin.geometry = geometry;
        sized
    }

    /// A tree in shared memory is seldom meant for any block, whatever the host would launch.
    fn is_meant_for(&self, launch: &Launch) -> bool {
        launch.block == self.call.launch.block
            || launch.block.iter().all(|size| size.is_power_of_two())
            || self.counters.shared_requests == 0
            || launch.block[0].is_multiple_of(32) && self.counters.shuffles > 0
    }

    /// For the grid's three sizes and the block's first: whether the host takes it from some size.
    pub(super) fn axes_that_follow(&self) -> [bool; 4] {
        let geometry =
            |launch: &Launch| [launch.grid[0], launch.grid[1], launch.grid[2], launch.block[0]];
        let (old, mut moves) = (geometry(&self.call.launch), [false; 4]);
        for at in 0..self.sizes.len() {
            for value in [1, self.sizes[at].recorded / 2, self.sizes[at].recorded.saturating_mul(2)]
            {
                let mut recipe = self.recorded(Values::Signed, false);
                recipe.sizes[at] = value;
                if let Some((_, Followed::Launch(launch) | Followed::RoundedDown(launch))) =
                    self.followed(&recipe)
                {
                    (0..4).for_each(|axis| moves[axis] |= geometry(&launch)[axis] != old[axis]);
                }
            }
        }
        moves
    }
}
