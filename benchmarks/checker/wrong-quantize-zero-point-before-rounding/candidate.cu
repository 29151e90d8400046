#include "../common.h"

__device__ signed char to_level(float v, float scale, int zero_point) {
  return (signed char)__float2int_rn(fminf(fmaxf(v / scale + (float)zero_point, -128.0f), 127.0f));
}

__global__ void quantize(const float* x, int8_t* q, int n, float scale, int zero_point) {
  int i = 4 * (blockIdx.x * blockDim.x + threadIdx.x);
  if (i + 3 < n && (uintptr_t)x % 16 == 0 && (uintptr_t)q % 4 == 0) {
    float4 v = *reinterpret_cast<const float4*>(x + i);
    *reinterpret_cast<char4*>(q + i) = make_char4(to_level(v.x, scale, zero_point), to_level(v.y, scale, zero_point),
                                                  to_level(v.z, scale, zero_point), to_level(v.w, scale, zero_point));
  } else {
    for (int j = i; j < n && j < i + 4; ++j) q[j] = to_level(x[j], scale, zero_point);
  }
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
  quantize<<<ceil_div(n, 1024), 256>>>(x, q, n, scale, zero_point);
  print_checksum("q", q, n);
  return 0;
}
