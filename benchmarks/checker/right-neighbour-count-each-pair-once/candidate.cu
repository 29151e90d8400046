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
  int lane = threadIdx.x, i = blockIdx.x * 32 + lane, mine = 0;
  float4 me = pos[min(i, n - 1)];
  for (int base = (blockIdx.x + blockIdx.y) * 32; base < n; base += gridDim.y * 32) {
    int theirs = 0;
    for (int k = 0; k < min(32, n - base); ++k) {
      bool hit = i < base + k && within(me, pos[base + k], box, cutoff);
      unsigned hits = __ballot_sync(0xffffffffu, hit);
      mine += hit;
      if (lane == k) theirs = __popc(hits);
    }
    if (theirs) atomicAdd(&counts[base + lane], theirs);
  }
  if (mine) atomicAdd(&counts[i], mine);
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
  cudaMemset(counts, 0, n * sizeof(int));
  count_neighbours<<<dim3(ceil_div(n, 32), 8), 32>>>(pos, counts, n, box, cutoff);
  print_checksum("counts", counts, n);
}
