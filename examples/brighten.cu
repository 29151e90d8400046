// Usage: brighten [PIXELS]
#include "example.h"

// Adds `amount` to each pixel, up to white.
__global__ void brighten(const unsigned char* in, unsigned char* out, int amount, int n) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n) {
        out[i] = min(in[i] + amount, 255);
    }
}

int main(int argc, char** argv) {
    int n = size_argument(argc, argv, 1, 1 << 24);
    auto* in = (unsigned char*)random_array((n + 3) / 4);
    auto* out = (unsigned char*)random_array((n + 3) / 4);

    brighten<<<(n + 255) / 256, 256>>>(in, out, 12, n);

    cudaDeviceSynchronize();
    int mismatches = 0;
    for (int i = 0; i < n; i++) mismatches += out[i] != min(in[i] + 12, 255);
    std::printf("%d mismatches in %d results\n", mismatches, n);
    return mismatches > 0;
}
