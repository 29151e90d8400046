// Kernels that take a flat index apart, or deal a batch's elements to one block.

// sizes: m, n, last
// recorded: 64, 1024, 767
// checked: 3, 5, 7
// checked: 2, 7, 11
// grid: (m * n * (last + 1) + 255) / 256
// block: 256
// args: index[m * n], float[8 * (last + 1)], float[n * (last + 1)], float[m * n * (last + 1)], m, n, k = last + 1
// snapshot: vectorize
// proposes: give, coarsen, coarsen, coarsen, vectorize
__global__ void embed(const int* ids, const float* table, const float* places, float* out, int m, int n, int k) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i >= m * n * k) return;
    int token = i / k;
    int channel = i % k;
    int place = token % n;
    out[token * k + channel] = table[ids[token] * k + channel] + places[place * k + channel];
}

// sizes: m, n, last
// recorded: 512, 128, 63
// checked: 3, 5, 7
// grid: (m * n * (last + 1) + 255) / 256
// block: 256
// args: float[m * n * (last + 1)], float[m * n * (last + 1)], m, n, k = last + 1
// proposes: give, coarsen, coarsen, vectorize
// contains: float4
__global__ void swap_outer_axes(const float* in, float* out, int m, int n, int k) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < m * n * k) {
        int plane = i / (n * k);
        int rest = i % (n * k);
        int row = rest / k;
        int column = rest % k;
        out[(row * m + plane) * k + column] = in[i];
    }
}

// sizes: m, n, k
// recorded: 16, 1024, 32
// grid: m
// block: 32, 16
// args: int[m * n], int[m * n * k], n, k
// snapshot: more blocks
// proposes: mark, reshape, launch, choose, share
__global__ void block_for_each_batch(const int* in, int* out, int n, int k) {
    in += blockIdx.x * n;
    out += blockIdx.x * n * k;
    const int first = threadIdx.y * blockDim.x + threadIdx.x;
    const int stride = blockDim.y * blockDim.x;
    for (int i = first; i < n; i += stride) {
        int found = 0;
        for (int other = 0; other < n && found < k; other++) {
            if (in[other] == in[i]) out[i * k + found++] = other;
        }
    }
}

// sizes: m, n, last
// recorded: 1024, 1024, 3
// grid: (m * n + 255) / 256
// block: 256
// args: float[m * n], float[m * n], count = m * n, step = last + 1
// snapshot: repeat
// proposes: repeat, coarsen, vectorize
__global__ void corrected_step(const float* moment, float* weight, int count, int step) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i >= count) return;
    weight[i] -= moment[i] / (1 - powf(0.9f, step));
}

// sizes: height, width, planes
// recorded: 256, 256, 16
// grid: 40
// block: 128
// args: float[planes * height * width], float[planes * height * width], count = planes * height * width, height, width
// only: tile, block
// proposes: reshape, give, launch
// snapshot: an axis
__global__ void flip_planes(const float* in, float* out, int count, int height, int width) {
    for (int i = blockIdx.x * blockDim.x + threadIdx.x; i < count; i += gridDim.x * blockDim.x) {
        int rest = i;
        const int x = rest % width;
        rest /= width;
        const int y = rest - rest / height * height;
        rest /= height;
        out[i] = in[(rest * height + y) * width + width - 1 - x] + y;
    }
}

// sizes: n, heads, depth
// recorded: 256, 8, 64
// grid: ((heads % 3 + 1) * n * n + 255) / 256
// block: 256
// args: float[3 * n * depth], float[3 * n * depth], float[3 * n * n], count = heads % 3 + 1, n, depth
// only: tile
// proposes: tile, tile
// lacks: % n
__global__ void scores(const float* q, const float* k, float* out, int count, int n, int depth) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i >= count * n * n) return;
    int col = i % n, row = i / n % n, head = i / (n * n);
    float sum = 0;
    for (int d = 0; d < depth; d++) sum += q[(head * n + row) * depth + d] * k[(head * n + col) * depth + d];
    out[i] = sum;
}

// sizes: n, heads, depth
// recorded: 256, 8, 64
// grid: ((heads % 3 + 1) * n * n + 255) / 256
// block: 256
// args: float[3 * n * depth], float[3 * n * depth], float[3 * n * n], count = heads % 3 + 1, n, depth
// only: tile
// proposes: tile, tile
__global__ void causal_scores(const float* q, const float* k, float* out, int count, int n, int depth) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i >= count * n * n) return;
    int col = i % n, row = i / n % n;
    if (col > row) {
        out[i] = -1;
        return;
    }
    int head = i / (n * n);
    float sum = 0;
    for (int d = 0; d < depth; d++) sum += q[(head * n + row) * depth + d] * k[(head * n + col) * depth + d];
    out[i] = sum;
}

// The masked threads must not make this load.
// sizes: n, heads, depth
// recorded: 256, 8, 64
// grid: (n * n + 255) / 256
// block: 256
// args: float[n * depth], float[n * depth], float[n * n], n, depth
// only: tile
__global__ void scores_by_distance(const float* q, const float* k, float* out, int n, int depth) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i >= n * n) return;
    int col = i % n, row = i / n;
    if (col > row) {
        out[i] = -1;
        return;
    }
    float sum = q[row - col];
    for (int d = 0; d < depth; d++) sum += q[row * depth + d] * k[col * depth + d];
    out[i] = sum;
}

// sizes: rows, columns, last
// recorded: 64, 1024, 15
// grid: ((last % 16 + 1) * rows * columns + 511) / 512, 2
// block: 256
// args: float[16 * rows * columns], float[16 * rows * columns], count = (last % 16 + 1) * rows * columns, rows, columns
// only: tile
// proposes: transpose
__global__ void in_a_folded_grid(const float* in, float* out, int count, int rows, int columns) {
    int i = (blockIdx.x + blockIdx.y * gridDim.x) * blockDim.x + threadIdx.x;
    if (i >= count) return;
    int column = i % columns;
    i = i / columns;
    int row = i % rows;
    i = i / rows;
    out[(i * columns + column) * rows + row] = in[(i * rows + row) * columns + column];
}
