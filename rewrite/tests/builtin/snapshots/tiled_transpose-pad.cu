__global__ void tiled_transpose(const float* in, float* out, int m, int n) {
    __shared__ float tile[32][32 + 1];
    int x = blockIdx.x * 32 + threadIdx.x, y = blockIdx.y * 32 + threadIdx.y;
    if (x < n && y < m) tile[threadIdx.y][threadIdx.x] = in[AT(y, x)];
    __syncthreads();
    x = blockIdx.y * 32 + threadIdx.x;
    y = blockIdx.x * 32 + threadIdx.y;
    if (x < m && y < n) out[y * m + x] = tile[threadIdx.x][threadIdx.y];
}
