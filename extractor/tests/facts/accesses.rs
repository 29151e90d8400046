use std::sync::LazyLock;

use warpsmith_extractor::facts::{AccessKind, Space, ThreadSafety};
use warpsmith_extractor::{ArgValue, LaunchValues};

use crate::{Source, access, launch, pointer};

pub(crate) static SOURCE: LazyLock<Source> =
    LazyLock::new(|| Source::new(include_str!("kernels/memory.cu")));

pub(crate) fn matmul_launch() -> LaunchValues {
    launch([8, 8], [32, 32], 3, &[256])
}

#[test]
fn matmul_has_one_entry_for_each_access() {
    let facts = SOURCE.launched("matmul", &matmul_launch());
    let listed: Vec<_> = facts
        .accesses
        .iter()
        .map(|it| (it.text(), it.kind, it.lane_stride, it.sectors_per_request))
        .collect();
    let expected = [
        ("A[row*n + k]", AccessKind::Load, 256, 32),
        ("B[k*n + col]", AccessKind::Load, 0, 1),
        ("C[row*n + col]", AccessKind::Load, 256, 32),
        ("C[row*n + col]", AccessKind::Store, 256, 32),
    ];
    assert_eq!(
        listed,
        expected.map(|(text, kind, stride, sectors)| (
            text.to_owned(),
            kind,
            Some(stride),
            Some(sectors)
        ))
    );

    let a = &facts.accesses[0];
    assert_eq!((a.line, &a.loops[..], a.affine), (SOURCE.line_of("+= A["), &[0][..], true));
    assert_eq!(
        (a.thread_strides, &a.loop_strides[..]),
        ([Some(256), Some(0), Some(0)], &[Some(1)][..])
    );
    assert_eq!(
        (a.subscripts.join(", ").as_str(), a.row_lengths.join(", ").as_str()),
        ("row, k", "n")
    );
    assert_eq!(
        (a.sectors_per_request_ideal, a.reuse_in_block, a.executions),
        (Some(4), Some(32), Some(1 << 24))
    );
    assert_eq!(facts.accesses[3].reuse_in_thread, Some(256));
}

#[test]
fn matmul_totals_are_the_textbook_ones() {
    let summary = SOURCE.launched("matmul", &matmul_launch()).summary;
    assert_eq!((summary.flops, summary.global_bytes), (Some(2 << 24), Some(16 << 24)));
    assert_eq!(
        (summary.footprint_bytes, summary.arithmetic_intensity),
        (Some(4 * 4 * 256 * 256), Some(0.125))
    );
}

#[test]
fn without_a_launch_strides_are_formulas() {
    let facts = SOURCE.symbolic("matmul");
    let a = &facts.accesses[0];
    assert_eq!(
        (a.lane_stride, a.sectors_per_request, a.lane_stride_formula.as_deref()),
        (None, None, Some("n"))
    );
    assert_eq!((a.thread_strides[0], &a.loop_strides[..], a.affine), (None, &[Some(1)][..], true));
    assert_eq!(access(&SOURCE.symbolic("copy"), "b[i]").sectors_per_request, Some(4));
}

#[test]
fn sectors_follow_the_blocks_shape_and_the_pointers_offset() {
    let narrow = SOURCE.launched("matmul", &launch([32, 32], [8, 8], 3, &[256]));
    assert_eq!(access(&narrow, "A[row*n + k]").sectors_per_request, Some(8));

    let mut values = launch([8, 1], [128, 1], 2, &[1000]);
    assert_eq!(
        access(&SOURCE.launched("shifted", &values), "b[i + 1]").sectors_per_request,
        Some(5)
    );
    values.args[1] = pointer(1, 28);
    assert_eq!(
        access(&SOURCE.launched("shifted", &values), "b[i + 1]").sectors_per_request,
        Some(4)
    );
}

#[test]
fn sectors_are_those_of_the_whole_launchs_most_common_request() {
    let source = Source::new(
        "__global__ void typical(float* a, float* b, float* c, float* d, int n) {
            int x = threadIdx.x;
            a[blockIdx.x + x] = 0;
            for (int i = 0; i < n; i++) if (i >= 8 || x == 0) b[8*x] = 0;
            int k = 0;
            do c[8*x] = 0; while (++k < (x < 2 ? 20 : 1));
            if (blockIdx.x == gridDim.x - 1 && x < 3) d[8*x] = 0;
        }",
    );
    let facts = source.launched("typical", &launch([4096, 1], [32, 1], 4, &[100]));
    let sectors: Vec<_> = facts.accesses.iter().map(|it| it.sectors_per_request).collect();
    assert_eq!(sectors, [5, 32, 2, 3].map(Some));
}

#[test]
fn padding_removes_a_bank_conflict() {
    for (kernel, length, ways) in
        [("transpose_tiled", 32, [1, 32]), ("transpose_padded", 33, [1, 1])]
    {
        let facts = SOURCE.launched(kernel, &launch([8, 8], [32, 32], 2, &[256]));
        let shared: Vec<_> =
            facts.accesses.iter().filter(|access| access.space == Space::Shared).collect();
        assert_eq!(shared.iter().map(|access| access.bank_ways.unwrap()).collect::<Vec<_>>(), ways);
        assert_eq!(shared[1].subscripts, ["threadIdx.x", "threadIdx.y"]);
        assert_eq!(shared[1].row_lengths, [length.to_string()]);
        assert_eq!(facts.summary.static_shared_bytes, 32 * length * 4);
    }
}

#[test]
fn dimensions_are_recovered_however_the_index_is_written() {
    let facts = SOURCE.symbolic("volume");
    for (text, subscripts, lengths) in [
        ("a[c]", "k, j, i", "ny, nx"),
        ("a[c - 1]", "k, j, i - 1", "ny, nx"),
        ("a[c + nx]", "k, j + 1, i", "ny, nx"),
        ("a[c - slice]", "k - 1, j, i", "ny, nx"),
        ("a[k*nx*ny + j*nx + i]", "k, j, i", "ny, nx"),
        ("a[i*2 + j*64]", "j, i*2", "64"),
        ("a[(j + 1)*(nx + 2) + i]", "j + 1, i", "nx + 2"),
        ("a[i + j]", "i + j", ""),
    ] {
        let found = access(&facts, text);
        assert_eq!(
            [found.subscripts.join(", "), found.row_lengths.join(", ")],
            [subscripts, lengths]
        );
    }
}

#[test]
fn a_plain_name_is_not_demangled() {
    assert_eq!(SOURCE.symbolic("one_letter").accesses[0].array, "s");
}

#[test]
fn a_cooperative_groups_rank_is_static_and_makes_no_certain_race() {
    let source = Source::new(
        "#include <cooperative_groups.h>
        __global__ void ranked(float* a, float* b) {
            a[cooperative_groups::this_grid().thread_rank()] = 0;
            b[blockIdx.x*blockDim.x + threadIdx.x] = 0;
        }",
    );
    let facts = source.launched("ranked", &launch([4, 1], [64, 1], 2, &[]));
    assert_eq!((facts.accesses[0].lane_stride, facts.thread_safety), (Some(1), ThreadSafety::Safe));
    assert_ne!(source.symbolic("ranked").thread_safety, ThreadSafety::Race);
}

#[test]
fn a_vector_is_one_access() {
    let facts = SOURCE.launched("wide", &launch([8, 1], [128, 1], 2, &[0]));
    let listed: Vec<_> = facts
        .accesses
        .iter()
        .map(|it| (it.text(), it.element_bytes, it.alignment_bytes, it.sectors_per_request))
        .collect();
    assert_eq!(listed, ["b[i]", "a[i]"].map(|text| (text.to_owned(), 16, 16, Some(16))));
}

#[test]
fn a_vector_in_a_shared_array_of_scalars_goes_by_quarter_warps() {
    let facts = SOURCE.launched("wide_tile", &launch([8, 1], [32, 1], 2, &[0]));
    assert_eq!(access(&facts, "tile[threadIdx.x]").bank_ways, Some(1));
}

#[test]
fn toolkit_functions_count_at_the_users_line() {
    let listed: Vec<_> =
        SOURCE.symbolic("total").accesses.iter().map(|it| (it.kind, it.line)).collect();
    assert_eq!(
        listed,
        [AccessKind::Load, AccessKind::Atomic].map(|kind| (kind, SOURCE.line_of("atomicAdd")))
    );
}

#[test]
fn spaces_and_struct_fields_are_named() {
    let image = [640u64 | 480 << 32, 0x7000_0000].map(u64::to_le_bytes).concat();
    let values = LaunchValues {
        args: vec![ArgValue::Bytes(image), pointer(0, 0)],
        ..launch([5, 480], [128, 1], 0, &[])
    };
    let facts = SOURCE.launched("spaces", &values);
    assert_eq!(access(&facts, "weights[k]").space, Space::Constant);
    assert_eq!((access(&facts, "window[k]").space, facts.summary.local_bytes), (Space::Local, 16));
    assert_eq!(access(&facts, "particles[i*3 + 1]").sectors_per_request, Some(12));
    assert_eq!(
        access(&facts, "image.pixels[blockIdx.y*image.size.width + i]").block_strides[1],
        Some(640)
    );
}

#[test]
fn a_quotient_and_its_remainder_rejoin() {
    let facts = SOURCE.launched("flattened", &launch([8, 1], [128, 1], 2, &[100]));
    assert_eq!(access(&facts, "a[r*n + c]").thread_strides[0], Some(1));
}

#[test]
fn a_pointer_that_advances_is_followed() {
    let facts = SOURCE.launched("advancing", &launch([4, 1], [32, 1], 2, &[256]));
    let load = access(&facts, "b[blockIdx.x*n + k + threadIdx.x]");
    assert_eq!((&load.loop_strides[..], load.block_strides[0]), (&[Some(32)][..], Some(256)));
}

#[test]
fn an_address_that_is_not_static_says_why() {
    for (kernel, array, why) in [
        ("gather", "table", "depends on data loaded from index"),
        ("rows", "matrix[blockIdx.x]", "starts from a pointer that is only known at run time"),
        ("swapping", "a or b", "lies in one of several arrays"),
        ("calls_out", "unknown", "is chosen inside a call that cannot be followed"),
    ] {
        let facts = SOURCE.symbolic(kernel);
        let found = facts.accesses.iter().find(|access| !access.static_address).unwrap();
        assert_eq!((found.array.as_str(), found.dynamic_because.as_deref()), (array, Some(why)));
        assert!(!found.affine && (facts.summary.static_addresses as usize) < facts.accesses.len());
    }
    let facts = SOURCE.launched("gather", &launch([8, 1], [128, 1], 3, &[]));
    let load = access(&facts, "table[index[i]]");
    assert_eq!(
        (load.lane_stride, load.thread_strides[0], load.sectors_per_request),
        (None, None, None)
    );
}

#[test]
fn a_threads_addresses_are_listed_in_order() {
    let list = |kernel, values: &LaunchValues, thread, most| {
        SOURCE.program.thread_addresses(
            &SOURCE.symbol(kernel),
            values,
            [1, 0, 0],
            [thread, 0, 0],
            most,
        )
    };
    let values = launch([2, 1], [32, 1], 2, &[128]);
    let listed = list("strided_copy", &values, 3, 100).unwrap();
    let offsets: Vec<_> = listed
        .touches
        .iter()
        .map(|it| (it.access, it.iterations[0], it.offset_bytes.unwrap() / 4))
        .collect();
    assert_eq!(
        (offsets, listed.truncated),
        (vec![(0, 0, 35), (1, 0, 35), (0, 1, 99), (1, 1, 99)], false)
    );
    assert!(list("strided_copy", &values, 3, 3).unwrap().truncated);
    assert_eq!(list("strided_copy", &values, 32, 100), None);

    let hashed = list("hashed", &values, 3, 1).unwrap().touches[0].offset_bytes;
    assert_eq!(hashed, Some(4 * i64::from(35u32.wrapping_mul(2654435761) >> 28)));
}
