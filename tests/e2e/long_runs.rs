//! Programs that are too long or too large to run whole, and work that is not done twice.

use crate::support::{Folder, Mock};

#[test]
fn a_run_is_ended_after_its_launches_and_the_patch_says_so() {
    let folder = Folder::new();
    let code = "// grid: (n + 127) / 128
__global__ void scale(const float* __restrict__ x, float* __restrict__ y, int n) {
#pragma unroll
    for (int part = 0; part < 4; part++) {
        int i = (blockIdx.x * 4 + part) * blockDim.x + threadIdx.x;
        if (i < n) y[i] = 2.0f * x[i];
    }
}";
    folder.edit("long_run.cu", "long_run.cu", &[("(n + 255) / 256, 256", "(n + 31) / 32, 32")]);
    let mock = Mock::with_code(&folder, &[code]);
    let options = "--run forever --budget 10 --no-builtin --parallel 1 --endpoint";
    let optimized = folder.json(&format!("optimize long_run.cu {options} {}", mock.url), 0);
    let assumptions = optimized["assumptions"].to_string();
    assert!(assumptions.contains("later launches are like its first 1000"), "{optimized:#}");
}

#[test]
fn a_sample_of_a_large_launch_names_the_wrong_element_in_the_whole_buffer() {
    let folder = Folder::new();
    folder.edit(
        "long_run.cu",
        "wrong.cu",
        &[("2.0f * x[i]", "(i == 20971519 ? 3.0f : 2.0f) * x[i]")],
    );
    for file in ["long_run.cu", "wrong.cu"] {
        let fixed =
            [("if (i < n)", "if (i < 20971520)"), ("1000", "1"), ("(n + 255) / 256", "81920")];
        folder.edit(file, file, &fixed);
    }
    let checked = folder.json("check long_run.cu wrong.cu --budget 1", 1);
    let message = checked["reason"]["message"].as_str().unwrap();
    assert!(message.starts_with("y[20971519] is"), "{message}");
    assert!(message.contains("1 of 20971520 elements"), "{message}");
}

#[test]
fn compiled_code_is_used_again_until_a_system_header_changes() {
    let folder = Folder::new();
    std::fs::create_dir(folder.path("system")).unwrap();
    let program =
        "#include <answer.h>\n__global__ void k() {}\nint main() { k<<<1, 1>>>(); return ANSWER; }";
    folder.write("answer.cu", program);
    let trace = || {
        let mut command = folder.command("trace answer.cu --json");
        command.env("CPLUS_INCLUDE_PATH", folder.path("system"));
        let output = command.env("RUST_LOG", "warpsmith_workload=debug").output().unwrap();
        let answer: serde_json::Value = serde_json::from_slice(&output.stdout).unwrap();
        let has_compiled = String::from_utf8_lossy(&output.stderr).contains("\"--keep\"");
        (answer["program_exit"].as_i64().unwrap(), has_compiled)
    };
    folder.write("system/answer.h", "#define ANSWER 7");
    assert_eq!([trace(), trace()], [(7, true), (7, false)]);
    folder.write("system/answer.h", "#define ANSWER 42");
    assert_eq!(trace(), (42, true));
}

#[test]
fn analyze_says_why_a_kernel_has_no_estimate() {
    let folder = Folder::new();
    let kernels = "__global__ void overruns(int* x) { x[9] = 1; }\n__global__ void unused(int* x) { *x = 1; }";
    let main = "int main() { int* x; cudaMalloc(&x, 4); overruns<<<1, 1>>>(x); }";
    folder.write("two.cu", format!("{kernels}\n{main}"));
    let said = folder.run("analyze two.cu").stderr;
    assert!(said.contains("overruns has no estimate: out_of_bounds"), "{said}");
    assert!(said.contains("unused has no estimate: the run does not launch it"), "{said}");
}

#[test]
fn a_costlier_kernel_of_a_library_is_passed_over() {
    let folder = Folder::new();
    let library = "namespace cub { __global__ void sort(int* x) { for (int i = 0; i < 999; i++) x[1] += x[i % 2] * i; } }";
    let main =
        "int main() { int* x; cudaMalloc(&x, 8); cub::sort<<<1, 1>>>(x); own<<<1, 1>>>(x); }";
    folder
        .write("sorts.cu", format!("{library}\n__global__ void own(int* x) {{ *x = 1; }}\n{main}"));
    assert_eq!(folder.json("optimize sorts.cu --out out", 0)["kernel"], "own");
}

#[test]
fn a_costly_launch_runs_only_if_a_wanted_kernel_follows_it() {
    let folder = Folder::new();
    let kernels = "__global__ void fill(int* x) { for (int i = 0; i < 4000; i++) x[blockIdx.x] += i % (x[1024] + 3); }
__global__ void last(int* x) { *x += 1; }";
    let main = r#"int main() {
    int *x, seen;
    cudaMalloc(&x, 4100);
    cudaMemset(x, 0, 4100);
    fill<<<512, 1>>>(x);
    cudaMemcpy(&seen, x, 4, cudaMemcpyDeviceToHost);
    if (seen) fclose(fopen("filled", "w"));
    last<<<1, 1>>>(x);
}"#;
    folder.write("two.cu", format!("#include <cstdio>\n{kernels}\n{main}"));
    for (kernel, has_run) in [("fill", false), ("last", true)] {
        folder.json(&format!("analyze two.cu --kernel {kernel} --budget 50"), 0);
        assert_eq!(folder.path("filled").exists(), has_run, "{kernel}");
    }
}
