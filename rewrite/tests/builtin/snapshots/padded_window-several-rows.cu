// grid: (width + BLOCK_X - 1) / BLOCK_X, (height + BLOCK_Y * ROW_ITEMS - 1) / (BLOCK_Y * ROW_ITEMS)
// block: BLOCK_X, BLOCK_Y
// tune: ROW_ITEMS = 2, 4, 8
constexpr int ROW_ITEMS = 4;  // rows for each thread
constexpr int BLOCK_X = 32;  // threads of a block along x
constexpr int BLOCK_Y = 8;  // threads of a block along y

__global__ void padded_window(const float* in, const float* taps, float* out, int height, int width) {
    const int first_row = (blockIdx.y * BLOCK_Y + threadIdx.y) * ROW_ITEMS;
    int x = blockIdx.x * BLOCK_X + threadIdx.x;
    if (x < width && first_row + (ROW_ITEMS - 1) < height && first_row - 2 >= 0 &&
        first_row + (ROW_ITEMS - 1) + 2 < height && x - 2 >= 0 && x + 2 < width) {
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
        #pragma unroll 1
        for (int row_item = 0; row_item < ROW_ITEMS; row_item++) {
            int y = first_row + row_item;
            if (x < width && y < height) {
                float sum = 0;
                for (int down = -2; down <= 2; down++) {
                    for (int across = -2; across <= 2; across++) {
                        int row = y + down, column = x + across;
                        if (row >= 0 && row < height && column >= 0 && column < width)
                            sum += taps[(down + 2) * 5 + across + 2] * in[row * width + column];
                    }
                }
                out[y * width + x] = sum;
            }
        }
    }
}
