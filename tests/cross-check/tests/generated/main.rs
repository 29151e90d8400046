//! Static and dynamic facts agree on seeded loop nests.
//!
//! `WARPSMITH_SEEDS=1000..1400` tries other nests.

mod nests;

use std::process::Command;
use std::{env, fs};

use serde_json::Value;

#[test]
fn no_dependence_is_missing_and_sectors_and_trips_agree() {
    let seeds = env::var("WARPSMITH_SEEDS").unwrap_or_else(|_| "0..60".to_owned());
    let (first, end) = seeds.split_once("..").unwrap();
    let seeds = first.parse().unwrap()..end.parse().unwrap();
    // It stays after the test, since the report speaks of its lines.
    let file = format!("{}/nests-{first}-{end}.cu", env!("CARGO_TARGET_TMPDIR"));
    fs::write(&file, nests::program(seeds.clone())).unwrap();

    let output = Command::new(env!("CARGO_BIN_EXE_warpsmith-cross-check")).arg(file).output();
    let output = output.unwrap();
    let report: Value = serde_json::from_slice(&output.stdout)
        .unwrap_or_else(|_| panic!("{}", String::from_utf8_lossy(&output.stderr)));
    println!("{report:#}");

    let count = |name: &str| report["counts"][name].as_u64().unwrap();
    let nests = seeds.end - seeds.start;
    assert_eq!(count("kernels_recorded"), nests);
    assert!(count("dependences_seen") > 10 * nests && count("accesses_compared") > 3 * nests);
    assert_eq!((count("dependences_missing"), count("instructions_unlisted")), (0, 0));
    assert!(100 * count("accesses_agreeing") >= 95 * count("accesses_compared"));
    assert!(count("trip_counts_compared") > nests / 2);
    assert_eq!(count("trip_counts_agreeing"), count("trip_counts_compared"));
}
