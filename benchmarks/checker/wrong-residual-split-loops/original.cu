#include "../common.h"

// Adds the branch to the residual stream and also emits the gated branch. Any output may be one of the inputs.
__global__ void residual_gate(const float *branch, const float *residual, float *stream, float *gated, int n) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i >= n)
    return;
  float b = branch[i];
  float r = residual[i];
  stream[i] = r + b;
  gated[i] = b / (1.0f + expf(-r));
}

int main(int argc, char **argv) {
  int n = arg_int(argc, argv, 1, 6000);
  bool in_place = arg_int(argc, argv, 2, 0);
  float *branch = to_device(random_floats(n, -2.0f, 2.0f));
  float *residual = to_device(random_floats(n, -2.0f, 2.0f));
  float *fresh = device_zeros<float>(n);
  float *gated = device_zeros<float>(n);
  float *stream = in_place ? residual : fresh;
  residual_gate<<<ceil_div(n, 256), 256>>>(branch, residual, stream, gated, n);
  report("stream", stream, n);
  report("gated", gated, n);
  return 0;
}
