// A kernel with no main: gather.warpsmith.toml says how to launch it.

__global__ void gather(const float* table, const int* index, float* out, int n) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n) {
        out[i] = table[index[i]];
    }
}
