// Loops that carry more than a sum from turn to turn, and that a warp can share all the same.

// sizes: rows, unused, cols
// recorded: 64, 1, 1024
// grid: (rows + 127) / 128
// block: 128
// args: int[rows * cols], int[rows * cols], int[rows], rows, cols
// only: interchange
// proposes: share
// snapshot: among lanes
__global__ void offsets(const int* counts, int* starts, int* totals, int rows, int cols) {
    int r = blockIdx.x * blockDim.x + threadIdx.x;
    if (r >= rows) return;
    int total = r;
    for (int c = 0; c < cols; c++) {
        starts[r * cols + c] = total;
        total += counts[r * cols + c];
    }
    totals[r] = total;
}

// sizes: n, most, m
// recorded: 64, 8, 1024
// grid: (n + 127) / 128
// block: 128
// args: float[n], float[m], int[n * most], int[n], n, m, most
// only: interchange
// proposes: share
// snapshot: among lanes
__global__ void neighbours(const float* own, const float* others, int* found, int* counts, int n, int m, int most) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i >= n) return;
    int count = 0;
    for (int k = 0; k < m && count < most; k++) {
        float gap = own[i] - others[k];
        if (gap * gap < 1) found[i * most + count++] = k;
    }
    counts[i] = count;
}

// sizes: rows, unused, cols
// recorded: 64, 1, 1024
// grid: (rows + 127) / 128
// block: 128
// args: float[rows * cols], int[2 * rows], rows, cols
// only: interchange
// proposes: share
// contains: __ballot_sync
__global__ void best_two(const float* x, int* at, int rows, int cols) {
    int r = blockIdx.x * blockDim.x + threadIdx.x;
    if (r >= rows) return;
    float best = -9, second = -9;
    int best_at = -1, second_at = -1;
    for (int c = 0; c < cols; c++) {
        float value = x[r * cols + c];
        if (value > best) {
            second = best, second_at = best_at, best = value, best_at = c;
            if (value == 7) break;
        } else if (value > second) {
            second = value, second_at = c;
        }
    }
    at[2 * r] = best_at;
    at[2 * r + 1] = second_at;
}

// sizes: n, unused, m
// recorded: 64, 1, 4096
// grid: (n + 127) / 128
// block: 128
// args: float[n], float[m], float[5 * n], n, m
// only: interchange
// proposes: share, share
// snapshot: among lanes
__global__ void parts(const float* own, const float* others, float* out, int n, int m) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i >= n) return;
    float2 pull = make_float2(own[i], 9);
    int signs[2] = {};
    bool has_twin = false;
    for (int k = 0; k < m; k++) {
        float gap = others[k] - own[i];
        pull.x += gap;
        pull.y = gap < pull.y ? gap : pull.y;
        signs[gap < 0]++;
        if (gap == 0) has_twin = true;
    }
    out[5 * i] = pull.x;
    out[5 * i + 1] = pull.y;
    out[5 * i + 2] = signs[0];
    out[5 * i + 3] = signs[1];
    out[5 * i + 4] = has_twin;
}

// sizes: rows, unused, cols
// recorded: 64, 1, 1024
// grid: (rows + 127) / 128
// block: 128
// args: float[rows * cols], float[rows * cols], float[rows * cols + 1], rows, cols
// only: interchange
// proposes: share, share
// snapshot: among lanes
__global__ void walks(const float* in, float* out, float* back, int rows, int cols) {
    int r = blockIdx.x * blockDim.x + threadIdx.x;
    if (r >= rows) return;
    const float* from = in + r * cols;
    int at = r * cols;
    float sum = 0;
    for (int c = 0; c < cols; c++, at++) sum += *from++ * in[at];
    for (int c = cols - 1; c >= 0; c--) out[r * cols + c] = sum - c;
    if (cols > 0) back[at - 1] = from[-1];
}

// sizes: rows, unused, cols
// recorded: 64, 1, 1024
// grid: (rows + 127) / 128
// block: 128
// args: float[rows * cols], float[4 * rows], rows, cols
// only: interchange
// tolerance: 1e-4
// proposes: share, share
// snapshot: among lanes
__global__ void running_statistics(const float* x, float* out, int rows, int cols) {
    int r = blockIdx.x * blockDim.x + threadIdx.x;
    if (r >= rows) return;
    float top = -100, sum = 0;
    for (int c = 0; c < cols; c++) {
        float value = x[r * cols + c], before = top;
        if (value > top) {
            top = value;
            sum = sum * expf(before - top) + 1;
        } else {
            sum += expf(value - top);
        }
    }
    float mean = 0, squares = 0;
    for (int c = 0; c < cols; c++) {
        float step = x[r * cols + c] - mean;
        mean += step / (c + 1);
        squares += step * (x[r * cols + c] - mean);
    }
    out[4 * r] = top;
    out[4 * r + 1] = sum;
    out[4 * r + 2] = mean;
    out[4 * r + 3] = squares;
}

// sizes: rows, unused, cols
// recorded: 64, 1, 1024
// grid: (rows + 127) / 128
// block: 128
// args: float[rows * cols], float[2 * rows], rows, cols
// only: interchange
// declines: carries
__global__ void not_quite_a_variance(const float* x, float* out, int rows, int cols) {
    int r = blockIdx.x * blockDim.x + threadIdx.x;
    if (r >= rows) return;
    float mean = 0, squares = 0;
    for (int c = 0; c < cols; c++) {
        float step = x[r * cols + c] - mean;
        mean += step / (c + 1);
        squares += step * step;
    }
    out[2 * r] = mean;
    out[2 * r + 1] = squares;
}

// With `__restrict__`, the other lanes would keep the `worst` that they loaded before the first lane sorted.
// sizes: rows, more, last
// recorded: 256, 4096, 7
// grid: (rows + 63) / 64
// block: 64
// args: float[rows * (more + 9)], rows, n = more + 9, few = last % 8 + 1
// only: interchange
// proposes: share
// lacks: __restrict__
__global__ void smallest_first(float* __restrict__ all, int rows, int n, int few) {
    int row = blockIdx.x * blockDim.x + threadIdx.x;
    if (row >= rows) return;
    float* own = all + row * n;
    float worst = own[0];
    for (int k = 1; k < few; k++) {
        float value = own[k];
        if (value < worst) {
            int at = k;
            for (; at > 0 && own[at - 1] > value; at--) own[at] = own[at - 1];
            own[at] = value;
        }
        worst = own[k];
    }
    for (int k = few; k < n; k++) {
        if (own[k] < worst) {
            own[few - 1] = own[k];
            worst = own[few - 1];
        }
    }
}
