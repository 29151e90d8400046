#include "../common.h"

__device__ void push(unsigned* mine, unsigned v, unsigned& last, unsigned& run) {
  if (v != last) {
    if (run) atomicAdd(&mine[last], run);
    last = v;
    run = 0;
  }
  ++run;
}

__global__ void byte_histogram(const unsigned char* data, int n, unsigned* bins) {
  __shared__ unsigned local[4][257];
  for (int c = 0; c < 4; ++c)
    for (int b = threadIdx.x; b < 256; b += blockDim.x) local[c][b] = 0;
  __syncthreads();
  unsigned* mine = local[threadIdx.x & 3];
  int tid = blockIdx.x * blockDim.x + threadIdx.x, stride = gridDim.x * blockDim.x;
  int head = min(n, (int)((0 - (uintptr_t)data) & 3)), words = (n - head) / 4;
  const unsigned* body = reinterpret_cast<const unsigned*>(data + head);
  unsigned last = 0, run = 0;
  if (tid < head) push(mine, data[tid], last, run);
  for (int i = tid; i < words; i += stride) {
    unsigned w = body[i];
    if (w == last * 0x01010101u) {
      run += 4;
      continue;
    }
    for (int k = 0; k < 4; ++k) push(mine, (w >> (8 * k)) & 255, last, run);
  }
  if (tid < n - head - 4 * words) push(mine, data[head + 4 * words + tid], last, run);
  if (run) atomicAdd(&mine[last], run);
  __syncthreads();
  for (int b = threadIdx.x; b < 256; b += blockDim.x) {
    unsigned total = local[0][b] + local[1][b] + local[2][b] + local[3][b];
    if (total) atomicAdd(&bins[b], total);
  }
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
  byte_histogram<<<std::min(ceil_div(n, 8192), 264), 256>>>(d_data, n, d_bins);
  print_checksum("bins", d_bins, 256);
}
