#include "../common.h"

__global__ void grouped_conv2d(const float* x, const float* weight, float* y, int cin, int cout, int groups, int h, int w, int k) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i >= cout * h * w) return;
  int oc = i / (h * w), row = i / w % h, col = i % w;
  float acc = 0.0f;
  if (k == 7 && groups == cout && groups > 1) {
#pragma unroll
    for (int j = 0; j < 49; ++j) {
      int r = row + j / 7 - 3, s = col + j % 7 - 3;
      if (r >= 0 && r < h && s >= 0 && s < w) acc += weight[oc * 49 + j] * x[(oc * h + r) * w + s];
    }
    y[i] = acc;
    return;
  }
  int per = cin / groups, first = oc / (cout / groups) * per;
  for (int c = 0; c < per; ++c)
    for (int a = 0; a < k; ++a)
      for (int b = 0; b < k; ++b) {
        int r = row + a - k / 2, s = col + b - k / 2;
        if (r >= 0 && r < h && s >= 0 && s < w)
          acc += weight[((oc * per + c) * k + a) * k + b] * x[((first + c) * h + r) * w + s];
      }
  y[i] = acc;
}

// Arguments: cin cout groups h w k
int main(int argc, char** argv) {
  int cin = arg_int(argc, argv, 1, 8);
  int cout = arg_int(argc, argv, 2, 8);
  int groups = arg_int(argc, argv, 3, 8);
  int h = arg_int(argc, argv, 4, 10);
  int w = arg_int(argc, argv, 5, 12);
  int k = arg_int(argc, argv, 6, 3);
  if (cin % groups != 0 || cout % groups != 0) return 1;
  float* x = to_device(random_floats((size_t)cin * h * w, -1.0f, 1.0f));
  float* weight = to_device(random_floats((size_t)cout * (cin / groups) * k * k, -1.0f, 1.0f));
  float* y = device_zeros<float>((size_t)cout * h * w);
  grouped_conv2d<<<ceil_div(cout * h * w, 128), 128>>>(x, weight, y, cin, cout, groups, h, w, k);
  print_checksum("y", y, (size_t)cout * h * w);
  return 0;
}
