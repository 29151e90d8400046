// Irregular access: sums by label.
__global__ void scatter_add(const int* labels, const int* values, int* sums, int n) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n) atomicAdd(&sums[labels[i] % 16], values[i]);
}
