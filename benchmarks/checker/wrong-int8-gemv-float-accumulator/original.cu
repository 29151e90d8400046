#include "../common.h"

// out = w * (x - zero_point), exactly. One warp for each row.
__global__ void int8_gemv(const int8_t* w, const uint8_t* x, int* out, int rows, int cols, int zero_point) {
  int row = blockIdx.x * (blockDim.x / 32) + threadIdx.x / 32, lane = threadIdx.x % 32;
  if (row >= rows) return;
  const int8_t* weights = w + (size_t)row * cols;
  int sum = 0;
  for (int c = lane; c < cols; c += 32) sum += (int)weights[c] * ((int)x[c] - zero_point);
  for (int d = 16; d > 0; d >>= 1) sum += __shfl_xor_sync(0xffffffffu, sum, d);
  if (lane == 0) out[row] = sum;
}

int main(int argc, char** argv) {
  int rows = arg_int(argc, argv, 1, 96);
  int cols = arg_int(argc, argv, 2, 512);
  int zero_point = arg_int(argc, argv, 3, 128);
  int least_weight = arg_int(argc, argv, 4, -127);
  std::vector<int8_t> host_w((size_t)rows * cols);
  for (int8_t& value : host_w) value = (int8_t)random_int(least_weight, 128);
  std::vector<uint8_t> host_x(cols);
  for (uint8_t& value : host_x) value = (uint8_t)random_int(0, 256);
  int8_t* w = to_device(host_w);
  uint8_t* x = to_device(host_x);
  int* out = device_zeros<int>(rows);
  int8_gemv<<<ceil_div(rows, 4), 128>>>(w, x, out, rows, cols, zero_point);
  print_checksum("out", out, rows);
  return 0;
}
