// grid: (pixels + BLOCK_X - 1) / BLOCK_X, (rows + BLOCK_Y - 1) / BLOCK_Y, (outputs + BLOCK_Z * PLANE_ITEMS - 1) / (BLOCK_Z * PLANE_ITEMS)
// block: BLOCK_X, BLOCK_Y, BLOCK_Z
// tune: PLANE_ITEMS = 2, 4, 8
constexpr int PLANE_ITEMS = 4;  // planes per thread
constexpr int BLOCK_X = 32;  // threads per block along x
constexpr int BLOCK_Y = 4;  // threads per block along y
constexpr int BLOCK_Z = 2;  // threads per block along z

__global__ void mix_channels(const float* in, const float* weights, float* out, int pixels, int rows, int outputs, int inputs) {
    const int first_plane = (blockIdx.z * BLOCK_Z + threadIdx.z) * PLANE_ITEMS;
    int x = blockIdx.x * BLOCK_X + threadIdx.x;
    int y = blockIdx.y * BLOCK_Y + threadIdx.y;
    if (x < pixels && y < rows && first_plane + (PLANE_ITEMS - 1) < outputs) {
        // Interior: the whole group is in range, with no further tests.
        float sum[PLANE_ITEMS] = {};
        for (int channel = 0; channel < inputs; channel++) {
            #pragma unroll
            for (int plane_item = 0; plane_item < PLANE_ITEMS; plane_item++) {
                sum[plane_item] += in[(channel * rows + y) * pixels + x] * weights[(first_plane + plane_item) * inputs + channel];
            }
        }
        #pragma unroll
        for (int plane_item = 0; plane_item < PLANE_ITEMS; plane_item++) {
            const int plane = first_plane + plane_item;
            out[(plane * rows + y) * pixels + x] = sum[plane_item];
        }
    } else {
        // Boundary: one at a time.
        #pragma unroll 1
        for (int plane = first_plane; plane < outputs && plane - first_plane < PLANE_ITEMS; plane++) {
            if (x >= pixels || y >= rows) continue;
            float sum = 0;
            for (int channel = 0; channel < inputs; channel++)
                sum += in[(channel * rows + y) * pixels + x] * weights[plane * inputs + channel];
            out[(plane * rows + y) * pixels + x] = sum;
        }
    }
}
