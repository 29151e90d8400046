//! Specs of several launches, and drafts of them from host code that cannot be run.

use crate::support::{Folder, Mock};

#[test]
fn a_draft_has_the_hosts_arithmetic_and_sizes_and_lists_its_guesses() {
    let folder = Folder::new();
    let drafted = folder.json("init training.cu --all", 0);
    let spec = folder.read("training.warpsmith.toml");
    for words in [
        "grid = [\"(B * T * C + 128 - 1) / 128\"]",
        "C = 384",
        "in = { len = \"N * C\" }",
        "eps = 1e-5",
        "kernel = \"smooth<64>\"",
        "taps = { range",
    ] {
        assert!(spec.contains(words), "{words} is not in {spec}");
    }
    let guesses = drafted["guesses"].to_string();
    assert!(guesses.contains("ceil_div") && !guesses.contains("the grid"), "{guesses}");

    folder.write("k.cu", "__global__ void k(float* x, int n) { atomicAdd(x, n); }");
    let guesses = folder.json("init k.cu", 0)["guesses"].to_string();
    assert!(guesses.contains("only part of the data") && guesses.contains("one element"));

    let source = "typedef enum { DOUBLE, NEGATE } Mode;
        __global__ void apply(int period, int n, float* x, Mode mode) {
            int i = (blockIdx.x + blockIdx.y * gridDim.x) * blockDim.x + threadIdx.x;
            if (i >= n) return;
            x[i] *= mode == DOUBLE ? 2 : i % period - 1;
        }";
    folder.write("apply.cu", source);
    folder.json("init apply.cu", 0);
    let spec = folder.read("apply.warpsmith.toml");
    assert!(spec.contains("grid = [\"(n + 255) / 256\"]") && spec.contains("mode = 1"), "{spec}");
}

#[test]
fn constants_reach_each_launch_and_must_fit() {
    let folder = Folder::new();
    folder.write("k.cu", "__constant__ int at[2];\n__global__ void k(int* x) { x[at[1]] = 1; }");
    let spec = "kernel = 'k'\ngrid = [1]\nblock = [1]\nargs.x.len = 4\nconstants.at = [0, 3]\n[[launch]]\n[[launch]]\n";
    folder.write("k.warpsmith.toml", spec);
    assert_eq!(folder.json("trace k.cu", 0)["launches"].as_array().unwrap().len(), 2);
    folder.write("k.warpsmith.toml", format!("{spec}constants.at = [0, 4]"));
    assert!(folder.json("trace k.cu", 1)["faults"].to_string().contains("out_of_bounds"));
    folder.write("k.warpsmith.toml", format!("{spec}constants.at = [0, 1, 2]"));
    let error = folder.json("trace k.cu", 2)["error"].to_string();
    assert!(error.contains("launch 2: constants.at: 12 bytes"), "{error}");
}

#[test]
fn a_patched_launch_keeps_its_grid_as_an_expression() {
    let folder = Folder::new();
    let source = "#define THREADS 256\n__global__ void other(float* x) { *x = 0; }
template <unsigned STEP> __global__ void fill(float* x) { x[blockIdx.x] = STEP; }\n";
    let spec = "[args]\nn = 20_000\nx.len = 'n'\n
[[launch]]\nkernel = 'other'\ngrid = [1]\nblock = [1]\n
[[launch]]\nkernel = 'fill<1>'\ngrid = ['n']\nblock = [1]\n";
    folder.write("k.cu", source);
    folder.write("k.warpsmith.toml", spec);
    let code = "// arg: int count = old_grid.x\n// grid: (count + THREADS * STEP - 1) / THREADS\n// block: THREADS
template <unsigned STEP> __global__ void fill(float* x, int count) {
    int i = blockIdx.x * THREADS + threadIdx.x;\n    if (i < count) x[i] = STEP;\n}";
    let mock = Mock::with_code(&folder, &[code]);
    let line = "optimize k.cu --no-builtin --max-variants 0 --max-candidates 1 --out out";
    folder.apply(&folder.json(&format!("{line} --endpoint {}", mock.url), 0));
    let patched = folder.read("k.warpsmith.toml");
    assert!(patched.contains("grid = [\"(n + THREADS * 1 - 1) / THREADS\"]"), "{patched}");
    assert!(patched.contains("count = \"n\"") && patched.contains("grid = [1]"), "{patched}");
}

#[test]
fn a_kernel_with_no_launch_to_edit_says_what_must_be_cleared_first() {
    let folder = Folder::new();
    let head = "__global__ void total(int* sum, const int* x, int n)";
    folder.write(
        "total.cu",
        format!("{head} {{ int s = 0; for (int i = 0; i < n; i++) s += x[i]; *sum = s; }}\n"),
    );
    folder.write(
        "total.warpsmith.toml",
        "kernel = 'total'\ngrid = [1]\nblock = [1]\n[args]\nn = 4096\nsum = { len = '1' }\nx = { len = 'n' }\n",
    );
    let body = "{ for (int i = threadIdx.x; i < n; i += 64) atomicAdd(sum, x[i]); }";
    let mock =
        Mock::with_code(&folder, &[&format!("// block: 64\n// zero: sum, 1\n{head} {body}")]);
    let line = format!(
        "optimize total.cu --no-builtin --max-candidates 1 --max-variants 0 --endpoint {}",
        mock.url
    );
    folder.apply(&folder.json(&line, 0));
    assert!(folder.read("total.cu").contains("the first 1 elements of sum set to zero"));
}

#[test]
fn a_draft_has_enough_threads_to_fill_a_gpu() {
    let folder = Folder::new();
    let source = "__global__ void row_sums(const float* x, float* sums, int rows, int columns) {
        int row = blockIdx.x * blockDim.x + threadIdx.x;
        if (row >= rows) return;
        for (int j = 0; j < columns; j++) sums[row] += x[row * columns + j];
    }";
    folder.write("k.cu", source);
    folder.json("init k.cu", 0);
    let spec = folder.read("k.warpsmith.toml");
    let rows = spec.lines().find_map(|line| line.strip_prefix("rows = ")?.split(' ').next());
    assert!(rows.unwrap().replace('_', "").parse::<u64>().unwrap() >= 4096, "{spec}");
}

#[test]
fn a_kernel_on_pytorchs_half_type_is_rewritten_as_one_on_floats_is() {
    let folder = Folder::new();
    let source = "#include <torch/extension.h>
template <typename T> __global__ void squares(const T* x, T* sums, int rows, int columns) {
    const int row = blockIdx.x * blockDim.x + threadIdx.x;
    if (row >= rows) return;
    float sum = 0;
    for (int j = 0; j < columns; j++) {
        const float value = static_cast<float>(x[row * columns + j]);
        sum += value * value;
    }
    sums[row] = static_cast<T>(sum);
}\n";
    folder.write("k.cu", source);
    let spec = "kernel = 'squares<float>'\ngrid = ['(rows + 255) / 256']\nblock = [256]
args = { rows = 512, columns = 1024, x.len = 'rows * columns', sums.len = 'rows' }
[[launch]]\nkernel = 'squares<at::Half>'\n";
    folder.write("k.warpsmith.toml", spec);
    folder.apply(&folder.json("optimize k.cu --max-variants 0 --out out", 0));
    assert!(folder.read("k.cu").contains("__shfl_"), "{}", folder.read("k.cu"));
}

#[test]
fn the_functors_that_cub_dropped_still_compile() {
    let folder = Folder::new();
    let source = "#include <cub/cub.cuh>
__global__ void k(int* x) { x[cub::Sum()(cub::Max()(1, 2), cub::Min()(1, 2))] = 0; }\n";
    folder.write("k.cu", source);
    for (length, status) in [(4, 0), (3, 1)] {
        let spec = format!("kernel = 'k'\ngrid = [1]\nblock = [1]\nargs.x.len = {length}\n");
        folder.write("k.warpsmith.toml", spec);
        folder.json("trace k.cu", status);
    }
}

#[test]
fn pytorchs_half_type_is_shuffled_only_in_the_ways_that_pytorch_allows() {
    let folder = Folder::new();
    let overload = "__device__ at::Half __shfl_xor_sync(const unsigned mask, const at::Half value, const int lanes) {
    return __shfl_xor_sync(mask, value.operator __half(), lanes) + (__half)value;
}";
    let kernel = "__global__ void k(at::Half* x) { x[threadIdx.x] = __shfl_xor_sync(~0u, x[threadIdx.x], 1); }";
    folder.write("k.warpsmith.toml", "kernel = 'k'\ngrid = [1]\nblock = [32]\nargs.x.len = 32\n");
    folder.write("k.cu", format!("#include <torch/extension.h>\n{overload}\n{kernel}\n"));
    folder.json("analyze k.cu", 0);
    folder.json("trace k.cu", 0);
    folder.write("k.cu", format!("#include <torch/extension.h>\n{kernel}\n"));
    let error = folder.json("trace k.cu", 2)["error"].to_string();
    assert!(error.contains("__shfl_xor_sync"), "{error}");
}
