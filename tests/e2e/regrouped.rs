//! `check` on two files that make different numbers of launches.

use serde_json::Value;

use crate::support::Folder;

const THREE_LAUNCHES: &str = "mix<<<(n + 127) / 128, 128>>>(x, y, mixed, n, 0.4f);
        clip<<<(n + 63) / 64, 64>>>(mixed, n, 2.0f);
        weigh<<<(n + 127) / 128, 128>>>(mixed, weights, x, n);";
const FUSED: &str = "__global__ void fused(float* x, const float* y, const float* weights, int n, float share, float limit) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n) x[i] = fminf(fmaxf(share * x[i] + (1 - share) * y[i], -limit), limit) * weights[i];
}";

/// Saves three_steps.cu as old.cu with the `edits`, and that as new.cu with `kernel` in place of all three.
fn fuse(folder: &Folder, edits: &[(&str, &str)], kernel: &str) {
    let launch = "fused<<<(n + 255) / 256, 256>>>(x, y, weights, n, 0.4f, 2.0f);";
    folder.edit("three_steps.cu", "old.cu", edits);
    folder.edit(
        "old.cu",
        "new.cu",
        &[("// Room for more kernels.", kernel), (THREE_LAUNCHES, launch)],
    );
}

#[track_caller]
fn assert_says(value: &Value, words: &str) {
    assert!(value.to_string().contains(words), "{value:#}");
}

#[test]
fn fused_launches_pass_and_may_drop_a_store_that_nothing_reads() {
    let folder = Folder::with_stand_in_driver();
    fuse(&folder, &[], FUSED);
    let checked = folder.json("check old.cu new.cu --budget 30 --backend gpu", 0);
    assert_eq!(checked["kernels"][0]["name"], "mix, clip, weigh");
    assert_says(&checked["assumptions"], "nothing reads mixed after these launches");
    assert_says(&checked["assumptions"], "n from 1 to");
    assert_says(&checked["coverage"], "all 6 launches of the run");
    assert_says(&checked["coverage"], "guard bands");
    assert!(checked["speedup"]["value"].as_f64().unwrap() > 2.0);
}

#[test]
fn a_dropped_store_fails_if_the_host_or_another_kernel_can_read_it() {
    let folder = Folder::new();
    let later_launch = "weigh<<<(n + 127) / 128, 128>>>(mixed, weights, y, n);\n    float first;";
    for edit in [
        ("cudaMemcpy(&first, x,", "cudaMemcpy(&first, mixed,"),
        ("cudaMalloc(", "cudaMallocManaged("),
        ("float first;", later_launch),
    ] {
        fuse(&folder, &[edit], FUSED);
        let checked = folder.run("--json check old.cu new.cu --budget 30");
        assert_ne!(checked.status, 0, "{edit:?}");
        assert!(checked.status == 3 || checked.stdout.contains("mismatch"), "{checked:?}");
    }
}

#[test]
fn a_fused_kernel_meets_other_data_in_every_launch_that_it_replaces() {
    let folder = Folder::new();
    fuse(
        &folder,
        &[],
        &FUSED.replace(
            "fmaxf(share * x[i] + (1 - share) * y[i], -limit)",
            "share * x[i] + (1 - share) * y[i]",
        ),
    );
    assert_says(&folder.json("check old.cu new.cu --budget 30", 1)["reason"], "mismatch");
}

#[test]
fn launches_with_a_copy_between_them_are_not_taken_as_one() {
    let folder = Folder::new();
    fuse(&folder, &[], FUSED);
    let copy = "cudaMemcpy(weights, y, sizeof(float), cudaMemcpyDeviceToDevice);\n        weigh<<<";
    folder.edit("old.cu", "old.cu", &[("weigh<<<", copy)]);
    assert_says(&folder.json("check old.cu new.cu", 3)["reason"], "cudaMemcpy");
}

const SUM: &str = "__global__ void sum(const float* x, float* total, int n) {
    float sum = 0;
    for (int i = 0; i < n; i++) sum += x[i];
    *total = sum;
}
__global__ void sum_parts(const float* x, float* parts, int n) {
    float sum = 0;
    for (int i = 64 * blockIdx.x; i < min(n, 64 * blockIdx.x + 64); i++) sum += x[i];
    parts[blockIdx.x] = sum;
}
__global__ void finish(const float* parts, float* total, int count) {
    float sum = 0;
    for (int i = 0; i < count; i++) sum += parts[i];
    *total = sum;
}
int main(int argc, char** argv) {
    int n = argc > 1 ? atoi(argv[1]) : 3000;
    float *x, *total;
    cudaMallocManaged(&x, n * sizeof(float));
    cudaMallocManaged(&total, sizeof(float));
    for (int i = 0; i < n; i++) x[i] = i % 5;
    sum<<<1, 1>>>(x, total, n);
}";
const TWO_PASSES: &str = "float* parts;
    int blocks = (n + 63) / 64;
    cudaMalloc(&parts, blocks * sizeof(float));
    sum_parts<<<blocks, 1>>>(x, parts, n);
    finish<<<1, 1>>>(parts, total, blocks);";

#[test]
fn two_passes_are_checked_with_their_scratch_unwritten() {
    let folder = Folder::with_stand_in_driver();
    folder.write("old.cu", SUM);
    folder.edit("old.cu", "new.cu", &[("sum<<<1, 1>>>(x, total, n);", TWO_PASSES)]);
    let checked = folder.json("check old.cu new.cu --budget 30 --backend gpu", 0);
    assert_says(&checked["assumptions"], "n from 1 to 3,000");

    // It works while fresh memory happens to hold zeros.
    folder.edit("new.cu", "adds.cu", &[("parts[blockIdx.x] = sum", "parts[blockIdx.x] += sum")]);
    assert_eq!(
        folder.json("check old.cu adds.cu --budget 30", 1)["reason"]["kind"],
        "uninitialized"
    );
}

#[test]
fn a_fused_grid_follows_a_size_that_only_the_host_has() {
    let program = |kernels: &str, launches: &str| {
        format!(
            "#define EACH_CELL int i = blockIdx.x * blockDim.x + threadIdx.x; if (i < cells)
{kernels}
int main(int argc, char** argv) {{
    int rows = argc > 1 ? atoi(argv[1]) : 20;
    int cols = argc > 2 ? atoi(argv[2]) : 30;
    int cells = rows * cols;
    float *x, *y;
    cudaMalloc(&x, cells * sizeof(float));
    cudaMalloc(&y, cells * sizeof(float));
    {launches}
}}"
        )
    };
    let two = "__global__ void add(float* x, int cells, int cols) { EACH_CELL x[i] += i % cols; }
__global__ void halve(float* x, float* y, int cells) { EACH_CELL y[i] = x[i] / 2; }";
    let one = "__global__ void both(float* x, float* y, int cells, int cols) { EACH_CELL y[i] = (x[i] += i % cols) / 2; }";
    let apart = "add<<<(cells + 63) / 64, 64>>>(x, cells, cols);
    halve<<<(cells + 63) / 64, 64>>>(x, y, cells);";
    let folder = Folder::new();
    folder.write("old.cu", program(two, apart));
    folder.write("new.cu", program(one, "both<<<(cells + 127) / 128, 128>>>(x, y, cells, cols);"));
    let checked = folder.json("check old.cu new.cu --budget 30", 0);
    assert_says(&checked["assumptions"], "rows from 1 to");
}
