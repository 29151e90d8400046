// Blocks of one warp, with a type that the build chooses.
#ifdef WIDE
typedef double real;
#else
typedef float real;
#endif
__device__ float warp_total(float x) { return x + __shfl_xor_sync(~0u, x, 1); }
__global__ void grow(real* out, const real* in, int n) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n) out[i] = expf(in[i]);
}
int main() {
    const int THREADS = 32, most = 1 << 20;
    real* data;
    cudaMalloc(&data, 2 * most * sizeof(real));
    cudaMemset(data, 0, 2 * most * sizeof(real));
    for (int n = most; n >= most / 2; n /= 2)
        grow<<<(n + THREADS - 1) / THREADS, THREADS, 64>>>(data + most, data, n);
}
