// Images: the median of each square window of a depth map, with holes left out.
#define HOLE 0

__device__ void insert_sorted(unsigned short* sorted, int count, unsigned short value) {
    int slot = count;
    while (slot > 0 && sorted[slot - 1] > value) {
        sorted[slot] = sorted[slot - 1];
        slot--;
    }
    sorted[slot] = value;
}

template <int RADIUS>
__global__ void median_filter(const unsigned short* depth, unsigned short* out, int width, int height) {
    int x = blockIdx.x * blockDim.x + threadIdx.x;
    int y = blockIdx.y * blockDim.y + threadIdx.y;
    if (x >= width || y >= height) return;

    unsigned short sorted[(2 * RADIUS + 1) * (2 * RADIUS + 1)];
    int count = 0;
    for (int row = max(y - RADIUS, 0); row <= min(y + RADIUS, height - 1); row++) {
        for (int column = max(x - RADIUS, 0); column <= min(x + RADIUS, width - 1); column++) {
            unsigned short value = depth[row * width + column];
            if (value != HOLE) insert_sorted(sorted, count++, value);
        }
    }
    out[y * width + x] = count > 0 ? sorted[count / 2] : HOLE;
}
