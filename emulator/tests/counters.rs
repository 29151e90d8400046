//! Counters agree with counts made by hand.

mod support;

use std::sync::LazyLock;

use support::Run;
use warpsmith_emulator::{Counters, Module, ValueKinds};

static MODULE: LazyLock<Module> = LazyLock::new(|| support::compile("kernels/counters.cu"));

#[test]
fn sectors_and_lines_follow_stride_and_alignment() {
    for (stride, offset, sectors, lines, ideal) in [
        (1, 0, 4, 1, 4),
        (1, 1, 5, 2, 4),
        (0, 3, 1, 1, 1),
        (2, 0, 8, 2, 4),
        (32, 0, 32, 32, 4),
        (-1, 31, 4, 1, 4),
    ] {
        let outcome = Run::new(&MODULE, "strided_copy", 1, 32)
            .zeros(1024)
            .zeros(32)
            .integer(stride)
            .integer(offset)
            .clean();
        let counters = outcome.counters;
        // The store adds one line and four ideal sectors.
        let found = (
            counters.global_load_sectors,
            counters.global_lines - 1,
            counters.global_sectors_ideal - 4,
        );
        assert_eq!(found, (sectors, lines, ideal), "stride {stride}, offset {offset}");
        assert_eq!((counters.global_load_requests, counters.global_store_sectors), (1, 4));
        assert_eq!(outcome.regions[0].loaded, ValueKinds { f32: true, ..ValueKinds::default() });
        assert!(!outcome.regions[0].stored.any() && outcome.regions[1].stored.f32);
    }
}

#[test]
fn wavefronts_follow_banks_width_and_broadcast() {
    for (kernel, stride, group, actual, ideal) in [
        ("shared_32", 1, 1, 1, 1),
        ("shared_32", 2, 1, 2, 1),
        ("shared_32", 32, 1, 32, 1),
        ("shared_32", 33, 1, 1, 1),
        ("shared_32", 32, 8, 4, 1),
        ("shared_64", 1, 1, 2, 2),
        ("shared_64", 2, 1, 4, 2),
        ("shared_64", 1, 2, 1, 1),
        ("shared_128", 1, 1, 4, 4),
        ("shared_128", 8, 1, 32, 4),
        ("shared_128", 1, 32, 2, 2),
    ] {
        let outcome =
            Run::new(&MODULE, kernel, 1, 32).zeros(128).integer(stride).integer(group).clean();
        let (_, read) = outcome.lines.iter().find(|(location, _)| location.line == 11).unwrap();
        let found = (read.shared_requests, read.shared_wavefronts, read.shared_wavefronts_ideal);
        assert_eq!(found, (1, actual, ideal), "{kernel}, stride {stride}, groups of {group}");
    }
}

#[test]
fn only_dependent_loads_wait_in_turn() {
    for (kernel, waits) in [
        ("independent_loads", 1),
        ("chained_loads", 3),
        ("loads_around_a_store", 2),
        ("restricted_loads", 1),
    ] {
        let outcome = Run::new(&MODULE, kernel, 1, 32).zeros(96).zeros(64).clean();
        assert_eq!(outcome.counters.global_load_waits, waits, "{kernel}");
    }
}

#[test]
fn a_tiled_product_merges_its_row_loads() {
    let module = support::compile("kernels/matmul.cu");
    let outcome = |kernel| {
        let mut run =
            Run::new(&module, kernel, 1, 1).zeros(4096).zeros(4096).zeros(4096).integer(64);
        (run.launch.grid, run.launch.block) = ([2, 2, 1], [32, 32, 1]);
        run.clean()
    };
    let (naive, tiled) = (outcome("naive"), outcome("tiled"));
    let steps = 4 * 32 * 2;
    assert_eq!(tiled.counters.shared_wavefronts, steps * (2 + 32 + 32));
    assert_eq!(tiled.counters.shared_wavefronts_merged, steps * (2 + 32 + 8 * 2));
    assert_eq!(tiled.counters.barriers, steps * 2);
    for outcome in [naive, tiled] {
        assert_eq!(outcome.counters.flops, 2 * 64 * 64 * 64);
        assert_eq!(outcome.counters.block_load_sectors, 4 * 2 * 32 * 64 / 8);
        assert_eq!(outcome.counters.warp_instructions, outcome.warp_instructions);
        let mut total = Counters::default();
        outcome.lines.iter().for_each(|(_, line)| total += *line);
        assert_eq!(total, outcome.counters);
        total += outcome.counters;
        assert_eq!(total, outcome.counters.scaled(2.0));
    }
}
