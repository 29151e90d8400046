//! What the recorded run does not show: other sizes, instantiations, callers and launches.

use crate::support::Folder;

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
