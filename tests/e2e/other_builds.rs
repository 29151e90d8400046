//! What the recorded run does not show: other sizes, instantiations, callers and launches.

use serde_json::Value;

use crate::support::{Folder, Mock, verdicts};

/// `y[r] += ` the sum of row `r`. The program fails if any row was not added exactly once.
const ROW_SUMS: &str = "__global__ void add_rows(const float* a, float* y, int rows, int cols) {
    int r = blockIdx.x * blockDim.x + threadIdx.x;
    if (r < rows) {
        float sum = 0;
        for (int c = 0; c < cols; c++) sum += a[r * cols + c];
        y[r] += sum;
    }
}
";

fn row_sums_main(launch: &str) -> String {
    format!(
        "#include <cstdlib>
int main(int argc, char** argv) {{
    int n = argc > 1 ? atoi(argv[1]) : 64, cols = 256;
    float *a, *y;
    cudaMallocManaged(&a, n * cols * sizeof(float));
    cudaMallocManaged(&y, n * sizeof(float));
    for (int i = 0; i < n * cols; i++) a[i] = 1, y[i / cols] = 0;
    {launch}
    cudaDeviceSynchronize();
    for (int r = 0; r < n; r++) if (y[r] != cols) return 1;
}}
"
    )
}

#[test]
fn a_rewrite_leaves_to_the_next_launch_what_a_fixed_or_capped_grid_did() {
    let folder = Folder::new();
    for blocks in ["int blocks = 2;", "int blocks = (left + 31) / 32; if (blocks > 2) blocks = 2;"]
    {
        let launch = format!(
            "for (int done = 0; done < n; done += 64) {{ int left = n - done; {blocks}
             add_rows<<<blocks, 32>>>(a + done * cols, y + done, left, cols); }}"
        );
        folder.write("chunks.cu", ROW_SUMS.to_owned() + &row_sums_main(&launch));
        folder.apply(&folder.json("optimize chunks.cu --max-variants 0 --max-candidates 1", 0));
        folder.passes_its_own_check("chunks.cu --run 150");
    }
}

#[track_caller]
fn assert_says(lines: &Value, words: &str) {
    assert!(lines.to_string().contains(words), "{lines:#}");
}

fn asking(mock: &Mock, arguments: &str) -> String {
    format!(
        "optimize {arguments} --no-builtin --max-variants 0 --parallel 1 --endpoint {}",
        mock.url
    )
}

const NEGATE: &str = "#ifndef COUNT
#define COUNT 512
#endif
__global__ void negate(float* x) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < COUNT) x[i] = -x[i];
}
";
const NEGATE_SPEC: &str =
    "kernel = 'negate'\ngrid = ['(COUNT + 63) / 64']\nblock = [64]\n[args]\nx = { len = 'COUNT' }";
const NEGATE_IN_PAIRS: (&str, &str) =
    ("if (i < COUNT) x[i] = -x[i];", "if (i < COUNT / 2) x[2 * i] *= -1, x[2 * i + 1] *= -1;");

#[test]
fn a_size_that_is_a_macro_is_varied() {
    let folder = Folder::new();
    folder.write("old.cu", NEGATE);
    folder.write("old.warpsmith.toml", NEGATE_SPEC);
    folder.edit("old.cu", "pairs.cu", &[NEGATE_IN_PAIRS]);
    let failed = folder.json("check old.cu pairs.cu -D COUNT=256", 1);
    assert_says(&failed["reason"], "(with COUNT = 85)");

    folder.edit("old.cu", "right.cu", &[("x[i] = -x[i]", "x[i] *= -1")]);
    let passed = folder.json("check old.cu right.cu", 0);
    assert_says(&passed["assumptions"], "COUNT was checked at 171, 512 and 2085 only");
    assert!(!folder.json("check old.cu old.cu", 0).to_string().contains("COUNT"));
}

#[test]
fn a_difference_at_another_value_of_a_plain_constant_is_an_assumption() {
    let folder = Folder::new();
    let main = "int main() {
        float* x;
        cudaMallocManaged(&x, COUNT * sizeof(float));
        negate<<<(COUNT + 63) / 64, 64>>>(x);
    }";
    let kernel = NEGATE.split_once("#endif").unwrap().1;
    folder.write("old.cu", format!("constexpr int COUNT = 512;{kernel}{main}"));
    folder.edit("old.cu", "pairs.cu", &[NEGATE_IN_PAIRS]);
    let passed = folder.json("check old.cu pairs.cu", 0);
    assert_says(&passed["assumptions"], "COUNT stays 512: at COUNT = 171 the two kernels differ");
}

#[test]
fn a_kernel_too_large_to_emulate_passes_by_a_small_build() {
    let folder = Folder::new();
    let kernel = "#define SIDE 1024
    __global__ void product(const float* a, float* c) {
        int column = blockIdx.x * 32 + threadIdx.x, row = blockIdx.y;
        if (column < SIDE)
            for (int k = 0; k < SIDE; k++) c[row * SIDE + column] += a[row * SIDE + k] * a[column * SIDE + k];
    }";
    folder.write("large.cu", kernel);
    let buffers = "a = { len = 'SIDE * SIDE' }\nc = { len = 'SIDE * SIDE' }";
    let launch = "grid = ['(SIDE + 31) / 32', 'SIDE']\nblock = [32]";
    folder
        .write("large.warpsmith.toml", format!("kernel = 'product'\n{launch}\n[args]\n{buffers}"));
    folder.edit("large.cu", "new.cu", &[("k < SIDE", "k != SIDE")]);
    let passed = folder.json("check large.cu new.cu --budget 2", 0);
    assert_says(&passed["assumptions"], "SIDE was checked at 149 and 1024 only");
    assert_says(&passed["coverage"], "only a sample of blocks");
}

const ROW_MAX: &str = "template <class T, int WIDTH>
__global__ void row_max(const T* x, T* out, int rows, int width) {
    int row = blockIdx.x * blockDim.x + threadIdx.x;
    if (row >= rows) return;
    out[row] = x[row * width];
    for (int c = 1; c < WIDTH; c++) out[row] = max(out[row], x[row * width + c]);
}
";

/// A file whose spec names only the first of its instantiations.
fn with_row_max(other_launch: &str) -> Folder {
    let folder = Folder::new();
    let host = format!(
        "void launch(const float* x, float* out, double* wide, int rows, int width) {{
            if (width == 32) row_max<float, 32><<<(rows + 63) / 64, 64>>>(x, out, rows, width);
            {other_launch}
        }}"
    );
    folder.write("old.cu", ROW_MAX.to_owned() + &host);
    let args = "rows = 256\nwidth = 32\nx = { len = 'rows * width' }\nout = { len = 'rows' }";
    let launch = "grid = ['(rows + 63) / 64']\nblock = [64]";
    folder.write(
        "old.warpsmith.toml",
        format!("kernel = 'row_max<float, 32>'\n{launch}\n[args]\n{args}"),
    );
    folder
}

#[test]
fn an_instantiation_that_never_ran_is_checked_on_a_borrowed_launch() {
    let folder = with_row_max(
        "else row_max<double, 48><<<(rows + 63) / 64, 64>>>(wide, wide + rows * width, rows, width);",
    );
    let in_register = |kind: &str, end: &str| {
        let start = ROW_MAX.split_once("    out[row] = x").unwrap().0;
        format!(
            "{start}{kind} most = x[row * width];
            for (int c = 1; c < {end}; c++) most = max(most, ({kind})x[row * width + c]);
            out[row] = most;\n}}"
        )
    };
    let mock = Mock::with_code(&folder, &[&in_register("T", "32"), &in_register("T", "WIDTH")]);
    let optimized = folder.json(&asking(&mock, "old.cu --max-candidates 2"), 0);
    assert_says(&optimized["candidates"][0]["reason"], "(as row_max<double, 48>)");
    assert_eq!(verdicts(&optimized)[0], "mismatch");

    folder.edit("old.cu", "new.cu", &[("c < WIDTH", "c <= WIDTH - 1")]);
    assert_says(&folder.json("check old.cu new.cu", 0)["coverage"], "as row_max<double, 48>");
}

#[test]
fn a_difference_at_sizes_that_the_host_keeps_from_an_instantiation_is_an_assumption() {
    let folder =
        with_row_max("else if (rows % 5 == 0) row_max<float, 1><<<rows, 1>>>(x, out, rows, 1);");
    folder.edit(
        "old.cu",
        "old.cu",
        &[("int WIDTH>", "int WIDTH, bool FIVES = false>"), ("float, 1>", "float, 32, true>")],
    );
    folder.edit("old.warpsmith.toml", "old.warpsmith.toml", &[("32>", "32, false>")]);
    folder.edit("old.cu", "new.cu", &[("row >= rows", "row >= (FIVES ? rows / 5 * 5 : rows)")]);
    let passed = folder.json("check old.cu new.cu", 0);
    assert_says(
        &passed["assumptions"],
        "the program never gives row_max<float, 32, true> such a launch",
    );
}

#[test]
fn a_kernel_that_another_file_launches_stays_as_it_is() {
    let folder = Folder::new();
    let launch = "add_rows<<<(n + 31) / 32, 32>>>(a, y, n, cols);";
    let program = "#include \"rows.cuh\"\n".to_owned() + &row_sums_main(launch);
    folder.write("rows.cuh", ROW_SUMS);
    folder.write("main.cu", &program);
    folder.write("copy.cu", ROW_SUMS.to_owned() + &row_sums_main(launch));
    let optimize = "optimize main.cu --kernel add_rows --max-variants 0 --max-candidates 1";
    assert_says(&folder.json(optimize, 0)["assumptions"], "no other file launches add_rows");

    std::fs::create_dir(folder.path("tools")).unwrap();
    let own_names = "#define LANES 3\n#define THREADS 5\n".to_owned();
    folder.write("tools/other.cu", own_names + &program.replace("rows.cuh", "../rows.cuh"));
    let optimized = folder.json(optimize, 0);
    assert_says(&optimized["assumptions"], "add_rows stays as it is for tools/other.cu,");
    folder.apply(&optimized);
    assert!(folder.read("rows.cuh").starts_with(ROW_SUMS));
    assert!(folder.read("main.cu").contains("add_rows_optimized<<<"));
    folder.passes_its_own_check("tools/other.cu");
}

#[test]
fn a_launch_that_only_a_macro_shrinks_is_searched_in_a_smaller_build_and_tried_at_its_own_size() {
    let folder = Folder::new();
    folder.write(
        "smooth.cu",
        "#define N 512
__global__ void smooth(const float* x, float* y) {
    int i = blockIdx.x * blockDim.x + threadIdx.x, j = blockIdx.y;
    if (i >= N) return;
    float sum = 0;
    for (int k = 0; k < 24; k++) sum += x[j * N + (i + k) % N];
    y[j * N + i] = sum > 1000 ? 1000 : sum;
}
int main() {
    float *x, *y;
    cudaMallocManaged(&x, N * N * 4), cudaMallocManaged(&y, N * N * 4);
    for (int i = 0; i < N * N; i++) x[i] = 1;
    smooth<<<dim3((N + 63) / 64, N), 64>>>(x, y);
}
",
    );
    let needs_large_values = ("sum > 1000 ? 1000 : sum", "sum");
    let needs_the_full_size = ("x[j * N +", "x[j * N % 65536 +");
    for edit in [needs_large_values, needs_the_full_size] {
        folder.edit("smooth.cu", "wrong.cu", &[edit]);
        let ran = folder.run("--json check smooth.cu wrong.cu --budget 1");
        assert_eq!(ran.json(1)["reason"]["kind"], "mismatch");
        assert!(ran.stderr.contains("checking with N = "), "{ran:?}");
    }
}

#[test]
fn a_patchs_unreached_code_is_quoted_since_tidying_moves_its_lines() {
    let folder = Folder::new();
    folder.write(
        "rows.cu",
        format!("{ROW_SUMS}{}", row_sums_main("add_rows<<<n, 1>>>(a, y, n, cols);")),
    );
    let code = "// block: 32
__global__ void add_rows(const float* a, float* y, int rows, int cols) {
    int r = blockIdx.x;
    if (r >= rows) return;
    float sum = 0;
    for (int c = threadIdx.x; c < cols; c += 32) sum += a[r * cols + c];
    for (int gap = 16; gap > 0; gap /= 2) sum += __shfl_xor_sync(~0u, sum, gap);
    if (blockIdx.z > 0)
        atomicAdd(y, 1.0f);
    if (threadIdx.x == 0) y[r] += sum;
}";
    let mock = Mock::with_code(&folder, &[code]);
    let options = format!("--endpoint {} --model m --no-builtin --max-candidates 1", mock.url);
    let optimized = folder.json(&format!("optimize rows.cu --budget 5 {options}"), 0);
    let assumptions = optimized["assumptions"].to_string();
    assert!(assumptions.contains("no case reached, at `atomicAdd(y, 1.0f);`"), "{optimized:#}");
}
