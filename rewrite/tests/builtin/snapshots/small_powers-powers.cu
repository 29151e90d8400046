template <typename T>
__device__ __forceinline__ T cubed(T value) { return value * value * value; }

template <typename T>
__device__ __forceinline__ T squared(T value) { return value * value; }

__global__ void small_powers(const float* x, double* y, int m, int n) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < m * n) y[i] = x[i] * x[i] + cubed(y[i] + squared(x[i] - 1)) + powf(x[i], 5);
}
