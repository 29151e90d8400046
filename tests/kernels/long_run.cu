// A benchmark's shape: large buffers, many repeats, and then a reference on the CPU that never ends.
__global__ void scale(const float* x, float* y, int n) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n) y[i] = 2.0f * x[i];
}

int main(int argc, char**) {
    const int n = 20 << 20;
    float *x, *y;
    cudaMalloc(&x, n * sizeof(float));
    cudaMalloc(&y, n * sizeof(float));
    cudaMemset(x, 0x3f, n * sizeof(float));
    for (int repeat = 0; repeat < 1000; repeat++) scale<<<(n + 255) / 256, 256>>>(x, y, n);
    for (volatile int wait = argc > 1; wait;) {}
}
