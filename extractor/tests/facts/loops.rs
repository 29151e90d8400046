use std::sync::LazyLock;

use warpsmith_extractor::facts::{Carries, HintKind, Loop, LoopShape};

use crate::{Source, access, launch};

static SOURCE: LazyLock<Source> = LazyLock::new(|| Source::new(include_str!("kernels/loops.cu")));

/// The loops of a kernel that takes `(float* a, float* b, int n)`, at `n = 100`.
fn loops(kernel: &str) -> Vec<Loop> {
    SOURCE.launched(kernel, &launch([2, 1], [32, 1], 2, &[100])).loops
}

fn header(about: &Loop) -> String {
    let parts = [&about.var, &about.lower, &about.upper, &about.step];
    parts.map(|part| part.as_deref().unwrap_or("?")).join(" | ")
}

#[test]
fn bounds_are_in_the_users_words() {
    use LoopShape::*;
    for (kernel, words, trips, shape, affine) in [
        ("counted", "k | 0 | n | 1", Some(100), Counted, true),
        ("inclusive", "k | 1 | n + 1 | 3", Some(34), Counted, true),
        ("downward", "k | n - 1 | -1 | -1", Some(100), Counted, true),
        ("downward_unsigned", "k | n | 0 | -1", Some(100), Counted, true),
        ("until_equal", "k | 0 | n | 2", Some(50), Counted, true),
        ("while_loop", "k | 0 | n - 3 | 4", Some(25), Counted, true),
        ("do_loop", "k | 0 | n | 1", Some(100), Counted, true),
        (
            "grid_stride",
            "i | blockIdx.x*blockDim.x + threadIdx.x | n | stride",
            None,
            GridStride,
            true,
        ),
        ("block_stride", "i | threadIdx.x | 128 | blockDim.x", Some(4), BlockStride, true),
        ("halving", "s | blockDim.x/2 | 0 | /2", Some(5), Geometric, false),
        ("doubling", "s | 1 | n | *2", Some(7), Geometric, false),
        ("pointer_walk", "p | a | a + n | 1", Some(100), Counted, true),
    ] {
        let about = &loops(kernel)[0];
        assert_eq!(
            (header(about).as_str(), about.trip_count, about.shape, about.affine),
            (words, trips, shape, affine),
            "{kernel}"
        );
        assert_eq!(header(&SOURCE.symbolic(kernel).loops[0]), words, "{kernel}");
        assert!(!about.early_exit, "{kernel}");
    }
}

#[test]
fn a_triangular_nest_has_a_bound_but_no_count() {
    let [outer, inner] = &loops("triangular")[..] else { panic!() };
    assert_eq!((outer.depth, inner.depth, inner.parent), (1, 2, Some(0)));
    assert_eq!((header(inner).as_str(), inner.shape), ("j | 0 | i | 1", LoopShape::Triangular));
    assert_eq!((inner.trip_count, inner.trip_count_max, inner.affine), (None, Some(99), true));
}

#[test]
fn an_exit_on_data_leaves_only_a_bound() {
    for kernel in ["search", "two_tests"] {
        let about = &loops(kernel)[0];
        assert_eq!((header(about).as_str(), about.early_exit), ("k | 0 | n | 1", true), "{kernel}");
        assert_eq!(
            (about.trip_count, about.trip_count_max, about.affine),
            (None, Some(100), false)
        );
        assert_eq!(about.carries, Carries::Unknown);
    }
}

#[test]
fn the_iteration_that_breaks_is_a_trip() {
    for kernel in ["breaks_at_ten", "in_a_macro"] {
        assert_eq!(loops(kernel)[0].trip_count, Some(11), "{kernel}");
    }
}

#[test]
fn a_range_based_loop_shows_nothing_of_the_compilers() {
    let facts = SOURCE.symbolic("ranged");
    let about = &facts.loops[0];
    assert_eq!((header(about).as_str(), about.trip_count), ("? | w | w + 4 | 1", Some(4)));
    assert!(facts.accesses.iter().all(|access| ["a", "w"].contains(&access.array.as_str())));
}

#[test]
fn counters_that_meet_are_counted() {
    let about = &loops("meeting")[0];
    assert_eq!((about.shape, about.trip_count), (LoopShape::Counted, Some(50)));
}

#[test]
fn rows_that_may_overlap_are_no_reduction() {
    assert_eq!(SOURCE.symbolic("pitched").loops[0].carries, Carries::Unknown);
}

#[test]
fn a_loop_without_loads_waits_for_none() {
    let unrolls =
        |kernel| SOURCE.symbolic(kernel).hints.iter().any(|it| it.kind == HintKind::Unroll);
    assert_eq!([unrolls("counted"), unrolls("downward")], [true, false]);
}

#[test]
fn a_remainder_loop_starts_where_the_last_one_ended() {
    let facts = SOURCE.launched("remainder", &launch([1, 1], [1, 1], 2, &[103]));
    assert_eq!([0, 1].map(|it| facts.loops[it].trip_count), [Some(25), Some(3)]);
    assert!(facts.accesses.iter().all(|access| access.static_address));
}

#[test]
fn loops_say_what_they_carry() {
    for (kernel, carries, carried) in [
        ("counted", Carries::None, ""),
        ("sum_in_register", Carries::Reduction, "sum"),
        ("sum_in_memory", Carries::Reduction, "b"),
        ("maximum", Carries::Reduction, "best"),
        ("prefix_sum", Carries::Dependence, "sum"),
        ("horner", Carries::Dependence, "sum"),
        ("position_of_maximum", Carries::Dependence, "at"),
        ("recurrence", Carries::Dependence, "a"),
        ("scatter", Carries::Unknown, "a"),
    ] {
        let about = loops(kernel).remove(0);
        assert_eq!(
            (about.carries, about.carried.join(" ").as_str()),
            (carries, carried),
            "{kernel}"
        );
        assert_eq!(about.parallel, carries == Carries::None, "{kernel}");
    }
}

#[test]
fn names_survive_macros_templates_and_calls() {
    let facts = SOURCE.symbolic("layered");
    let [about] = &facts.loops[..] else { panic!("{:?}", facts.loops) };
    assert_eq!(
        (facts.name.as_str(), header(about).as_str(), about.trip_count),
        ("layered", "c | 0 | 8 | 1", Some(8))
    );
    assert_eq!(
        (about.line, about.call_line),
        (SOURCE.line_of("int c = 0"), Some(SOURCE.line_of("row_sum<WIDTH>(")))
    );
    assert_eq!(access(&facts, "a[row*n + c]").line, about.line);
}

#[test]
fn thread_and_block_indices_are_the_outer_nest() {
    let facts = SOURCE.launched("layered", &launch([4, 1], [32, 2], 2, &[8]));
    let axes: Vec<_> = facts
        .axes
        .iter()
        .map(|it| (it.name.as_str(), it.extent, it.var.as_deref(), it.used))
        .collect();
    let expected = [
        ("blockIdx.x", Some(4), Some("row"), true),
        ("threadIdx.y", Some(2), None, false),
        ("threadIdx.x", Some(32), Some("row"), true),
    ];
    assert_eq!(axes, expected);
}
