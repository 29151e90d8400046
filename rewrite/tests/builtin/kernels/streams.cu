// Kernels with one index, which stream through memory.
#include <cuda_fp16.h>

// sizes: m, n, k
// recorded: 1024, 512, 0
// checked: 64, 64, 0
// checked: 63, 67, 4
// grid: (m * n + 255) / 256
// block: 256
// args: 2.5, float[m * n] + k % 4, float[m * n], count = m * n
// proposes: coarsen, vectorize
// snapshot: coarsen
// snapshot: vectorize
// contains: return a * x_i + y_i;  // in place
__global__ void saxpy(float a, const float* x, float* y, int count) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < count) {
        y[i] = a * x[i] + y[i];  // in place
    }
}

// sizes: m, n, k
// recorded: 2048, 1024, 0
// checked: 131, 67, 0
// grid: (m * n + 255) / 256
// block: 256
// args: char[m * n], char[m * n] + k % 16, total = m * n
// proposes: coarsen, vectorize
// contains: *(uint4*)in_vec = *(const uint4*)&in[first];
// lacks: Run<
__global__ void brighten(const unsigned char* in, unsigned char* out, size_t total) {
    size_t at = (size_t)blockIdx.x * blockDim.x + threadIdx.x;
    if (at >= total) return;
    int value = in[at] + 40;
    out[at] = value > 255 ? 255 : value;
}

// sizes: m, n, k
// recorded: 1024, 512, 0
// checked: 0, 5, 0
// grid: 3
// block: 64
// args: half[m * n], half[m * n], half[m * n], m, n
// proposes: mark, reshape, unroll, load, launch, vectorize, coarsen, vectorize
// contains: ITEMS = 8;
__global__ void halves(const __half* a, const __half* b, __half* c, int m, int n) {
    for (int i = blockIdx.x * blockDim.x + threadIdx.x; i < m * n; i += blockDim.x * gridDim.x) {
        c[i] = __hmax(a[i], b[i]) + b[i];
    }
}

// sizes: m, n, k
// recorded: 1024, 512, 0
// grid: 2
// block: 32
// args: double[m * n], m, n
// instance: <double>
// proposes: reshape, load, launch, vectorize, coarsen, vectorize
template <typename T>
__global__ void rectify(T* data, int m, int n) {
    const int stride = gridDim.x * blockDim.x;
    int i = threadIdx.x + blockDim.x * blockIdx.x;
    while (i < m * n) {
        if (data[i] < 0) data[i] = 0;
        i += stride;
    }
}
template __global__ void rectify(double*, int, int);

// sizes: m, n, k
// recorded: 1024, 512, 0
// grid: (m * n + 255) / 256
// block: 256
// args: char[3 * m * n], float[m * n], pixels = m * n
// proposes: coarsen, vectorize
// contains: rgb_vec.items[item * 3 + 2]
__global__ void gray(const unsigned char* rgb, float* out, int pixels) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < pixels) {
        const unsigned char* pixel = rgb + 3 * i;
        out[i] = 0.25f * pixel[0] + 0.5f * pixel[1] + 0.25f * pixel[2];
    }
}

// sizes: m, n, k
// recorded: 1024, 512, 0
// grid: (m * n + 255) / 256
// block: 256
// args: float[8], index[m * n], float[m * n], count = m * n
// proposes: coarsen, vectorize
// tuned: yes
__global__ void gather(const float* table, const int* which, float* out, int count) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < count) out[i] += __ldg(&table[which[i]]);
}

// sizes: m, n, k
// recorded: 1024, 512, 0
// grid: m
// block: 32
// args: float[32 * m], float[32 * m], float[32 * m]
// only: vectorize
// proposes: vectorize
// contains: // arg: unsigned i_count = old_grid.x * old_block.x
__global__ void chained(float* a, float* b, const float* c) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    a[i] = c[i] + 1;
    b[i] = a[i] * c[i];
}

// sizes: m, n, k
// recorded: 1024, 512, 0
// grid: (m * n + 255) / 256
// block: 256
// args: float[m * n], float[m * n], count = m * n
// proposes: coarsen, vectorize
// lacks: out_items
// lacks: out_vec
__global__ void sparse_store(const float* in, float* out, int count) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < count) {
        if (in[i] > 0) out[i] = in[i];
    }
}

// sizes: m, n, k
// recorded: 1024, 512, 0
// grid: (m * n + 255) / 256
// block: 256
// args: float[m * n], float[m * n], count = m * n
// proposes: coarsen
// declines: no aligned run of elements
__global__ void every_third(const float* in, float* out, int count) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < count && i % 3 == 0) out[i] = in[i];
}

// sizes: m, n, k
// recorded: 1024, 512, 0
// grid: 2
// block: 32
// args: float[m * n], float[m * n], count = m * n
// proposes: coarsen
// only: vectorize, coarsen
// declines: carries total from turn to turn
__global__ void running(const float* in, float* out, int count) {
    float total = 0;
    for (int i = blockIdx.x * blockDim.x + threadIdx.x; i < count; i += blockDim.x * gridDim.x) {
        total += in[i];
        out[i] = total;
    }
}

// sizes: m, n, k
// recorded: 1024, 512, 0
// grid: 2
// block: 32
// args: float[m * n + 64], count = m * n
// proposes: coarsen
// only: vectorize, coarsen
// declines: may use one element of data
__global__ void ordered_turns(float* data, int count) {
    for (int i = blockIdx.x * blockDim.x + threadIdx.x; i < count; i += blockDim.x * gridDim.x) {
        data[i + 64] = data[i] + 1;
    }
}
