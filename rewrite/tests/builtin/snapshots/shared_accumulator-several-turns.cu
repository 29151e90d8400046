// tune: TURNS = 4, 8, 16
constexpr int TURNS = 8;  // turns of a loop that load together

__global__ void shared_accumulator(float* out, const float* x, int n) {
    __shared__ float part[128];
    int t = threadIdx.x;
    float part_value = 0;
    for (int first_i = 0; first_i < n; first_i += TURNS) {
        if (first_i + (TURNS - 1) < n) {
            #pragma unroll
            for (int turn = 0; turn < TURNS; turn++) {
                part_value += x[(first_i + turn) * 128 + t];
            }
        } else {
            #pragma unroll 1
            for (int turn = 0; turn < TURNS; turn++) {
                int i = first_i + turn;
                if (i < n) {
                    part_value += x[i * 128 + t];
                }
            }
        }
    }
    part[t] = part_value;
    __syncthreads();
    out[t] = part[127 - t];
}
