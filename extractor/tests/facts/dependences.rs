use warpsmith_extractor::facts::{Carries, DependenceKind, KernelFacts, Order, ThreadSafety};

use crate::accesses::{SOURCE, matmul_launch};
use crate::{launch, pointer};

/// With the given launch of `(a, b, n)`, and with none.
fn both_ways(kernel: &str, blocks: u32, threads: u32) -> [KernelFacts; 2] {
    [
        SOURCE.launched(kernel, &launch([blocks, 1], [threads, 1], 2, &[128])),
        SOURCE.symbolic(kernel),
    ]
}

#[test]
fn a_wavefront_has_its_distance() {
    for facts in both_ways("wavefront", 1, 1) {
        let [found] = &facts.dependences[..] else { panic!("{:#?}", facts.dependences) };
        assert_eq!(
            (found.kind, found.certain, &found.distance[..]),
            (DependenceKind::Raw, true, &[Some(1), Some(-1)][..])
        );
        assert_eq!([0, 1].map(|it| facts.loops[it].carries), [Carries::Dependence, Carries::None]);
    }
}

#[test]
fn matmul_only_accumulates() {
    for facts in [SOURCE.launched("matmul", &matmul_launch()), SOURCE.symbolic("matmul")] {
        assert_eq!(
            (facts.thread_safety, facts.loops[0].carries),
            (ThreadSafety::Safe, Carries::Reduction)
        );
        assert!(
            facts
                .dependences
                .iter()
                .all(|it| !it.between_threads && it.reduction == (it.distance != [Some(0)]))
        );
        assert_eq!(facts.assumptions[0], "A, B and C do not overlap");
    }
}

#[test]
fn common_kernels_are_safe_at_any_size() {
    for kernel in ["copy", "strided_copy", "flattened", "tree_sum", "total"] {
        for facts in both_ways(kernel, 4, 64) {
            assert_eq!(
                facts.thread_safety,
                ThreadSafety::Safe,
                "{kernel}: {:#?}",
                facts.dependences
            );
        }
    }
}

#[test]
fn atomics_conflict_safely() {
    let facts = SOURCE.symbolic("total");
    assert!(!facts.dependences.is_empty());
    assert!(
        facts
            .dependences
            .iter()
            .all(|it| it.between_threads && it.ordered_by == Order::Atomic && it.reduction)
    );
}

#[test]
fn a_missing_barrier_is_a_race() {
    let [safe, _] = both_ways("staged", 4, 32);
    assert_eq!(safe.thread_safety, ThreadSafety::Safe);
    assert!(
        safe.dependences
            .iter()
            .any(|it| (it.kind, it.ordered_by) == (DependenceKind::War, Order::Barrier))
    );
    let [eager, _] = both_ways("staged_too_eagerly", 4, 32);
    assert_eq!(eager.thread_safety, ThreadSafety::Race);
}

#[test]
fn the_code_after_a_loop_does_not_race_with_its_next_iteration() {
    assert_eq!(both_ways("rotating", 1, 32)[0].thread_safety, ThreadSafety::Safe);
}

#[test]
fn a_conflict_at_some_sizes_only_is_not_certain() {
    let [launched, symbolic] = both_ways("two_halves", 4, 32);
    assert_eq!(
        (launched.thread_safety, symbolic.thread_safety),
        (ThreadSafety::Safe, ThreadSafety::Unknown)
    );
}

#[test]
fn values_handed_through_a_barrier_are_carried() {
    let [facts, _] = both_ways("tree_sum", 4, 64);
    assert_eq!(facts.loops[0].carries, Carries::Dependence);
    assert!(facts.dependences.iter().all(|dependence| dependence.certain));
}

#[test]
fn threads_along_an_unread_axis_race() {
    let facts = SOURCE.launched("copy", &launch([4, 1], [32, 8], 2, &[128]));
    assert_eq!(facts.thread_safety, ThreadSafety::Race);
}

#[test]
fn overlap_is_checked_against_the_launch() {
    let mut values = launch([4, 1], [32, 1], 2, &[128]);
    for (offset_bytes, safety) in
        [(0, ThreadSafety::Safe), (4, ThreadSafety::Race), (512, ThreadSafety::Safe)]
    {
        values.args[1] = pointer(0, offset_bytes);
        let facts = SOURCE.launched("copy", &values);
        assert_eq!(facts.thread_safety, safety, "{offset_bytes}");
        assert_eq!(
            facts.assumptions,
            ["a and b point into one allocation, as far apart as in this launch"]
        );
    }
}

#[test]
fn a_row_that_may_be_overrun_is_not_called_safe() {
    let facts = SOURCE.symbolic("transpose_naive");
    assert_eq!(facts.thread_safety, ThreadSafety::Unknown);
    assert_eq!(
        facts.dependences[0].cause.as_deref(),
        Some("a subscript is not known to stay inside its row")
    );
}

#[test]
fn what_cannot_be_followed_is_uncertain() {
    for kernel in ["rows", "swapping", "calls_out", "jumps_in"] {
        let facts = SOURCE.launched(kernel, &launch([4, 1], [32, 1], 2, &[128]));
        assert_eq!(facts.thread_safety, ThreadSafety::Unknown, "{kernel}");
        assert!(facts.dependences.iter().any(|it| !it.between_threads), "{kernel}");
        assert!(facts.dependences.iter().all(|it| !it.certain && it.cause.is_some()), "{kernel}");
    }
}

#[test]
fn a_helper_that_is_too_large_to_inline_may_do_anything() {
    let layer =
        |n| format!("inline __device__ void f{n}(int* x) {{ f{0}(x), f{0}(x + 1); }}\n", n - 1);
    let source = crate::Source::new(&format!(
        "__device__ void f0(int* x) {{ *x += 1; }}\n{}
        __global__ void deep(int* x) {{ f40(x + threadIdx.x); }}
        __global__ void shallow(int* x) {{ f1(x + 2 * threadIdx.x); }}",
        String::from_iter((1..=40).map(layer))
    ));
    let safety = |kernel| source.launched(kernel, &launch([1, 1], [32, 1], 1, &[])).thread_safety;
    assert_eq!((safety("deep"), safety("shallow")), (ThreadSafety::Unknown, ThreadSafety::Safe));
}
