//! Seeded random kernels, with guards, loops, barriers and atomics in any order. Whatever is proposed for
//! one must give its results.

use proptest::prelude::*;
use proptest::strategy::ValueTree;
use proptest::test_runner::{Config, RngAlgorithm, TestRng, TestRunner};

use warpsmith_rewrite::builtin::Proposals;

use crate::case::Case;
use crate::check_cases;

const KERNELS: usize = 14;
const PRODUCTS: usize = 8;

/// Each changes `v`, and may run in any thread with `i < n`.
const STEPS: [&str; 15] = [
    "m -= 1; v += m;",
    "v += x[i];",
    "v = v * 3 - x[n - 1 - i];",
    "if (i > 0) v -= x[i - 1];",
    "v += i + 2 < n ? x[i + 2] : 1;",
    "for (int k = 0; k < m; k++) v += x[k % n] * (i & 3);",
    "for (int k = 0; k < m; k++) { if (x[(i + k) % n] < 0) continue; v ^= k; }",
    "for (int k = 0; k < (i & 7); k++) { if (v > 20) break; v += 5; }",
    "for (int k = 0; k < m; k++) y[i] += v + k;",
    "{ int held[2] = {v, x[i]}; v = held[v & 1] + y[i]; }",
    "atomicAdd(&totals[1], v);",
    "atomicAdd(&totals[x[i] > 0], v);",
    "for (int k = m - 1; k >= 0; k--) v = x[(i + k) % n] > v ? x[(i + k) % n] : v;",
    "{ int at = i; for (int k = 0; k < m; k++) { v += x[at % n]; at += 3; } v ^= at; }",
    "for (int k = 0; k < m && v < 30; k++) if (x[(i + k) % n] > 4) v += k;",
];

/// Each is run by a whole block.
const EXCHANGES: [&str; 4] = [
    "cells[t] = v; __syncthreads(); v += cells[63 - t]; __syncthreads();",
    "cells[t] = v; __syncthreads();
     for (int gap = 32; gap > 0; gap /= 2) { if (t < gap) cells[t] += cells[t + gap]; __syncthreads(); }
     v -= cells[0]; __syncthreads();",
    "v += __shfl_xor_sync(0xffffffff, v, 3);",
    "for (int k = 0; k < 2; k++) { cells[t] = v + k; __syncthreads(); v ^= cells[t / 2]; __syncthreads(); }",
];

fn steps() -> impl Strategy<Value = String> {
    prop::collection::vec(prop::sample::select(&STEPS[..]), 1..4).prop_map(|steps| steps.join("\n"))
}

fn body() -> impl Strategy<Value = String> {
    let index = "int i = blockIdx.x * blockDim.x + threadIdx.x";
    prop_oneof![
        steps().prop_map(move |steps| format!("typedef int Index;\n{index}, v = 1;\nif ((Index)i >= n) return;\n{steps}\ny[i] += v;")),
        steps().prop_map(move |steps| {
            format!("for ({index}; i < n; i += blockDim.x * gridDim.x) {{\nint v = 1;\n{steps}\ny[i] += v;\n}}")
        }),
        (steps(), prop::sample::select(&EXCHANGES[..]), steps()).prop_map(move |(first, exchange, last)| {
            let cells = if exchange.contains("cells") { "__shared__ int cells[64];\nint t = threadIdx.x;" } else { "" };
            format!(
                "{cells}\n{index}, v = 1;\nif (i < n) {{\n{first}\n}}\n{exchange}\nif (i < n) {{\n{last}\ny[i] += v;\n}}"
            )
        }),
    ]
}

/// Each gives the launch, and the code that leads to a row `i` and a column `j` in range.
const LAYOUTS: [(&str, &str); 4] = [
    (
        "(n + 15) / 16, (m + 7) / 8\n// block: 16, 8",
        "int j = blockIdx.x * blockDim.x + threadIdx.x, i = blockIdx.y * blockDim.y + threadIdx.y;\nif (i < m && j < n)",
    ),
    ("m\n// block: n", "int i = blockIdx.x, j = threadIdx.x;"),
    (
        "(m * n + 63) / 64\n// block: 64",
        "int at = blockIdx.x * 64 + threadIdx.x, i = at / n, j = at % n;\nif (at < m * n)",
    ),
    (
        "(m + 31) / 32\n// block: 32",
        "int i = blockIdx.x * 32 + threadIdx.x;\nif (i < m) for (int j = 0; j < n; j++)",
    ),
];
const MASKS: [&str; 4] = ["", "if (j <= i)", "if (j > i + 1)", "if (i + 1 < m)"];
const HEADS: [&str; 3] =
    ["int p = 0; p < k; p++", "int p = 1; p <= k - 1; p++", "int p = 0; p < k / 2; ++p"];
const TURNS: [&str; 4] = [
    "v += a[i * k + p] * b[p * n + j];",
    "v = max(v, a[p * m + i] - b[j * k + p]);",
    "{ int left = a[i * k + p]; v ^= left * b[j * k + p] + (i == j) + a[p]; }",
    "v += (a[i * k + p] - a[i * k]) * b[p * n + j] + c[i * n + j];",
];
const ENDINGS: [&str; 3] =
    ["c[i * n + j] += v;", "if (v > 0) c[i * n + j] = v + j;", "atomicAdd(total, v);"];

/// The launch and the body of a kernel with a loop in each element of a matrix.
fn product() -> impl Strategy<Value = (&'static str, String)> {
    let pick = |list: &'static [&'static str]| prop::sample::select(list);
    let parts = (
        prop::sample::select(&LAYOUTS[..]),
        pick(&MASKS),
        pick(&HEADS),
        pick(&TURNS),
        pick(&ENDINGS),
    );
    parts.prop_map(|((launch, indices), mask, head, turn, ending)| {
        (launch, format!("{indices}\n{mask} {{\nint v = i;\nfor ({head}) {turn}\n{ending}\n}}"))
    })
}

/// `kernel` writes the case with a number. Gives how many proposals were run.
fn check_drawn<T>(
    count: usize,
    strategy: impl Strategy<Value = T>,
    kernel: impl Fn(usize, T) -> String,
    versions_of: fn(&Case, Proposals) -> Vec<String>,
) -> usize {
    let mut runner = TestRunner::new_with_rng(
        Config::default(),
        TestRng::deterministic_rng(RngAlgorithm::ChaCha),
    );
    let drawn = |number| kernel(number, strategy.new_tree(&mut runner).unwrap().current());
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("generated.cu");
    std::fs::write(&path, (0..count).map(drawn).collect::<String>()).unwrap();
    check_cases(&Case::read_all(&path), versions_of)
}

pub(crate) fn all_codes(case: &Case, found: Proposals) -> Vec<String> {
    let codes: Vec<String> = found.proposals.into_iter().map(|it| it.code).collect();
    println!("{}\n{}", case.source, codes.join("\n"));
    codes
}

#[test]
fn every_proposal_gives_the_originals_results() {
    let kernel = |number, body| {
        format!(
            "// sizes: n, m\n// recorded: 1000000, 40\n// checked: 1030, 9\n// grid: (n + 63) / 64\n// block: 64\n\
             // args: int[n], int[n], int[2], n, m\n\
             __global__ void kernel{number}x(const int* x, int* y, int* totals, int n, int m) {{\n{body}\n}}\n"
        )
    };
    let versions = check_drawn(KERNELS, body(), kernel, all_codes);
    assert!(versions >= 2 * KERNELS, "{versions}");
}

#[test]
fn every_tiling_gives_the_originals_results() {
    let kernel = |number, (launch, body)| {
        format!(
            "// sizes: m, n, k\n// recorded: 96, 80, 40\n// grid: {launch}\n\
             // args: int[m * k], int[n * k], int[m * n], int[1], m, n, k\n\
             __global__ void kernel{number}x(const int* a, const int* b, int* c, int* total, int m, int n, int k) {{\n{body}\n}}\n"
        )
    };
    let versions = check_drawn(PRODUCTS, product(), kernel, |case, mut found| {
        found
            .proposals
            .retain(|it| ["tile", "grid", "column"].iter().any(|word| it.title.contains(word)));
        all_codes(case, found)
    });
    assert!(versions >= PRODUCTS, "{versions}");
}
