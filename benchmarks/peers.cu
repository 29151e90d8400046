// What NVIDIA's own code reaches on this GPU, timed as warpsmith times kernels: the median of 21
// runs, each after an L2 flush. Usage: peers cuBLAS N | peers copy BYTES. Prints microseconds.
#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <string>
#include <vector>

#include <cublas_v2.h>

__global__ void fill(float* values, size_t count) {
    size_t i = blockIdx.x * (size_t)blockDim.x + threadIdx.x;
    if (i < count) values[i] = (unsigned)(i * i * 2654435761u + i) / 2147483648.0f - 1.0f;
}

float* random_array(size_t count) {
    float* values;
    cudaMalloc(&values, count * sizeof(float));
    fill<<<(count + 255) / 256, 256>>>(values, count);
    return values;
}

template <typename Work>
float median_us(Work work) {
    int l2_bytes;
    cudaDeviceGetAttribute(&l2_bytes, cudaDevAttrL2CacheSize, 0);
    float* flush = random_array(l2_bytes / 2);
    cudaEvent_t start, stop;
    cudaEventCreate(&start);
    cudaEventCreate(&stop);
    std::vector<float> times(21);
    for (float& ms : times) {
        cudaMemsetAsync(flush, 0, 2 * (size_t)l2_bytes);
        cudaEventRecord(start);
        work();
        cudaEventRecord(stop);
        cudaEventSynchronize(stop);
        cudaEventElapsedTime(&ms, start, stop);
    }
    std::sort(times.begin(), times.end());
    return 1000 * times[times.size() / 2];
}

int main(int argc, char** argv) {
    if (argc != 3) return 2;
    size_t n = std::atoll(argv[2]);
    float us;
    if (std::string(argv[1]) == "cuBLAS") {
        float *a = random_array(n * n), *b = random_array(n * n), *c = random_array(n * n);
        const float one = 1, zero = 0;
        cublasHandle_t handle;
        if (cublasCreate(&handle) != CUBLAS_STATUS_SUCCESS) return 1;
        us = median_us([&] { cublasSgemm(handle, CUBLAS_OP_N, CUBLAS_OP_N, n, n, n, &one, a, n, b, n, &zero, c, n); });
    } else {
        // A copy reads half of the bytes and writes the other half.
        float *from = random_array(n / 8), *to = random_array(n / 8);
        us = median_us([&] { cudaMemcpyAsync(to, from, n / 2, cudaMemcpyDeviceToDevice); });
    }
    if (cudaDeviceSynchronize() != cudaSuccess) return 1;
    std::printf("%.1f\n", us);
}
