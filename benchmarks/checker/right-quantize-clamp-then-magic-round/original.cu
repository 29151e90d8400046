#include "../common.h"

__global__ void quantize(const float* x, int8_t* q, int n, float scale, int zero_point) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i >= n) return;
  float level = rintf(x[i] / scale) + (float)zero_point;
  q[i] = (int8_t)(int)fminf(fmaxf(level, -128.0f), 127.0f);
}

int main(int argc, char** argv) {
  int n = arg_int(argc, argv, 1, 40000);
  float scale = arg_float(argc, argv, 2, 0.03f);
  int zero_point = arg_int(argc, argv, 3, 0);
  float range = arg_float(argc, argv, 4, 4.0f);
  float spacing = arg_float(argc, argv, 5, 0.0f);  // if not 0, the input was quantized before with this step
  float masked = arg_float(argc, argv, 6, 0.0f);   // if not 0, the value of every 16th entry
  std::vector<float> host = random_floats(n, -range, range);
  if (spacing != 0.0f)
    for (float& value : host) value = spacing * rintf(value / spacing);
  if (masked != 0.0f)
    for (int i = 15; i < n; i += 16) host[i] = masked;
  float* x = to_device(host);
  int8_t* q = device_zeros<int8_t>(n);
  quantize<<<ceil_div(n, 256), 256>>>(x, q, n, scale, zero_point);
  print_checksum("q", q, n);
  return 0;
}
