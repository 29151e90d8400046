// grid: (width + old_block.x - 1) / old_block.x, (height + old_block.y * ROW_ITEMS - 1) / (old_block.y * ROW_ITEMS)
// tune: ROW_ITEMS = 2, 4, 8
constexpr int ROW_ITEMS = 4;  // rows per thread

__global__ void padded_window(const float* in, const float* taps, float* out, int height, int width) {
    const int first_row = (blockIdx.y * blockDim.y + threadIdx.y) * ROW_ITEMS;
    int x = blockIdx.x * blockDim.x + threadIdx.x;
    if (x < width && first_row + (ROW_ITEMS - 1) < height && first_row - 2 >= 0 &&
        first_row + (ROW_ITEMS - 1) + 2 < height && x - 2 >= 0 && x + 2 < width) {
        // Interior: the whole group is in range, with no further tests.
        float sum[ROW_ITEMS] = {};
        #pragma unroll
        for (int down = -2; down <= 2; down++) {
            #pragma unroll
            for (int across = -2; across <= 2; across++) {
                int column = x + across;
                #pragma unroll
                for (int row_item = 0; row_item < ROW_ITEMS; row_item++) {
                    sum[row_item] += taps[(down + 2) * 5 + across + 2] * in[(first_row + row_item + down) * width + column];
                }
            }
        }
        #pragma unroll
        for (int row_item = 0; row_item < ROW_ITEMS; row_item++) {
            int y = first_row + row_item;
            out[y * width + x] = sum[row_item];
        }
    } else {
        // Boundary: one at a time.
        #pragma unroll 1
        for (int y = first_row; y < height && y - first_row < ROW_ITEMS; y++) {
            if (x >= width) continue;
            float sum = 0;
            for (int down = -2; down <= 2; down++)
                for (int across = -2; across <= 2; across++) {
                    int row = y + down, column = x + across;
                    if (row < 0 || row >= height || column < 0 || column >= width) continue;
                    sum += taps[(down + 2) * 5 + across + 2] * in[row * width + column];
                }
            out[y * width + x] = sum;
        }
    }
}
