// Stencils: one step of diffusion.
__global__ void five_point(const float* in, float* out, int rows, int cols) {
    int x = blockIdx.x * blockDim.x + threadIdx.x;
    int y = blockIdx.y * blockDim.y + threadIdx.y;
    if (x < 1 || y < 1 || x >= rows - 1 || y >= cols - 1) return;
    int at = x * cols + y;
    out[at] = 0.2f * (in[at] + in[at - 1] + in[at + 1] + in[at - cols] + in[at + cols]);
}
