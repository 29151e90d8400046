//! What a plan of launches does to the user's file, and which plans are refused.

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use warpsmith_rewrite::{Candidate, Files, KernelSource, splice, splice_beside};

const KERNELS: &str = "#include \"own.h\"

// Mixes.
__global__ void mix(const float* x, float* y, int n) { y[0] = x[n]; }

// Clips.
__global__ void clip(float* y, float top, int n) { y[n] = top; }
";
const MIX: &str = "mix<<<g, 32>>>(a, b, n);";
const CLIP: &str = "clip<<<g, 32>>>(b, 1, n);";
const NEW_MIX: &str = "__global__ void mix(const float* x, float* y, int n) { y[1] = x[n]; }";
const TWO_PASSES: &str = "// scratch: float partial[B * 2]
// launch: first<<<B, 256>>>(x, partial, n)
// launch: second<<<1, dim3(8, 4)>>>(partial + B, y)
constexpr int B = 8;
__global__ void first(const float* x, float* partial, int n) {}
__global__ void second(const float* partial, float* y) {}";
const FUSED: &str = "// replaces: mix, clip
// launch: both<<<(n + 63) / 64, 64>>>(x, y, clip.top, n)
__global__ void both(const float* x, float* y, float top, int n) {}";

fn program(body: &str) -> String {
    let lines: String = body.lines().map(|line| format!("  {line}\n")).collect();
    format!("{KERNELS}\nvoid run(int n) {{\n{lines}}}\n")
}

fn patched(source: &str, code: &str) -> Result<String, String> {
    let files = Files::from([("/k.cu".into(), source.into())]);
    let original = KernelSource::find(&files, "mix", None).map_err(|why| why.0)?;
    let candidate = Candidate::read(code, &files, &original).map_err(|why| why.0)?;
    let spliced = splice(&files, &original, &candidate).map_err(|why| why.0)?;
    Ok(String::from_utf8(spliced.files.into_values().next().unwrap()).unwrap())
}

/// The body of the host function after the edit, one level less deep.
fn host(body: &str, code: &str) -> String {
    let text = patched(&program(body), code).unwrap();
    let body = text.split_once("void run(int n) {\n").unwrap().1.strip_suffix("}\n").unwrap();
    body.lines().map(|line| line.strip_prefix("  ").unwrap_or(line)).collect::<Vec<_>>().join("\n")
}

#[test]
fn two_passes_get_their_scratch_and_the_old_kernel_goes() {
    let expected = "#include \"own.h\"

constexpr int B = 8;
__global__ void first(const float* x, float* partial, int n) {}
__global__ void second(const float* partial, float* y) {}

// Clips.
__global__ void clip(float* y, float top, int n) { y[n] = top; }

void run(int n) {
  float* partial = nullptr;
  cudaMallocAsync(&partial, sizeof(float) * (B * 2), s);
  first<<<B, 256, 0, s>>>(a, partial, n);
  second<<<1, dim3(8, 4), 0, s>>>(partial + B, b);
  cudaFreeAsync(partial, s);
}
";
    let source = program("dim3 g(n / 32);\nmix<<<g, 32, 0, s>>>(a, b, n);");
    assert_eq!(patched(&source, TWO_PASSES).unwrap(), expected);
}

#[test]
fn fused_launches_keep_one_of_their_checks_and_neither_kernel() {
    let check = "cudaDeviceSynchronize();";
    let source = program(&format!(
        "for (;;) {{\n  {MIX}\n  {check}\n  int h = n / 32;\n  clip<<<h, 32>>>(b, 1, n);\n  {check}\n}}"
    ));
    let expected = "#include \"own.h\"

__global__ void both(const float* x, float* y, float top, int n) {}

void run(int n) {
  for (;;) {
    both<<<(n + 63) / 64, 64>>>(a, b, 1, n);
    cudaDeviceSynchronize();
  }
}
";
    assert_eq!(patched(&source, FUSED).unwrap(), expected);
}

#[test]
fn a_wait_between_fused_launches_still_orders_what_came_before_and_after() {
    let launch = "both<<<(n + 63) / 64, 64>>>(a, b, 1, n);";
    let (wait, stream) = ("cudaDeviceSynchronize();", "cudaStreamCreate(&s);");
    assert_eq!(host(&format!("{MIX}\n{wait}\n{CLIP}"), FUSED), format!("{launch}\n{wait}"));
    assert_eq!(
        host(&format!("{stream}\n{MIX}\n{wait}\n{CLIP}"), FUSED),
        format!("{stream}\n{wait}\n{launch}\n{wait}")
    );
}

#[test]
fn under_a_condition_the_original_stays_and_each_side_effect_happens_once() {
    let code = format!("// when: n <= 128 && aligned(x, 16)\n// block: 128\n{NEW_MIX}");
    assert_eq!(
        host("if (ready)\n  mix<<<g++, 32>>>(next(), b, count);", &code),
        "if (ready) {
  const dim3 old_grid = g++;
  const auto x = next();
  const int mix_n = count;
  if (mix_n <= 128 && (size_t)x % 16 == 0) {
    mix_fast<<<old_grid, 128>>>(x, b, count);
  } else {
    mix<<<old_grid, 32>>>(x, b, count);
  }
}"
    );
    let text = patched(&program(MIX), &code).unwrap();
    assert!(text.contains("{ y[0] = x[n]; }\n\n__global__ void mix_fast(const float* x"), "{text}");
}

#[test]
fn an_argument_takes_its_parameters_type_before_anything_is_computed_from_it() {
    let code = "// replaces: mix, clip\n// launch: both<<<n / 2, 1>>>(top / 2)\n__global__ void both(float half) {}";
    assert_eq!(
        host("size_t m = 4;\nmix<<<1, 1>>>(a, b, m);\nclip<<<1, 1>>>(b, 1, m);", code),
        "size_t m = 4;\nconst int mix_n = m;\nconst float top = 1;\nboth<<<mix_n / 2, 1>>>(top / 2);"
    );
}

#[test]
fn an_argument_in_memory_is_read_before_any_launch_can_change_it() {
    let code = "// launch: mix<<<1, 1>>>(x, y, n)\n// launch: clip<<<1, 1>>>(y, 0, n)";
    assert_eq!(
        host("mix<<<1, 1>>>(a, b, *count);", code),
        "const int mix_n = *count;\nmix<<<1, 1>>>(a, b, mix_n);\nclip<<<1, 1>>>(b, 0, mix_n);"
    );
}

#[test]
fn the_files_macros_and_constants_mean_on_the_host_what_they_do_in_the_probe() {
    let source = format!(
        "#define SIZE 500 + 12\nconst int W = 8;\n{}",
        program(&format!("int W = 4;\n{MIX}"))
    );
    let code = "// scratch: float s[SIZE]\n// launch: mix<<<W, 1>>>(x, s, n)";
    let text = patched(&source, code).unwrap();
    assert!(
        text.contains("sizeof(float) * (SIZE), 0);") && text.contains("mix<<<::W, 1>>>"),
        "{text}"
    );
}

#[test]
fn zeros_are_written_on_the_stream_before_the_first_launch() {
    let code = "// scratch: unsigned done[1] = 0\n// zero: y, n\n// launch: mix<<<old_grid, old_block>>>(x, y, n)\n\
                // launch: last<<<1, 1>>>(done)\n__global__ void last(unsigned* done) {}";
    assert_eq!(
        host(MIX, code),
        "unsigned* done = nullptr;
cudaMallocAsync(&done, sizeof(unsigned) * 1, 0);
cudaMemsetAsync(done, 0, sizeof(unsigned) * 1, 0);
cudaMemsetAsync(b, 0, sizeof(*b) * n);
mix<<<g, 32>>>(a, b, n);
last<<<1, 1>>>(done);
cudaFreeAsync(done, 0);"
    );
    assert!(
        patched(&program(MIX), code)
            .unwrap()
            .starts_with(&KERNELS[..KERNELS.find("\n// Clips").unwrap()])
    );
}

#[test]
fn only_shared_memory_that_may_be_large_is_asked_for() {
    for (lines, is_asked) in [
        ("// shared: T * T * sizeof(float)", false),
        ("// shared: old_block.x * sizeof(real)", false),
        ("// when: n <= 1024\n// shared: n * sizeof(float)", false),
        ("// when: n <= 1024 || n == 65536\n// shared: n * sizeof(float)", true),
        ("// when: n <= 1024\n// shared: 65536 - n * 64", true),
        ("// shared: 16 * T * T * sizeof(float)", true),
        ("// shared: n * sizeof(float)", true),
    ] {
        let edited = host(MIX, &format!("{lines}\nconstexpr int T = 32;\n{NEW_MIX}"));
        assert_eq!(edited.contains("cudaFuncSetAttribute(mix"), is_asked, "{lines}: {edited}");
    }
}

#[test]
fn a_kernel_that_other_code_needs_stays_and_its_namesake_is_renamed() {
    let code = FUSED.replace("both", "clip");
    let alone = patched(&program(&format!("{MIX}\n{CLIP}")), &code).unwrap();
    assert!(alone.contains("  clip<<<(n + 63)") && !alone.contains("y[n] = top"), "{alone}");

    let twice = patched(&program(&format!("{CLIP}\n{MIX}\n{CLIP}")), &code).unwrap();
    assert!(twice.contains(&format!("{CLIP}\n  clip_fused<<<")), "{twice}");
    assert!(twice.contains("y[n] = top") && !twice.contains("void mix"), "{twice}");

    let files = Files::from([("/k.cu".into(), program(&format!("{MIX}\n{CLIP}")).into())]);
    let mix = KernelSource::find(&files, "mix", None).unwrap();
    let kept = splice_beside(&files, &[(&mix, FUSED, None)], &["mix".into()]).unwrap();
    assert_eq!(
        Vec::from_iter(KernelSource::all(&kept).into_iter().map(|it| it.name)),
        ["mix", "both"]
    );
}

#[test]
fn a_kernel_in_a_header_stays() {
    let main = format!("#include \"k.cuh\"\nvoid run(int n) {{ {MIX} }}");
    let files = Files::from([("/k.cuh".into(), KERNELS.into()), ("/k.cu".into(), main.into())]);
    let mix = KernelSource::find(&files, "mix", None).unwrap();
    let candidate = Candidate::read(TWO_PASSES, &files, &mix).unwrap();
    let kernels = KernelSource::all(&splice(&files, &mix, &candidate).unwrap().files);
    assert_eq!(
        Vec::from_iter(kernels.iter().map(|it| &*it.name)),
        ["mix", "first", "second", "clip"]
    );
}

#[test]
fn a_launch_above_the_definition_gets_prototypes() {
    let source = format!(
        "int z;\n__global__ void mix(const float*, float*, int);\nvoid run(int n) {{ {MIX} }}\n{NEW_MIX}\n"
    );
    let text = patched(&source, TWO_PASSES).unwrap();
    let head = "int z;\nconstexpr int B = 8;\n\n__global__ void first(const float* x, float* partial, int n);\n\
                __global__ void second(const float* partial, float* y);\nvoid run";
    assert!(text.starts_with(head) && !text.contains("mix"), "{text}");
}

#[test]
fn sentences_that_start_like_plan_lines_stay_comments() {
    let prose = "// launch: one block per row\n// scratch: not needed\n// replaces: the old loop\n// when: n is small\n";
    assert_eq!(host(MIX, &format!("{prose}{NEW_MIX}")), MIX);
    let shown =
        "// block: 64\n// launch: mix<<<grid, block>>>(x, y, n)\n// scratch: a tile[32] of x\n";
    assert_eq!(host(MIX, &format!("{shown}{NEW_MIX}")), "mix<<<g, 64>>>(a, b, n);");
}

#[test]
fn a_plan_that_is_unclear_or_could_run_on_the_host_is_refused() {
    let kernel = "__global__ void f(int n) {}";
    for (lines, expected) in [
        ("// launch: f<<<1, 1>>>(system(n))", "not integer arithmetic"),
        ("// launch: f<<<1, 1>>>(n); abort()", "write a launch as"),
        ("// launch: f<<<1, 1, 0, s>>>(n)", "no stream"),
        ("// launch: f<abort(), 1><<<1, 1>>>(n)", "not integer arithmetic"),
        ("// launch: f<<<1, 1>>>()", "gives 0 arguments"),
        ("// launch: abort<<<1, 1>>>(n)", "no kernel of the code"),
        ("// launch: f<<<1, 1>>>(n)\n// when: n = 1", "not integer arithmetic"),
        ("// launch: f<<<1, 1>>>(n)\n// when: aligned(x)", "aligned(POINTER, BYTES)"),
        ("// launch: f<<<1, 1>>>(n)\n// scratch: int s[abort()]", "not integer arithmetic"),
        ("// launch: f<<<1, 1>>>(n)\n// scratch: int s[1] = abort()", "TYPE NAME[COUNT]"),
        ("// launch: f<<<1, 1>>>(n)\n// scratch: int y[1]", "rename the scratch"),
        ("// launch: f<<<s, 1>>>(n)\n// scratch: int s[1]", "only be an argument"),
        ("// launch: f<<<1, 1>>>(n)\n// grid: 4\n// scratch: int s[1]", "leave out `// grid:`"),
        ("// launch: f<<<1, 1>>>(GO)\n#define GO abort()", "only inside a function"),
        ("// launch: clip<<<1, 1>>>(y, 1, n)", "launches the kernel f"),
        ("// scratch: int s[1]", "need `// launch:` lines"),
        ("// replaces: clip\n// launch: f<<<1, 1>>>(n)", "must name mix too"),
        ("// replaces: clip, mix\n// launch: f<<<1, 1>>>(n)", "no function launches clip, mix"),
        ("// replaces: mix, clip\n// launch: f<<<1, 1>>>(n)", "as in `mix.n`"),
        ("// replaces: mix, clip\n// launch: f<<<1, 1>>>(clip.m)", "no parameter `m`"),
        (
            "// launch: f<<<1, 1>>>(n)\n// launch: h<<<1, 1>>>(n)\nstruct S { S(int) { abort(); } };\n__global__ void h(S s) {}",
            "only through a pointer",
        ),
        ("// launch: f<<<1, 1>>>(n)\n__global__ void clip(int n) {}", "choose a new name"),
    ] {
        let source = program(&format!("{MIX}\nclip<<<g, 32>>>(b, 1, n - 1);"));
        let why = patched(&source, &format!("{lines}\n{kernel}")).unwrap_err();
        assert!(why.contains(expected), "{lines}: {why}");
    }
    assert!(patched(KERNELS, TWO_PASSES).unwrap_err().contains("these files have none"));
}

fn soup(pieces: &'static str) -> impl Strategy<Value = String> {
    let pieces = prop::sample::select(pieces.split('|').collect::<Vec<_>>());
    prop::collection::vec(pieces, 0..10).prop_map(|pieces| pieces.join(" "))
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), cases: 2000, ..ProptestConfig::default() })]

    #[test]
    fn no_plan_line_puts_a_call_into_the_host_code(
        start in prop::sample::select(vec!["launch: both<<<", "launch: both<<<1, 1>>>(x, y, 1,", "launch: both", "scratch: int s[", "scratch:", "when:", "when: aligned(", "replaces:"]),
        rest in soup("abort|abort()|(|)|[|]|<<<|>>>|<|>|,|;|=|0|n|clip.n|.|aligned|int|&&|é"),
    ) {
        if let Ok(text) = patched(&program(&format!("{MIX}\n{CLIP}")), &format!("// {start} {rest}\n{FUSED}")) {
            let host = text.split_once("void run").unwrap().1.replace(' ', "");
            prop_assert!(!host.contains("abort("), "{host}");
        }
    }

    #[test]
    fn whatever_stands_between_two_launches_is_refused_or_survives(
        between in soup("work();|cudaDeviceSynchronize();|cudaStreamSynchronize|int m = n;|dim3|if (n)|else|{|}|(|)|;|\n#if A\n|mix<<<g, 32>>>(a, b, n);"),
    ) {
        if let Ok(text) = patched(&program(&format!("{MIX} {between} {CLIP}")), FUSED) {
            prop_assert_eq!(text.matches("work()").count(), between.matches("work()").count());
            prop_assert!(!text.split_once("both<<<").unwrap().1.contains("work()"), "{text}");
        }
    }
}

fn mix_with(lines: &str) -> String {
    format!("{lines}\n{NEW_MIX}")
}

#[test]
fn a_launch_through_a_pointer_tests_for_the_old_kernel_which_stays() {
    let body =
        "auto kernel = n > 9 ? mix : other;\nkernel<<<g, 32>>>(a, b, n);\nsmall<<<1, 1>>>(a);";
    let expected = "auto kernel = n > 9 ? mix : other;
if (kernel == mix) {
  mix_fast<<<n / 2, 32>>>(a, b, n);
} else {
  kernel<<<g, 32>>>(a, b, n);
}
small<<<1, 1>>>(a);";
    assert_eq!(host(body, &mix_with("// grid: n / 2")), expected);
    let whole = patched(&program(body), &mix_with("// grid: n / 2")).unwrap();
    assert!(whole.contains("void mix(const float* x, float* y, int n) { y[0] = x[n]; }"));
    let guarded = host(body, &mix_with("// when: n < 4 || n > 8"));
    assert!(guarded.contains("if (kernel == mix && (n < 4 || n > 8)) {"), "{guarded}");
    assert_eq!(host(body, NEW_MIX), body);
}

#[test]
fn a_launch_in_a_macro_is_edited_there_and_evaluates_the_macros_arguments_once() {
    let body =
        "#define MIX(count) do { \\\n  mix<<<g, 32>>>(a, b, count); \\\n} while (0)\nMIX(n + 1);";
    let expected = "#define MIX(count) do { \\
  const auto mix_n = count; \\
  mix<<<mix_n / 2, 32>>>(a, b, mix_n); \\
} while (0)
MIX(n + 1);";
    assert_eq!(host(body, &mix_with("// grid: n / 2")), expected);
}

#[test]
fn a_launch_in_an_expression_becomes_a_lambda_if_it_needs_statements() {
    let body = "TIME((mix<<<g, 32>>>(a, b, n++)));";
    let expected = "TIME(([&] { const auto mix_n = n++; mix<<<mix_n, 32>>>(a, b, mix_n); }()));";
    assert_eq!(host(body, &mix_with("// grid: n")), expected);
    let expected = "TIME(([&] { if (n > 8) { mix_fast<<<g, 32>>>(a, b, n); } else { mix<<<g, 32>>>(a, b, n); } }()));";
    assert_eq!(host(&body.replace("++", ""), &mix_with("// when: n > 8")), expected);
}

#[test]
fn a_host_function_or_namespace_with_the_kernels_name_is_no_use_of_it() {
    let body = format!("mix(3);\nmix::check();\n{MIX}");
    assert_eq!(host(&body, &mix_with("// grid: 7")), body.replace("<<<g", "<<<7"));
}

#[test]
fn a_kernel_that_is_handed_on_to_no_visible_launch_keeps_its_launch() {
    for body in [
        "cudaLaunchKernel((void*)mix, g, 32, args);",
        "#define KERNEL mix\nKERNEL<<<g, 32>>>(a, b, n);",
        "#define MIX(...) mix<<<g, 32>>>(__VA_ARGS__)\nMIX(a, b, n);",
        "#define RUN(k) k<<<g, 32>>>(a, b, n)\nRUN(mix);",
    ] {
        let why = patched(&program(body), &mix_with("// grid: 7")).unwrap_err();
        assert!(why.contains("cannot be edited safely"), "{body}: {why}");
    }
}

#[test]
fn sizes_that_are_assigned_before_each_launch_change_there() {
    let body = |grid: &str| {
        format!(
            "dim3 g, b;\ng = dim3(4);\nclip<<<g, 32>>>(b, 1, n);\ng = dim3({grid});\n{MIX}\ng = dim3(5);\n{CLIP}"
        )
    };
    assert_eq!(host(&body("n / 32"), &mix_with("// grid: n / 8, 2")), body("n / 8, 2"));
}
