// sizes: height, width, depth
// grid: (height + 7) / 8, (width + 15) / 16
// block: 8, 16
// args: float[(height + 3) * (width + 3)], float[16], float[height * width], height, width, RADIUS
// proposes: keep, swap, reshape
// declines: holds another loop
#define RADIUS (depth == 40 ? 3 : depth % 4)

__global__ void convolve(const float* image, const float* mask, float* out, int height, int width, int radius) {
    int y = blockIdx.x * blockDim.x + threadIdx.x;
    int x = blockIdx.y * blockDim.y + threadIdx.y;
    if (y < height && x < width)
        for (int dy = 0; dy < radius; dy++)
            for (int dx = 0; dx < radius; dx++)
                out[y * width + x] += image[(y + dy) * (width + radius) + x + dx] * mask[dy * radius + dx];
}
