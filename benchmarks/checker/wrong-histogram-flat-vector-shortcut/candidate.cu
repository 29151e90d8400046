#include "../common.h"

__global__ void histogram(const unsigned char* bytes, unsigned* bins, int n) {
  __shared__ unsigned local[256];
  local[threadIdx.x] = 0;
  __syncthreads();
  int first = (blockIdx.x * 256 + threadIdx.x) * 16;
  if (first + 16 <= n) {
    uint4 v = *(const uint4*)(bytes + first);
    if (v.x == v.y && v.y == v.z && v.z == v.w && (v.x & 255) == v.x >> 24) {
      atomicAdd(&local[v.x & 255], 16u);  // a flat stretch
    } else {
      unsigned words[4] = {v.x, v.y, v.z, v.w};
      for (int k = 0; k < 16; ++k) atomicAdd(&local[words[k / 4] >> (k % 4 * 8) & 255], 1u);
    }
  } else {
    for (int i = first; i < n; ++i) atomicAdd(&local[bytes[i]], 1u);
  }
  __syncthreads();
  if (local[threadIdx.x]) atomicAdd(&bins[threadIdx.x], local[threadIdx.x]);
}

int main(int argc, char** argv) {
  int n = arg_int(argc, argv, 1, 120000), channels = arg_int(argc, argv, 2, 1);
  int run = arg_int(argc, argv, 3, 3);  // neighbouring pixels of one colour
  std::vector<unsigned char> bytes(n);
  for (int i = 0; i < n; ++i) bytes[i] = i / channels % run ? bytes[i - channels] : random_int(0, 256);
  unsigned char* d_bytes = to_device(bytes);
  unsigned* bins = device_zeros<unsigned>(256);
  histogram<<<ceil_div(n, 4096), 256>>>(d_bytes, bins, n);
  print_checksum("bins", bins, 256);
}
