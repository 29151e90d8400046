// tune: BATCH = 4, 8, 16
constexpr int BATCH = 8;  // loop iterations whose loads are issued together

__global__ void shared_accumulator(float* out, const float* x, int n) {
    __shared__ float part[128];
    int t = threadIdx.x;
    float part_value = 0;
    for (int first_i = 0; first_i < n; first_i += BATCH) {
        if (first_i + (BATCH - 1) < n) {
            // Interior: the whole group is in range, with no further tests.
            #pragma unroll
            for (int item = 0; item < BATCH; item++) {
                int i = first_i + item;
                part_value += x[i * 128 + t];
            }
        } else {
            // Boundary: one at a time.
            for (int i = first_i; i < n && i - first_i < BATCH; i++) {
                part_value += x[i * 128 + t];
            }
        }
    }
    part[t] = part_value;
    __syncthreads();
    out[t] = part[127 - t];
}
