//! The geometry of the report's pictures.

use std::collections::{BTreeMap, BTreeSet};

use serde::Deserialize;
use serde_json::{Value, json};

const SECTOR_BYTES: u64 = 32;
const BANKS: u64 = 32;

/// One request of one warp.
#[derive(Deserialize)]
pub(crate) struct WarpAccess {
    space: String,
    bytes: u64,
    /// Each active lane, and its address.
    lanes: Vec<(u32, u64)>,
}

impl WarpAccess {
    pub(crate) fn picture(&self) -> Value {
        if self.space == "shared" { self.banks() } else { self.sectors() }
    }

    /// The sectors in order of address, each with the bytes that are wanted of it.
    fn sectors(&self) -> Value {
        let mut sectors: BTreeMap<u64, BTreeMap<u64, Vec<u32>>> = BTreeMap::new();
        for &(lane, address) in &self.lanes {
            sectors
                .entry(address / SECTOR_BYTES)
                .or_default()
                .entry(address % SECTOR_BYTES)
                .or_default()
                .push(lane);
        }
        let used: u64 = sectors.values().map(|offsets| offsets.len() as u64 * self.bytes).sum();
        let drawn = sectors.iter().map(|(number, offsets)| {
            json!({"ends_run": !sectors.contains_key(&(number + 1)), "used": Vec::from_iter(offsets)})
        });
        json!({"sectors": Vec::from_iter(drawn), "used_bytes": used})
    }

    /// For each bank, how many different words the lanes want of it.
    fn banks(&self) -> Value {
        let words: BTreeSet<u64> = self
            .lanes
            .iter()
            .flat_map(|&(_, address)| address / 4..(address + self.bytes).div_ceil(4))
            .collect();
        let depths: Vec<usize> = (0..BANKS)
            .map(|bank| words.iter().filter(|&word| word % BANKS == bank).count())
            .collect();
        json!({"deepest": depths.iter().max(), "ideal": words.len().div_ceil(BANKS as usize), "banks": depths})
    }
}

#[derive(Deserialize)]
pub(crate) struct Roof {
    gflop_per_s: f64,
    gb_per_s: f64,
}

impl Roof {
    /// Logarithmic, in a frame of 440 by 240. `None` if a launch has no arithmetic on floats.
    pub(crate) fn picture(&self, estimates: &[&Value]) -> Option<Value> {
        let point = |estimate: &&Value| {
            let flops = estimate["counters"]["flops"].as_f64().filter(|&flops| flops > 0.0)?;
            Some([
                flops / estimate["dram_bytes"].as_f64()?.max(1.0),
                flops / estimate["estimated_us"].as_f64()? / 1e3,
            ])
        };
        let points: Vec<[f64; 2]> = estimates.iter().map(point).collect::<Option<_>>()?;
        let ridge = [self.gflop_per_s / self.gb_per_s, self.gflop_per_s];
        let decades = |axis: usize| {
            let logs = || points.iter().chain([&ridge]).map(|it| it[axis].log10());
            let (low, high) = (logs().fold(f64::MAX, f64::min), logs().fold(f64::MIN, f64::max));
            ((low - 0.7).floor() as i32, (high + 0.1).ceil() as i32)
        };
        let share = |axis: usize, value: f64| {
            let (low, high) = decades(axis);
            (value.log10() - f64::from(low)) / f64::from(high - low)
        };
        let place = |[x, y]: [f64; 2]| {
            [(440.0 * share(0, x)).round(), (240.0 - 240.0 * share(1, y)).round()]
        };
        let ticks = |axis: usize| {
            let values = (decades(axis).0..=decades(axis).1).map(|power| 10f64.powi(power));
            Vec::from_iter(values.map(|value| (value.to_string(), place([value; 2])[axis])))
        };
        let start = 10f64.powi(decades(0).0).max(10f64.powi(decades(1).0) / self.gb_per_s);
        let roof = [[start, start * self.gb_per_s], ridge, [10f64.powi(decades(0).1), ridge[1]]];
        let points = points
            .iter()
            .map(|&it| json!({"at": place(it), "flop_per_byte": it[0], "gflop_per_s": it[1]}));
        Some(
            json!({"roof": roof.map(place), "points": Vec::from_iter(points), "x": ticks(0), "y": ticks(1)}),
        )
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn picture(space: &str, stride_bytes: u64) -> Value {
        let lanes = (0..32).map(|lane| (lane, 256 + u64::from(lane) * stride_bytes)).collect();
        WarpAccess { space: space.into(), bytes: 4, lanes }.picture()
    }

    #[test]
    fn sectors_and_banks_follow_the_stride() {
        let sectors = |stride| picture("global", stride)["sectors"].as_array().unwrap().len();
        assert_eq!([0, 4, 8, 1024].map(sectors), [1, 4, 8, 32]);
        assert_eq!(
            [0, 4, 8, 128, 132].map(|stride| picture("shared", stride)["deepest"].clone()),
            [1, 1, 2, 32, 1]
        );
    }
}
