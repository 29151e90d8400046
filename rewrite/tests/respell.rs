//! Code as models write it, and the patched file that it gives.

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use warpsmith_rewrite::{ActiveCode, Candidate, Files, KernelSource, respell, splice};

const PROGRAM: &str = "#include \"common.h\"
#define TILE 16
#define CEIL_DIV(a, b) (((a) + (b) - 1) / (b))
struct Shape { int n; };
__constant__ float mask[TILE];
inline int blocks_for(int count, int size) { return (count + size - 1) / size; }
__device__ float twice(float x) { return 2 * x; }
__global__ void scale(float* x, int n, Shape s) { x[0] = n; }
void run(float* d, int size, Shape s) { int THREADS = max(1, 2); scale<<<1, THREADS>>>(d, size, s); }
";
const KERNEL: &str = "__global__ void scale(float* x, int n, Shape s) { x[1] = n; }";

/// With single spaces for all white space.
fn patched(code: &str) -> Result<String, String> {
    let files = Files::from([("/k.cu".into(), PROGRAM.into()), ("/common.h".into(), Vec::new())]);
    let kernel = KernelSource::find(&files, "scale", None).unwrap();
    let macros =
        [("TILE", "16"), ("M_PI", "3.14"), ("HD", "__host__ __device__"), ("__CUDA_ARCH__", "900")];
    let active = ActiveCode::of(&files, |_| Some(macros.map(|(a, b)| (a.into(), b.into())).into()));
    let code = respell(code, &files, &active, &kernel).code;
    let candidate = Candidate::read(&code, &files, &kernel).map_err(|why| why.0)?;
    let patched = splice(&files, &kernel, &candidate).map_err(|why| why.0)?.files;
    let text = String::from_utf8_lossy(&patched[std::path::Path::new("/k.cu")]);
    Ok(Vec::from_iter(text.split_whitespace()).join(" "))
}

#[track_caller]
fn assert_has(code: &str, parts: &[&str]) {
    let text = patched(code).unwrap_or_else(|why| panic!("{why}\n{code}"));
    assert!(parts.iter().all(|part| text.contains(part)), "{text}");
}

#[test]
fn what_adds_nothing_is_dropped() {
    let plain = patched(KERNEL).unwrap();
    for (before, after) in [
        ("#pragma once\n#include \"../common.h\"\n#include <iostream>", ""),
        ("#ifndef TILE\n#define TILE 32\n#endif\n#if !defined(M_PI)\n#define M_PI 3\n#endif", ""),
        ("#if __CUDA_ARCH__ < 600\n__device__ void old() {}\n#else", "#endif"),
        ("struct Shape { int n, unused; };\nextern __constant__ float mask[16];", ""),
        ("__device__ float twice(float);", "#undef TILE"),
        ("namespace {\nextern \"C\" {", "}\n}"),
    ] {
        assert_eq!(
            patched(&format!("{before}\n{KERNEL}\n{after}")).as_ref(),
            Ok(&plain),
            "{before}"
        );
    }
    let renamed = KERNEL.replace("scale", "scale_v2");
    assert_eq!(patched(&format!("{}\n{renamed}", KERNEL.replace("[1]", "[0]"))), Ok(plain));
}

#[test]
fn a_name_that_is_taken_gets_the_kernels_before_it() {
    assert_has(
        &format!(
            "// block: THREADS\n#define TILE 32\nconstexpr int THREADS = TILE * 2;\n\
            __device__ float twice(float x) {{ return x + x; }}\n{}",
            KERNEL.replace("= n", "= twice(s.n)")
        ),
        &[
            "#define TILE 16",
            "SCALE_THREADS = SCALE_TILE * 2;",
            "= scale_twice(s.n)",
            "THREADS = SCALE_THREADS;",
        ],
    );
    let overload = "__device__ float2 max(float2 a) { return {max(a.x, 0.f), 0}; }";
    assert_has(&format!("{overload}\n{KERNEL}"), &[overload]);
}

#[test]
fn device_code_in_any_usual_spelling_is_kept() {
    for code in [
        "#include <cub/warp/warp_scan.cuh>",
        "using namespace cooperative_groups;",
        "namespace cg = cooperative_groups; using cg::thread_block;",
        "template <class T> using Pair = T[2];",
        "template <class T> class Op { public: static constexpr int N = 1; static __device__ T id() { return 0; } };",
        "__device__ int later(int); __device__ int later(int x) { for (int k : {1, 2}) x += k; return x; }",
        "__constant__ float weights[2] = {0.5f, -1};",
        "extern __shared__ float pool[];",
        "#define ROUND _Pragma(\"unroll 4\") for (;;)",
    ] {
        assert_has(&format!("{code}\n{KERNEL}"), &[code]);
    }
    assert_has(&format!("HD int one() {{ return 1; }}\n{KERNEL}"), &["} __device__ int one()"]);
    let inner = "namespace detail { [[nodiscard]] __device__ int one() { return 1; } }\n\
        __global__ void scale(float* x, int n, Shape s) {\n#define AT(i) x[i]\nAT(0) = detail::one();\n#undef AT\n}";
    assert_has(inner, &["#define AT(i) x[i] __global__", "AT(0) = one(); } #undef AT"]);
}

#[test]
fn launch_lines_may_use_macros_functions_and_the_kernels_constants() {
    for (lines, launch) in [
        ("// grid: CEIL_DIV(n, 64)", "<<<CEIL_DIV(size, 64),"),
        ("// grid: blocks_for(n + 1, 64)", "<<<CEIL_DIV(size + 1, 64),"),
        ("// grid: UP(n)\n#define UP(v) (v + 9) / 8", "<<<(size + 9) / 8,"),
        ("// grid: std::min(static_cast<int>(n), 8)", "<<<min((int)(size), 8),"),
        ("// shared: max(n, sizeof(int))", "max((long long)size, (long long)sizeof(int))"),
        ("// grid: n / blockDim.x\n// block: 64 threads", "THREADS = 64; scale<<<size / 64,"),
    ] {
        assert_has(&format!("{lines}\n{KERNEL}"), &[launch]);
    }
    let inside = KERNEL.replace("x[1]", "constexpr int W = 8; const int rows = n / W; x[rows]");
    assert_has(
        &format!("// grid: rows\n{inside}"),
        &["constexpr int W = 8; __global__", "<<<size / W,"],
    );
}

#[test]
fn a_plain_launch_in_host_code_is_read_and_the_code_dropped() {
    let body = "const int per = 128; dim3 b(per, 2), g((count + b.x - 1) / b.x);\n\
        cudaMemset(p, 0, count * sizeof(float)); scale<<<g, b>>>(p, count, s); cudaDeviceSynchronize();";
    for host in [format!("void launch(float* p, int count, Shape s) {{ {body} }}"), body.to_owned()]
    {
        assert_has(
            &format!("{KERNEL}\n{host}"),
            &["cudaMemsetAsync(d, 0,", "<<<CEIL_DIV(size, 128), dim3(128, 2)>>>"],
        );
    }
    let two = "__global__ void a(float* x) {}\n__global__ void b(int n) {}\n\
        void go(float* x, int n) { int t = 32; a<<<n / t, t>>>(x); b<<<1, 1>>>(n); }";
    assert_has(two, &["scale_a<<<size / 32, 32>>>(d); scale_b<<<1, 1>>>(size);"]);
}

#[test]
fn an_unclear_launch_and_hidden_state_are_still_refused() {
    for code in [
        "void go(float* x, int n, Shape s) { int g = n; if (g > 8) g = 8; scale<<<g, 32>>>(x, n, s); }",
        "void go(float* x, int n, Shape s) { if (n) scale<<<1, 1>>>(x, n, s); else scale<<<2, 1>>>(x, n, s); }",
        "void go(float* x, int n, Shape s) { scale<<<abort(), 32>>>(x, n, s); }",
        "__device__ float cache(1);",
        "__device__ float cache[1] = {1};",
        "struct S { static __device__ int count(1); };",
        "__device__ void f() { CEIL_DIV({, }) int x = abort(); }",
        "#include <cub/../../etc/hostname>",
        "#include <cuda_utils.cu>",
        "#include <cuda/main.cu>",
        "extern int *__shared__ a[], x{abort()};",
        "int *__device__ f(), x = abort(); __device__ int *f() { return 0; }",
        "struct S { S() { abort(); } }; S s[1 < 2], *__device__ f(); __device__ S *f() { return 0; }",
        "struct S { static inline int *__device__ f(), x{abort()}; };",
        "#define r$(a, b) b\n__device__ void f() { r$({,}) int x = abort(); }",
        "__device__ const int t[1] = {0}, *state = t;",
        "__device__ void f() { static __device__ int n(int{1}); }",
        "struct cache {}; __device__ float cache(1);",
        "#define A (\"any\")\n__device__ void f() { _Pragma A \"unroll\"; }",
        "using",
        "constexpr int A = 1;\u{a0}// note\nint b;",
    ] {
        assert!(patched(&format!("{KERNEL}\n{code}")).is_err(), "{code}");
    }
}

#[test]
fn a_launch_that_would_grow_without_end_is_refused() {
    let sum = |level: usize| {
        format!("int v{level} = {};", vec![format!("v{}", level - 1); 20].join(" + "))
    };
    let locals: String = (1..8).map(sum).collect();
    let wrapper = format!("void go() {{ int v0 = 1; {locals} scale<<<v7, 1>>>(x, n, s); }}");
    assert!(patched(&format!("{KERNEL}\n{wrapper}")).is_err());
    let nested = format!("// grid: {}sizeof(int)", "min(1, ".repeat(5000));
    assert!(patched(&format!("{nested}\n{KERNEL}")).is_err());
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), cases: 1500, ..ProptestConfig::default() })]

    #[test]
    fn no_spelling_brings_a_call_into_the_host_code(parts in prop::collection::vec(prop::sample::select(
        "void go() {|}|{|(|)|;|,|=|scale<<<|>>>|abort()|1|n|.x|dim3 g|const int W|namespace a|\n#if|\n#endif\n|\n#define F|\n#define F(|\n|\n// grid: F|\n// block: W|return|int f(|cudaMemset(|sizeof|static_cast|é|[[|__global__ void"
            .split('|').collect::<Vec<_>>()), 0..14), is_above: bool)
    {
        let soup = parts.join(" ");
        let code = if is_above { format!("{soup}\n{KERNEL}") } else { format!("{KERNEL}\n{soup}") };
        if let Ok(text) = patched(&code) {
            prop_assert!(!text.split_once("void run").unwrap().1.contains("abort("), "{text}");
        }
    }
}
