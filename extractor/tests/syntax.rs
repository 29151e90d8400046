//! The syntax tree must point at the user's text, whatever macros and encodings lie in between.
#![cfg(feature = "llvm")]

use std::fs;
use std::path::Path;

use warpsmith_extractor::Request;
use warpsmith_extractor::syntax::{
    ExpressionKind as Kind, Kernel, StatementKind, Storage, SyntaxError, TakenNames, TypeKind,
};
use warpsmith_workload::Toolchain;

fn with_request<T>(source: &[u8], read: impl FnOnce(&Request) -> T) -> T {
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("input.cu");
    fs::write(&file, source).unwrap();
    fs::write(folder.path().join("header.cuh"), "__global__ void included(int* p) { *p = 1; }")
        .unwrap();
    read(&Request {
        file,
        cuda_root: Toolchain::find().unwrap().header_root(),
        arch: 90,
        cache_dir: Path::new(env!("CARGO_TARGET_TMPDIR")).join("syntax"),
        ..Request::default()
    })
}

fn parse(source: impl AsRef<[u8]>) -> Kernel {
    with_request(source.as_ref(), |request| Kernel::parse(request, "kernel", "")).unwrap()
}

/// The text of each node that `wanted` accepts, or `?` if it has none of its own.
fn texts(kernel: &Kernel, wanted: impl Fn(&Kind) -> bool) -> Vec<&str> {
    let nodes = kernel.body.expressions().into_iter().filter(|node| wanted(&node.kind));
    nodes.map(|node| if node.is_exact { kernel.text(node.span) } else { "?" }).collect()
}

#[test]
fn statements_span_their_semicolons_and_pragmas() {
    let kernel = parse(
        "static __global__ void __launch_bounds__(64) kernel(float* a, int n) {
            if (n < 0) return /* early */ ;
            #pragma unroll 2
            for (int k = 0; k < n; k++) a[k] = 0;
        }",
    );
    let statements: Vec<_> = kernel.body.children().iter().map(|it| kernel.text(it.span)).collect();
    assert_eq!(statements[0], "if (n < 0) return /* early */ ;");
    assert!(statements[1].starts_with("#pragma unroll 2") && statements[1].ends_with("a[k] = 0;"));
    assert!(matches!(kernel.body.children()[1].kind, StatementKind::For(_)));
    assert!(kernel.text(kernel.span).starts_with("static __global__"));
    assert_eq!(kernel.text(kernel.parameter_list), "float* a, int n");
    assert_eq!(kernel.launch_bounds.map(|span| kernel.text(span)), Some("__launch_bounds__(64)"));
}

#[test]
fn macros_resolve_to_variables_and_keep_their_text() {
    let kernel = parse(
        "#define SECOND(x, y) y
        #define BOUND SECOND(N, n)
        #define A(i, j) a[(i) * n + (j)]
        #define TWICE(x) ((x) + (x))
        __global__ void kernel(float* a, int n, int i) { a[BOUND] = A(i, 1) * TWICE(a[i + 2]); }",
    );
    assert_eq!(
        texts(&kernel, |kind| *kind == Kind::Index),
        ["a[BOUND]", "A(i, 1)", "a[i + 2]", "a[i + 2]"]
    );
    let named = |name| {
        texts(&kernel, |kind| matches!(kind, Kind::Variable(id) if kernel[*id].name == name))
    };
    assert_eq!(named("n"), ["BOUND", "?"]);
    assert_eq!(named("i"), ["i", "i", "i"]);
}

#[test]
fn a_macro_that_straddles_operands_leaves_them_without_text() {
    let kernel = parse(
        "#define NEXT n + 1
        #define HALF 5 *
        __global__ void kernel(int* a, int n) { a[0] = 2 * NEXT; a[1] = HALF n; }",
    );
    assert_eq!(texts(&kernel, |kind| matches!(kind, Kind::Binary(_))), ["2 * NEXT", "?", "HALF n"]);
    assert_eq!(texts(&kernel, |kind| matches!(kind, Kind::Integer { value: 5, .. })), ["?"]);
}

#[test]
fn offsets_survive_a_byte_order_mark_carriage_returns_and_latin_1() {
    let kernel = parse(b"\xef\xbb\xbf// caf\xe9\r\n__global__ void kernel(int* a)\r\n{\r\n\t/* \xb5 */ a[1] = 2;\r\n}\r\n");
    assert_eq!(kernel.text(kernel.body.span), "{\n\t/* µ */ a[1] = 2;\n}");
    assert_eq!(texts(&kernel, |kind| *kind == Kind::Index), ["a[1]"]);
    assert_eq!(kernel.line_of(kernel.body.children()[0].span.start), 4);
}

#[test]
fn the_symbol_picks_the_instantiation() {
    let source = b"namespace space {
        template <typename T, int W> __global__ void kernel(T* a);
        template <typename T, int W> __global__ void kernel(T* a) { const T x = a[W], *y = a; a[0] = x + *y; }
        }
        void* both[] = {(void*)space::kernel<float, 2>, (void*)space::kernel<double, 3>};";
    let symbol = "_ZN5space6kernelIdLi3EEEvPT_";
    let kernel = with_request(source, |request| Kernel::parse(request, "kernel", symbol)).unwrap();
    assert!(kernel.is_template && kernel.text(kernel.span).starts_with("template <"));
    assert_eq!(kernel.line_of(kernel.span.start), 3);
    let variable = |name| kernel.variables.iter().find(|it| it.name == name).unwrap();
    assert_eq!(variable("x").ty.kind, TypeKind::Float { bytes: 8 });
    assert_eq!(variable("W").storage, Storage::Constant(Some(3)));
    let declarator = variable("y").declarator.unwrap();
    assert_eq!(
        [declarator.specifiers, declarator.prefix].map(|it| kernel.text(it)),
        ["const T", "*"]
    );
    assert_eq!(kernel.text(variable("a").declarator.unwrap().specifiers), "T");
}

#[test]
fn constants_have_values_and_helpers_are_judged() {
    let kernel = parse(
        "const int W = 4; constexpr int n = W * 3; enum { E = 7 };
        __device__ int count;
        __device__ float f(float x) { return fmaxf(x, W) * x; }
        __device__ float outer(float x) { return f(x) + 1; }
        __device__ float counts(float x) { return x + count++; }
        __device__ float spins(float x) { while (x > 1) x /= 2; return x; }
        __global__ void kernel(float* a) { a[n + E] = outer(1) + counts(2) + spins(3) + sqrtf(4); }",
    );
    let storages: Vec<_> = kernel.variables.iter().skip(1).map(|it| it.storage).collect();
    assert_eq!(storages, [Storage::Constant(Some(12)), Storage::Constant(Some(7))]);
    assert_eq!(
        texts(&kernel, |kind| matches!(kind, Kind::Call { is_pure: true, .. })),
        ["outer(1)", "sqrtf(4)"]
    );
}

#[test]
fn a_kernel_in_a_header_is_read_from_there() {
    let parse = |request: &Request| Kernel::parse(request, "included", "");
    let kernel = with_request(b"#include \"header.cuh\"", parse).unwrap();
    assert!(kernel.file.ends_with("header.cuh"));
    assert_eq!(kernel.text(kernel.body.span), "{ *p = 1; }");
}

#[test]
fn a_generated_kernel_is_refused() {
    let source = b"#define DEFINE(name) __global__ void name(int* a) { *a = 0; }\nDEFINE(kernel)";
    let outcome = with_request(source, |request| Kernel::parse(request, "kernel", ""));
    assert!(matches!(outcome, Err(SyntaxError::NotWritten(_))));
}

#[test]
fn taken_names_tell_macros_from_other_identifiers() {
    let taken =
        with_request(b"#include \"header.cuh\"\n#define TILE 4", TakenNames::collect).unwrap();
    assert!(taken.macros.contains("TILE") && !taken.macros.contains("included"));
    assert!(taken.identifiers.contains("included"));
}
