#define KERNEL(name) __global__ void name(float* a, float* b, int n)
#define UNTIL_TEN(k) for (int k = 0;; k++) { a[k] = 1; if (k >= 10) break; }
#define AT(m, r, c) m[(r) * n + (c)]

KERNEL(counted) { for (int k = 0; k < n; k++) a[k] = b[k]; }
KERNEL(inclusive) { for (int k = 1; k <= n; k += 3) a[k] = 0; }
KERNEL(downward) { for (int k = n - 1; k >= 0; k--) a[k] = 0; }
KERNEL(downward_unsigned) { for (unsigned k = n; k > 0; k--) a[k] = 0; }
KERNEL(until_equal) { for (int k = 0; k != n; k += 2) a[k] = 0; }
KERNEL(while_loop) { int k = 0; while (k + 4 <= n) { a[k] = 0; k += 4; } }
KERNEL(do_loop) { int k = 0; do { a[k] = 0; } while (++k < n); }
KERNEL(block_stride) { for (int i = threadIdx.x; i < 128; i += blockDim.x) a[i] = 0; }
KERNEL(halving) { for (unsigned s = blockDim.x / 2; s > 0; s >>= 1) a[s] = 0; }
KERNEL(doubling) { for (int s = 1; s < n; s *= 2) a[s] = 0; }
KERNEL(pointer_walk) { for (float* p = a; p < a + n; p++) *p = 0; }
KERNEL(triangular) { for (int i = 0; i < n; i++) for (int j = 0; j < i; j++) AT(a, i, j) = 0; }
KERNEL(search) { for (int k = 0; k < n; k++) { if (b[k] < 0) break; a[k] = 1; } }
KERNEL(two_tests) { for (int k = 0; k < n && b[k] > 0; k++) a[k] = 1; }
KERNEL(breaks_at_ten) { for (int k = 0; k < n; k++) { a[k] = 1; if (k >= 10) break; } }
KERNEL(recurrence) { for (int k = 1; k < n; k++) a[k] = a[k - 1] + 1; }
KERNEL(scatter) { for (int k = 0; k < n; k++) a[(int)b[k]] = k; }
KERNEL(sum_in_memory) { for (int k = 0; k < n; k++) b[threadIdx.x] += a[k]; }

KERNEL(ranged) { float w[4] = {1, 2, 3, 4}; for (float e : w) *a += e; }
KERNEL(meeting) { for (int i = 0, j = n - 1; i < j; i++, j--) a[i] = b[j]; }
KERNEL(in_a_macro) { UNTIL_TEN(k) }
KERNEL(pitched) { for (int y = 0; y < n; y++) ((float*)((char*)a + y * n))[threadIdx.x] *= 2; }

KERNEL(grid_stride) {
    int stride = blockDim.x * gridDim.x;
    for (int i = blockIdx.x * blockDim.x + threadIdx.x; i < n; i += stride) a[i] = 0;
}

KERNEL(remainder) {
    int k = 0;
    for (; k + 4 <= n; k += 4) a[k] = 0;
    for (; k < n; k++) a[k] = 1;
}

KERNEL(sum_in_register) {
    float sum = 0;
    for (int k = 0; k < n; k++) if (a[k] > 0) sum += 0.5 * a[k];
    *b = sum;
}

KERNEL(maximum) {
    float best = 0;
    for (int k = 0; k < n; k++) if (a[k] > best) best = a[k];
    *b = best;
}

KERNEL(position_of_maximum) {
    float best = 0;
    int at = 0;
    for (int k = 0; k < n; k++) if (a[k] > best) { best = a[k]; at = k; }
    *b = at;
}

KERNEL(prefix_sum) {
    float sum = 0;
    for (int k = 0; k < n; k++) { sum += a[k]; b[k] = sum; }
}

KERNEL(horner) {
    float sum = 0;
    for (int k = 0; k < n; k++) sum = sum * 2 + a[k];
    *b = sum;
}

template <int COUNT> __device__ __noinline__ float row_sum(const float* m, int r, int n) {
    float sum = 0;
    for (int c = 0; c < COUNT; c++) sum += AT(m, r, c);
    return sum;
}

namespace nested {
template <int WIDTH> KERNEL(layered) {
    int row = blockIdx.x * blockDim.x + threadIdx.x;
    b[row] = row_sum<WIDTH>(a, row, n);
}
template __global__ void layered<8>(float*, float*, int);
}
