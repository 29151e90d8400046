#include "../common.h"

__global__ void max_pool(const float *in, float *out, int *where, int planes, int h, int w, int oh, int ow, int k, int stride) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i >= planes * oh * ow)
    return;
  const float *plane = in + (size_t)(i / (oh * ow)) * h * w;
  int y0 = i / ow % oh * stride;
  int x0 = i % ow * stride;
  int best_at = y0 * w + x0;
  float best = plane[best_at];
  for (int y = y0; y < min(y0 + k, h); y++) {
    for (int x = x0; x < min(x0 + k, w); x++) {
      float v = plane[y * w + x];
      if (v > best || isnan(v)) {
        best = v;
        best_at = y * w + x;
      }
    }
  }
  out[i] = best;
  where[i] = best_at;
}

int main(int argc, char **argv) {
  int planes = arg_int(argc, argv, 1, 8);
  int h = arg_int(argc, argv, 2, 32);
  int w = arg_int(argc, argv, 3, 32);
  int k = arg_int(argc, argv, 4, 2);
  int stride = arg_int(argc, argv, 5, 2);
  int oh = ceil_div(h, stride);
  int ow = ceil_div(w, stride);
  int total = planes * oh * ow;
  float *in = to_device(random_floats((size_t)planes * h * w, -1.0f, 1.0f));
  float *out = device_zeros<float>(total);
  int *where = device_zeros<int>(total);
  max_pool<<<ceil_div(total, 256), 256>>>(in, out, where, planes, h, w, oh, ow, k, stride);
  report("out", out, total);
  report("where", where, total);
  return 0;
}
