#include "../common.h"

__global__ void gather_traces(const float* traces, const int* pick, float* out, int picks, int width) {
  unsigned total = picks * width;
  for (unsigned i = blockIdx.x * blockDim.x + threadIdx.x; i < total; i += gridDim.x * blockDim.x) {
    unsigned row = i / width;
    unsigned col = i % width;
    out[i] = traces[(size_t)pick[row] * width + col];
  }
}

int main(int argc, char** argv) {
  int picks = arg_int(argc, argv, 1, 150);
  int width = arg_int(argc, argv, 2, 100);
  int stored = arg_int(argc, argv, 3, 200);

  float* traces = to_device(random_floats((size_t)stored * width, -1.0f, 1.0f));
  int* pick = to_device(random_ints(picks, 0, stored));
  float* out = device_zeros<float>((size_t)picks * width);

  int blocks = std::min(ceil_div(picks * width, 256), 32);
  gather_traces<<<blocks, 256>>>(traces, pick, out, picks, width);
  print_checksum("out", out, (size_t)picks * width);
}
