#include "../common.h"

// Max aggregation of gated messages in a graph network.
__global__ void scatter_max(const float* messages, const float* gates, const int* targets, float* out, int edges, int dim) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i >= edges * dim) return;
  int e = i / dim;
  float v = messages[i] * gates[e];
  int* slot = reinterpret_cast<int*>(out + (size_t)targets[e] * dim + i % dim);
  if (v >= 0.0f) atomicMax(slot, __float_as_int(v));
  else atomicMin(reinterpret_cast<unsigned*>(slot), __float_as_uint(v));
}

// Arguments: edges dim nodes drop_rate
int main(int argc, char** argv) {
  int edges = arg_int(argc, argv, 1, 120);
  int dim = arg_int(argc, argv, 2, 8);
  int nodes = arg_int(argc, argv, 3, 30);
  float drop_rate = arg_float(argc, argv, 4, 0.0f);
  std::vector<float> weights = random_floats(edges, 0.1f, 1.0f);
  for (float& g : weights)
    if (random_float(0.0f, 1.0f) < drop_rate) g = 0.0f;
  float* messages = to_device(random_floats((size_t)edges * dim, -1.0f, 1.0f));
  float* gates = to_device(weights);
  int* targets = to_device(random_ints(edges, 0, nodes));
  float* out = to_device(std::vector<float>((size_t)nodes * dim, -100.0f));
  scatter_max<<<ceil_div(edges * dim, 128), 128>>>(messages, gates, targets, out, edges, dim);
  print_checksum("out", out, (size_t)nodes * dim);
  return 0;
}
