// grid: min(old_grid.x, (unsigned)MOST_BLOCKS), old_grid.y, old_grid.z
// tune: MOST_BLOCKS = 264, 528, 1056
constexpr int MOST_BLOCKS = 528;  // blocks at most, since each passes on all its bins

__global__ void one_key_each(const int* in, int* out, int n) {
    __shared__ int bins[64];
    if (threadIdx.x < 64) bins[threadIdx.x] = 0;
    __syncthreads();
    for (int i = blockIdx.x * blockDim.x + threadIdx.x; i < n; i += gridDim.x * blockDim.x) {
        atomicAdd(&bins[in[i] & 63], 1);
    }
    __syncthreads();
    if (threadIdx.x < 64) atomicAdd(&out[threadIdx.x], bins[threadIdx.x]);
}
