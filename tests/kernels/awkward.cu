// Launches through a macro and through cudaLaunchKernel, of an overload and of a C kernel.
#define LAUNCH(kernel, n, ...) kernel<<<(n + 63) / 64, 64, 0, stream>>>(__VA_ARGS__)

struct Matrix {
    float* cells;
    int size;
};

__global__ void add_rows(const int*, int*) {}

__global__ void add_rows(Matrix m, float* sums) {
    int col = blockIdx.x * blockDim.x + threadIdx.x;
    if (col < m.size)
        for (int row = 0; row < m.size; row++) sums[col] += m.cells[row * m.size + col];
}

extern "C" __global__ void subtract_rows(const float* cells, float* sums, int n) {
    int col = blockIdx.x * blockDim.x + threadIdx.x;
    if (col < n)
        for (int row = 0; row < n; row++) sums[col] -= cells[row * n + col];
}

int main() {
    int n = 256;
    float *cells, *sums;
    cudaStream_t stream;
    cudaStreamCreate(&stream);
    cudaMallocManaged(&cells, n * n * sizeof(float));
    cudaMallocManaged(&sums, n * sizeof(float));
    for (int i = 0; i < n * n; i++) cells[i] = i % 5, sums[i % n] = 0;
    Matrix matrix = {cells, n};
    for (int twice = 0; twice < 2; twice++) LAUNCH(add_rows, n, matrix, sums);
    void* args[] = {&cells, &sums, &n};
    cudaLaunchKernel((void*)subtract_rows, dim3((n + 63) / 64), dim3(64), args, 0, stream);
    cudaDeviceSynchronize();
    return sums[0] != 510;
}
