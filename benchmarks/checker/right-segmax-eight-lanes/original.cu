// The largest value of each segment, or fill for an empty one.
__global__ void segment_max(const int *offsets, const int *values, int *out, int segments, int fill) {
  int s = blockIdx.x * blockDim.x + threadIdx.x;
  if (s >= segments)
    return;
  int begin = offsets[s];
  int end = offsets[s + 1];
  int best = begin < end ? values[begin] : fill;
  for (int k = begin + 1; k < end; k++)
    best = max(best, values[k]);
  out[s] = best;
}
