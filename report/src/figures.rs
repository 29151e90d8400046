//! The geometry of the report's pictures.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Value, json};
use warpsmith_bench::Estimate;
use warpsmith_session::{Roof, WarpAccess};

const SECTOR_BYTES: u64 = 32;
const BANKS: u64 = 32;

pub(crate) fn access_picture(access: &WarpAccess) -> Value {
    if access.space == "shared" { banks(access) } else { sectors(access) }
}

/// The sectors in order of address, each with the bytes that are wanted of it.
fn sectors(access: &WarpAccess) -> Value {
    let mut sectors: BTreeMap<u64, BTreeMap<u64, Vec<u32>>> = BTreeMap::new();
    for &(lane, address) in &access.lanes {
        sectors
            .entry(address / SECTOR_BYTES)
            .or_default()
            .entry(address % SECTOR_BYTES)
            .or_default()
            .push(lane);
    }
    let used: u64 = sectors.values().map(|offsets| offsets.len() as u64 * access.bytes).sum();
    let drawn = sectors.iter().map(|(number, offsets)| {
            json!({"ends_run": !sectors.contains_key(&(number + 1)), "used": Vec::from_iter(offsets)})
        });
    json!({"sectors": Vec::from_iter(drawn), "used_bytes": used})
}

/// For each bank, how many different words the lanes want of it.
fn banks(access: &WarpAccess) -> Value {
    let words: BTreeSet<u64> = access
        .lanes
        .iter()
        .flat_map(|&(_, address)| address / 4..(address + access.bytes).div_ceil(4))
        .collect();
    let depths: Vec<usize> =
        (0..BANKS).map(|bank| words.iter().filter(|&word| word % BANKS == bank).count()).collect();
    json!({"deepest": depths.iter().max(), "banks": depths})
}

/// Logarithmic, in a frame of 440 by 240. `None` if a launch has no arithmetic on floats.
pub(crate) fn roofline_picture(roof: Roof, estimates: &[&Estimate]) -> Option<Value> {
    let point = |estimate: &&Estimate| {
        let flops = estimate.counters.flops as f64;
        let flop_per_byte = flops / estimate.dram_bytes.max(1) as f64;
        (flops > 0.0).then(|| [flop_per_byte, flops / estimate.estimated_us / 1e3])
    };
    let points: Vec<[f64; 2]> = estimates.iter().map(point).collect::<Option<_>>()?;
    let ridge = [roof.gflop_per_s / roof.gb_per_s, roof.gflop_per_s];
    let decades = |axis: usize| {
        let logs = || points.iter().chain([&ridge]).map(|it| it[axis].log10());
        let (low, high) = (logs().fold(f64::MAX, f64::min), logs().fold(f64::MIN, f64::max));
        ((low - 0.7).floor() as i32, (high + 0.1).ceil() as i32)
    };
    let share = |axis: usize, value: f64| {
        let (low, high) = decades(axis);
        (value.log10() - f64::from(low)) / f64::from(high - low)
    };
    let place =
        |[x, y]: [f64; 2]| [(440.0 * share(0, x)).round(), (240.0 - 240.0 * share(1, y)).round()];
    let ticks = |axis: usize| {
        let values = (decades(axis).0..=decades(axis).1).map(|power| 10f64.powi(power));
        Vec::from_iter(values.map(|value| (value.to_string(), place([value; 2])[axis])))
    };
    let start = 10f64.powi(decades(0).0).max(10f64.powi(decades(1).0) / roof.gb_per_s);
    let roof = [[start, start * roof.gb_per_s], ridge, [10f64.powi(decades(0).1), ridge[1]]];
    let points = points
        .iter()
        .map(|&it| json!({"at": place(it), "flop_per_byte": it[0], "gflop_per_s": it[1]}));
    Some(
        json!({"roof": roof.map(place), "points": Vec::from_iter(points), "x": ticks(0), "y": ticks(1)}),
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    fn picture(space: &str, stride_bytes: u64) -> Value {
        let lanes = (0..32).map(|lane| (lane, 256 + u64::from(lane) * stride_bytes)).collect();
        access_picture(&WarpAccess {
            space: space.into(),
            bytes: 4,
            lanes,
            ..WarpAccess::default()
        })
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
