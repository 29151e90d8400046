#include "../common.h"

// Adaptive average pooling of each plane from h x w to oh x ow.
__global__ void adaptive_pool(const float* x, float* y, int planes, int h, int w, int oh, int ow) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i >= planes * oh * ow) return;
  if (h * w == oh * ow) {  // nothing to pool
    y[i] = x[i];
    return;
  }
  int c = i % ow, r = i / ow % oh;
  const float* in = x + (size_t)(i / (oh * ow)) * h * w;
  int r0 = r * h / oh, r1 = ((r + 1) * h + oh - 1) / oh;
  int c0 = c * w / ow, c1 = ((c + 1) * w + ow - 1) / ow;
  float sum = 0;
  for (int a = r0; a < r1; ++a)
    for (int b = c0; b < c1; ++b) sum += in[a * w + b];
  y[i] = sum / ((r1 - r0) * (c1 - c0));
}

int main(int argc, char** argv) {
  int planes = arg_int(argc, argv, 1, 16), h = arg_int(argc, argv, 2, 28), w = arg_int(argc, argv, 3, 28);
  int oh = arg_int(argc, argv, 4, 7), ow = arg_int(argc, argv, 5, 7);
  float* x = to_device(random_floats(planes * h * w, -1, 3));
  float* y = device_zeros<float>(planes * oh * ow);
  adaptive_pool<<<ceil_div(planes * oh * ow, 128), 128>>>(x, y, planes, h, w, oh, ow);
  print_checksum("y", y, planes * oh * ow);
}
