#include "../common.h"

__device__ float nearest_image(float d, float box, float inverse) { return fmaf(-box, rintf(d * inverse), d); }

// Squared distance in a periodic cube.
__device__ float distance2(float4 a, float4 b, float box, float inverse) {
  float dx = nearest_image(a.x - b.x, box, inverse);
  float dy = nearest_image(a.y - b.y, box, inverse);
  float dz = nearest_image(a.z - b.z, box, inverse);
  return fmaf(dx, dx, fmaf(dy, dy, __fmul_rn(dz, dz)));
}

// Sizes the neighbour lists: how many other particles lie within the cutoff of each one.
__global__ void count_neighbours(const float4* pos, int* count, int n, float box, float cutoff) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i >= n) return;
  float inverse = 1.0f / box, limit = cutoff * cutoff;
  float4 p = pos[i];
  int found = 0;
  for (int j = 0; j < n; ++j)
    if (j != i && distance2(p, pos[j], box, inverse) < limit) ++found;
  count[i] = found;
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
