// nvcc accepts all of this. Only clang sees the lines that fail.
#include <cuda_fp16.h>
#include <omp.h>
#ifdef __clang__
#include <only/for/nvcc.h>
#define REFUSED only_for_nvcc
#else
#define REFUSED 0
#endif

#ifdef __NVCC__
#define DEVICE __device__
#else
#define DEVICE
#endif

DEVICE float twice(float x) { return 2 * x; }

template <class T> __global__ void rows(T* out, const T* x, int n, int c) {
    int r = blockIdx.x * blockDim.x + threadIdx.x;
    if (r < n) {
        T sum = 0;
        for (int i = 0; i < c; i++) sum += x[r * c + i];
        out[r] = sum;
    }
}

__global__ void hinted(float* out, const float* x, int* count) {
    half2 zeros;
    zeros = {};
    __stcs(out + threadIdx.x, twice(__ldlu(x + threadIdx.x)) + __low2float(zeros));
    __nv_atomic_fetch_add(count, 1, __NV_ATOMIC_RELAXED, __NV_THREAD_SCOPE_DEVICE);
}

__global__ void other(float* out) { out[threadIdx.x] = REFUSED; }

int main() {
    omp_lock_t* lock = REFUSED;
    float *out, *x;
    cudaMalloc(&out, 1024 * 4);
    cudaMalloc(&x, 1024 * 64 * 4);
    cudaMemset(x, 0, 1024 * 64 * 4);
    rows<<<4, 256>>>(out, x, 1024, 64);
    hinted<<<1, 32>>>(out, x, (int*)x + 32);
    other<<<1, 32>>>(out);
}
