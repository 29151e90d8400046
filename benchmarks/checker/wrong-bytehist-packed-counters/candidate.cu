#include "../common.h"

constexpr int COPIES = 4;
constexpr int CHUNK = 65536 * COPIES;

__global__ void byte_histogram(const unsigned char* data, int n, unsigned* bins) {
  // Two 16-bit counters per word, and one copy for each pair of warps.
  __shared__ unsigned local[COPIES][128];
  for (int b = threadIdx.x; b < COPIES * 128; b += blockDim.x) local[b / 128][b % 128] = 0;
  __syncthreads();
  unsigned* mine = local[threadIdx.x / 64];
  const unsigned char* chunk = data + (size_t)blockIdx.x * CHUNK;
  int len = min(CHUNK, n - (int)blockIdx.x * CHUNK);
  for (int i = threadIdx.x; i < len; i += blockDim.x) {
    unsigned v = chunk[i];
    atomicAdd(&mine[v >> 1], 1u << (16 * (v & 1)));
  }
  __syncthreads();
  unsigned b = threadIdx.x, total = 0;
  for (int c = 0; c < COPIES; ++c) total += (local[c][b >> 1] >> (16 * (b & 1))) & 0xffffu;
  if (total) atomicAdd(&bins[b], total);
}

// Arguments: bytes, content (0 noise, 1 a white page with a noisy footer, 2 a YUYV frame with black bars).
int main(int argc, char** argv) {
  int n = arg_int(argc, argv, 1, 50000), content = arg_int(argc, argv, 2, 0);
  std::vector<unsigned char> data(n);
  for (int i = 0; i < n; ++i) {
    data[i] = (unsigned char)random_int(0, 256);
    if (content == 1 && i < n - n / 8) data[i] = 254;
    if (content == 2 && (i < n / 8 || i >= n - n / 8)) data[i] = i % 2 ? 128 : 16;
  }
  unsigned char* d_data = to_device(data);
  unsigned* d_bins = device_zeros<unsigned>(256);
  byte_histogram<<<ceil_div(n, CHUNK), 256>>>(d_data, n, d_bins);
  print_checksum("bins", d_bins, 256);
}
