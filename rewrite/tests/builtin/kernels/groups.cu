// Kernels that are spelled with cooperative groups, cache hints and typedefs.
#include <cooperative_groups.h>
#include <cooperative_groups/reduce.h>
namespace cg = cooperative_groups;
typedef int count_t;

// sizes: rows, cols
// recorded: 40, 20000
// grid: (rows + 3) / 4
// block: 128
// args: int[rows * cols], int[rows * cols], rows, cols
// only: block, interchange
// snapshot: row a block
// proposes: choose
// lacks: meta_group
__global__ void warp_for_each_row(const int* x, int* y, int rows, int cols) {
    auto block = cg::this_thread_block();
    auto warp = cg::tiled_partition<32>(block);
    int row = blockIdx.x * warp.meta_group_size() + warp.meta_group_rank();
    if (row >= rows) return;
    int sum = 0;
    for (int c = warp.thread_rank(); c < cols; c += warp.size()) sum += x[row * cols + c];
    sum = cg::reduce(warp, sum, cg::plus<int>{}) / 3;
    for (int c = warp.thread_rank(); c < cols; c += warp.size()) y[row * cols + c] = sum;
}

// sizes: n
// recorded: 1000000
// checked: 1031
// grid: (n + 127) / 128
// block: 128
// args: int[n], int[(n + 127) / 128], n
// only: interchange
// proposes: reduce
// lacks: parts[warp.
__global__ void two_stages(const int* x, int* y, int n) {
    __shared__ int parts[4];
    auto block = cg::this_thread_block();
    cg::thread_block_tile<32> warp = cg::tiled_partition<32>(block);
    int i = block.group_index().x * block.size() + block.thread_rank();
    int most = i < n ? x[i] : 0;
    for (int gap = warp.size() / 2; gap > 0; gap /= 2) most = max(most, warp.shfl_down(most, gap));
    if (warp.thread_rank() == 0) parts[warp.meta_group_rank()] = most;
    block.sync();
    most = cg::reduce(warp, parts[warp.thread_rank() % 4], cg::greater<int>());
    if (block.thread_rank() == 0) y[blockIdx.x] = most;
}

// sizes: n
// recorded: 4000000
// checked: 1031
// grid: (n + 127) / 128
// block: 128
// args: int[n], int[n], n
// only: vectorize, coarsen
// proposes: give, join, coarsen, vectorize
// contains: int4
__global__ void streamed(const int* x, int* y, int n) {
    size_t i = cg::this_grid().thread_rank();
    if (i < n) __stcs(y + i, 3 * __ldcs(&x[i]));
}

// sizes: n
// recorded: 100000
// grid: (n + 127) / 128
// block: 128
// args: int[n], int[n], n
// only: tile
// proposes: move
__global__ void counts_of_a_typedef(const count_t* x, count_t* y, int n) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i >= n) return;
    count_t seen[4];
    for (int k = 0; k < 4; k++) seen[k] = k;
    seen[x[i] & 3] += 5;
    y[i] = seen[0] * seen[1] + seen[2] * seen[3];
}

// sizes: m, n
// recorded: 8192, 256
// grid: (m + 3) / 4
// block: 32, 4
// args: m, n, (n + 31) / 32, float[m * n], float[n], float[m]
// tolerance: 1e-5
// proposes: load, give, join, give
// contains: for (int first_j = threadIdx.x * ITEMS; first_j < min(n, pieces * 
__global__ void warps_as_rows(int m, int n, int pieces, const float* a, const float* x, float* y) {
    int row = blockIdx.x * blockDim.y + threadIdx.y;
    if (row >= m) return;
    float sum = 0;
    for (int piece = 0; piece < pieces; piece++) {
        int j = piece * 32 + threadIdx.x;
        if (j < n) sum += a[row * n + j] * x[j];
    }
    for (int gap = 16; gap > 0; gap /= 2) sum += __shfl_down_sync(0xffffffff, sum, gap);
    if (threadIdx.x == 0) y[row] = sum;
}
