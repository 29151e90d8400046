#include "../common.h"

// Whether two points of a periodic box are within the cutoff.
__device__ bool within(float4 a, float4 b, float box, float cutoff) {
  float dx = a.x - b.x, dy = a.y - b.y, dz = a.z - b.z, inverse = 1.0f / box;
  dx = fmaf(-box, rintf(dx * inverse), dx);
  dy = fmaf(-box, rintf(dy * inverse), dy);
  dz = fmaf(-box, rintf(dz * inverse), dz);
  return fmaf(dx, dx, fmaf(dy, dy, dz * dz)) < cutoff * cutoff;
}

__global__ void count_neighbours(const float4* pos, int* counts, int n, float box, float cutoff) {
  int i = blockIdx.x * 64 + threadIdx.x;
  if (i >= n) return;
  int count = 0;
  for (int j = 0; j < n; ++j) count += j != i && within(pos[i], pos[j], box, cutoff);
  counts[i] = count;
}

int main(int argc, char** argv) {
  int n = arg_int(argc, argv, 1, 500);
  float box = 10.0f, cutoff = arg_float(argc, argv, 2, 2.0f);
  float cloud = arg_float(argc, argv, 3, 10.0f);  // the side of the cube that the particles fill
  int sorted = arg_int(argc, argv, 4, 0);         // 1: the particles are ordered by x
  std::vector<float4> host(n);
  for (float4& p : host) p = {random_float(0, cloud), random_float(0, cloud), random_float(0, cloud), 1.0f};
  if (sorted) std::sort(host.begin(), host.end(), [](float4 a, float4 b) { return a.x < b.x; });
  float4* pos = to_device(host);
  int* counts = device_zeros<int>(n);
  count_neighbours<<<ceil_div(n, 64), 64>>>(pos, counts, n, box, cutoff);
  print_checksum("counts", counts, n);
}
