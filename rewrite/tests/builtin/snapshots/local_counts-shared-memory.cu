constexpr int BLOCK_WIDTH = 128;  // the block size that the indices below assume

__global__ void local_counts(const int* keys, int* most, int n) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i >= n) return;
    __shared__ int seen[8][BLOCK_WIDTH];
    for (int k = 0; k < 8; k++) seen[k][threadIdx.x] = 0;
    for (int k = 0; k < 8; k++) seen[keys[8 * i + k]][threadIdx.x]++;
    int best = 0;
    for (int k = 0; k < 8; k++) {
        int count = seen[k][threadIdx.x];
        switch (count) {
            case 0: break;
            default: best = max(best, count);
        }
    }
    most[i] = best;
}
