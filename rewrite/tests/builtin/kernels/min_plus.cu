// sizes: m, n, inner
// grid: (n + 15) / 16, (m + 15) / 16
// block: 16, 16
// args: int[inner * m], int[n * inner], int[m * n], m, n, inner
// proposes: swap, reshape, unroll, load, share, tile, tile
// tuned: yes
#include <climits>
#define IDX(i, j, width) ((i) * (width) + (j))
#define MIN(a, b) ((a) < (b) ? (a) : (b))
#define LEFT(k, i) left[IDX(k, i, m)]

__global__ void min_plus(const int* __restrict__ left, const int* __restrict__ right, int* out,
                         size_t m, size_t n, size_t inner) {
    size_t col = (size_t)blockIdx.x * blockDim.x + threadIdx.x;
    size_t row = (size_t)blockIdx.y * blockDim.y + threadIdx.y;
    if (row >= m) return;
    if (col >= n) { return; }
    int best = INT_MAX;
    for (size_t k = 0; k < inner; k++) {
        int from = LEFT(k, row);
        best = MIN(best, from + right[IDX(col, k, inner)]);
    }
    out[IDX(row, col, n)] = best;
}
