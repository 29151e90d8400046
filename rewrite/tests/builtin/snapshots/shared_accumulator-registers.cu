__global__ void shared_accumulator(float* out, const float* x, int n) {
    __shared__ float part[128];
    int t = threadIdx.x;
    float part_value = 0;
    for (int i = 0; i < n; i++) part_value += x[i * 128 + t];
    part[t] = part_value;
    __syncthreads();
    out[t] = part[127 - t];
}
