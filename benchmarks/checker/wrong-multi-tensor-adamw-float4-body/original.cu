#include "../common.h"

struct Tensor {
  float* param;
  const float* grad;
  float* m;
  float* v;
  int size;
  float weight_decay;
};

struct Hyper {
  float lr, beta1, beta2, eps;
  int step;
};

__device__ void update(float& p, float g, float& m, float& v, const Hyper& h, float decay, float c1, float c2) {
  m = h.beta1 * m + (1.0f - h.beta1) * g;
  v = h.beta2 * v + (1.0f - h.beta2) * g * g;
  p -= h.lr * ((m / c1) / (sqrtf(v / c2) + h.eps) + decay * p);
}

// One row of the grid for each tensor. The tensors are slices of flat buffers.
__global__ void multi_tensor_adamw(const Tensor* tensors, Hyper h) {
  Tensor t = tensors[blockIdx.y];
  float c1 = 1.0f - powf(h.beta1, (float)h.step);
  float c2 = 1.0f - powf(h.beta2, (float)h.step);
  int first = blockIdx.x * blockDim.x + threadIdx.x, stride = gridDim.x * blockDim.x;
  for (int i = first; i < t.size; i += stride) update(t.param[i], t.grad[i], t.m[i], t.v[i], h, t.weight_decay, c1, c2);
}

int main(int argc, char** argv) {
  int hidden = arg_int(argc, argv, 1, 48), classes = arg_int(argc, argv, 2, 12), first_step = arg_int(argc, argv, 3, 1);
  // A hidden layer, a classifier and a value head, each with a weight and a bias.
  std::vector<int> sizes = {hidden * hidden, hidden, classes * hidden, classes, hidden, 1};
  size_t n = 0;
  for (int s : sizes) n += s;
  float* param = to_device(random_floats(n, -0.2f, 0.2f));
  float* grad = to_device(random_floats(n, -0.1f, 0.1f));
  float* m = to_device(random_floats(n, -0.01f, 0.01f));
  float* v = to_device(random_floats(n, 1e-5f, 1e-3f));
  std::vector<Tensor> tensors;
  size_t at = 0;
  for (size_t i = 0; i < sizes.size(); at += sizes[i++])
    tensors.push_back({param + at, grad + at, m + at, v + at, sizes[i], i % 2 ? 0.0f : 0.01f});
  Tensor* table = to_device(tensors);
  for (int step = first_step; step < first_step + 3; ++step)
    multi_tensor_adamw<<<dim3(4, tensors.size()), 128>>>(table, Hyper{0.01f, 0.9f, 0.999f, 1e-8f, step});
  print_checksum("param", param, n);
  print_checksum("m", m, n);
  print_checksum("v", v, n);
}
