#include <cuda_fp16.h>
#include <mma.h>

#include <cstdio>

#define T threadIdx.x

// Right only if the warp reconverges after the loop and then stays in lockstep.
extern "C" __global__ void warp_synchronous_sum(const int* a, int* b) {
    __shared__ volatile int sums[64];
    int own = 0;
    for (int i = 0; i < a[T]; i++) {
        if (a[i] % 3 == 0) continue;
        own += a[i];
    }
    sums[T] = own, sums[T + 32] = 0;
    for (int step = 16; step > 0; step /= 2) sums[T] = sums[T] + sums[T + step];
    if (T == 0) b[0] = sums[0];
}

extern "C" __global__ void duplicated_work(int* a) { a[T % 32] += 1; }

extern "C" __global__ void last_writer(int* a) { a[0] = blockIdx.x * blockDim.x + T; }

extern "C" __global__ void mark_block(int* a) { a[blockIdx.x] = 1; }

extern "C" __global__ void triple(float* a) { a[T] *= 3; }

extern "C" __global__ void accumulate(float* a) { atomicAdd(a, 1.0f); }

extern "C" __global__ void greet(int n) {
    if (T == 1) printf("%d|%5.2f|%-4s|%03x|%e|%g|%lld|%c%%\n", n - blockIdx.x, 3.14159, "ab", 10, 1234.5, 0.25, 1ll << 40, 'z');
}

extern "C" __global__ void cluster_barrier(int n) {
    if (n > 0) asm volatile("barrier.cluster.arrive;");
}

extern "C" __global__ void sample_texture(float* a, int n) {
    if (n > 0) a[0] = tex1Dfetch<float>(cudaTextureObject_t(n), 0);
}

template <class V> __device__ void library(V* a) {
    V x = a[T];
    a[T] = exp(x), a[T + 32] = log(x), a[T + 64] = sin(x * 1048576), a[T + 96] = pow(x, V(1.5)), a[T + 128] = atan(x);
}

extern "C" __global__ void float_library(float* a) { library(a); }
extern "C" __global__ void double_library(double* a) { library(a); }

__device__ int counter = 5;
__device__ int* counter_address = &counter;
extern "C" __global__ void bump(int* a) { a[0] = ++*counter_address; }

extern "C" __global__ void tensor_product(const float* a, const float* b, float* c) {
    using namespace nvcuda::wmma;
    __shared__ __align__(32) __half left[256], right[256];
    for (int i = T; i < 256; i += 32) left[i] = a[i], right[i] = b[i];
    __syncwarp();
    fragment<matrix_a, 16, 16, 16, __half, row_major> x;
    fragment<matrix_b, 16, 16, 16, __half, row_major> y;
    fragment<accumulator, 16, 16, 16, float> z;
    fill_fragment(z, 0);
    load_matrix_sync(x, left, 16);
    load_matrix_sync(y, right, 16);
    mma_sync(z, x, y, z);
    store_matrix_sync(c, z, 16, mem_row_major);
}
