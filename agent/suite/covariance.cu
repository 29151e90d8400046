// Finance: daily returns centered on their means, then the covariance of each pair of assets.
#define THREADS 128

// Returns are [day][asset]. A block centers one asset.
__global__ void center_returns(float* returns, int assets, int days) {
    __shared__ float partial[THREADS];
    int asset = blockIdx.x;
    if (asset >= assets) return;

    float sum = 0.0f;
    for (int day = threadIdx.x; day < days; day += THREADS) sum += returns[day * assets + asset];
    partial[threadIdx.x] = sum;
    __syncthreads();
    for (int stride = 1; stride < THREADS; stride *= 2) {
        if (threadIdx.x % (2 * stride) == 0) partial[threadIdx.x] += partial[threadIdx.x + stride];
        __syncthreads();
    }
    float mean = partial[0] / days;
    for (int day = threadIdx.x; day < days; day += THREADS) returns[day * assets + asset] -= mean;
}

__global__ void covariance(const float* centered, float* matrix, int assets, int days) {
    int first = blockIdx.y * blockDim.y + threadIdx.y;
    int second = blockIdx.x * blockDim.x + threadIdx.x;
    if (second >= assets || first > second) return;

    float sum = 0.0f;
    for (int day = 0; day < days; day++) {
        sum += centered[day * assets + first] * centered[day * assets + second];
    }
    float value = sum / max(days - 1, 1);
    matrix[first * assets + second] = value;
    matrix[second * assets + first] = value;
}

int main() {
    const int assets = 200, days = 1500;
    static float host_returns[days * assets], host_matrix[assets * assets];
    unsigned seed = 3;
    for (int i = 0; i < days * assets; i++) {
        seed = seed * 1664525u + 1013904223u;
        float market = (i / assets * 37 % 41 - 20) * 0.05f;
        host_returns[i] = market + (seed >> 20) * 0.001f - 2.0f;
    }

    float *returns, *matrix;
    cudaMalloc(&returns, sizeof(host_returns));
    cudaMalloc(&matrix, sizeof(host_matrix));
    cudaMemcpy(returns, host_returns, sizeof(host_returns), cudaMemcpyHostToDevice);

    dim3 block(16, 16), grid((assets + 15) / 16, (assets + 15) / 16);
    center_returns<<<assets, THREADS>>>(returns, assets, days);
    covariance<<<grid, block>>>(returns, matrix, assets, days);
    return cudaMemcpy(host_matrix, matrix, sizeof(host_matrix), cudaMemcpyDeviceToHost) != cudaSuccess;
}
