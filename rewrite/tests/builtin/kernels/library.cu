#include <cooperative_groups.h>
#include <cooperative_groups/reduce.h>
#include <cub/block/block_reduce.cuh>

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
