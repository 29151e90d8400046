// grid: (n + WARPS - 1) / WARPS
// block: 32, WARPS
constexpr int WARPS = 4;  // warps per block; the lanes of a warp split one loop

__global__ void neighbours(const float* own, const float* others, int* found, int* counts, int n, int m, int most) {
    int i = blockIdx.x * WARPS + threadIdx.y;
    if (i >= n) return;
    int count = 0;
    for (int k = 0; k < m && count < most; k++) {
        // Each lane tests one of the next 32 iterations. The warp skips to the first that passes.
        int own_k = k + (int)threadIdx.x;
        bool is_match = false;
        if (own_k < m) {
            float gap = own[i] - others[own_k];
            is_match = gap * gap < 1;
        }
        const unsigned matches = __ballot_sync(0xffffffffu, is_match);
        if (matches == 0) {
            k += 31;
            continue;
        }
        k += __ffs(matches) - 1;
        float gap = own[i] - others[k];
        if (gap * gap < 1) {
            if (threadIdx.x == 0) {
                found[i * most + count] = k;
            }
            count++;
        }
    }
    if (threadIdx.x == 0) {
        counts[i] = count;
    }
}
