#include <cub/block/block_reduce.cuh>

// sizes: n
// recorded: 1000000
// grid: (n + 127) / 128
// block: 128
// args: float[n], float[1], n
// proposes: ?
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
