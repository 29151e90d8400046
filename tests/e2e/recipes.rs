//! The built-in recipes, from a file to a patch that passes the program's own check.

use serde_json::Value;

use crate::support::{Folder, Mock};

fn optimize(folder: &Folder, arguments: &str, title: &str) -> Value {
    let optimized = folder.json(&format!("optimize {arguments} --max-variants 0 --out out"), 0);
    assert_eq!(optimized["outcome"], "improved", "{optimized:#}");
    let best = &optimized["candidates"][optimized["best"].as_u64().unwrap() as usize - 1];
    assert!(best["title"].as_str().unwrap().contains(title), "{optimized:#}");
    folder.apply(&optimized);
    optimized
}

#[test]
fn a_tree_in_shared_memory_gets_several_elements_for_each_thread() {
    let folder = Folder::new();
    // The vector's template has a parameter `T`. Of the two sums, only the second adds in our order.
    let definitions = "typedef float T;
__device__ float sum_upwards(float x) {
    for (int gap = 1; gap < 32; gap *= 2) x += __shfl_xor_sync(~0u, x, gap);
    return x;
}
__device__ float sum_downwards(float x) {
    for (int gap = 16; gap > 0; gap >>= 1) x += __shfl_xor_sync(~0u, x, gap);
    return x;
}
#define THREADS";
    folder.edit("reduction.cu", "reduction.cu", &[("#define THREADS", definitions)]);
    optimize(&folder, "reduction.cu --run 800000 --only interchange,vectorize", "vectorize");
    let patched = folder.read("reduction.cu");
    let counts = ["partial[", "__shfl", "sum_upwards(", "sum_downwards("];
    assert_eq!(counts.map(|it| patched.matches(it).count()), [0, 2, 1, 2], "{patched}");
    folder.passes_its_own_check("reduction.cu --run 3001");
}

#[test]
fn a_patch_has_no_generic_names_and_follows_the_projects_format() {
    let folder = Folder::new();
    folder.write(".clang-format", "BasedOnStyle: LLVM\nIndentWidth: 4\nColumnLimit: 70\n");
    let definitions = "#define THREADS 256\n#define UP(a, b) (((a) + (b) - 1) / (b))\n\n// Adds";
    let edits = [("// Adds", definitions), ("(n + 255) / 256, 256", "UP(n, THREADS), THREADS")];
    folder.edit("brighten.cu", "brighten.cu", &edits);
    let original = folder.read("brighten.cu");
    let optimized = optimize(&folder, "brighten.cu --only vectorize", "vectorize");
    assert!(!optimized["assumptions"].to_string().contains("32 bits"), "{optimized:#}");
    let patched = folder.read("brighten.cu");
    assert!(patched.contains("UP(n, THREADS * BRIGHTEN_ITEMS), THREADS>>>"), "{patched}");
    assert!(!patched.contains("BLOCK_THREADS") && !patched.contains("struct"), "{patched}");
    assert_eq!(patched.matches("+ amount").count(), 1, "{patched}");
    let long_lines = Vec::from_iter(patched.lines().filter(|line| line.len() > 70));
    assert_eq!(long_lines, Vec::from_iter(original.lines().filter(|line| line.len() > 70)));
}

#[test]
fn a_patch_that_renaming_would_break_is_offered_as_it_was_checked() {
    let folder = Folder::new();
    // The member's declaration would be renamed with the constant, and its use would not.
    let code = "// grid: (n + 256 * span - 1) / (256 * span)
constexpr int span = 8;
struct Reach { int span; };
__global__ void brighten(const unsigned char* in, unsigned char* out, int amount, int n) {
    const Reach reach = {256};
    int first = blockIdx.x * 256 * span + threadIdx.x, values[span];
    for (int k = 0; k < span; k++) values[k] = first + k * 256 < n ? in[first + k * 256] : 0;
    for (int k = 0; k < span; k++)
        if (first + k * 256 < n) out[first + k * reach.span] = min(values[k] + amount, 255);
}";
    let mock = Mock::with_code(&folder, &[code]);
    let model = format!("--no-builtin --max-candidates 1 --model m --endpoint {}", mock.url);
    optimize(&folder, &format!("brighten.cu {model}"), "");
    assert!(folder.read("brighten.cu").contains("constexpr int span = 8;"));
}

#[test]
fn a_chain_of_elementwise_launches_is_fused() {
    let folder = Folder::new();
    optimize(&folder, "time_steps.cu --kernel mix --only fuse", "fuse mix, clip and weigh");
    folder.passes_its_own_check("time_steps.cu");
}

#[test]
fn fused_launches_share_their_index_and_may_write_what_the_first_only_reads() {
    let folder = Folder::new();
    let source = "
        __global__ void slope(const float* x, float* g, int n) {
            int i = blockIdx.x * blockDim.x + threadIdx.x;
            if (i < n) g[i] = 2 * x[i];
        }
        __global__ void descend(float* x, const float* g, int n) {
            int j = blockIdx.x * blockDim.x + threadIdx.x;
            if (j < n) x[j] -= g[j] / 8;
        }
        const int N = 4096;
        int main() {
            float *x, *g;
            cudaMallocManaged(&x, N * 4);
            cudaMallocManaged(&g, N * 4);
            slope<<<(N + 63) / 64, 64>>>(x, g, N);
            descend<<<(N + 63) / 64, 64>>>(x, g, N);
        }";
    folder.write("descent.cu", source);
    optimize(&folder, "descent.cu --kernel slope --only fuse", "fuse slope and descend");
    let patched = folder.read("descent.cu");
    assert_eq!(
        ["threadIdx", "< n", "= N;"].map(|it| patched.matches(it).count()),
        [1, 1, 0],
        "{patched}"
    );
}

#[test]
fn a_divisor_becomes_a_constant_with_no_second_copy_of_the_kernel() {
    let folder = Folder::new();
    let source = "
        __global__ void digits(unsigned* out, unsigned base, int n) {
            int i = blockIdx.x * blockDim.x + threadIdx.x;
            if (i >= n) return;
            unsigned rest = i * 2654435761u, sum = 0;
            for (int k = 0; k < 16; k++) sum += (rest >> k) % base;
            out[i] = sum;
        }
        static unsigned total(unsigned digits) { return digits + 1; }
        int main(int argc, char**) {
            int n = 1 << 17;
            unsigned* out;
            cudaMalloc(&out, n * sizeof *out);
            digits<<<(n + 255) / 256, 256>>>(out, 7 + argc, n);
            return total(0) - 1;
        }";
    folder.write("digits.cu", source);
    optimize(&folder, "digits.cu --only unroll", "specialize for base = 8");
    let patched = folder.read("digits.cu");
    assert!(patched.contains("if (base == FIXED_BASE) run(FIXED_BASE);"), "{patched}");
    assert_eq!(patched.matches("k) % base").count(), 1, "{patched}");
}

#[test]
fn one_block_with_a_long_sum_becomes_two_passes() {
    let folder = Folder::new();
    optimize(&folder, "norm.cu --only interchange,block", "two passes");
    assert!(folder.read("norm.cu").contains("cudaMallocAsync"));
    folder.passes_its_own_check("norm.cu --run 3001");
}

#[test]
fn a_gain_that_only_rounds_differently_is_named_with_its_tolerance() {
    let folder = Folder::new();
    // A tile adds in order, and so rounds more than this tree does.
    folder.write(
        "dots.cu",
        "__global__ void dots(float* out, const float* a, const float* b, int n, int d) {
    __shared__ float part[128];
    int t = threadIdx.x, col = blockIdx.x, row = blockIdx.y;
    float s = 0;
    for (int k = t; k < d; k += blockDim.x) s += a[row * d + k] * b[col * d + k];
    part[t] = s;
    __syncthreads();
    for (int k = 64; k > 0; k /= 2) { if (t < k) part[t] += part[t + k]; __syncthreads(); }
    if (t == 0) out[row * n + col] = part[0];
}
int main() {
    int n = 192, d = 512;
    float *out, *a, *b;
    for (float** each : {&out, &a, &b}) cudaMallocManaged(each, n * d * 4);
    for (int i = 0; i < n * d; i++) a[i] = b[i] = (i * 7 % 13 + 1) / 3.0f;
    dots<<<dim3(n, n), 128>>>(out, a, b, n, d);
}
",
    );
    let ran = folder.run(
        "-v optimize dots.cu --only tile,block,interchange,vectorize --max-variants 0 --budget 10",
    );
    assert!(ran.stderr.contains("run again with `--tolerance "), "{ran:?}");
    assert!(!ran.stderr.contains("unsupported: not checked"), "{ran:?}");
}
