// sizes: rows, cols
// grid: (rows + 63) / 64
// block: 64
// args: int[rows * cols], int[rows], int[rows], rows, cols
// proposes: keep, load, share
#include <climits>

__global__ void row_range(const int* a, int* low, int* high, int rows, int cols)
{
    int r = blockIdx.x * blockDim.x + threadIdx.x;
    if (r >= rows)
        return;
    a += r * cols;
    int least = a[0];
    high[r] = INT_MIN;
    for (int c = 1; c < cols; c++)
    {
        least = a[c] < least ? a[c] : least;
        if (high[r] < a[c] + c)
            high[r] = a[c] + c;
    }
    low[r] = least;
}
