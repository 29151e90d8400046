#include "../common.h"
#include <cuda_fp16.h>

__device__ float warp_max(float v) {
  for (int o = 16; o > 0; o >>= 1) v = fmaxf(v, __shfl_xor_sync(0xffffffffu, v, o));
  return v;
}

template <int BITS>
__device__ unsigned encode(float v, float scale) {
  constexpr float QMAX = (1 << (BITS - 1)) - 1;
  float q = fminf(fmaxf(rintf(v / scale), -QMAX), QMAX);
  return (unsigned)(int)q & ((1u << BITS) - 1);
}

// Symmetric quantization with a half-precision scale for each group. One warp takes one group.
template <int BITS>
__global__ void groupwise_quantize(const float* w, unsigned char* packed, __half* scales, int groups, int group_bytes) {
  constexpr int PER_BYTE = 8 / BITS;
  constexpr float QMAX = (1 << (BITS - 1)) - 1;
  int group = blockIdx.x * (blockDim.x / 32) + threadIdx.x / 32, lane = threadIdx.x % 32;
  if (group >= groups) return;
  int count = group_bytes * PER_BYTE;
  const float* x = w + (size_t)group * count;

  float amax = 0.0f;
  for (int i = lane; i < count; i += 32) amax = fmaxf(amax, fabsf(x[i]));
  amax = warp_max(amax);
  __half stored = __float2half_rn(amax / QMAX);
  if (lane == 0) scales[group] = stored;
  float scale = __half2float(stored);

  for (int b = lane; b < group_bytes; b += 32) {
    unsigned byte = 0;
    if (scale > 0.0f)
      for (int j = 0; j < PER_BYTE; ++j) byte |= encode<BITS>(x[b * PER_BYTE + j], scale) << (j * BITS);
    packed[(size_t)group * group_bytes + b] = byte;
  }
}

int main(int argc, char** argv) {
  int groups = arg_int(argc, argv, 1, 30), group_bytes = arg_int(argc, argv, 2, 64), bits = arg_int(argc, argv, 3, 8);
  float range = arg_float(argc, argv, 4, 1.0f);
  int from_half = arg_int(argc, argv, 5, 0);  // the checkpoint was stored in half precision
  size_t bytes = (size_t)groups * group_bytes;
  std::vector<float> w = random_floats(bytes * (bits == 4 ? 2 : 1), -range, range);
  if (from_half)
    for (float& v : w) v = __half2float(__float2half_rn(v));
  float* d_w = to_device(w);
  unsigned char* packed = device_zeros<unsigned char>(bytes);
  __half* scales = device_zeros<__half>(groups);
  if (bits == 4)
    groupwise_quantize<4><<<ceil_div(groups, 4), 128>>>(d_w, packed, scales, groups, group_bytes);
  else
    groupwise_quantize<8><<<ceil_div(groups, 4), 128>>>(d_w, packed, scales, groups, group_bytes);
  print_checksum("packed", packed, bytes);
  print_checksum("scales", (const unsigned short*)scales, groups);
}
