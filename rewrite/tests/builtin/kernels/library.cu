#include <cooperative_groups.h>
#include <cooperative_groups/reduce.h>
#include <cub/block/block_reduce.cuh>
#include <cub/warp/warp_reduce.cuh>

// sizes: n
// recorded: 1000000
// grid: (n + 127) / 128
// block: 128
// args: float[n], float[1], n
// proposes: reduce, reshape, repeat, coarsen, vectorize
// lacks: Block(storage)
__global__ void with_cub(const float* x, float* total, int n) {
    using Block = cub::BlockReduce<float, 128>;
    __shared__ typename Block::TempStorage storage;
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    float square = 0;
    if (i < n) square = x[i] * x[i];
    float sum = Block(storage).Sum(square);
    if (threadIdx.x == 0) atomicAdd(total, sum);
}

// sizes: n
// recorded: 1000000
// grid: (n + 63) / 64
// block: 64
// args: int[n], int[(n + 63) / 64], n
// proposes: reduce, add, give, give, join
// contains: warp_sum
// contains: cooperative_groups::reduce(
__global__ void with_groups(const int* x, int* out, int n) {
    cooperative_groups::thread_block block = cooperative_groups::this_thread_block();
    __shared__ int cells[64];
    int t = threadIdx.x, i = blockIdx.x * 64 + t;
    cells[t] = i < n ? x[i] : 0;
    block.sync();
    for (int gap = 32; gap > 0; gap /= 2) {
        if (t < gap) cells[t] += cells[t + gap];
        cooperative_groups::sync(block);
    }
    if (t == 0) out[blockIdx.x] = cells[0];
}

// sizes: m, n
// recorded: 8192, 256
// grid: (m + 3) / 4
// block: 128
// args: m, n, float[m * n], float[m]
// proposes: unroll, load, give, give, join, give
// contains: warp_max<float>(
__global__ void warps_with_cub(int m, int n, const float* x, float* tops) {
    using Warp = cub::WarpReduce<float>;
    __shared__ typename Warp::TempStorage storage[4];
    int warp = threadIdx.x / 32, lane = threadIdx.x % 32, row = blockIdx.x * 4 + warp;
    if (row >= m) return;
    float top = -1000.0f;
    for (int c = lane; c < n; c += 32) top = fmaxf(top, x[row * n + c]);
    top = Warp(storage[warp]).Reduce(top, cuda::maximum<>());
    if (lane == 0) tops[row] = top;
}
