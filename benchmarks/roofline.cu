// A kernel that already runs at DRAM's speed, and so should come back unchanged.
// Usage: roofline [VECTORS]
#include "../examples/example.h"

__global__ void negate(const float4* __restrict__ in, float4* __restrict__ out, int n) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n) {
        float4 v = in[i];
        out[i] = make_float4(-v.x, -v.y, -v.z, -v.w);
    }
}

int main(int argc, char** argv) {
    int n = size_argument(argc, argv, 1, 1 << 22);
    float* in = random_array(4 * (size_t)n);
    float* out = random_array(4 * (size_t)n);

    negate<<<(n + 255) / 256, 256>>>((const float4*)in, (float4*)out, n);

    return self_check(out, 4 * (size_t)n, 0, [&](size_t i) { return -in[i]; });
}
