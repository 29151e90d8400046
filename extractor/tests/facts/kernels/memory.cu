#define KERNEL(name) __global__ void name(float* a, float* b, int n)
#define THREAD (blockIdx.x * blockDim.x + threadIdx.x)

__global__ void matmul(const float* A, const float* B, float* C, int n) {
    int row = blockIdx.x * blockDim.x + threadIdx.x;
    int col = blockIdx.y * blockDim.y + threadIdx.y;
    if (row < n && col < n)
        for (int k = 0; k < n; k++)
            C[row * n + col] += A[row * n + k] * B[k * n + col];
}

template <int PAD> __device__ void turn(float* a, float* b, int n) {
    __shared__ float tile[32][32 + PAD];
    tile[threadIdx.y][threadIdx.x] = b[(blockIdx.y * 32 + threadIdx.y) * n + blockIdx.x * 32 + threadIdx.x];
    __syncthreads();
    a[(blockIdx.x * 32 + threadIdx.y) * n + blockIdx.y * 32 + threadIdx.x] = tile[threadIdx.x][threadIdx.y];
}
KERNEL(transpose_tiled) { turn<0>(a, b, n); }
KERNEL(transpose_padded) { turn<1>(a, b, n); }

KERNEL(transpose_naive) {
    int x = THREAD, y = blockIdx.y * blockDim.y + threadIdx.y;
    a[x * n + y] = b[y * n + x];
}

template <bool WAITS> __device__ void stage(float* a, float* b, int n) {
    __shared__ float part[32];
    float sum = 0;
    for (int start = 0; start < n; start += 32) {
        part[threadIdx.x] = b[start + threadIdx.x];
        __syncthreads();
        for (int k = 0; k < 32; k++) sum += part[k];
        if (WAITS) __syncthreads();
    }
    a[THREAD] = sum;
}
KERNEL(staged) { stage<true>(a, b, n); }
KERNEL(staged_too_eagerly) { stage<false>(a, b, n); }

KERNEL(tree_sum) {
    extern __shared__ float sums[];
    unsigned t = threadIdx.x;
    sums[t] = b[THREAD];
    __syncthreads();
    for (unsigned s = blockDim.x / 2; s > 0; s >>= 1) {
        if (t < s) sums[t] += sums[t + s];
        __syncthreads();
    }
    if (t == 0) a[blockIdx.x] = sums[0];
}

KERNEL(copy) { int i = THREAD; if (i < n) a[i] = b[i]; }
KERNEL(shifted) { int i = THREAD; a[i] = b[i + 1]; }
KERNEL(strided_copy) { for (int i = THREAD; i < n; i += blockDim.x * gridDim.x) a[i] = b[i]; }
KERNEL(flattened) { int i = THREAD, r = i / n, c = i % n; a[r * n + c] = 0; }
KERNEL(wide) { int i = THREAD; float4 v = ((float4*)b)[i]; v.x += 1; ((float4*)a)[i] = v; }
KERNEL(total) { atomicAdd(a, __ldg(b + THREAD)); }
KERNEL(hashed) { a[(THREAD * 2654435761u) >> 28] = 1; }
KERNEL(swapping) { for (int k = 0; k < n; k++) { a[threadIdx.x] = b[0]; float* t = a; a = b; b = t; } }
__global__ void gather(float* a, float* table, const int* index) { int i = THREAD; a[i] = table[index[i]]; }
__global__ void rows(float** matrix, float* b) { matrix[blockIdx.x][threadIdx.x] = b[threadIdx.x]; }

__device__ void elsewhere(float*);
KERNEL(calls_out) { a[THREAD] = b[0]; elsewhere(a); }

KERNEL(jumps_in) {
    int k = 0;
    if (n & 1) goto odd;
    for (; k < n; k++) {
        b[0] = a[k];
    odd:
        a[k + 1] = k;
    }
}

KERNEL(wavefront) {
    for (int i = 1; i < n; i++)
        for (int j = 0; j < n - 1; j++)
            a[i * n + j] = a[(i - 1) * n + j + 1];
}

KERNEL(column_order) {
    for (int j = 0; j < n; j++)
        for (int i = 0; i < n; i++) a[i * n + j] = b[i * n + j];
}

KERNEL(skewed_columns) {
    for (int j = 1; j < n; j++)
        for (int i = 0; i < n - 1; i++) a[i * n + j] = a[(i + 1) * n + j - 1];
}

template <int AHEAD> __device__ void twice(float* a, float* b, int n) {
    for (int i = 0; i < n; i++) a[i] = i;
    for (int i = 0; i < n; i++) b[i] = a[i + AHEAD];
}
KERNEL(two_passes) { twice<0>(a, b, n); }
KERNEL(two_passes_ahead) { twice<1>(a, b, n); }

KERNEL(normalize) {
    float sum = 0;
    for (int i = 0; i < n; i++) sum += b[i];
    for (int i = 0; i < n; i++) a[i] = b[i] / sum;
}

KERNEL(row_sums) {
    int row = THREAD;
    float sum = 0;
    for (int k = 0; k < n; k++) sum += b[row * n + k];
    a[row] = sum;
}

KERNEL(smooth) {
    int i = THREAD + 2;
    a[i] = b[i - 2] + b[i - 1] + b[i] + b[i + 1] + b[i + 2];
}

__constant__ float weights[4];
struct Size { int width, height; };
struct Image { Size size; float* pixels; };
struct Particle { float x, y, z; };

__global__ void spaces(Image image, Particle* particles) {
    int i = THREAD;
    float window[4];
    for (int k = 0; k < 4; k++) window[k] = weights[k] * particles[i].y;
    image.pixels[blockIdx.y * image.size.width + i] = window[3];
}

KERNEL(advancing) {
    b += blockIdx.x * n;
    for (int k = 0; k < n; k += 32) { a[threadIdx.x] += b[threadIdx.x]; b += 32; }
}

KERNEL(two_halves) { a[THREAD] = a[THREAD + n]; }

KERNEL(rotating) {
    __shared__ float ring[32];
    for (int k = 0; k < n; k++) {
        ring[threadIdx.x] = k;
        __syncthreads();
    }
    a[threadIdx.x] = ring[31 - threadIdx.x];
}

KERNEL(wide_tile) {
    __shared__ float tile[128];
    ((float4*)tile)[threadIdx.x] = ((float4*)b)[threadIdx.x];
}

KERNEL(one_letter) { extern __shared__ float s[]; s[threadIdx.x] = 0; }

__global__ void volume(float* a, int nx, int ny) {
    int i = THREAD, j = blockIdx.y, k = blockIdx.z;
    int c = (k * ny + j) * nx + i, slice = nx * ny;
    a[c] = a[c - 1] + a[c + nx] + a[c - slice] + a[k * nx * ny + j * nx + i] + a[2 * i + j * 64];
    a[(j + 1) * (nx + 2) + i] = a[i + j];
}
