// sizes: m, n, k
// grid: (n + 15) / 16, (m + 15) / 16, 3
// block: 16, 16
// args: double[3 * m * k], double[3 * k * n], double[3 * m * n], m, n, k
// instance: <double>
// proposes: keep, reshape, load, share, tile, tile
// contains: __shared__ T A_tile[TILE][TILE];
template <typename T>
static __global__ void __launch_bounds__(256) batched(const T* A, const T* B, T* C, int m, int n, int k)
{
    A += blockIdx.z * m * k;
    const T* weights = B + blockIdx.z * k * n;
    int tx = threadIdx.x, ty = threadIdx.y;
    int row = blockIdx.y * 16 + ty, col = blockIdx.x * 16 + tx;
    if (!(row < m && col < n))
        return;
    T* out = C + blockIdx.z * m * n;
#pragma unroll 4
    for (int p = 0; p < k; ++p)
        out[row * n + col] += A[row * k + p] * weights[p * n + col];
}

void* batched_doubles = (void*)batched<double>;
