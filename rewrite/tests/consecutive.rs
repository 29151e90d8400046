//! Which launches follow one another so closely that they may be fused.

use warpsmith_rewrite::{Files, consecutive_launches};

const PROGRAM: &str = r#"__global__ void a(float* x, int n) {}
template <int N> __global__ void b(const float* x, float* y, int n) {}
__managed__ int count;
#define CHECK(call) do { cudaError_t e = (call); if (e != cudaSuccess) die(e, __LINE__); } while (0)
#define SHOW(call) do { call; printf("%f", x[0]); } while (0)
#define FIRST (x[0])
void die(cudaError_t code, int line) { fprintf(stderr, "%d %s", line, cudaGetErrorString(code)); exit(1); }
"#;
const A: &str = "a<<<g, 32>>>(x, n);";
const B: &str = "b<4><<<g, 32>>>(x, y, n);";

fn same_arguments(body: &str) -> Result<Vec<[usize; 2]>, String> {
    let source = format!("{PROGRAM}void run(int& alias) {{ cudaError_t status;\n{body}\n}}");
    let files = Files::from([("/k.cu".into(), source.into())]);
    let found = consecutive_launches(&files, &["a".into(), "b".into()]);
    found.map(|it| it.same_arguments).map_err(|why| why.0)
}

#[test]
fn checks_waits_and_sizes_may_stand_between() {
    for between in [
        "",
        "cudaDeviceSynchronize();",
        "CHECK(cudaGetLastError()); CHECK(cudaStreamSynchronize(0));",
        "status = cudaGetLastError(); if (status != cudaSuccess) { puts(\"no\"); return; }",
        "cudaDeviceSynchronize(); dim3 block(8, 8), grid((n + 7) / 8); const int rows = n * 2;",
    ] {
        let body = format!("{A} for (;;) {{ {A} {between} {B} swap(x, y); }}");
        assert_eq!(same_arguments(&body), Ok(vec![[0, 2], [1, 4]]), "{between}");
    }
}

#[test]
fn anything_else_is_named_with_its_line() {
    for between in [
        "cudaMemcpy(h, x, 4, cudaMemcpyDefault);",
        "CHECK(cudaMemset(x, 0, 4));",
        "SHOW(cudaDeviceSynchronize());",
        "cudaStreamSynchronize(other);",
        "cudaEventRecord(stop);",
        "n /= 2;",
        "int n = 4;",
        "int m = next();",
        "puts(\"half\");",
        "if (n > 4) return;",
        "cudaDeviceSynchronize(); int m = FIRST;",
        "cudaDeviceSynchronize(); int m = (int)*y;",
        "cudaDeviceSynchronize(); int m = count;",
        "cudaDeviceSynchronize(); int m = alias;",
        "#ifdef MORE\n",
    ] {
        let why = same_arguments(&format!("{A}\n{between} {B}")).unwrap_err();
        assert!(why.contains("at k.cu:10 stands between"), "{between}: {why}");
    }
}

#[test]
fn a_loop_of_launches_is_named_as_the_cause() {
    let source = format!("{PROGRAM}void run() {{ for (int step = 0; step < 3; step++) {A} }}");
    let files = Files::from([("/k.cu".into(), source.into())]);
    let why = consecutive_launches(&files, &["a".into(), "a".into(), "a".into()]).err().unwrap().0;
    assert!(why.contains("3 launches of a in a loop"), "{why}");
}

#[test]
fn the_launches_share_a_block_and_a_stream_and_have_plain_arguments() {
    for (body, expected) in [
        (format!("if (n) {A} {B}"), "does not stand by itself"),
        (format!("{{ {A} }} {B}"), "not in the same block"),
        (format!("{A} {{ {B} }}"), "not in the same block"),
        (format!("{A} if (n) {B}"), "stands between"),
        (format!("{A} b<4><<<g, 32, 0, s>>>(x, y, n);"), "another stream"),
        (format!("a<<<g, 32>>>(x, n++); {B}"), "side effect"),
        (format!("{A} cudaDeviceSynchronize(); b<4><<<g, 32>>>(x, y, *p);"), "may read"),
        (format!("{A} other<<<1, 1>>>(); {B}"), "no function launches a, b"),
        (format!("{B} {A}"), "no function launches a, b"),
    ] {
        let why = same_arguments(&body).unwrap_err();
        assert!(why.contains(expected), "{body}: {why}");
    }
}

#[test]
fn arguments_are_the_same_only_if_they_are_at_every_place() {
    let body = format!("{A} {B} {A} b<4><<<g, 32>>>(x, y, n - 1);");
    assert_eq!(same_arguments(&body), Ok(vec![[0, 2]]));
}
