//! Kernels that are one step away from a legal case, and must be left alone.

use std::fs;

use warpsmith_extractor::{ArgValue, LaunchValues};
use warpsmith_rewrite::builtin::Proposals;

use crate::proposals_for;

const SIZE: i32 = 256;
const IN_RANGE: &str = "i < n && j < n";
const PRODUCT: &str = "for (int k = 0; k < n; k++) c[i * n + j] += a[i * n + k] * b[k * n + j];";

/// `buffers` says which allocation `a`, `b` and `c` point into, each at another offset.
fn propose(guard: &str, body: &str, buffers: [usize; 3]) -> Proposals {
    let source = format!(
        "__device__ int calls;
         __device__ float counted(float x) {{ calls++; return x; }}
         template <class T> __device__ T by_lane(T x) {{ return x * threadIdx.x; }}
         __global__ void kernel(float* a, float* b, float* c, int n) {{
             int j = blockIdx.x * blockDim.x + threadIdx.x;
             int i = blockIdx.y * blockDim.y + threadIdx.y;
             if ({guard}) {{
                 {body}
             }}
         }}"
    );
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("kernel.cu");
    fs::write(&file, source).unwrap();
    let pointer = |(position, buffer): (u64, usize)| ArgValue::Pointer {
        buffer,
        offset_bytes: 1024 * position,
        buffer_bytes: 1 << 20,
    };
    let mut args = Vec::from_iter((0..).zip(buffers).map(pointer));
    args.push(ArgValue::Bytes(SIZE.to_le_bytes().to_vec()));
    proposals_for(&file, "kernel", &LaunchValues { grid: [16, 16, 1], block: [16, 16, 1], args })
}

#[track_caller]
fn assert_declines(outcome: &Proposals, verbs: &[&str], reason: &str) {
    for proposal in &outcome.proposals {
        assert!(!verbs.iter().any(|verb| proposal.title.contains(verb)), "{}", proposal.code);
    }
    assert!(outcome.declined.iter().any(|why| why.contains(reason)), "{:#?}", outcome.declined);
}

/// Each entry is a test's name, the kernel's body, the moves that must not be made, and the reason.
macro_rules! declined {
    ($($name:ident: $body:expr, $verbs:expr, $reason:expr;)*) => {
        $(#[test] fn $name() {
            assert_declines(&propose(IN_RANGE, $body, [0, 1, 2]), &$verbs, $reason);
        })*
    };
}

const ALL: [&str; 6] = ["swap", "keep", "tile", "spread", "share the loop", "transpose"];

declined! {
    a_dependence_through_memory:
        "for (int k = 1; k < n;
         k++) c[(i * n + j) * n + k] = c[(i * n + j) * n + k - 1] + a[i * n + k] * b[k * n + j];",
        ["keep", "tile", "spread"], "may use one element of c";
    an_operand_that_is_the_output:
        "for (int k = 0; k < n; k++) c[i * n + j] += c[i * n + k] * b[k * n + j];",
        ALL, "use each other's results";
    an_operand_that_is_written_afterwards:
        "float s = 0; for (int k = 0; k < n; k++) s += a[i * n + k] * b[k * n + j];
         a[(n + i) * n + j] = s;",
        ["keep", "tile"], "one unchanging array by row";
    an_alias_of_the_output:
        "const float* p = c + i * n; for (int k = 0; k < n;
         k++) c[i * n + j] += p[k] * b[k * n + j];",
        ALL, "use each other's results";
    an_atomic:
        "for (int k = 0; k < n; k++) atomicAdd(&c[i * n + j], a[i * n + k] * b[k * n + j]);",
        ["keep", "tile", "spread"], "stores more than its running results";
    a_helper_with_a_side_effect:
        "for (int k = 0; k < n; k++) c[i * n + j] += counted(a[i * n + k]) * b[k * n + j];",
        ALL, "use each other's results";
    a_helper_that_reads_the_thread_index:
        "for (int k = 0; k < n; k++) c[j * n + i] += by_lane(a[j * n + k]) * b[k * n + i];",
        ["swap", "tile", "spread", "share the loop"], "reads the thread's position";
    a_barrier:
        "for (int k = 0; k < n; k++) { c[i * n + j] += a[i * n + k] * b[k * n + j];
         __syncthreads(); }",
        ALL, "wait for each other";
    a_shuffle:
        "c[j * n + i] = __shfl_xor_sync(~0u, a[j * n + i], 1);",
        ALL, "wait for each other";
    a_break:
        "float s = 0; for (int k = 0; k < n; k++) { if (s > 9) break;
         s += a[i * n + k] * b[k * n + j]; } c[i * n + j] = s;",
        ALL, "has jumps in it";
    a_return_in_the_loop:
        "for (int k = 0; k < n; k++) { c[i * n + j] += a[i * n + k] * b[k * n + j];
         if (k == i) return; }",
        ALL, "can return from within a loop";
    a_triangular_loop:
        "for (int k = 0; k <= i; k++) c[i * n + j] += a[i * n + k] * b[k * n + j];",
        ["tile"], "differ between threads";
    a_conditional_operand:
        "for (int k = 0; k < n; k++) c[i * n + j] += (k < i ? a[i * n + k] : 0) * b[k * n + j];",
        ["tile"], "one unchanging array by row";
    a_counter_that_the_body_changes:
        "for (int k = 0; k < n; k++) { c[i * n + j] += a[i * n + k] * b[k * n + j]; k += i; }",
        ["tile", "spread"], "does not count up by one";
    a_counter_that_is_used_afterwards:
        "int k; float s = 0; for (k = 0; k < n; k++) s += a[i * n + k] * b[k * n + j];
         c[i * n + j] = s / k;",
        ALL, "does not count up by one";
    a_do_while_loop:
        "int k = 0; float s = 0; do { s += a[i * n + k] * b[k * n + j]; k++; } while (k < n);
         c[i * n + j] = s;",
        ALL, "does not count up by one";
    an_element_that_threads_share:
        "for (int k = 0; k < n; k++) c[i] += a[i * n + k] * b[k * n + j];",
        ["tile", "spread"], "several threads";
    an_element_that_may_not_exist:
        "for (int k = 0; k < n; k++) if (a[i * n + k] > 0) c[i * n + j] += b[k * n + j];",
        ["tile"], "one unchanging array by row";
    a_recurrence_across_lanes:
        "float s = 0; for (int k = 0; k < n; k++) s = s * 0.5f + a[(i * n + j) * n + k];
         c[i * n + j] = s;",
        ["spread"], "carries s from turn to turn";
    a_sum_that_is_read_midway:
        "float s = 0, t = 0; for (int k = 0; k < n; k++) { s += a[(i * n + j) * n + k]; t += s;
         } c[i * n + j] = t;",
        ["spread"], "carries s from turn to turn";
    an_integer_sum_of_floats:
        "int s = 0; for (int k = 0; k < n; k++) s += a[(i * n + j) * n + k]; c[i * n + j] = s;",
        ["spread"], "carries s from turn to turn";
    a_dependence_that_an_exchange_would_reverse:
        "float* p = c + (i * n + j) * 64; for (int x = 0; x < 7; x++)
         for (int y = 1; y < 8; y++) p[y * 8 + x] = p[(y - 1) * 8 + x + 1] + 1;",
        ["exchange"], "element of c out of order";
    a_recurrence_through_a_nest:
        "float s = 0; for (int x = 0; x < n; x++)
         for (int y = 0; y < n; y++) s = s * 0.5f + a[(i * n + j + y) * n + x]; c[i * n + j] = s;",
        ["exchange"], "exchange two loops: the loop on line 8 carries s";
    windows_that_overlap:
        "for (int x = 0; x < 32; x++)
         for (int y = 0; y < 3; y++) c[(i * n + j) * 80 + 2 * x + y] += a[x] * b[y];",
        ["move", "spread"], "may use one element of c";
    a_loop_that_reads_ahead_of_the_one_before:
        "float* p = c + (i * n + j) * n; for (int k = 0; k < n - 1; k++) p[k] *= 2;
         for (int k = 0; k < n - 1; k++) b[(i * n + j) * n + k] = p[k + 1];",
        ["fuse"], "needs all of the one before";
    a_loop_that_needs_the_total_of_the_one_before:
        "float* p = c + (i * n + j) * n; float s = 0; for (int k = 0; k < n; k++) s += p[k];
         for (int k = 0; k < n; k++) p[k] /= s;",
        ["fuse"], "both use s";
    a_serial_loop_that_reads_its_output_backwards:
        "float* p = c + (i * n + j) * n; for (int k = 0; k < n; k++) p[k] += p[n - 1 - k];",
        ["read", "stage", "move", "spread"], "no array in an order that is known";
    a_transpose_in_place:
        "c[(n + j) * n + i] = c[i * n + j];",
        ["transpose"], "no unchanging array";
    a_conditional_build:
        "c[j * n + i] = 0;\n#ifdef EXTRA\n__syncwarp();\n#endif",
        ALL, "wait for each other";
}

#[test]
fn the_unaltered_product_is_accepted() {
    for buffers in [[0, 1, 2], [0, 0, 2]] {
        let proposals = propose(IN_RANGE, PRODUCT, buffers).proposals;
        for verb in ["keep", "tile"] {
            assert!(proposals.iter().any(|it| it.title.contains(verb)), "{verb}");
        }
    }
}

#[test]
fn what_no_step_touches_is_copied_byte_for_byte() {
    let body = "int k;float  s=0,\tt ;  // sums\n\n#ifdef TWICE\n  s = 1;\n#endif\n   /* a\n b */\n\
                for(k=0;k<n;k++)c[ i*n+j+k ]=a[k]+s;\nswitch(n){case 1:t=2;b[i*n+j]=t;}";
    let proposals = propose(IN_RANGE, body, [0, 1, 2]).proposals;
    let marked = proposals.iter().find(|it| it.title.starts_with("mark")).unwrap();
    assert!(marked.code.contains(body), "{}", marked.code);
}

#[test]
fn a_double_literal_in_float_code_is_pointed_out() {
    let outcome = propose(IN_RANGE, "c[i * n + j] = 0.1 * a[i * n + j];", [0, 1, 2]);
    assert_declines(&outcome, &[], "makes line 8 use doubles");
}

#[test]
fn arguments_that_alias_the_output() {
    assert_declines(&propose(IN_RANGE, PRODUCT, [0, 1, 0]), &ALL, "use each other's results");
}

#[test]
fn two_views_of_one_buffer_are_two_streams() {
    let body = "float s = 0; int at = (i * n + j) * n;
        for (int k = 0; k < n; k++) { s = s * a[at + k] + b[at + k]; c[at + k] = s; }";
    let proposals = propose(IN_RANGE, body, [0, 0, 2]).proposals;
    let code = &proposals.iter().find(|it| it.title.starts_with("read ahead")).unwrap().code;
    assert!(code.contains("? a[at + k] : 0") && code.contains("? b[at + k] : 0"), "{code}");
}

#[test]
fn a_guard_that_mixes_the_indices() {
    assert_declines(
        &propose("i < n && i + j < n", PRODUCT, [0, 1, 2]),
        &["tile"],
        "more than an upper limit",
    );
}

#[test]
fn a_launch_that_stops_short_of_the_guard_keeps_its_extent() {
    let outcome = propose("i < 2 * n && j < n", PRODUCT, [0, 1, 2]);
    let tiled = &outcome.proposals.last().unwrap().code;
    assert!(tiled.contains("// arg: unsigned i_count = old_grid.y * old_block.y"), "{tiled}");
    assert!(tiled.contains("i < i_count && i < 2 * n"), "{tiled}");
}

#[test]
fn an_accessor_is_written_out_unless_it_does_more_than_pick_an_element() {
    let tiled = |accessor: &str| {
        let source = format!(
            "struct View {{ int cols; float* data; __device__ {accessor} }};
             __global__ void kernel(View a, View b, float* c, int n) {{
                 int j = blockIdx.x * blockDim.x + threadIdx.x;
                 int i = blockIdx.y * blockDim.y + threadIdx.y;
                 if (i >= n || j >= n) return;
                 float sum = 0;
                 for (int k = 0; k < n; k++) sum += a(i, k) * b(k + 1, j);
                 c[i * n + j] = sum;
             }}"
        );
        let folder = tempfile::tempdir().unwrap();
        let file = folder.path().join("kernel.cu");
        fs::write(&file, source).unwrap();
        let view = ArgValue::Bytes([&SIZE.to_le_bytes()[..], &[0; 12]].concat());
        let c = ArgValue::Pointer { buffer: 0, offset_bytes: 0, buffer_bytes: 1 << 20 };
        let args = vec![view.clone(), view, c, ArgValue::Bytes(SIZE.to_le_bytes().to_vec())];
        let launch = LaunchValues { grid: [16, 16, 1], block: [16, 16, 1], args };
        let proposals = proposals_for(&file, "kernel", &launch).proposals;
        proposals.into_iter().find(|it| it.title.contains("accessors, then tile"))
    };
    let code =
        tiled("float& operator()(int r, int c) const { return data[r * cols + c]; }").unwrap().code;
    assert!(code.contains("b.data[(b_k + 1) * b.cols + j]"), "{code}");
    assert!(
        tiled("float operator()(int r, int c) const { return data[r * cols + c] + 1; }").is_none()
    );
}
