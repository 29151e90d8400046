// block: old_block.y, old_block.x, old_block.z
__global__ void mirrored_tiles(const float* in, float* out, int m, int n) {
    __shared__ float tile[16][32];
    int row = blockIdx.x * blockDim.y + threadIdx.y;
    int column = blockIdx.y * blockDim.x + threadIdx.x;
    bool is_inside = row < m && column < n;
    tile[threadIdx.y][threadIdx.x] = is_inside ? in[row * n + column] : 0.0f;
    __syncthreads();
    if (is_inside) out[row * n + column] = tile[threadIdx.y][31 - threadIdx.x];
}
