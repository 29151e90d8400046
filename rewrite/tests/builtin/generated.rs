//! Seeded random kernels, with guards, loops, barriers and atomics in any order. Whatever is proposed for
//! one must give its results.

use proptest::prelude::*;
use proptest::strategy::ValueTree;
use proptest::test_runner::{Config, RngAlgorithm, TestRng, TestRunner};

use crate::case::Case;
use crate::check_cases;

const KERNELS: usize = 14;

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

#[test]
fn every_proposal_gives_the_originals_results() {
    let mut runner = TestRunner::new_with_rng(
        Config::default(),
        TestRng::deterministic_rng(RngAlgorithm::ChaCha),
    );
    let kernel = |number| {
        let body = body().new_tree(&mut runner).unwrap().current();
        format!(
            "// sizes: n, m\n// recorded: 1000000, 40\n// checked: 1030, 9\n// grid: (n + 63) / 64\n// block: 64\n\
             // args: int[n], int[n], int[2], n, m\n\
             __global__ void kernel{number}x(const int* x, int* y, int* totals, int n, int m) {{\n{body}\n}}\n"
        )
    };
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("generated.cu");
    std::fs::write(&path, (0..KERNELS).map(kernel).collect::<String>()).unwrap();
    let versions = check_cases(&Case::read_all(&path), |case, found| {
        let codes: Vec<String> = found.proposals.into_iter().map(|it| it.code).collect();
        println!("{}\n{}", case.source, codes.join("\n"));
        codes
    });
    assert!(versions >= 2 * KERNELS, "{versions}");
}
