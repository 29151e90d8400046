// Ordinary kernels, in which the units work together.
#include "harness.cuh"

__device__ int column() { return blockIdx.x * blockDim.x + threadIdx.x; }
__device__ int row() { return blockIdx.y * blockDim.y + threadIdx.y; }

enum Form { PLAIN, LANES_ON_ROWS, B_TRANSPOSED, IN_CELL, TRIANGLE };

template <Form FORM>
__global__ void product(const float* a, const float* b, float* c, int n) {
    int i = FORM == LANES_ON_ROWS ? column() : row(), j = FORM == LANES_ON_ROWS ? row() : column();
    if (FORM == TRIANGLE && j > i) return;
    float sum = 0;
    for (int k = 0; k < n; k++) {
        float term = a[i * n + k] * (FORM == B_TRANSPOSED ? b[j * n + k] : b[k * n + j]);
        if (FORM == IN_CELL) c[i * n + j] += term;
        else sum += term;
    }
    if (FORM != IN_CELL) c[i * n + j] = sum;
}

// SIDE by SIDE threads, each with EACH by EACH results, which lie in runs of RUN.
template <int SIDE, int EACH, int RUN, int DEPTH>
__global__ void __launch_bounds__(SIDE * SIDE) tiled_product(const float* a, const float* b, float* c, int n) {
    constexpr int TILE = SIDE * EACH;
    __shared__ __align__(16) float left[DEPTH][TILE + 4], right[DEPTH][TILE];
    auto place = [](int thread, int i) { return (i / RUN * SIDE + thread) * RUN + i % RUN; };
    int thread = threadIdx.y * SIDE + threadIdx.x, top = blockIdx.y * TILE, first = blockIdx.x * TILE;
    float sums[EACH][EACH] = {};
    for (int start = 0; start < n; start += DEPTH) {
#pragma unroll
        for (int part = 0; part < TILE * DEPTH / (SIDE * SIDE); part++) {
            unsigned at = part * SIDE * SIDE + thread;
            left[at % DEPTH][at / DEPTH] = a[(top + at / DEPTH) * n + start + at % DEPTH];
            right[at / TILE][at % TILE] = b[(start + at / TILE) * n + first + at % TILE];
        }
        __syncthreads();
#pragma unroll
        for (int k = 0; k < DEPTH; k++)
#pragma unroll
            for (int i = 0; i < EACH * EACH; i++)
                sums[i / EACH][i % EACH] += left[k][place(threadIdx.y, i / EACH)] * right[k][place(threadIdx.x, i % EACH)];
        __syncthreads();
    }
#pragma unroll
    for (int i = 0; i < EACH * EACH; i++)
        c[(top + place(threadIdx.y, i / EACH)) * n + first + place(threadIdx.x, i % EACH)] = sums[i / EACH][i % EACH];
}

// The same with bounds tests, and if AHEAD with the next tiles loaded while these are used.
template <int EACH, int DEPTH, bool AHEAD>
__global__ void __launch_bounds__(256) guarded_product(const float* a, const float* b, float* c, int n) {
    constexpr int TILE = 16 * EACH, PARTS = TILE * DEPTH / 256;
    __shared__ __align__(16) float left[AHEAD + 1][DEPTH][TILE + 4], right[AHEAD + 1][DEPTH][TILE];
    auto place = [](int thread, int i) { return (i / 4 * 16 + thread) * 4 + i % 4; };
    unsigned thread = threadIdx.y * 16 + threadIdx.x;
    int top = blockIdx.y * TILE, first = blockIdx.x * TILE;
    float sums[EACH][EACH] = {}, next_left[PARTS], next_right[PARTS];
    auto load = [&](int start) {
#pragma unroll
        for (int part = 0; part < PARTS; part++) {
            unsigned at = part * 256 + thread;
            int i = top + at / DEPTH, k = start + at % DEPTH, l = start + at / TILE, j = first + at % TILE;
            next_left[part] = i < n && k < n ? a[i * n + k] : 0;
            next_right[part] = l < n && j < n ? b[l * n + j] : 0;
        }
    };
    if (AHEAD) load(0);
    for (int start = 0, side = 0; start < n; start += DEPTH, side ^= AHEAD) {
        if (!AHEAD) load(start);
#pragma unroll
        for (int part = 0; part < PARTS; part++) {
            unsigned at = part * 256 + thread;
            left[side][at % DEPTH][at / DEPTH] = next_left[part];
            right[side][at / TILE][at % TILE] = next_right[part];
        }
        __syncthreads();
        if (AHEAD) load(start + DEPTH);
#pragma unroll
        for (int k = 0; k < DEPTH; k++)
#pragma unroll
            for (int i = 0; i < EACH * EACH; i++)
                sums[i / EACH][i % EACH] +=
                    left[side][k][place(threadIdx.y, i / EACH)] * right[side][k][place(threadIdx.x, i % EACH)];
        if (!AHEAD) __syncthreads();
    }
#pragma unroll
    for (int cell = 0; cell < EACH * EACH; cell++) {
        int i = top + place(threadIdx.y, cell / EACH), j = first + place(threadIdx.x, cell % EACH);
        if (i < n && j < n) c[i * n + j] = sums[cell / EACH][cell % EACH];
    }
}

template <bool BY_ROW, bool IN_MEMORY>
__global__ void thread_dots(const float* a, const float* x, float* y, int n) {
    int i = column();
    float sum = 0;
    for (int j = 0; j < n; j++) (IN_MEMORY ? y[i] : sum) += a[BY_ROW ? i * n + j : j * n + i] * x[j];
    if (!IN_MEMORY) y[i] = sum;
}

__device__ float warp_sum(float sum) {
    for (int distance = 16; distance > 0; distance /= 2) sum += __shfl_xor_sync(~0u, sum, distance);
    return sum;
}

__global__ void warp_dots(const float* a, const float* x, float* y, int n) {
    float sum = 0;
    for (int j = threadIdx.x; j < n; j += 32) sum += a[row() * n + j] * x[j];
    sum = warp_sum(sum);
    if (threadIdx.x == 0) y[row()] = sum;
}

__global__ void split_columns(const float* a, const float* x, float* y, int n, int rows) {
    float sum = 0;
    for (int j = blockIdx.y * rows; j < (blockIdx.y + 1) * rows; j++) sum += a[j * n + column()] * x[j];
    atomicAdd(&y[column()], sum);
}

__global__ void tree_sum(const float* in, float* out) {
    __shared__ float parts[1024];
    parts[threadIdx.x] = in[column()];
    for (int half = blockDim.x / 2; half > 0; half /= 2) {
        __syncthreads();
        if (threadIdx.x < half) parts[threadIdx.x] += parts[threadIdx.x + half];
    }
    if (threadIdx.x == 0) out[blockIdx.x] = parts[0];
}

__global__ void softmax(const float* in, float* out, int n) {
    in += row() * n, out += row() * n;
    float sum = 0;
    for (int j = threadIdx.x; j < n; j += 32) sum += expf(in[j]);
    sum = warp_sum(sum);
    for (int j = threadIdx.x; j < n; j += 32) out[j] = expf(in[j]) / sum;
}

template <int RADIUS>
__global__ void box_filter(const float* in, float* out, int n) {
    int x = column(), y = row();
    if (min(x, y) < RADIUS || max(x, y) >= n - RADIUS) return;
    float sum = 0;
    for (int dy = -RADIUS; dy <= RADIUS; dy++)
        for (int dx = -RADIUS; dx <= RADIUS; dx++) sum += in[(y + dy) * n + x + dx];
    out[y * n + x] = sum;
}

__global__ void seven_points(const float* in, float* out, int n) {
    int x = column(), y = row(), z = blockIdx.z, at = (z * n + y) * n + x;
    if (min(x, min(y, z)) < 1 || max(x, max(y, z)) >= n - 1) return;
    out[at] = in[at] + in[at - 1] + in[at + 1] + in[at - n] + in[at + n] + in[at - n * n] + in[at + n * n];
}

template <bool BY_ROW>
__global__ void running_sums(float* a, const float* b, int n) {
    int step = BY_ROW ? 1 : n, at = BY_ROW ? column() * n : column();
    for (int j = 1; j < n; j++) a[at + j * step] += a[at + (j - 1) * step] * b[at + j * step];
}

template <bool READS_ROWS>
__global__ void flip(const float* in, float* out, int n) {
    int along = row() * n + column(), across = column() * n + row();
    out[READS_ROWS ? across : along] = in[READS_ROWS ? along : across];
}

__global__ void attraction(const float4* bodies, float* out, int n) {
    float4 me = bodies[column()];
    float pull = 0;
    for (int j = 0; j < n; j++) {
        float4 other = bodies[j];
        float x = other.x - me.x, y = other.y - me.y, z = other.z - me.z;
        pull += other.w * rsqrtf(x * x + y * y + z * z + 1);
    }
    out[column()] = pull;
}

__global__ void private_counts(const int* in, float* out, int rounds) {
    float counts[32] = {};
    for (int i = 0; i < rounds; i++) counts[(in[i] + i) % 32] += 1;
    out[column()] = counts[in[0] % 32];
}

template <Form FORM>
void products(std::string name, std::vector<int> sizes, dim3 block = dim3(32, 8)) {
    for (size_t n : sizes)
        bench("product-" + name, {(int)n, block.x, block.y}, {n * n, n * n, n * n},
              LAUNCH { product<FORM><<<dim3(n / block.x, n / block.y), block>>>(a, b, c, n); });
}

template <int SIDE, int EACH, int RUN, int DEPTH>
void tiled_products() {
    for (size_t n : {512, 3072}) {
        dim3 grid(n / SIDE / EACH, n / SIDE / EACH), block(SIDE, SIDE);
        bench("tiled", {(int)n, SIDE, EACH, RUN, DEPTH}, {n * n, n * n, n * n},
              LAUNCH { tiled_product<SIDE, EACH, RUN, DEPTH><<<grid, block>>>(a, b, c, n); });
    }
}

template <int EACH, int DEPTH>
void guarded_products() {
    for (size_t n : {512, 1024, 3072}) {
        dim3 grid(n / 16 / EACH, n / 16 / EACH), block(16, 16);
        bench("guarded", {(int)n, EACH, DEPTH}, {n * n, n * n, n * n},
              LAUNCH { guarded_product<EACH, DEPTH, false><<<grid, block>>>(a, b, c, n); });
        bench("ahead", {(int)n, EACH, DEPTH}, {n * n, n * n, n * n},
              LAUNCH { guarded_product<EACH, DEPTH, true><<<grid, block>>>(a, b, c, n); });
    }
}

void cases() {
    products<PLAIN>("plain", {256, 1024, 3072});
    products<PLAIN>("plain", {1024}, dim3(16, 16));
    products<PLAIN>("plain", {1024}, dim3(32, 32));
    products<PLAIN>("plain", {1024}, dim3(256, 1));
    products<LANES_ON_ROWS>("rows", {1024, 992});
    products<B_TRANSPOSED>("transposed", {1024, 1000}, dim3(8, 8));
    products<B_TRANSPOSED>("transposed", {1024});
    products<IN_CELL>("cell", {512, 1024});
    products<TRIANGLE>("triangle", {1024});
    tiled_products<16, 1, 1, 16>();
    tiled_products<32, 1, 1, 32>();
    tiled_products<16, 2, 2, 16>();
    tiled_products<16, 4, 1, 16>();
    tiled_products<16, 4, 4, 16>();
    tiled_products<8, 8, 4, 8>();
    tiled_products<16, 8, 4, 8>();
    tiled_products<16, 8, 8, 8>();
    tiled_products<16, 8, 4, 32>();
    guarded_products<4, 8>();
    guarded_products<4, 32>();
    guarded_products<8, 8>();
    guarded_products<8, 16>();
    for (size_t size : {1024, 4096}) {
        int n = size;
        std::array<size_t, 3> vectors = {size * size, size, size}, squares = {size * size, size * size};
        dim3 grid(n / 32, n / 8), block(32, 8);
        for (int threads : {32, 256}) {
            bench("dots-rows", {n, threads}, vectors, LAUNCH { thread_dots<true, false><<<n / threads, threads>>>(a, b, c, n); });
            bench("dots-columns", {n, threads}, vectors, LAUNCH { thread_dots<false, false><<<n / threads, threads>>>(a, b, c, n); });
        }
        bench("dots-rows-cell", {n}, vectors, LAUNCH { thread_dots<true, true><<<n / 256, 256>>>(a, b, c, n); });
        bench("dots-columns-cell", {n}, vectors, LAUNCH { thread_dots<false, true><<<n / 256, 256>>>(a, b, c, n); });
        bench("dots-warps", {n}, vectors, LAUNCH { warp_dots<<<dim3(1, n / 8), block>>>(a, b, c, n); });
        bench("dots-split", {n}, vectors, LAUNCH { split_columns<<<dim3(n / 256, n / 64), 256>>>(a, b, c, n, 64); });
        bench("softmax", {n}, squares, LAUNCH { softmax<<<dim3(1, n / 8), block>>>(a, b, n); });
        bench("box", {n, 1}, squares, LAUNCH { box_filter<1><<<grid, block>>>(a, b, n); });
        bench("box", {n, 3}, squares, LAUNCH { box_filter<3><<<grid, block>>>(a, b, n); });
        bench("running-rows", {n}, squares, LAUNCH { running_sums<true><<<n / 256, 256>>>(a, b, n); });
        bench("running-columns", {n}, squares, LAUNCH { running_sums<false><<<n / 256, 256>>>(a, b, n); });
        bench("flip-reads-rows", {n}, squares, LAUNCH { flip<true><<<grid, block>>>(a, b, n); });
        bench("flip-writes-rows", {n}, squares, LAUNCH { flip<false><<<grid, block>>>(a, b, n); });
    }
    for (int threads : {256, 1024})
        bench("tree", {threads}, {16 * MIB, MIB}, LAUNCH { tree_sum<<<16 * MIB / threads, threads>>>(a, b); });
    bench("seven-points", {}, {16 * MIB, 16 * MIB}, LAUNCH { seven_points<<<dim3(8, 32, 256), dim3(32, 8)>>>(a, b, 256); });
    for (int n : {4096, 32768})
        bench("attraction", {n}, {MIB, MIB}, LAUNCH { attraction<<<n / 128, 128>>>((float4*)a, b, n); });
    bench("private-counts", {}, {1024, MIB}, LAUNCH { private_counts<<<1024, 256>>>((int*)a, b, 256); });
}
