// Databases: a running total of a column, by a scan of each block and then the totals before it.
#define BLOCK 256
#define BLOCKS_FOR(n) (((n) + BLOCK - 1) / BLOCK)

__global__ void scan_blocks(const int* amounts, long long* totals, long long* block_totals, int n) {
    __shared__ long long sums[BLOCK];
    int i = blockIdx.x * BLOCK + threadIdx.x;
    sums[threadIdx.x] = i < n ? amounts[i] : 0;
    __syncthreads();
    for (int distance = 1; distance < BLOCK; distance *= 2) {
        long long before = threadIdx.x >= distance ? sums[threadIdx.x - distance] : 0;
        __syncthreads();
        sums[threadIdx.x] += before;
        __syncthreads();
    }
    if (i < n) totals[i] = sums[threadIdx.x];
    if (threadIdx.x == BLOCK - 1) block_totals[blockIdx.x] = sums[threadIdx.x];
}

__global__ void add_earlier_blocks(long long* totals, const long long* block_totals, int n) {
    __shared__ long long sums[BLOCK];
    long long sum = 0;
    for (int block = threadIdx.x; block < blockIdx.x; block += BLOCK) sum += block_totals[block];
    sums[threadIdx.x] = sum;
    __syncthreads();
    for (int stride = BLOCK / 2; stride > 0; stride /= 2) {
        if (threadIdx.x < stride) sums[threadIdx.x] += sums[threadIdx.x + stride];
        __syncthreads();
    }
    int i = blockIdx.x * BLOCK + threadIdx.x;
    if (i < n) totals[i] += sums[0];
}

int main() {
    const int n = 1900000;
    static int host_amounts[n];
    static long long host_totals[n];
    for (int i = 0; i < n; i++) host_amounts[i] = (int)(i * 2654435761u >> 18) - 6000;

    int* amounts;
    long long *totals, *block_totals;
    cudaMalloc(&amounts, sizeof(host_amounts));
    cudaMalloc(&totals, sizeof(host_totals));
    cudaMalloc(&block_totals, BLOCKS_FOR(n) * sizeof(long long));
    cudaMemcpy(amounts, host_amounts, sizeof(host_amounts), cudaMemcpyHostToDevice);

    scan_blocks<<<BLOCKS_FOR(n), BLOCK>>>(amounts, totals, block_totals, n);
    add_earlier_blocks<<<BLOCKS_FOR(n), BLOCK>>>(totals, block_totals, n);
    return cudaMemcpy(host_totals, totals, sizeof(host_totals), cudaMemcpyDeviceToHost) != cudaSuccess;
}
