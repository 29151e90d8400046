//! Programs that call NVIDIA's libraries, or ask more of the runtime than to launch.

use std::path::Path;
use std::time::Duration;

use serde_json::json;

use crate::support::{Folder, Mock, verdicts};

#[test]
fn common_calls_are_computed_to_values_worked_out_by_hand() {
    let trace = Folder::new().passes_its_own_check("libraries.cu -- -lcublas -lcublasLt -lcurand");
    assert_eq!(trace["library_calls"]["computed"]["cublasSgemv"], 2);
    assert_eq!(trace["library_calls"]["logged"], json!({}));
}

#[test]
fn other_calls_are_logged_and_count_as_writing_their_results_alone() {
    let ran = Folder::new().run("trace --json logged_libraries.cu");
    let trace = ran.json(1);
    assert_eq!(trace["program_exit"], 0, "{ran:?}");
    assert_eq!(
        trace["library_calls"]["logged"],
        json!({"cusparseSpMV": 1, "cufftExecR2C": 1, "cusolverDnSgetrf": 1, "cublasSgemm": 1})
    );
    assert!(ran.stderr.contains("synthetic: cublasSgemm"), "{ran:?}");
    let fault = &trace["faults"][0];
    assert_eq!((&fault["kind"], &fault["launch"]), (&json!("uninitialized"), &json!(4)));
}

#[test]
fn a_store_that_only_a_library_reads_cannot_be_fused_away() {
    let folder = Folder::new();
    let call = "    float first;
    cublasHandle_t blas;
    cublasCreate(&blas);
    cublasSasum(blas, n, mixed, 1, &first);";
    let include = "#include <cublas_v2.h>\n#include <vector>";
    folder.edit(
        "three_steps.cu",
        "k.cu",
        &[("    float first;", call), ("#include <vector>", include)],
    );
    let fused = "// replaces: mix, clip, weigh
// launch: all<<<(n + 127) / 128, 128>>>(mix.x, y, weights, weigh.x, n, share, limit)
__global__ void all(const float* x, const float* y, const float* weights, float* out, int n, float share, float limit) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n) out[i] = fminf(fmaxf(share * x[i] + (1 - share) * y[i], -limit), limit) * weights[i];
}";
    let mock = Mock::with_code(&folder, &[fused]);
    let options = "--model mock --kernel clip --no-builtin --max-candidates 1 --max-variants 0";
    let optimized = folder.json(&format!("optimize k.cu --endpoint {} {options}", mock.url), 0);
    assert_eq!(verdicts(&optimized), ["mismatch"], "{optimized:#}");
    assert!(optimized["candidates"][0]["reason"].to_string().contains("mixed"), "{optimized:#}");
}

#[test]
fn per_thread_streams_and_the_calls_of_cuda_12_work() {
    Folder::new().passes_its_own_check("per_thread.cu -- -default-stream per-thread");
}

#[test]
fn a_forked_child_neither_stalls_nor_outlives_the_run() {
    let folder = Folder::new();
    let source = r#"#include <cstdio>
        #include <unistd.h>
        __global__ void k() {}
        int main() {
            k<<<1, 1>>>();
            int child = fork();
            if (!child) setsid(), close(1), close(2), sleep(40), _exit(0);
            while (getsid(child) != child) usleep(1000);
            fprintf(fopen("child", "w"), "/proc/%d/cwd", child);
        }"#;
    folder.write("k.cu", source);
    folder.passes_its_own_check("k.cu --program-seconds 20");
    let has_ended = |_| {
        std::thread::sleep(Duration::from_millis(20));
        !Path::new(&folder.read("child")).exists()
    };
    assert!((0..250).any(has_ended));
}
