// The programs that scripts/benchmark-emulator traces. emulator.cl has the same products.
// Usage: emulator coalesced|strided N, or emulator update MEGABYTES
#include <cstdlib>
#include <cstring>

__global__ void coalesced(const float* a, const float* b, float* c, int n) {
    int column = blockIdx.x * blockDim.x + threadIdx.x, row = blockIdx.y * blockDim.y + threadIdx.y;
    float sum = 0;
    for (int k = 0; k < n; k++) sum += a[row * n + k] * b[k * n + column];
    c[row * n + column] = sum;
}

// The hard case: each lane has a row of its own, and the sum lives in global memory.
__global__ void strided(const float* a, const float* b, float* c, int n) {
    int row = blockIdx.x * blockDim.x + threadIdx.x, column = blockIdx.y * blockDim.y + threadIdx.y;
    c[row * n + column] = 0;
    for (int k = 0; k < n; k++) c[row * n + column] += a[row * n + k] * b[k * n + column];
}

// Reads and writes every word, so that all of the buffer needs a shadow.
__global__ void update(int* words) { words[size_t(blockIdx.x) * blockDim.x + threadIdx.x] += 1; }

template <class T> T* filled(size_t count, T value) {
    T* values;
    cudaMallocManaged(&values, count * sizeof(T));
    for (size_t i = 0; i < count; i++) values[i] = value;
    return values;
}

int main(int argc, char** argv) {
    if (argc != 3) return 2;
    size_t n = std::atoi(argv[2]);
    if (std::strcmp(argv[1], "update") == 0) {
        size_t count = n * 250'000;
        int* words = filled(count, 1);
        update<<<count / 250, 250>>>(words);
        return cudaDeviceSynchronize() || words[count - 1] != 2;
    }
    float *a = filled(n * n, 1.f), *b = filled(n * n, 2.f), *c;
    cudaMalloc(&c, n * n * sizeof(float));
    auto product = std::strcmp(argv[1], "strided") == 0 ? strided : coalesced;
    product<<<dim3(n / 32, n / 8), dim3(32, 8)>>>(a, b, c, n);
    float last;
    return cudaMemcpy(&last, c + n * n - 1, sizeof last, cudaMemcpyDeviceToHost) || last != 2 * n;
}
