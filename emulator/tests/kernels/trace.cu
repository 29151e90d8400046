__device__ __noinline__ float fetch(const float* from, int i) { return from[i]; }

extern "C" __global__ void reverse(const float* a, float* b) {
    __shared__ float tile[64];
    int t = threadIdx.x;
    tile[t] = fetch(a, 2 * t);
    __syncthreads();
    if (t < 3) atomicAdd(b + blockIdx.x, tile[63 - t]);
}
