// sizes: count, centers, dim
// grid: (count + 31) / 32, (centers + 3) / 4
// block: 32, 4
// args: float[count * dim], float[centers * dim], float[count * centers], count, centers, dim
// proposes: reshape, unroll, load, share, tile, tile
// contains: // Euclidean
__device__ inline float squared(float x) { return x * x; }

__global__ void distances(const float* points, const float* means, float* out, int count, int centers, int dim) {
    int p, c, d;
    float total, diff = 0;
    p = threadIdx.x + blockDim.x * blockIdx.x;
    c = threadIdx.y + blockDim.y * blockIdx.y;
    bool valid = p < count && c < centers;
    if (valid) {
        const float* point = &points[p * dim];
        total = 0;
        for (d = 0; d <= dim - 1; d += 1) {
            int at = c * dim + d;
            diff = point[d] - __ldg(means + at);
            total += squared(diff);
        }
        out[p * centers + c] = sqrtf(total);  // Euclidean
    }
}
