// sizes: n, depth
// grid: (n + 31) / 32, (n + 7) / 8
// block: 32, 8
// args: n, depth, 1.5, 0.5, float[n * depth], float[n * depth], float[n * n]
// proposes: keep, reshape, unroll, load, share, tile, tile
// contains: REAL c_value = c[i * n + j] * beta;
// contains: __shared__ REAL b_j_tile[TILE2][TILE2 + 1];
#define REAL float
#define PICK(fixed, passed) passed
#define ROWS PICK(512, n)
#define TILE 7
#define sum total

__global__ void rank_2k(int n, int depth, REAL alpha, REAL beta, REAL *a, REAL *b, REAL *c)
{
	int j = blockIdx.x * blockDim.x + threadIdx.x;
	int i = blockIdx.y * blockDim.y + threadIdx.y;

	if ((i < ROWS) && (j < ROWS))
	{
		c[i * n + j] *= beta;
		int k;
		for (k = 0; k < depth; k++)
		{
			c[i * n + j] += alpha * a[i * depth + k] * b[j * depth + k] + alpha * b[i * depth + k] * a[j * depth + k];
		}
	}
}
