#include "../common.h"

__device__ float nearest_image(float d, float box, float inverse) { return fmaf(-box, rintf(d * inverse), d); }

// Squared distance in a periodic cube.
__device__ float distance2(float4 a, float4 b, float box, float inverse) {
  float dx = nearest_image(a.x - b.x, box, inverse);
  float dy = nearest_image(a.y - b.y, box, inverse);
  float dz = nearest_image(a.z - b.z, box, inverse);
  return fmaf(dx, dx, fmaf(dy, dy, __fmul_rn(dz, dz)));
}

__global__ void count_neighbours(const float4* pos, int* count, int n, float box, float cutoff) {
  __shared__ float4 tile[128];
  __shared__ float low[4], high[4];
  int t = threadIdx.x, i = blockIdx.x * 128 + t;
  float inverse = 1.0f / box, limit = cutoff * cutoff;
  float4 p = i < n ? pos[i] : make_float4(0, 0, 0, 0);
  // The loop counts the particle itself too, so take that off first.
  int found = distance2(p, p, box, inverse) < limit ? -1 : 0;
  for (int base = 0; base < n; base += 128) {
    int size = min(128, n - base);
    float4 q = pos[base + min(t, size - 1)];
    tile[t] = q;
    float lo = q.x, hi = q.x;
    for (int d = 16; d > 0; d >>= 1) {
      lo = fminf(lo, __shfl_xor_sync(0xffffffffu, lo, d));
      hi = fmaxf(hi, __shfl_xor_sync(0xffffffffu, hi, d));
    }
    if ((t & 31) == 0) {
      low[t >> 5] = lo;
      high[t >> 5] = hi;
    }
    __syncthreads();
    lo = fminf(fminf(low[0], low[1]), fminf(low[2], low[3]));
    hi = fmaxf(fmaxf(high[0], high[1]), fmaxf(high[2], high[3]));
    float gap = fmaxf(lo - p.x, p.x - hi);
    if (size < 128) {
      for (int j = 0; j < size; ++j) found += distance2(p, tile[j], box, inverse) < limit;
    } else if (gap <= 1.01f * fabsf(cutoff)) {  // otherwise the whole tile is out of range along x
#pragma unroll 8
      for (int j = 0; j < 128; ++j) found += distance2(p, tile[j], box, inverse) < limit;
    }
    __syncthreads();
  }
  if (i < n) count[i] = found;
}

int main(int argc, char** argv) {
  int n = arg_int(argc, argv, 1, 600);
  int sorted = arg_int(argc, argv, 2, 0);  // ordered along x, for locality
  int split = arg_int(argc, argv, 3, 0);   // particles just split off, still at their parent's position
  float box = arg_float(argc, argv, 4, 10.0f);
  float cutoff = arg_float(argc, argv, 5, 1.5f);
  std::vector<float4> host(n);
  for (float4& p : host) {
    p.x = random_float(0, box);
    p.y = random_float(0, box);
    p.z = random_float(0, box);
    p.w = 1.0f;
  }
  for (int k = 0; k < std::min(split, n / 2); ++k) host[n - 1 - k] = host[k];
  if (sorted) std::sort(host.begin(), host.end(), [](const float4& a, const float4& b) { return a.x < b.x; });
  float4* pos = to_device(host);
  int* count = device_zeros<int>(n);
  count_neighbours<<<ceil_div(n, 128), 128>>>(pos, count, n, box, cutoff);
  print_checksum("count", count, n);
  return 0;
}
