//! Counters agree with counts made by hand.

mod support;

use std::sync::LazyLock;

use support::Run;
use warpsmith_emulator::{Counters, FaultKind, Module, ValueKinds};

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

const WIDE_ACCESSES: &str = ".version 8.8
.target sm_100
.address_size 64
.visible .entry wide(.param .u64 from, .param .u64 to, .param .u32 offset) {
    .reg .b32 %r<10>;
    .reg .b64 %rd<4>;
    ld.param.u64 %rd1, [from];
    ld.param.u64 %rd2, [to];
    ld.param.u32 %r8, [offset];
    mov.u32 %r9, %tid.x;
    mad.lo.u32 %r9, %r9, 32, %r8;
    cvt.u64.u32 %rd3, %r9;
    add.u64 %rd1, %rd1, %rd3;
    add.u64 %rd2, %rd2, %rd3;
    ld.global.v8.f32 {%r0, %r1, %r2, %r3, %r4, %r5, %r6, %r7}, [%rd1];
    st.global.v8.f32 [%rd2], {%r7, %r6, %r5, %r4, %r3, %r2, %r1, %r0};
    red.global.add.v4.f32 [%rd1], {%r0, %r1, %r2, %r3};
    ret;
}";

#[test]
fn an_access_of_32_bytes_is_one_request_and_so_is_a_vector_atomic() {
    let module = Module::parse(WIDE_ACCESSES).unwrap();

    let run = |offset| {
        Run::new(&module, "wide", 1, 32)
            .floats((0..264).map(|it| it as f32))
            .zeros(264)
            .integer(offset)
    };
    let mut aligned = run(0);
    let c = aligned.clean().counters;
    assert_eq!([c.global_load_requests, c.global_store_requests, c.global_atomic_requests], [1; 3]);
    assert_eq!(
        [c.global_load_sectors, c.global_store_sectors, c.global_sectors_ideal],
        [32, 32, 64]
    );
    assert_eq!(aligned.floats_in(1)[8..16], [15.0, 14.0, 13.0, 12.0, 11.0, 10.0, 9.0, 8.0]);
    assert_eq!(run(16).go().faults[0].kind, FaultKind::Misaligned);
}
