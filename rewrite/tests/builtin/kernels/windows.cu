// Kernels that walk a window around each element, and test for the edges of the data.

// sizes: height, width, unused
// recorded: 1024, 1024, 1
// checked: 75, 140, 1
// grid: (width + 15) / 16, (height + 15) / 16
// block: 16, 16
// args: float[height * width], float[25], float[height * width], height, width
// only: coarsen
// tuned: yes
// proposes: coarsen, coarsen
// snapshot: several rows
__global__ void padded_window(const float* in, const float* taps, float* out, int height, int width) {
    int x = blockIdx.x * blockDim.x + threadIdx.x, y = blockIdx.y * blockDim.y + threadIdx.y;
    if (x >= width || y >= height) return;
    float sum = 0;
    for (int down = -2; down <= 2; down++)
        for (int across = -2; across <= 2; across++) {
            int row = y + down, column = x + across;
            if (row < 0 || row >= height || column < 0 || column >= width) continue;
            sum += taps[(down + 2) * 5 + across + 2] * in[row * width + column];
        }
    out[y * width + x] = sum;
}

// The rows are clamped by calls, and the columns by branches. The window may be spread out, or mirrored.
// sizes: height, width, spread
// recorded: 1024, 1024, 4
// checked: 75, 140, 0
// checked: 75, 140, 5
// grid: (width + 15) / 16, (height + 15) / 16
// block: 16, 16
// args: int[height * width], int[height * width], height, width, step = spread % 7 - 3
// only: coarsen
// proposes: coarsen, coarsen
// contains: first_row - 1 >= 0
// contains: x + 3 * step < width
__global__ void clamped_window(const int* in, int* out, int height, int width, int step) {
    int x = blockIdx.x * blockDim.x + threadIdx.x, y = blockIdx.y * blockDim.y + threadIdx.y;
    if (x >= width || y >= height) return;
    int most = in[y * width + x];
    for (int down = -1; down < 3; down++)
        for (int across = 0; across <= 3; across++) {
            int row = min(max(y + down, 0), height - 1), column = x + across * step;
            if (column < 0) column = 0;
            else if (column >= width) column = width - 1;
            most = max(most, in[row * width + column] + across);
        }
    out[y * width + x] = most;
}

// An index below zero wraps around, and one clamp depends on the data.
// sizes: rows, columns, taps
// recorded: 1024, 1024, 9
// grid: (rows * columns + 255) / 256
// block: 256
// args: int[rows * columns], int[rows * columns], n = rows * columns, taps
// only: coarsen
// proposes: coarsen
// contains: (taps - 1) - taps / 2
__global__ void wrapped_window(const int* in, int* out, int n, int taps) {
    unsigned i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i >= n) return;
    int sum = 0;
    for (int tap = 0; tap < taps; tap++) {
        unsigned at = i + tap - taps / 2;
        int weight = tap;
        if (in[i] > 3) weight = 1;
        sum += at < n && weight + i < n ? in[at] * weight : 0;
    }
    out[i] = sum;
}

// sizes: pixels, outputs, inputs
// recorded: 4096, 64, 16
// checked: 20, 9, 3
// grid: (3 * pixels * outputs + 255) / 256
// block: 256
// args: float[inputs * 3 * pixels], float[outputs * inputs], float[outputs * 3 * pixels], pixels, rows = 3, outputs, inputs
// only: coarsen
// proposes: coarsen, coarsen, coarsen
// snapshot: several planes
__global__ void mix_channels(const float* in, const float* weights, float* out, int pixels, int rows, int outputs, int inputs) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i >= outputs * rows * pixels) return;
    int x = i % pixels;
    i /= pixels;
    int y = i % rows;
    i /= rows;
    float sum = 0;
    for (int channel = 0; channel < inputs; channel++) sum += in[(channel * rows + y) * pixels + x] * weights[i * inputs + channel];
    out[(i * rows + y) * pixels + x] = sum;
}

// sizes: height, width, reach
// recorded: 1024, 1024, 2
// checked: 75, 140, 3
// grid: (width + 15) / 16, (height + 15) / 16
// block: 16, 16
// args: int[height * width], int[height * width], height, width, radius = reach % 4
// only: coarsen
// proposes: coarsen, coarsen
// contains: row_offset = -radius; row_offset <= radius
// contains: first_row - radius >= 0
__global__ void centred_window(const int* in, int* out, int height, int width, int radius) {
    int x = blockIdx.x * blockDim.x + threadIdx.x, y = blockIdx.y * blockDim.y + threadIdx.y;
    if (x >= width || y >= height) return;
    int sum = 0;
    for (int row = y - radius; row <= y + radius; row++)
        for (int column = x; column < x + 3; column++)
            if (row >= 0 && row < height && column < width) sum += in[row * width + column] * (row - y);
    out[y * width + x] = sum;
}

// The counter can jump past its last value, so its ends prove nothing.
// sizes: height, width, unused
// recorded: 1024, 1024, 1
// grid: (width + 15) / 16, (height + 15) / 16
// block: 16, 16
// args: int[height * width], int[height * width], height, width
// only: coarsen
// proposes: coarsen, coarsen
// lacks: (3 - 1) < height
__global__ void skipping_window(const int* in, int* out, int height, int width) {
    int x = blockIdx.x * blockDim.x + threadIdx.x, y = blockIdx.y * blockDim.y + threadIdx.y;
    if (x >= width || y >= height) return;
    int sum = 0;
    for (int down = 0; down < 3; down++) {
        if (in[y * width + x] % 2 == 0) down += 4;
        if (y + down < height) sum += in[(y + down) * width + x];
    }
    out[y * width + x] = sum;
}
