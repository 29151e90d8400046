//! The values of sizes, indices and float arguments at which the two kernels agreed, and how a pass states them.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use super::assumptions::{grouped, listed};
use crate::case::{Call, Inputs};
use crate::compare::gcd;
use crate::oracle::{Number, Place, Role, Seed};

/// Of the cases in which several sizes were large, a pass lists this many.
const MOST_JOINT_SIZES: usize = 4;

#[derive(Default)]
pub(super) struct Ranges {
    /// In the order of the parameters.
    sizes: Vec<Range>,
    /// The sizes that count something, by name, in each case that no other case exceeds in all of them.
    largest_cases: Vec<BTreeMap<String, i64>>,
    /// The least and the greatest in each buffer that may hold indices.
    indices: BTreeMap<String, [i64; 2]>,
    /// The least and the greatest of each float argument, and its least magnitude but for 0.
    floats: BTreeMap<String, [f64; 3]>,
    largest_buffer_bytes: usize,
    /// Arguments that the host ties to others in a way that could not be followed.
    tied: Vec<String>,
}

/// The values of one size.
struct Range {
    name: String,
    role: Role,
    values: BTreeSet<i64>,
}

impl Ranges {
    pub(super) fn note_data(&mut self, seed: &Seed, call: &Call, inputs: &Inputs) {
        let has_indices = seed.arrays.iter().any(|array| array.reach.is_indexed_by_data);
        for ((array, buffer), name) in seed.arrays.iter().zip(&inputs.buffers).zip(&inputs.names) {
            let indices = array.integers.as_ref().filter(|it| {
                has_indices && it.high > 1 && !array.holds_offsets() && !array.contents.is_written
            });
            if let Some([low, high]) = indices.and_then(|it| it.range_in(&buffer.bytes)) {
                let known = self.indices.entry(name.clone()).or_insert([low, high]);
                *known = [known[0].min(low), known[1].max(high)];
            }
        }
        for (scalar, value) in seed.floats.iter().zip(seed.float_values(call)) {
            let known = self.floats.entry(scalar.name.clone()).or_insert([value, value, f64::MAX]);
            let magnitude = if value == 0.0 { f64::MAX } else { value.abs() };
            *known = [known[0].min(value), known[1].max(value), known[2].min(magnitude)];
        }
        let lengths = inputs.buffers.iter().map(|buffer| buffer.bytes.len());
        self.largest_buffer_bytes = lengths.fold(self.largest_buffer_bytes, usize::max);
    }

    pub(super) fn note_sizes(&mut self, seed: &Seed, values: &[i64]) {
        let mut counts = BTreeMap::new();
        for (size, &value) in seed.sizes.iter().zip(values) {
            if size.role != Role::Follows && size.is_binding {
                self.values_of(size.name.clone(), size.role).insert(value);
                counts.extend(is_count(size.role).then(|| (size.name.clone(), value)));
            } else if is_count(size.role)
                && matches!(size.place, Place::Argument { .. })
                && !self.tied.contains(&size.name)
            {
                self.tied.push(size.name.clone());
            }
        }
        let covers = |larger: &BTreeMap<String, i64>, smaller: &BTreeMap<String, i64>| {
            smaller.iter().all(|(name, value)| larger.get(name).is_some_and(|it| it >= value))
        };
        if !self.largest_cases.iter().any(|known| covers(known, &counts)) {
            self.largest_cases.retain(|known| !covers(&counts, known));
            self.largest_cases.push(counts);
        }
    }

    /// The integer arguments of another recorded launch of the seed's kernel.
    pub(super) fn note_arguments(&mut self, seed: &Seed, call: &Call) {
        for size in seed.sizes.iter().filter(|it| it.role != Role::Follows && it.is_binding) {
            self.values_of(size.name.clone(), size.role).extend(size.argument_in(call));
        }
    }

    pub(super) fn values_of(&mut self, name: String, role: Role) -> &mut BTreeSet<i64> {
        let at = self.sizes.iter().position(|range| range.name == name).unwrap_or_else(|| {
            self.sizes.push(Range { name, role, values: BTreeSet::new() });
            self.sizes.len() - 1
        });
        &mut self.sizes[at].values
    }

    /// Each as in "n from 1 to 4,097".
    pub(super) fn varied_sizes(&self) -> Vec<String> {
        let varied = self.sizes.iter().filter(|it| it.values.len() != 1 && it.role != Role::Bool);
        varied.map(Range::describe).collect()
    }

    pub(super) fn by_name(&self) -> Vec<(String, String)> {
        self.sizes.iter().map(|range| (range.name.clone(), range.describe())).collect()
    }

    pub(super) fn assumptions(&self) -> Vec<String> {
        let (fixed, varied): (Vec<&Range>, Vec<&Range>) =
            self.sizes.iter().partition(|range| range.values.len() == 1);
        let counts: Vec<&str> =
            varied.iter().filter(|it| is_count(it.role)).map(|it| it.name.as_str()).collect();
        let mut parts = self.varied_sizes();
        parts.extend(self.joint_sizes(&counts));
        parts.extend(self.indices.iter().map(|(name, &[low, high])| {
            format!("the values in {name} from {} to {}", grouped(low), grouped(high))
        }));
        if counts.len() > 1 {
            let kib = self.largest_buffer_bytes.div_ceil(1024);
            parts.push(format!("no buffer over {} KiB", grouped(kib as i64)));
        }
        let floats = self.floats.iter().map(|(name, &ends)| {
            let [low, high, nearest] = ends.map(|it| Number::rounded(it, 4));
            if low == high {
                format!("{name} = {low}")
            } else if ends[0] <= 0.0 && ends[1] >= 0.0 {
                format!("{name} from {low} to {high}, but none between 0 and ±{nearest}")
            } else {
                format!("{name} from {low} to {high}")
            }
        });
        let floats: Vec<String> = floats.collect();
        let fixed: Vec<String> = fixed.into_iter().map(Range::describe).collect();

        let mut all = Vec::new();
        if !parts.is_empty() {
            all.push(format!("the sizes are within what was checked: {}", parts.join("; ")));
        }
        if !floats.is_empty() {
            let floats = floats.join("; ");
            all.push(format!("the float arguments are within what was checked: {floats}"));
        }
        if !fixed.is_empty() {
            all.push(format!("{}: no other value could be checked", listed(&fixed)));
        }
        if !self.tied.is_empty() {
            all.push(format!("the program keeps {} as recorded: how the host code sets them could not be followed, so each was changed only alone", listed(&self.tied)));
        }
        all
    }

    /// How large the sizes were together, unless one case had each at its largest.
    fn joint_sizes(&self, names: &[&str]) -> Option<String> {
        let is_known = |name: &&str| self.largest_cases.iter().any(|it| it.contains_key(*name));
        let names: Vec<&str> = names.iter().copied().filter(is_known).collect();
        let values = |case: &BTreeMap<String, i64>| -> Option<Vec<i64>> {
            names.iter().map(|&name| case.get(name).copied()).collect()
        };
        let mut cases: Vec<Vec<i64>> = self.largest_cases.iter().filter_map(values).collect();
        if names.len() < 2 || cases.len() < 2 {
            return None;
        }
        // The range of each size already gives the cases in which only that one is large.
        cases.sort_by_key(|case| {
            let mut ascending = case.clone();
            ascending.sort_unstable();
            let all_but_largest = &ascending[..ascending.len() - 1];
            Reverse(all_but_largest.iter().fold(1_i64, |all, &it| all.saturating_mul(it.max(1))))
        });
        cases.truncate(MOST_JOINT_SIZES);
        cases.sort_unstable();
        let spelled =
            |case: &Vec<i64>| Vec::from_iter(case.iter().map(|&it| grouped(it))).join(" × ");
        let cases: Vec<String> = cases.iter().map(spelled).collect();
        Some(format!("the largest together were {} = {}", names.join(" × "), cases.join(" or ")))
    }
}

fn is_count(role: Role) -> bool {
    matches!(role, Role::Extent | Role::Small)
}

impl Range {
    fn describe(&self) -> String {
        let (name, values) = (&self.name, Vec::from_iter(self.values.iter().copied()));
        match values[..] {
            [only] => format!("{name} stays {}", grouped(only)),
            [least, .., most] if is_count(self.role) && values.len() > 3 => {
                let unit =
                    values.iter().fold(0, |unit, &value| gcd(unit, value.unsigned_abs() as usize));
                let grain = match unit {
                    _ if values.iter().all(|value| value.count_ones() == 1) => {
                        ", in powers of two".to_owned()
                    }
                    0 | 1 => String::new(),
                    _ => format!(", in multiples of {unit}"),
                };
                format!("{name} from {} to {}{grain}", grouped(least), grouped(most))
            }
            _ => format!(
                "{name} = {}",
                values.into_iter().map(grouped).collect::<Vec<_>>().join(" or ")
            ),
        }
    }
}
