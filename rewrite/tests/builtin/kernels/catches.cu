// Kernels that look as if tiles, streams or a new grid would fit, and have a catch. Whatever is proposed must be right.

// sizes: m, unused, n
// recorded: 256, 1, 256
// grid: (m + 63) / 64
// block: 64
// args: int[2 * m * n], int[m * n], m, n
struct Interval { int ends[2]; };
__global__ void member_elements(const Interval* in, int* out, int m, int n) {
    const int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i >= m) return;
    int sum = 0;
    for (int j = 0; j < n; j++) {
        sum += in[i * n + j].ends[1] - in[i * n + j].ends[0];
        out[i * n + j] = sum;
    }
}

// sizes: m
// recorded: 256
// grid: (m + 63) / 64
// block: 64
// args: int[m * 16], int[m * 16], int[m], m
__global__ void captured_name(const int* in, int* out, int* starts, int m) {
    const int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i >= m) return;
    for (int j = 0; j < 16; j++) {
        const int at = i * 16 + j;
        out[at] = in[at] + 1;
    }
    const int at = m - 1 - i;
    starts[at] = i * 16;
}

// sizes: m
// recorded: 256
// grid: (m + 63) / 64
// block: 64
// args: int[m * 16], int[m * 16], m
__global__ void local_alias(const int* x, int* y, int m) {
    const int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i >= m) return;
    int row[16] = {};
    const int* last = row + 15;
    for (int k = 0; k < 16; k++) row[k] = x[i * 16 + k];
    for (int k = 0; k < 16; k++) y[i * 16 + k] = x[i * 16 + k] - last[-k];
}

// sizes: n, unused, m
// recorded: 256, 1, 256
// grid: (n + 63) / 64
// block: 64
// args: int[m * n], int[n], m, n
__global__ void lifted_bound(const int* a, int* out, int m, int n) {
    const int j = blockIdx.x * blockDim.x + threadIdx.x;
    if (j < n) {
        int state = 1;
        for (int level = 0; level < 2; level++) {
            const int rounds = level + 1;
            for (int r = 0; r < rounds; r++) {
                int sum = 0;
                for (int i = 0; i < m; i++) sum += a[i * n + j] ^ state;
                state = (state * 3 + sum) & 15;
            }
        }
        out[j] = state;
    }
}

// sizes: m
// recorded: 256
// grid: (m + 63) / 64
// block: 64
// args: int[m * 12], int[m], m
__global__ void reset_then_add(const int* in, int* total, int m) {
    const int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i >= m) return;
    atomicExch(&total[i], 0);
    for (int j = 0; j < 12; j++) atomicAdd(&total[i], in[i * 12 + j]);
}

// sizes: m, n, step
// recorded: 256, 64, 0
// grid: (m + 63) / 64
// block: 64
// args: int[m * n], int[m * ((n - 1) * step + 1)], m, n, step, (n - 1) * step + 1
__global__ void zero_stride(const int* in, int* out, int m, int n, int step, int pitch) {
    const int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i >= m) return;
    for (int j = 0; j < n; j++) out[i * pitch + j * step] += in[i * n + j];
}

// sizes: m, n
// grid: (m + 15) / 16, (n + 15) / 16
// block: 256
// args: int[m * n], int[m * n], m, n
__global__ void signed_lane(const int* in, int* out, int m, int n) {
    const int tid = threadIdx.x;
    const int row = blockIdx.x * 16 + tid / 16;
    const int col = blockIdx.y * 16 + tid % 16;
    if (row < m && col < n) out[col * m + row] = in[row * n + col] + (tid % 16 - 8) / 2;
}

// sizes: m, n, depth
// grid: (n + 15) / 16, (m + 15) / 16
// block: 16, 16
// args: int[m * depth], int[depth * n], int[m], int[m * n], m, n, depth
__global__ void one_based_slot(const int* a, const int* b, const int* label, int* c, int m, int n, int depth) {
    const int col = blockIdx.x * blockDim.x + threadIdx.x;
    const int row = blockIdx.y * blockDim.y + threadIdx.y;
    if (row < m && col < n) {
        const int slot = 1 + (label[row] & 1);
        int acc[2] = {0, 0};
        for (int k = 0; k < depth; k++) acc[slot - 1] += a[row * depth + k] * b[k * n + col] + 1;
        c[row * n + col] = acc[0] - 2 * acc[1];
    }
}

// sizes: m, unused, n
// recorded: 256, 1, 256
// grid: (m + 63) / 64
// block: 64
// args: int[2 * m * n], int[m * n], m, n
// instance: <int>
template <typename T>
__global__ void long_type_name(const unsigned long long int* keys, T* out, int m, int n) {
    const int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i >= m) return;
    T sum = 0;
    for (int j = 0; j < n; j++) {
        sum += (T)(keys[i * n + j] & 255);
        out[i * n + j] = sum;
    }
}
template __global__ void long_type_name<int>(const unsigned long long int*, int*, int, int);

// The inputs are padded to whole blocks.
// sizes: m, n, depth
// recorded: 512, 512, 64
// grid: (n + 15) / 16, (m + 15) / 16
// block: 16, 16
// args: int[(m + 15) / 16 * 16 * depth], int[(n + 15) / 16 * 16 * depth], int[m * n], m, n, depth
// only: tile
__global__ void padded_inputs(const int* a, const int* b, int* c, int m, int n, int depth) {
    const int col = blockIdx.x * blockDim.x + threadIdx.x;
    const int row = blockIdx.y * blockDim.y + threadIdx.y;
    int sum = 0;
    for (int k = 0; k < depth; k++) sum += a[row * depth + k] * b[col * depth + k];
    if (row < m && col < n && sum > 0) c[row * n + col] = sum;
}

// With no output, `b` is never read.
// sizes: m, n, depth
// grid: (n + 15) / 16, (m + 15) / 16
// block: 16, 16
// args: int[m * depth], int[m > 2 ? depth * n : 0], int[m * n], m, n, depth
__global__ void second_limit(const int* a, const int* b, int* c, int m, int n, int depth) {
    const int col = blockIdx.x * blockDim.x + threadIdx.x;
    const int row = blockIdx.y * blockDim.y + threadIdx.y;
    if (row < m && col < n) {
        if (row + 2 < m) {
            int sum = 0;
            for (int k = 0; k < depth; k++) sum += a[(row + 2) * depth + k] * b[k * n + col];
            c[row * n + col] = sum;
        }
    }
}

