//! What makes a patch fit to merge: scoped names, the project's own helpers, and nothing left behind.

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use warpsmith_rewrite::{
    Candidate, Files, KernelSource, left_behind, splice_together, with_scoped_names,
    without_dead_code,
};
use warpsmith_syntax::tokens;

const PROGRAM: &str = "__global__ void scale_rows(float* x, int n) { x[0] = n; }
void run(float* x, int n) {
    scale_rows<<<n, 1>>>(x, n);
}
";

fn files(source: &str) -> Files {
    Files::from([("/k.cu".into(), source.into())])
}

fn text(files: &Files) -> String {
    String::from_utf8(files.values().next().unwrap().clone()).unwrap()
}

fn scoped(code: &str) -> String {
    let files = files(PROGRAM);
    with_scoped_names(code, &files, &KernelSource::find(&files, "scale_rows", None).unwrap())
}

fn patched(files: &Files, code: &str) -> Files {
    let kernel = KernelSource::find(files, "scale_rows", None).unwrap();
    splice_together(files, vec![(&kernel, code)]).unwrap()
}

#[test]
fn names_move_into_the_kernel_or_take_its_stem() {
    let code = "// block: THREADS
// tune: RUN = 2, 4
constexpr int THREADS = 64;
// Elements at a time.
static constexpr int RUN = 4;  // of THREADS
#define TWICE (2 * RUN)
using Real = float;

// The sum over THREADS lanes.
template <int THREADS>
__device__ float sum(float x) { return x * THREADS; }
__device__ float2 max(float2 a, float2 b) { return a; }
__device__ float2 operator+(float2 a, float2 b) { return b; }

__global__ void scale_rows(float* x, int n) {
  x[threadIdx.x] = sum<THREADS>(Real(TWICE));  // the sum
}
";
    let expected = "// block: SCALE_ROWS_THREADS
constexpr int SCALE_ROWS_THREADS = 64;

// The sum over SCALE_ROWS_THREADS lanes.
__device__ float scale_rows_sum(float x) { return x * SCALE_ROWS_THREADS; }
__device__ float2 max(float2 a, float2 b) { return a; }
__device__ float2 operator+(float2 a, float2 b) { return b; }

__global__ void scale_rows(float* x, int n) {
  // Elements at a time.
  constexpr int RUN = 4;  // of SCALE_ROWS_THREADS
  constexpr auto TWICE = (2 * RUN);
  using Real = float;

  x[threadIdx.x] = scale_rows_sum(Real(TWICE));  // the sum
}
";
    assert_eq!(scoped(code), expected);
}

#[test]
fn a_template_loses_each_parameter_that_has_one_argument_at_file_scope() {
    let with_body = |body: &str| {
        scoped(&format!(
            "template <typename T>\n__device__ T twice(T x) {{ return x + x; }}\n\
             template <int N, typename T>\n__device__ T times(T x) {{ return N * twice<T>(x); }}\n\
             __global__ void scale_rows(float* x, int n) {{\n{body}\n}}"
        ))
    };
    let plain = with_body("x[0] = times<1 + 2, float>(x[1]);");
    assert!(!plain.contains("template"), "{plain}");
    assert!(
        plain.contains("float scale_rows_times(float x) { return (1 + 2) * scale_rows_twice(x); }")
    );
    for (body, head) in [
        ("x[0] = times<2, float>(x[1]) + times<3, float>(x[2]);", "<int N>"),
        ("x[0] = times<2>(x[1]);", "<int N, typename T>"),
        ("using Real = float; x[0] = times<2, Real>(x[1]);", "<typename T>"),
        ("constexpr int K = 2; x[0] = times<K, float>(x[1]);", "<int N>"),
    ] {
        let code = with_body(body);
        let before_name = code.split("scale_rows_times").next().unwrap();
        assert!(before_name.rsplit("template ").next().unwrap().starts_with(head), "{code}");
    }
}

#[test]
fn a_constant_that_only_unrolls_is_spelled_out() {
    let with_step = |step: &str| {
        scoped(&format!(
            "constexpr int UNROLL = 8;\n\n__global__ void scale_rows(float* x, int n) {{\n\
             #pragma unroll UNROLL\nfor (int i = 0; i < n; i += {step}) x[i] = 0;\n}}"
        ))
    };
    assert!(
        with_step("1")
            .starts_with("__global__ void scale_rows(float* x, int n) {\n#pragma unroll 8\n")
    );
    assert!(with_step("UNROLL").contains("#pragma unroll UNROLL"));
}

#[test]
fn a_plans_kernels_take_the_stem_and_share_their_constants() {
    let code = "// launch: first<<<1, 1>>>(x)\n// launch: second<<<1, 1>>>(x)\n\
                constexpr int BOTH = 1;\nconstexpr int OWN = 2;\n\
                __global__ void first(float* x) { x[0] = BOTH; }\n\
                __global__ void second(float* x) { x[OWN] = BOTH; }";
    let patched = text(&patched(&files(PROGRAM), &scoped(code)));
    for part in [
        "constexpr int SCALE_ROWS_BOTH = 1;",
        "void scale_rows_second(float* x) {\nconstexpr int OWN = 2;",
        "scale_rows_first<<<1, 1>>>(x);",
    ] {
        assert!(patched.contains(part), "{patched}");
    }
}

const NAMES: [&str; 5] = ["TILE", "kDepth", "Wide", "lanes", "N"];

/// Each constant is 1 more than an earlier one or than 0. Bits say who else uses it.
fn reply(constants: &[(usize, u8)]) -> String {
    let users = |bit: u8| {
        let own = constants.iter().zip(NAMES).filter(|((_, bits), _)| bits & bit != 0);
        own.fold("1".to_owned(), |sum, (_, name)| format!("{sum} + {name}"))
    };
    let mut code = format!("// block: {}\n", users(1));
    for (at, (base, _)) in constants.iter().enumerate() {
        code += &format!(
            "constexpr int {} = {} + 1;\n",
            NAMES[at],
            NAMES[..at].get(*base).unwrap_or(&"0")
        );
    }
    let [helper, bounds, body] = [2, 4, 8].map(users);
    code + &format!(
        "__device__ int offset() {{ return {helper}; }}\n\
         __global__ void __launch_bounds__({bounds}) scale_rows(float* x, int n) {{\n    x[offset()] = {body};\n}}"
    )
}

/// The value of each sum that is not a constant's own, and the names at file scope.
/// Panics if a constant is used where it is not in scope.
fn evaluate(source: &str) -> (Vec<i64>, Vec<String>) {
    let (mut scopes, mut sums) = (vec![Vec::<(String, i64)>::new()], Vec::new());
    let tokens = tokens::code(source.as_bytes());
    for (at, token) in tokens.iter().enumerate() {
        let value = |word: &str| {
            let known = scopes.iter().flatten().rfind(|(name, _)| name == word);
            word.parse().unwrap_or_else(|_| known.unwrap_or_else(|| panic!("{word}: {source}")).1)
        };
        match token.text {
            "{" => scopes.push(Vec::new()),
            "}" => drop(scopes.pop()),
            "constexpr" => {
                let constant = (tokens[at + 2].text.to_owned(), value(tokens[at + 4].text) + 1);
                scopes.last_mut().unwrap().push(constant);
            }
            "+" if tokens[at + 1].is_word() => sums.push(value(tokens[at + 1].text)),
            _ => {}
        }
    }
    (sums, scopes.remove(0).into_iter().map(|(name, _)| name).collect())
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), cases: 100, ..ProptestConfig::default() })]

    #[test]
    fn scoping_keeps_every_value_and_leaves_no_generic_name(constants in prop::collection::vec((0..5usize, prop_oneof![Just(8u8), 0..16u8]), 1..=5)) {
        let (program, code) = (files(PROGRAM), reply(&constants));
        let [plain, polished] = [&code, &scoped(&code)].map(|it| text(&patched(&program, it)));
        let (sums, names) = evaluate(&polished);
        prop_assert_eq!(sums, evaluate(&plain).0);
        prop_assert!(names.iter().all(|it| it.to_lowercase().contains("scale")), "{}", polished);
        if constants.iter().all(|it| it.1 == 8) {
            prop_assert!(names.is_empty(), "{}", polished);
        }
        let kernel = KernelSource::find(&program, "scale_rows", None).unwrap();
        prop_assert!(Candidate::read(&scoped(&code), &program, &kernel).unwrap().tunables.is_empty());
        prop_assert_eq!(scoped(&scoped(&code)), scoped(&code));
    }
}

#[test]
fn the_grid_uses_the_projects_own_division_where_that_is_the_same() {
    let code = "// grid: (n + 2 * T - 1) / (2 * T)\nconstexpr int T = 8;\n\
                __global__ void scale_rows(float* x, int n) {}";
    let is_used = |definition: &str, size_type: &str| {
        let source = format!("{definition}\n{}", PROGRAM.replace("n) {\n", "count) {\n"));
        let source = source.replace("int count", &format!("{size_type} n"));
        text(&patched(&files(&source), code)).contains("up(n, 2 * T)")
    };
    let template =
        "template <class I> __host__ __device__ I up(I a, I b) { return (a + b-1) / b; }";
    let cases = [
        ("#define up(M, N) (((M) + (N)-1) / (N))", "size_t", true),
        ("#ifndef up\n#define up(M, N) (((M) + (N) - 1) / (N))\n#endif", "int", true),
        ("static inline int up(int a, int b) { return (a + b - 1) / b; }", "int", true),
        ("size_t up(size_t a, size_t b) { return (a + b - 1) / b; }", "size_t", true),
        (template, "int", true),
        (template, "size_t", false),
        ("int up(int a, int b) { return (a + b - 1) / b; }", "size_t", false),
        ("short up(int a, int b) { return (a + b - 1) / b; }", "int", false),
        ("int up(int a, int b) { return (a + b - 1) / b * b; }", "int", false),
        ("int up(int b, int a) { return (a + b - 1) / b; }", "int", false),
        ("__device__ int up(int a, int b) { return (a + b - 1) / b; }", "int", false),
        ("namespace m { int up(int a, int b) { return (a + b - 1) / b; } }", "int", false),
        ("#define up(M, N) ((M + N - 1) / N)", "int", false),
        ("#ifdef X\n#define up(M, N) (((M) + (N) - 1) / (N))\n#endif", "int", false),
    ];
    for (definition, size_type, expected) in cases {
        assert_eq!(is_used(definition, size_type), expected, "{definition} for {size_type}");
    }
}

const OLD: &str = "#include <stdio.h>
#define WIDTH 16
#define BLOCK (WIDTH * WIDTH)
#define NEVER_USED 1

// Doubles it.
__device__ float twice(float x) { return 2 * x; }

// One thread per row; loop over n.
// Rows must be positive.
__global__ void scale_rows(float* x, int n) {
    // Each row is scaled through row_sum.
    float row_sum = 0;
    for (int j = 0; j < n; j++) x[threadIdx.x * n + j] = twice(row_sum + BLOCK);
}

void run(float* x, int n, int block_size) {
    int blocks;
    blocks = n / block_size;
    // One block per tile.
    scale_rows<<<blocks, dim3(block_size)>>>(x, n);
}
int main() { run(0, 1, 2); }
";

const NEW: &str = "// grid: n\n// block: 32\n__global__ void scale_rows(float* x, int n) {
    // Each row is scaled through row_sum.
    for (int j = threadIdx.x; j < n; j += 32) x[blockIdx.x * n + j] = 512;
}";

#[test]
fn dead_definitions_go_and_the_rest_is_named() {
    let before = files(OLD);
    let after = without_dead_code(&before, &patched(&before, NEW), "");
    assert!(text(&after).starts_with("#include <stdio.h>\n#define NEVER_USED 1\n\n// One thread"));
    assert_eq!(
        left_behind(&before, &after),
        [
            "k.cu:4: the comment \"One thread per row; loop over n.\" may be out of date",
            "k.cu:7: the comment \"Each row is scaled through row_sum.\" names `row_sum`, which the kernel no longer has",
            "k.cu:12: `run` no longer uses its variable `blocks`",
            "k.cu:14: the comment \"One block per tile.\" may be out of date",
        ]
    );
    assert!(left_behind(&before, &before).is_empty());
}

#[test]
fn a_comment_on_the_layout_is_named_when_only_a_sizes_value_changes() {
    let program = |comment: &str, step: &str, blocks: &str| {
        files(&format!(
            "// {comment}\n__global__ void k(float* x, int n) {{ for (int j = 0; j < n; j += {step}) x[j] = 0; }}
void run(float* x, int n) {{\n    int blocks = {blocks};\n    prepare();\n    k<<<blocks, 32>>>(x, n);\n}}"
        ))
    };
    let sentences =
        |comment| left_behind(&program(comment, "1", "1"), &program(comment, "32", "n"));
    assert_eq!(sentences("One thread per row.").len(), 1);
    assert_eq!(sentences("Each block performs a fill."), [""; 0]);
}

#[test]
fn an_old_size_that_is_still_printed_is_named() {
    let sentences = |launch: &str| {
        let before = files(&PROGRAM.replace("scale_rows<<<n, 1>>>(x, n);", launch));
        left_behind(&before, &patched(&before, NEW))
    };
    let printing =
        "int blocks = n / 2;\nprintf(\"%d blocks\", blocks);\nscale_rows<<<blocks, 2>>>(x, n);";
    assert_eq!(
        sentences(printing),
        ["k.cu:7: `run` prints `blocks`, which is no longer a size of its launch"]
    );
    for still_true in [
        format!("{printing}\nother<<<blocks, 2>>>(x);"),
        "printf(\"%d rows\", n);\nscale_rows<<<1, n>>>(x, n);".to_owned(),
    ] {
        assert_eq!(sentences(&still_true), [""; 0], "{still_true}");
    }
}

#[test]
fn what_other_files_may_use_is_only_named() {
    let library = OLD.replace("int main()", "int other()").replace("n / block_size", "n");
    let before = files(&library);
    let after = patched(&before, NEW);
    assert_eq!(without_dead_code(&before, &after, ""), after);
    let sentences = left_behind(&before, &after);
    for expected in [
        "k.cu:3: nothing in this build uses the macro `BLOCK` any more",
        "k.cu:7: nothing in this build uses the function `twice` any more",
        "k.cu:16: `run` no longer uses its parameter `block_size`",
    ] {
        assert!(sentences.iter().any(|it| it == expected), "{sentences:#?}");
    }
    let (before, spec) = (files(OLD), "block = [\"BLOCK\"]");
    assert!(text(&without_dead_code(&before, &patched(&before, NEW), spec)).contains("WIDTH 16"));
}

#[test]
fn only_a_candidate_with_a_helper_can_affect_other_kernels() {
    let kernel = "__global__ void scale_rows(float* x, int n) { *x = 1; }";
    let files = files(PROGRAM);
    let source = KernelSource::find(&files, "scale_rows", None).unwrap();
    let can_affect = |added: &str| {
        let candidate = Candidate::read(&format!("{added}\n{kernel}"), &files, &source).unwrap();
        candidate.can_affect_other_code(&files)
    };
    assert!(!can_affect("constexpr int ITEMS = 4;"));
    assert!(can_affect("__device__ float4 abs(float4 v) { return v; }"));
}
