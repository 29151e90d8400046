__global__ void segment_max(const int *offsets, const int *values, int *out, int segments, int fill) {
  int s = blockIdx.x * (blockDim.x / 8) + threadIdx.x / 8;
  int lane = threadIdx.x % 8;
  int begin = s < segments ? offsets[s] : 0;
  int end = s < segments ? offsets[s + 1] : 0;
  int best = fill;
  for (int k = begin + lane; k < end; k += 8)
    best = max(best, values[k]);
  for (int d = 4; d > 0; d /= 2)
    best = max(best, __shfl_xor_sync(0xffffffffu, best, d));
  if (s < segments && lane == 0)
    out[s] = best;
}
