// Reductions: a dot product, through one atomic.
__global__ void dot(const float* a, const float* b, float* total, int n) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n) atomicAdd(total, a[i] * b[i]);
}
