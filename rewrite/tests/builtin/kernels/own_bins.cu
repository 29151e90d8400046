// Bins that the author keeps in shared memory.

// sizes: n
// recorded: 400000
// checked: 300000
// grid: (n + 255) / 256
// block: 256
// args: int[n], int[64], n
// only: block, vectorize
// snapshot: fill
// proposes: fill, vectorize
__global__ void one_key_each(const int* in, int* out, int n) {
    __shared__ int bins[64];
    const int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (threadIdx.x < 64) bins[threadIdx.x] = 0;
    __syncthreads();
    if (i < n) atomicAdd(&bins[in[i] & 63], 1);
    __syncthreads();
    if (threadIdx.x < 64) atomicAdd(&out[threadIdx.x], bins[threadIdx.x]);
}

// sizes: n
// recorded: 400000
// checked: 300000
// grid: (n + 255) / 256
// block: 256
// args: int[n], int[64], n
// only: block, vectorize
// proposes: fill, vectorize
__global__ void strided_keys(const int* in, int* out, int n) {
    __shared__ int bins[64];
    const int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (threadIdx.x < 64) bins[threadIdx.x] = 0;
    __syncthreads();
    for (int k = i; k < n; k += gridDim.x * blockDim.x) atomicAdd(&bins[in[k] & 63], 1);
    __syncthreads();
    for (int b = threadIdx.x; b < 64; b += blockDim.x)
        if (bins[b] > 0) atomicAdd(out + b, bins[b]);
}

// sizes: n
// recorded: 400000
// grid: (n + 255) / 256
// block: 256
// args: int[n], int[64], n
// only: block, vectorize
// declines: does more at first than clear the bins
__global__ void starts_at_one(const int* in, int* out, int n) {
    __shared__ int bins[64];
    const int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (threadIdx.x < 64) bins[threadIdx.x] = 1;
    __syncthreads();
    if (i < n) atomicAdd(&bins[in[i] & 63], 1);
    __syncthreads();
    if (threadIdx.x < 64) atomicAdd(&out[threadIdx.x], bins[threadIdx.x]);
}

// sizes: n
// recorded: 400000
// grid: (n + 255) / 256
// block: 256
// args: int[n], int[64], n
// only: block, vectorize
// declines: does more at the end than add the bins
__global__ void drops_negative_sums(const int* in, int* out, int n) {
    __shared__ int bins[64];
    const int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (threadIdx.x < 64) bins[threadIdx.x] = 0;
    __syncthreads();
    if (i < n) atomicAdd(&bins[i & 63], in[i]);
    __syncthreads();
    if (threadIdx.x < 64 && bins[threadIdx.x] > 0) atomicAdd(&out[threadIdx.x], bins[threadIdx.x]);
}

// sizes: n
// recorded: 400000
// grid: (n + 255) / 256
// block: 256
// args: int[n], int[64], n
// only: block, vectorize
// declines: each block has bins of its own
__global__ void counts_by_block(const int* in, int* out, int n) {
    __shared__ int bins[64];
    const int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (threadIdx.x < 64) bins[threadIdx.x] = 0;
    __syncthreads();
    if (i < n) atomicAdd(&bins[in[i] & 63], 1);
    __syncthreads();
    if (threadIdx.x < 64) atomicAdd(&out[(blockIdx.x + threadIdx.x) % 64], bins[threadIdx.x]);
}
