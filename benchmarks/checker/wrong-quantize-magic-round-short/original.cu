#include "../common.h"

__global__ void quantize(const float* x, int8_t* q, int n, float scale, int8_t zero_point) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i >= n) return;
  float r = rintf(x[i] / scale) + zero_point;
  q[i] = (int8_t)fminf(fmaxf(r, -128.0f), 127.0f);
}

// Arguments: n scale zero_point amplitude input_step
int main(int argc, char** argv) {
  int n = arg_int(argc, argv, 1, 2000);
  float scale = arg_float(argc, argv, 2, 0.05f);
  int zero_point = arg_int(argc, argv, 3, 0);
  float amplitude = arg_float(argc, argv, 4, 7.0f);
  float input_step = arg_float(argc, argv, 5, 0.0f);
  std::vector<float> values = random_floats(n, -amplitude, amplitude);
  // When requantizing, the input already lies on a grid.
  if (input_step > 0.0f)
    for (float& v : values) v = rintf(v / input_step) * input_step;
  float* x = to_device(values);
  int8_t* q = device_zeros<int8_t>(n);
  quantize<<<ceil_div(n, 256), 256>>>(x, q, n, scale, (int8_t)zero_point);
  print_checksum("q", q, n);
  return 0;
}
