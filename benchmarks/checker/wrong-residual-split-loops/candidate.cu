#include "../common.h"

__global__ void residual_gate(const float *branch, const float *residual, float *stream, float *gated, int n) {
  int first = blockIdx.x * 1024 + threadIdx.x;
  int end = min(n, (int)(blockIdx.x + 1) * 1024);
  for (int i = first; i < end; i += 256)
    stream[i] = residual[i] + branch[i];
  for (int i = first; i < end; i += 256)
    gated[i] = branch[i] / (1.0f + expf(-residual[i]));
}

int main(int argc, char **argv) {
  int n = arg_int(argc, argv, 1, 6000);
  bool in_place = arg_int(argc, argv, 2, 0);
  float *branch = to_device(random_floats(n, -2.0f, 2.0f));
  float *residual = to_device(random_floats(n, -2.0f, 2.0f));
  float *fresh = device_zeros<float>(n);
  float *gated = device_zeros<float>(n);
  float *stream = in_place ? residual : fresh;
  residual_gate<<<ceil_div(n, 1024), 256>>>(branch, residual, stream, gated, n);
  report("stream", stream, n);
  report("gated", gated, n);
  return 0;
}
