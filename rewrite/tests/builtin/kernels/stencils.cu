// Kernels whose threads read their neighbours' elements.

// sizes: rows, cols
// recorded: 1024, 512
// checked: 70, 132
// grid: (rows + 15) / 16, (cols + 15) / 16
// block: 16, 16
// args: float[rows * cols], float[rows * cols], rows, cols
// snapshot: swap
// proposes: swap, coarsen, coarsen, vectorize
// tuned: yes
__global__ void diffuse(const float* in, float* out, int rows, int cols) {
    int row = blockIdx.x * blockDim.x + threadIdx.x;
    int col = blockIdx.y * blockDim.y + threadIdx.y;
    if (row > 0 && row < rows - 1 && col > 0 && col < cols - 1) {
        int at = row * cols + col;
        out[at] = 2 * in[at] + 3 * in[at - 1] - in[at + 1] + 5 * in[at - cols] + in[at + cols];
    }
}

// sizes: nx, ny, nz
// recorded: 128, 64, 64
// checked: 36, 11, 21
// grid: (nx + 31) / 32, (ny + 3) / 4, nz / 2 + 1
// block: 32, 4, 2
// args: float[nx * ny * nz], float[nx * ny * nz], nx, ny, nz
// only: vectorize, coarsen
// proposes: coarsen, coarsen, coarsen, vectorize
#define AT(x, y, z) (((z) * ny + (y)) * nx + (x))
__global__ void laplace(const float* u, float* next, int nx, int ny, int nz)
{
	int x = blockIdx.x * blockDim.x + threadIdx.x;
	int y = blockIdx.y * blockDim.y + threadIdx.y;
	int z = blockIdx.z * blockDim.z + threadIdx.z;
	if (x == 0 || y < 1 || z < 1 || x >= nx - 1 || y >= ny - 1 || z >= nz - 1)
		return;

	// The six faces.
	float faces = u[AT(x - 1, y, z)] + 2 * u[AT(x + 1, y, z)] + 3 * u[AT(x, y - 1, z)]
		+ 4 * u[AT(x, y + 1, z)] + 5 * u[AT(x, y, z - 1)] + 6 * u[AT(x, y, z + 1)];
	next[AT(x, y, z)] = faces - 6 * u[AT(x, y, z)];
}

// sizes: rows, cols
// recorded: 1024, 512
// checked: 70, 132
// grid: (cols + 31) / 32, (rows + 7) / 8
// block: 32, 8
// args: float[1], float[rows * cols], float[rows * cols], rows, cols
// proposes: coarsen, coarsen, vectorize
__global__ void with_source(const float* source, float* e, const float* h, int rows, int cols) {
    int j = blockIdx.x * blockDim.x + threadIdx.x;
    int i = blockIdx.y * blockDim.y + threadIdx.y;
    if (i < rows && j < cols) {
        if (i == 0) {
            e[i * cols + j] = source[0];
        } else {
            e[i * cols + j] -= 0.5f * (h[i * cols + j] - h[(i - 1) * cols + j]);
        }
    }
}

// sizes: rows, cols
// recorded: 1024, 512
// grid: (cols + 31) / 32, (rows + 7) / 8
// block: 32, 8
// args: float[rows * cols], rows, cols
// declines: threads use each other's results
__global__ void in_place(float* u, int rows, int cols) {
    int j = blockIdx.x * blockDim.x + threadIdx.x;
    int i = blockIdx.y * blockDim.y + threadIdx.y;
    if (i < rows && j < cols - 1) u[i * cols + j] += u[i * cols + j + 1];
}

// sizes: m, n
// grid: (m + 15) / 16, (n + 15) / 16
// block: 16, 16
// args: m, n, float[m * n], float[m * n]
// only: interchange
// proposes: swap
// contains: if (col + d >= n) { sum -= 1; continue; }
// contains: if (d == 1) continue;
__global__ void keeps_its_jumps(int m, int n, const float* in, float* out) {
    int row = blockIdx.x * blockDim.x + threadIdx.x;
    int col = blockIdx.y * blockDim.y + threadIdx.y;
    if (row >= m || col >= n) return;
    float sum = 0;
    for (int d = 0; d < 3; d++) {
        if (d == 1) continue;
        if (col + d >= n) { sum -= 1; continue; }
        sum += in[row * n + col + d];
    }
    out[row * n + col] = sum;
}
