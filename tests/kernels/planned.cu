// Launches whose plans need templates, a namespace, a struct, a stream and error checks.
#include <cstdio>
#include <cstdlib>

#define CHECK(call) do { if ((call) != cudaSuccess) exit(1); } while (0)

namespace ops {

struct Shape {
    char tag;
    int count;
};

template <typename T>
__global__ void twice(const T* in, T* out, Shape shape) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < shape.count) out[i] = in[i] + in[i];
}

template <typename T>
__global__ void shift(T* out, T by, size_t n) {
    size_t i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n) out[i] += by;
}

}  // namespace ops

template <typename T>
bool is_right(int n, cudaStream_t stream) {
    T *in, *out;
    cudaMallocManaged(&in, n * sizeof(T));
    cudaMallocManaged(&out, n * sizeof(T));
    for (int i = 0; i < n; i++) in[i] = i % 7;
    ops::Shape shape = {'x', n};
    ops::twice<<<(n + 63) / 64, 64, 0, stream>>>(in, out, shape);
    CHECK(cudaGetLastError());
    dim3 grid((n + 127) / 128);
    ops::shift<T><<<grid, 128, 0, stream>>>(out, 3, n);
    CHECK(cudaGetLastError());
    CHECK(cudaStreamSynchronize(stream));
    return out[n - 1] == 2 * in[n - 1] + 3;
}

int main() {
    cudaStream_t stream;
    cudaStreamCreate(&stream);
    return !(is_right<float>(1000, stream) && is_right<int>(300, stream));
}
