// sizes: rows, cols
// grid: (cols + 31) / 32, (rows + 7) / 8, 2
// block: 32, 8
// args: float[2 * rows * cols], float[2 * rows * cols], float[rows], rows, cols
// proposes: reshape, transpose
// snapshot: padded
// tuned: yes
__global__ void transpose(float* out, const float* in, const float* scale, int rows, int cols) {
    int x = blockIdx.x * blockDim.x + threadIdx.x;
    int y = blockIdx.y * blockDim.y + threadIdx.y;
    int plane = blockIdx.z;
    if (x < cols && y < rows && x != y) {
        int from = (plane * rows + y) * cols + x;
        int to = (plane * cols + x) * rows + y;
        out[to] = scale[y] * in[from];
    }
}
