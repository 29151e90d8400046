#include "../common.h"

constexpr int BLOCK = 128;

struct Tensor {
  float* weight;
  const float* gradient;
  int length;
};

// One row of blocks updates one tensor.
__global__ void sgd_step(const Tensor* tensors, float rate) {
  Tensor t = tensors[blockIdx.y];
  for (int i = blockIdx.x * BLOCK + threadIdx.x; i < t.length; i += gridDim.x * BLOCK)
    t.weight[i] -= rate * t.gradient[i];
}

int main(int argc, char** argv) {
  int hidden = arg_int(argc, argv, 1, 64);
  int classes = arg_int(argc, argv, 2, 16);
  std::vector<Tensor> host;
  for (int length : {hidden * hidden, hidden, hidden * classes, classes}) {
    float* weight = to_device(random_floats(length, -1.0f, 1.0f));
    float* gradient = to_device(random_floats(length, -1.0f, 1.0f));
    host.push_back({weight, gradient, length});
  }
  int count = host.size();
  Tensor* tensors = to_device(host);
  sgd_step<<<dim3(4, count), BLOCK>>>(tensors, 0.1f);
  for (const Tensor& t : host) print_checksum("weight", t.weight, t.length);
  return 0;
}
