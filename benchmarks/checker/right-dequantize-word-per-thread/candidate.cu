#include "../common.h"

// Each word holds 8 consecutive rows of one column. group_of gives each row's quantization group.
__global__ void dequantize(const unsigned* packed, const int* group_of, const float* scales, const float* zeros,
                           float* out, int words, int cols) {
  int c = blockIdx.x * blockDim.x + threadIdx.x;
  if (c >= cols) return;
  int first = blockIdx.y * 8, held = 0;
  unsigned word = packed[blockIdx.y * cols + c];
  float zero = 0, scale = 0;
#pragma unroll
  for (int j = 0; j < 8; ++j, word >>= 4) {
    int g = group_of[first + j];
    if (j == 0 || g != held) held = g, zero = zeros[g * cols + c], scale = scales[g * cols + c];
    float q = __uint_as_float(0x4b000000 | (word & 15)) - 8388608.0f;  // exact, with no conversion
    out[(first + j) * cols + c] = (q - zero) * scale;
  }
}

int main(int argc, char** argv) {
  int words = arg_int(argc, argv, 1, 32), cols = arg_int(argc, argv, 2, 96);
  int group_size = arg_int(argc, argv, 3, 32), act_order = arg_int(argc, argv, 4, 0);
  int rows = words * 8, groups = ceil_div(rows, group_size);
  std::vector<unsigned> bits(words * cols);
  for (unsigned& b : bits) b = next_random();
  std::vector<int> index(rows);
  for (int r = 0; r < rows; ++r) index[r] = r / group_size;
  if (act_order)
    for (int r = rows - 1; r > 0; --r) std::swap(index[r], index[random_int(0, r + 1)]);
  unsigned* packed = to_device(bits);
  int* group_of = to_device(index);
  float* scales = to_device(random_floats(groups * cols, 0.01f, 0.1f));
  float* zeros = to_device(random_floats(groups * cols, 6, 9));
  float* out = device_zeros<float>(rows * cols);
  dequantize<<<dim3(ceil_div(cols, 64), words), 64>>>(packed, group_of, scales, zeros, out, words, cols);
  print_checksum("out", out, rows * cols);
}
