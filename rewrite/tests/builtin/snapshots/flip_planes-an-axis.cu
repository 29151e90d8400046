// grid: (width + 32 - 1) / 32, (height + 8 - 1) / 8, max((count + width * height - 1) / (width * height), 1)
// block: 32, 8
__global__ void flip_planes(const float* in, float* out, int count, int height, int width) {
    const int x = blockIdx.x * blockDim.x + threadIdx.x;
    const int y = blockIdx.y * blockDim.y + threadIdx.y;
    const int plane = blockIdx.z;
    if (x >= width || y >= height) return;
    int i = (plane * height + y) * width + x;
    if (i < count) {
        out[i] = in[(plane * height + y) * width + width - 1 - x] + y;
    }
}
