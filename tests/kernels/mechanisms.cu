// Pairs of kernels whose times differ, or agree, for one reason each. Each is launched once.
#define THREAD (blockIdx.x * blockDim.x + threadIdx.x)

__global__ void count_ints(int* total) { atomicAdd(total, (int)threadIdx.x); }
__global__ void count_floats(float* total) { atomicAdd(total, (float)threadIdx.x); }

__global__ void add_scalars(float* y, const float* x) { atomicAdd(y + THREAD, x[THREAD]); }
__global__ void add_vectors(float4* y, const float4* x) { atomicAdd(y + THREAD, x[THREAD]); }

__global__ void block_sum_ints(int* sums) {
    __shared__ int sum;
    if (threadIdx.x == 0) sum = 0;
    __syncthreads();
    atomicAdd(&sum, (int)threadIdx.x);
    __syncthreads();
    if (threadIdx.x == 0) sums[blockIdx.x] = sum;
}
__global__ void block_sum_floats(float* sums) {
    __shared__ float sum;
    if (threadIdx.x == 0) sum = 0;
    __syncthreads();
    atomicAdd(&sum, (float)threadIdx.x);
    __syncthreads();
    if (threadIdx.x == 0) sums[blockIdx.x] = sum;
}

struct Body { float x, y, z, mass; };
__global__ void copy_fields(Body* to, const Body* from) { to[THREAD] = from[THREAD]; }
__global__ void copy_vectors(float4* to, const float4* from) { to[THREAD] = from[THREAD]; }

// The block's warps fill each sector together, but each lane asks for a line of its own.
__global__ void store_columns(float* y) { y[threadIdx.x % 32 * 65536 + blockIdx.x * 8 + threadIdx.x / 32] = 1; }
__global__ void store_rows(float* y) { y[THREAD] = 1; }

__constant__ float table[256];
__device__ float sum_table(int first) {
    float sum = 0;
    for (int k = 0; k < 64; k++) sum += table[(first + k) % 256];
    return sum;
}
__global__ void table_by_block(float* y) { y[THREAD] = sum_table(blockIdx.x); }
__global__ void table_by_lane(float* y) { y[THREAD] = sum_table(threadIdx.x); }

__global__ void scale_local(float* y, int k) {
    float parts[8];
    for (int i = 0; i < 8; i++) parts[(i + k) % 8] = y[THREAD] * i;
    y[THREAD] = parts[k % 8];
}
__global__ void scale_plain(float* y, int k) { y[THREAD] *= k; }

int main() {
    const int blocks = 2048, threads = 256;
    float *x, *y;
    cudaMalloc(&x, blocks * threads * sizeof(Body));
    cudaMalloc(&y, blocks * threads * sizeof(Body));
    cudaMemset(x, 0, blocks * threads * sizeof(Body));
    cudaMemset(y, 0, blocks * threads * sizeof(Body));
    count_ints<<<blocks, threads>>>((int*)y);
    count_floats<<<blocks, threads>>>(y);
    add_scalars<<<4 * blocks, threads>>>(y, x);
    add_vectors<<<blocks, threads>>>((float4*)y, (float4*)x);
    block_sum_ints<<<blocks, threads>>>((int*)y);
    block_sum_floats<<<blocks, threads>>>(y);
    copy_fields<<<blocks, threads>>>((Body*)y, (Body*)x);
    copy_vectors<<<blocks, threads>>>((float4*)y, (float4*)x);
    store_columns<<<4 * blocks, threads>>>(y);
    store_rows<<<4 * blocks, threads>>>(y);
    table_by_block<<<blocks, threads>>>(y);
    table_by_lane<<<blocks, threads>>>(y);
    scale_local<<<blocks, threads>>>(y, 3);
    scale_plain<<<blocks, threads>>>(y, 3);
}
