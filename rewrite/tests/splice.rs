//! What a proposal does to the user's file, and which proposals are refused.

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use warpsmith_rewrite::{Candidate, Files, KernelSource, splice, with_constant};

const KERNEL: &str = "__global__ void k(float* out, int n) { out[0] = n; }";
const NEW_KERNEL: &str = "__global__ void k(float* out, int n) { out[1] = n; }";
const TILED: &str = "// grid: (n + T - 1) / T\n// block: T\nconstexpr int T = 8;\n";

fn patched(source: &[u8], code: &str) -> Result<Vec<u8>, String> {
    let files = Files::from([("/k.cu".into(), source.to_vec())]);
    let original = KernelSource::find(&files, "k", None).map_err(|why| why.0)?;
    let candidate = Candidate::read(code, &files, &original).map_err(|why| why.0)?;
    Ok(splice(&files, &original, &candidate)
        .map_err(|why| why.0)?
        .files
        .into_values()
        .next()
        .unwrap())
}

/// The body of the host function after the edit.
fn host(declarations: &str, body: &str, launch: &str) -> Result<String, String> {
    let source = format!("{KERNEL}\n{declarations}\nvoid run() {{\n{body}\n}}");
    let text =
        String::from_utf8(patched(source.as_bytes(), &format!("{launch}{NEW_KERNEL}"))?).unwrap();
    Ok(text.split_once("void run() {\n").unwrap().1.strip_suffix("\n}").unwrap().to_owned())
}

fn refusal(code: &str) -> String {
    patched(format!("#define N 4\nint helper();\n{KERNEL}").as_bytes(), code).unwrap_err()
}

#[test]
fn geometry_that_only_this_launch_used_is_replaced() {
    let body = "\tint threads = 32;\n\tdim3 b(threads);\n\tdim3 g(ceil(size / 32.0));\n\ttick();\n\tk<<< g, b >>>(p, size);";
    assert_eq!(
        host("", body, TILED).unwrap(),
        "\tdim3 b(T);\n\tdim3 g((size + T - 1) / T);\n\ttick();\n\tk<<< g, b >>>(p, size);"
    );
}

#[test]
fn sizes_of_any_integer_type_are_edited_where_they_are_declared() {
    for kind in ["int", "uint", "int32_t", "const uint32_t", "int64_t", "uint64_t"] {
        let body = format!("{kind} b = 32;\n{kind} g = size / b;\nk<<<g, b>>>(p, size);");
        assert_eq!(
            host("", &body, TILED).unwrap(),
            format!("{kind} b = T;\n{kind} g = (size + T - 1) / T;\nk<<<g, b>>>(p, size);")
        );
    }
}

#[test]
fn a_grid_stays_where_it_was_declared_only_if_its_sizes_are_the_same_there() {
    let is_in_place = |between: &str, size: &str| {
        let body = format!("int m = 4;\ndim3 g(1);\n{between}\nk<<<g, 32>>>(p, {size});");
        host("#define TWICE (2 * m)", &body, TILED).unwrap().contains("dim3 g((")
    };
    assert!(is_in_place("if (m == 2 || m <= 1) return;", "m"));
    for between in ["m = 5;", "m *= 2;", "m++;", "--m;", "scan(&m);", "in >> m;"] {
        assert!(!is_in_place(between, "m"), "{between}");
        assert!(!is_in_place(between, "TWICE"), "{between}");
    }
    assert!(!is_in_place("int late = 5;", "late"));
    assert!(!is_in_place("fill(shape);", "shape.n"));
}

#[test]
fn launches_keep_sharing_their_sizes_if_they_need_the_same() {
    let with = |size: &str| {
        let body = format!(
            "int n, m;\ndim3 b(32);\ndim3 g(4);\nk<<<g, b>>>(p, n);\nk<<<g, b>>>(q, {size});"
        );
        host("", &body, TILED).unwrap()
    };
    assert_eq!(
        with("n"),
        "int n, m;\ndim3 b(T);\ndim3 g((n + T - 1) / T);\nk<<<g, b>>>(p, n);\nk<<<g, b>>>(q, n);"
    );
    assert!(
        with("m").ends_with("k<<<(n + T - 1) / T, T>>>(p, n);\nk<<<(m + T - 1) / T, T>>>(q, m);")
    );
}

const COARSE: &str =
    "// grid: (n + old_block.x * T - 1) / (old_block.x * T)\nconstexpr int T = 8;\n";

#[test]
fn a_new_grid_names_the_block_as_the_launch_does() {
    let grid = |block: &str| format!("(n + {block} * T - 1) / ({block} * T)");
    for (declaration, written, width) in [
        ("int b = 64;", "b", "b"),
        ("dim3 b(64);", "b", "b.x"),
        ("", "dim3(64, 1)", "64"),
        ("", "WIDTH", "WIDTH"),
        ("", "SUM", "(SUM)"),
    ] {
        let body =
            |grid: &str| format!("{declaration}\nint g = {grid};\nk<<<g, {written}>>>(p, n);");
        let macros = "#define WIDTH 64\n#define SUM 32 + 32";
        assert_eq!(host(macros, &body("n"), COARSE).unwrap(), body(&grid(width)));
    }
    let changed_later = "dim3 b(64);\nint g = n;\nb.x = 32;\nk<<<g, b>>>(p, n);";
    assert!(host("", changed_later, COARSE).unwrap().starts_with("dim3 b(64);\nb.x = 32;"));
    let may_be_a_dim3 = host("#define SHAPE dim3(8, 8)", "k<<<n, SHAPE>>>(p, n);", COARSE).unwrap();
    assert!(may_be_a_dim3.starts_with("const dim3 old_block = SHAPE;"), "{may_be_a_dim3}");
}

#[test]
fn a_grid_that_other_code_needs_gets_one_beside_it() {
    let launches = |grid: &str| {
        format!(
            "for (;;) k<<<{grid}, threads>>>(p, length);\nk<<<{grid}, threads>>>(q, length);\nuse(blocks);"
        )
    };
    let old = "int length = 9;\nint threads = 64;\n  const int blocks = 4;  // all\n";
    let new = "  const int kernel_blocks = (length + threads * T - 1) / (threads * T);\n";
    assert_eq!(
        host("", &format!("{old}{}", launches("blocks")), COARSE).unwrap(),
        format!("{old}{new}{}", launches("kernel_blocks"))
    );
}

#[test]
fn a_second_launch_uses_the_variables_of_the_first_if_they_still_hold() {
    let code = "// arg: unsigned count = old_grid.x * old_block.x\n__global__ void k(float* out, int n, unsigned count) {}";
    let declarations = |[before, between]: [&str; 2]| {
        let source = format!(
            "{KERNEL}\nvoid run(dim3 g, dim3 b) {{\n{before}\nk<<<g, b>>>(p, n);\n{between}\nk<<<g, b>>>(q, n);\n}}"
        );
        let text = String::from_utf8(patched(source.as_bytes(), code).unwrap()).unwrap();
        text.matches("= g.x * b.x;").count()
    };
    assert_eq!(declarations(["", "#ifdef A\nfill();\n#endif"]), 1);
    for around in
        [["", "g.x /= 2;"], ["", "g = b;"], ["{", "}"], ["#ifdef A", "#endif"], ["if (x)", ""]]
    {
        assert_eq!(declarations(around), 2, "{around:?}");
    }
}

#[test]
fn a_long_grid_gets_a_variable() {
    let edited = host("", "k<<<1, 1>>>(p, the_number_of_elements_in_all_of_the_batches);", TILED);
    assert!(edited.unwrap().contains("/ T);\nk<<<grid, T>>>"));
}

#[test]
fn a_deleted_paragraph_leaves_one_blank_line_and_new_braces_are_outdented() {
    let body = "a();\n\ndim3 b(1);\ndim3 g(1);\n\nif (x)\n  k<<<g, b>>>(p, n);";
    assert_eq!(
        host("", body, &format!("// zero: out, 1\n{TILED}")).unwrap(),
        "a();\n\nif (x) {\n  cudaMemsetAsync(p, 0, sizeof(*p) * 1);\n  k<<<(n + T - 1) / T, T>>>(p, n);\n}"
    );
}

#[test]
fn a_launch_outside_the_kernels_namespace_sees_its_constants() {
    let source = format!("namespace a {{\n{KERNEL}\n}}\nvoid run() {{ a::k<<<1, 1>>>(p, n); }}");
    let text =
        String::from_utf8(patched(source.as_bytes(), &format!("{TILED}{NEW_KERNEL}")).unwrap())
            .unwrap();
    assert!(text.contains("/ a::T, a::T>>>"), "{text}");
}

#[test]
fn replies_as_models_write_them_are_taken() {
    let launch = "// Grid: n (one block per row)\n// Block: one warp each\n// shared: none\n// tune: W = {32, 64}\nconstexpr int W = 32;\n\
                  template <typename T, int V = 32> __host__ __device__ T twice(T x) { return x + x; }\n";
    assert_eq!(host("", "k<<<1, 1>>>(p, m);", launch).unwrap(), "k<<<m, 1>>>(p, m);");
}

#[test]
fn geometry_that_other_code_shares_stays() {
    let body =
        "dim3 block(32);\ndim3 grid(4);\nk<<<grid, block>>>(p, a + b);\nother<<<1, block>>>();";
    assert_eq!(
        host("", body, TILED).unwrap(),
        "dim3 block(32);\nk<<<((a + b) + T - 1) / T, T>>>(p, a + b);\nother<<<1, block>>>();"
    );
}

#[test]
fn side_effects_happen_exactly_once() {
    let edited =
        host("#define NEXT next_size()", "if (x) k<<<count++, 32>>>(p, NEXT); else y();", TILED)
            .unwrap();
    assert_eq!(
        edited,
        "if (x) { const auto n = NEXT; (void)(count++); k<<<(n + T - 1) / T, T>>>(p, n); } else y();"
    );
}

#[test]
fn a_function_that_only_works_out_the_old_grid_is_not_called() {
    let is_called = |declaration: &str| {
        host(declaration, "k<<<shape(n), 32>>>(p, n);", TILED).unwrap().contains("shape(n)")
    };
    let with_body = |statement: &str| {
        format!(
            "int calls; dim3 shape(int n) {{ int x = n; dim3 d; if (x > 9) x /= 2; d.x = x; {statement} return d; }}"
        )
    };
    assert!(!is_called("dim3 shape(size_t n);"));
    assert!(!is_called(&with_body("")));
    for statement in ["calls++;", "calls = x;", "static int count = 0; count++;", "log(x);"] {
        assert!(is_called(&with_body(statement)), "{statement}");
    }
    assert!(is_called("dim3 shape(int& n);") && is_called("int shape(int n);"));
}

#[test]
fn a_macro_argument_keeps_its_precedence() {
    let edited =
        host("#define SIZE 500 + 12", "k<<<1, 1>>>(p, SIZE);", "// grid: 2 * n\n").unwrap();
    assert_eq!(edited, "k<<<2 * (SIZE), 1>>>(p, SIZE);");
}

#[test]
fn a_macro_over_a_parameter_gets_this_launchs_argument() {
    let launch = |argument: &str| {
        host("#define ROWS (n)", &format!("k<<<1, 1>>>(p, {argument});"), "// grid: ROWS\n")
            .unwrap()
    };
    assert!(launch("n").starts_with("k<<<ROWS, "));
    assert!(launch("m").starts_with("k<<<[](auto n) { return ROWS; }(m), "));
}

#[test]
fn appended_arguments_clearing_and_shared_memory_use_the_launchs_stream() {
    let code = "// arg: int rows = old_grid.x * 2\n// shared: 4 * rows\n// zero: out, n + 1\n__global__ void k(float* out, int n, int rows) {}";
    let source = format!(
        "__global__ void k(float*, int);\nvoid run() {{\nk<< <g(), 32, 0, s>> >(p + 1, m);\n}}\n{KERNEL}"
    );
    assert_eq!(
        String::from_utf8(patched(source.as_bytes(), code).unwrap()).unwrap(),
        "__global__ void k(float* out, int n, int rows);\nvoid run() {\nconst dim3 old_grid = g();\nconst int rows = old_grid.x * 2;\n\
         cudaMemsetAsync((p + 1), 0, sizeof(*(p + 1)) * (m + 1), s);\n\
         cudaFuncSetAttribute(k, cudaFuncAttributeMaxDynamicSharedMemorySize, 4 * rows);\nk<< <old_grid, 32, 4 * rows, s>> >(p + 1, m, rows);\n}\n\
         __global__ void k(float* out, int n, int rows) {}"
    );
}

#[test]
fn an_extent_that_is_passed_is_worked_out_once() {
    let code = "// arg: unsigned all = old_grid.x * old_block.x\n// grid: (old_grid.x * old_block.x + 7) / 8\n\
                __global__ void k(float* out, int n, unsigned all) {}";
    let source = format!("{KERNEL}\nvoid run() {{\nk<<<g, 32>>>(p, m);\n}}");
    let text = String::from_utf8(patched(source.as_bytes(), code).unwrap()).unwrap();
    assert!(text.contains("k<<<(all + 7) / 8, "), "{text}");
}

#[test]
fn a_launch_that_cannot_be_edited_keeps_its_geometry() {
    for (declarations, body) in [
        ("#define GO(kernel) kernel<<<1, 1>>>(p, 1)", "GO(k);"),
        ("", "cudaLaunchKernel((void*)k, g, b, args);"),
    ] {
        assert!(host(declarations, body, TILED).unwrap_err().contains("keep the old launch"));
        assert_eq!(host(declarations, body, "").unwrap(), body);
    }
}

#[test]
fn constants_go_above_the_kernels_comment_and_every_other_byte_stays() {
    let source =
        [b"\xEF\xBB\xBF// caf\xE9\r\n".as_slice(), KERNEL.as_bytes(), b"\r\nint z;"].concat();
    let expected = [
        b"\xEF\xBB\xBFconstexpr int W = 2;\r\n\r\n// caf\xE9\r\n".as_slice(),
        NEW_KERNEL.as_bytes(),
        b"\r\nint z;",
    ]
    .concat();
    assert_eq!(patched(&source, &format!("#define W 2\n{NEW_KERNEL}")).unwrap(), expected);
}

#[test]
fn what_the_file_already_has_is_not_added_again() {
    let around = |kernel: &str| {
        format!("#include \"own.h\"\n#define N 4\n{kernel}\nint main() {{ return N; }}")
    };
    assert_eq!(
        patched(around(KERNEL).as_bytes(), &around(NEW_KERNEL)).unwrap(),
        around(NEW_KERNEL).as_bytes()
    );
}

#[test]
fn nothing_that_could_run_on_the_host_or_read_a_file_gets_in() {
    let additions = [
        "int x = system(\"id\");",
        "const int x = system(\"id\");",
        "void f() {}",
        "__host__ __device__ int operator+(dim3, dim3) { return 1; }",
        "__attribute__((constructor)) __device__ void f() {}",
        "struct S { S() { abort(); } } s;",
        "struct S { static inline int x = abort(); };",
        "__device__ float cache[4];",
        "namespace a { int x = abort(); }",
        "#include \"/etc/hostname\"",
        "#include <../../etc/hostname>",
        "#line 1 \"/etc/hostname\"",
        "#define N 5",
        "#define helper abort",
        "#define __device__",
        "#define OPEN } int x = abort(); void f() {",
        "#define H(x) int y = x;\nH(abort()) __device__ void f() {}",
        "__device__ void f() { %> int x = abort(); void g() <% }",
        "__device__ void f() { SECOND({, }) int x = abort(); }",
        "__device__ void f() {\n#if 0\n{\n#endif\n} int x = abort();\n#if 0\n}\n#endif\n",
        "__device__ void f() {\n#include \"/etc/hostname\"\n}",
        "__device__ void f() { static int calls; }",
        "/* *\\\n/ int x = abort(); /* */",
        "__device__ void f() { \\\n#if 0\n#endif\n}",
        "__device__ void f() { sta\\\ntic int calls; }",
        "__global__ void second() {}",
    ];
    for addition in additions {
        assert!(!refusal(&format!("{addition}\n{NEW_KERNEL}")).is_empty(), "{addition}");
    }
}

#[test]
fn a_statement_may_go_on_after_a_backslash() {
    let kernel = "__global__ void k(float* out, int n) { out[0] = n \\\n + 1; }";
    let source = kernel.replace("+ 1", "+ 2");
    assert_eq!(patched(source.as_bytes(), kernel).unwrap(), kernel.as_bytes());
}

#[test]
fn the_signature_stays() {
    assert!(refusal("__global__ void k(float* out) {}").contains("keep the kernel's 2 parameters"));
    assert!(refusal("__global__ void k(float* out, int n, int extra) {}").contains("// arg:"));
    assert!(
        refusal("template <int T> __global__ void k(float* out, int n) {}")
            .contains("template parameters")
    );
    assert!(refusal("__global__ void faster(float* out, int n) {}").contains("give one kernel, k"));
}

#[test]
fn tuning_changes_only_the_definition() {
    let code =
        "// tune: T = 8, 16\nconstexpr int U = 1, T = 2 * 4;\n#define V (3)\nint a = T == 8;";
    assert_eq!(with_constant(code, "T", 16).unwrap(), code.replace("2 * 4", "16"));
    assert_eq!(with_constant(code, "V", 5).unwrap(), code.replace("(3)", "5"));
    assert_eq!((with_constant(code, "U", 1), with_constant(code, "W", 1)), (None, None));
}

fn token_soup() -> impl Strategy<Value = String> {
    let pieces = vec![
        "k",
        "<<<",
        ">>>",
        "(",
        ")",
        "{",
        "}",
        ";",
        ",",
        "=",
        "n",
        "1",
        "\n",
        "__global__ void k",
        "dim3 g",
        "template <",
        ">",
        "::",
        "#define A",
        "// grid: n\n",
        "// arg: int r = n\n",
        "struct",
        "const int",
        "\"",
        "é",
        "/*",
        "namespace",
        KERNEL,
        "k<<<g, 1>>>(p, n);",
    ];
    prop::collection::vec(prop::sample::select(pieces), 0..14).prop_map(|pieces| pieces.join(" "))
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), cases: 4000, ..ProptestConfig::default() })]

    #[test]
    fn any_reply_is_refused_or_leaves_the_text_before_the_kernel_alone(before in token_soup(), after in token_soup()) {
        if let Ok(text) = patched(format!("int first;\n\n{KERNEL}").as_bytes(), &format!("{before}\n{NEW_KERNEL}\n{after}")) {
            prop_assert!(text.starts_with(b"int first;\n\n"));
        }
    }

    #[test]
    fn any_host_code_is_refused_or_gets_the_new_kernel(host in token_soup(), wrapped: bool) {
        let host = if wrapped { format!("void run() {{ {host} }}") } else { host };
        if let Ok(text) = patched(format!("{KERNEL}\n{host}").as_bytes(), &format!("{TILED}{NEW_KERNEL}")) {
            prop_assert!(String::from_utf8(text).unwrap().contains(NEW_KERNEL));
        }
    }
}
