//! Candidates that agree on the program's own run: the cases that show them wrong, and what a pass assumes.

use serde_json::Value;

use crate::support::{Folder, Mock, repository, verdicts};

/// Saves the two sides of each `{{old => new}}` as old.cu and new.cu.
fn with_pair(text: &str) -> Folder {
    let folder = Folder::new();
    for (side, name) in ["old.cu", "new.cu"].into_iter().enumerate() {
        let mut pieces = text.split("{{");
        let start = pieces.next().unwrap().to_owned();
        let source = pieces.fold(start, |source, piece| {
            let (choice, rest) = piece.split_once("}}").unwrap();
            source + choice.split(" => ").nth(side).unwrap() + rest
        });
        folder.write(name, source);
    }
    folder
}

fn finds_what_the_comments_say(file: &str) {
    let text = std::fs::read_to_string(repository("tests/pairs").join(file)).unwrap();
    let checked = with_pair(&text).json("check old.cu new.cu --budget 30", 1);
    let mut misses = Vec::new();
    for (comment, next) in text.lines().zip(text.lines().skip(1)) {
        let Some(signature) = next.strip_prefix("__global__ void ") else { continue };
        let (name, _) = signature.split_once('(').unwrap();
        let (verdict, words) = comment.strip_prefix("// ").unwrap().split_once(": ").unwrap();
        let kernels = checked["kernels"].as_array().unwrap();
        let kernel = kernels.iter().find(|kernel| kernel["name"] == name).unwrap();
        let said = format!("{} {}", kernel["reason"], kernel["assumptions"]);
        if kernel["verdict"] != verdict || !said.contains(words) {
            misses.push(format!("{name}: {} {said}", kernel["verdict"]));
        }
    }
    assert!(misses.is_empty(), "{}", misses.join("\n"));
}

#[test]
fn sizes_are_varied_wherever_they_live() {
    finds_what_the_comments_say("sizes.pair");
}

#[test]
fn data_takes_the_shapes_that_the_kernels_ask_about() {
    finds_what_the_comments_say("data.pair");
}

#[test]
fn an_original_that_computes_from_unwritten_memory_is_no_reference() {
    let folder = with_pair(
        "__global__ void twice(float* x) {
    __shared__ float tile[64];
    tile[threadIdx.x] = x[threadIdx.x];
    x[threadIdx.x] = {{2 * tile[32 + threadIdx.x] => tile[32 + threadIdx.x] + tile[32 + threadIdx.x]}};
}
int main() { float* x; cudaMallocManaged(&x, 128); twice<<<1, 32>>>(x); }",
    );
    let checked = folder.json("check old.cu new.cu", 3);
    assert_says(&checked["reason"], "cannot serve as the reference (uninitialized)");
}

#[track_caller]
fn assert_says(value: &Value, words: &str) {
    assert!(value.to_string().contains(words), "{value:#}");
}

const ROW_SUM: &str = "__global__ void row_sum(const float* x, float* y, int rows, int cols) {
    int row = blockIdx.x * 32 + threadIdx.x;
    if (row >= rows) return;
    float sum = 0;
    for (int col = 0; col < {{cols => cols / 4 * 4}}; col++) sum += x[row * cols + col];
    y[row] = sum;
}
";
const ROW_SUM_SPEC: &str = "kernel = 'row_sum'\ngrid = ['(rows + 31) / 32']\nblock = [32]
[args]\nrows = 50\ncols = 64\nx = { len = 'rows * cols' }\ny = { len = 'rows' }";

#[test]
fn a_precondition_limits_the_cases_and_is_listed() {
    let folder = with_pair(ROW_SUM);
    folder.write("old.warpsmith.toml", ROW_SUM_SPEC);
    assert_says(&folder.json("check old.cu new.cu", 1)["reason"], "`--assume`");
    let assuming = |condition: &str, status| {
        folder.json(&format!("check old.cu new.cu --assume '{condition}'"), status)
    };
    assert_says(&assuming("cols % 4 == 0", 0)["assumptions"], "cols % 4 == 0");
    assert_says(&assuming("cols < 8", 3)["reason"], "cols < 8");
    assert_says(&assuming("columns > 1", 2)["error"], "columns");
    assert_says(&assuming("cols >", 2)["error"], "cols >");

    folder.write("old.warpsmith.toml", format!("assume = ['cols % 8 == 0']\n{ROW_SUM_SPEC}"));
    assert_says(&folder.json("check old.cu new.cu", 0)["assumptions"], "cols % 8 == 0");
}

#[test]
fn a_kernel_compared_with_itself_assumes_nothing() {
    let folder = with_pair(ROW_SUM);
    folder.write("old.warpsmith.toml", ROW_SUM_SPEC);
    assert_eq!(folder.json("check old.cu old.cu", 0)["assumptions"], serde_json::json!([]));
}

/// The data holds 777 for one launch, which looks like any other.
const STEPS: &str = "__global__ void advance(int* x, int n) {
    int i = blockIdx.x * 32 + threadIdx.x;
    if (i < n) x[i] += {{1 => 1 + (unsigned(x[i]) * 2654435761u == 777 * 2654435761u + unsigned(n - 40))}};
}
int main() {
    int n = 40, *x;
    cudaMallocManaged(&x, n * sizeof(int));
    for (int i = 0; i < n; i++) x[i] = 770;
    for (int step = 0; step < 30; step++) advance<<<2, 32>>>(x, n);
}
";

#[test]
fn every_launch_of_the_run_is_compared() {
    assert_says(&with_pair(STEPS).json("check old.cu new.cu", 1)["reason"], "launch 8");
}

const MASKED: &str = "__global__ void masked(const float* x, float* y, int n) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n) y[i] = {{i % 2 ? x[i] : 0 => x[i] * (i % 2)}};
}
";

#[test]
fn the_search_prefers_a_candidate_that_needs_no_finite_data() {
    let folder = with_pair(MASKED);
    let spec = "kernel = 'masked'\ngrid = ['(n + 31) / 32']\nblock = [32]
[args]\nn = 2000000\nx = { len = 'n' }\ny = { len = 'n' }";
    folder.write("old.warpsmith.toml", spec);
    let reply = |block: u32, file: &str| {
        format!("// grid: (n + {}) / {block}\n// block: {block}\n{}", block - 1, folder.read(file))
    };
    let mock = Mock::with_code(&folder, &[&reply(256, "new.cu"), &reply(96, "old.cu")]);
    let arguments = "old.cu --no-builtin --max-variants 0 --parallel 1 --max-candidates 2";
    let optimized = folder.json(&format!("optimize {arguments} --endpoint {}", mock.url), 0);
    assert_eq!(verdicts(&optimized), ["pass", "pass"]);
    let speedup = |at: usize| optimized["candidates"][at]["speedup"]["value"].as_f64().unwrap();
    assert!(speedup(0) > speedup(1), "{optimized:#}");
    assert!(!optimized["assumptions"].to_string().contains("NaN"), "{optimized:#}");
    assert_says(&optimized["assumptions"], "n from 1 to");
}
