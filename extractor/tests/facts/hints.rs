use warpsmith_extractor::LaunchValues;
use warpsmith_extractor::facts::{Hint, HintKind, KernelFacts};

use crate::accesses::{SOURCE, matmul_launch};
use crate::{launch, pointer};

fn find(facts: &KernelFacts, kind: HintKind) -> Option<&Hint> {
    facts.hints.iter().find(|hint| hint.kind == kind)
}

#[test]
fn matmul_gets_the_classic_hints_largest_first() {
    let launched = SOURCE.launched("matmul", &matmul_launch());
    for facts in [&launched, &SOURCE.symbolic("matmul")] {
        for kind in [HintKind::Interchange, HintKind::Tile, HintKind::Accumulate] {
            assert_eq!(find(facts, kind).map(|hint| hint.legal), Some(Some(true)), "{kind:?}");
        }
    }
    assert!(launched.hints.is_sorted_by_key(|hint| std::cmp::Reverse(hint.saves_bytes)));
    // A goes from 32 sectors to 1, both accesses to C from 32 to 4, and B from 1 to 4.
    let requests = (1 << 24) / 32;
    let saved = find(&launched, HintKind::Interchange).unwrap().saves_bytes.unwrap();
    assert_eq!(saved, requests * (31 + 2 * 28 - 3) * 32);
}

#[test]
fn each_hint_comes_with_its_legality() {
    use HintKind::*;
    let (tiles, line, alone) = (([4, 4], [32, 32]), ([4, 1], [32, 1]), ([1, 1], [1, 1]));
    for (kernel, (grid, block), kind, expected, words) in [
        ("transpose_naive", tiles, Tile, Some(true), "turn a tile around"),
        ("transpose_tiled", tiles, Pad, Some(true), "32-way bank conflict"),
        ("row_sums", line, Interchange, Some(true), "over the lanes of a warp"),
        ("row_sums", line, Vectorize, Some(true), "load 4 elements"),
        ("row_sums", line, Unroll, Some(true), "few loads in flight"),
        ("smooth", line, Tile, Some(true), "5 elements of b"),
        ("copy", line, Vectorize, Some(true), "16-byte"),
        ("copy", line, Restrict, Some(true), "__restrict__"),
        ("shifted", line, Vectorize, None, "16-byte"),
        ("column_order", alone, Interchange, Some(true), "swap the two loops"),
        ("skewed_columns", alone, Interchange, Some(false), "swap the two loops"),
        ("two_passes", alone, Fuse, Some(true), "passes over a again"),
        ("two_passes_ahead", alone, Fuse, Some(false), "passes over a again"),
        ("normalize", alone, Fuse, Some(false), "passes over b again"),
    ] {
        let facts = SOURCE.launched(kernel, &launch(grid, block, 2, &[128]));
        let hint = find(&facts, kind).unwrap_or_else(|| panic!("{kernel}: {:#?}", facts.hints));
        assert!(
            hint.legal == expected && hint.why.contains(words) && !hint.legality.is_empty(),
            "{kernel}: {hint:#?}"
        );
    }
}

#[test]
fn a_good_kernel_is_left_alone() {
    let facts = SOURCE.launched("transpose_padded", &launch([4, 4], [32, 32], 2, &[128]));
    for kind in [HintKind::Pad, HintKind::Tile, HintKind::Interchange] {
        assert_eq!(find(&facts, kind), None);
    }
}

#[test]
fn a_producer_fuses_with_a_consumer_that_stays_in_its_thread() {
    let with = |written, read| LaunchValues {
        args: [vec![pointer(written, 0), pointer(read, 0)], launch([1, 1], [1, 1], 0, &[128]).args]
            .concat(),
        ..launch([4, 1], [32, 1], 0, &[])
    };
    let fuse = |first, second, read| {
        let hint = SOURCE.program.fusion_hint(
            (&SOURCE.symbol(first), &with(1, 0)),
            (&SOURCE.symbol(second), &with(2, read)),
        );
        hint.map(|hint| (hint.legal, hint.saves_bytes))
    };
    assert_eq!(fuse("copy", "copy", 1), Some((Some(true), Some(512))));
    assert_eq!(fuse("strided_copy", "strided_copy", 1).unwrap().0, Some(true));
    assert_eq!(fuse("copy", "shifted", 1).unwrap().0, Some(false));
    assert_eq!(fuse("copy", "row_sums", 1).unwrap().0, None);
    assert_eq!(fuse("copy", "copy", 0), None);
}
