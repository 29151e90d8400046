#include "../common.h"

__global__ void byte_histogram(const unsigned char* data, int n, unsigned* bins) {
  __shared__ unsigned local[256];
  for (int b = threadIdx.x; b < 256; b += blockDim.x) local[b] = 0;
  __syncthreads();
  for (int i = blockIdx.x * blockDim.x + threadIdx.x; i < n; i += gridDim.x * blockDim.x) atomicAdd(&local[data[i]], 1u);
  __syncthreads();
  for (int b = threadIdx.x; b < 256; b += blockDim.x)
    if (local[b]) atomicAdd(&bins[b], local[b]);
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
  byte_histogram<<<ceil_div(n, 4096), 256>>>(d_data, n, d_bins);
  print_checksum("bins", d_bins, 256);
}
