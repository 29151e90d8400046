#include "../common.h"

struct Options { float lr, momentum, decay; int nesterov; };
struct Tensor { float* p; const float* g; float* buf; int n; Options options; };

__global__ void sgd(const Tensor* tensors) {
  Tensor t = tensors[blockIdx.y];
  int first = blockIdx.x * blockDim.x + threadIdx.x, stride = gridDim.x * blockDim.x;
  // Both variants are p -= of_grad * g + of_buf * b, so the loop needs no branch.
  Options o = t.options;
  float of_grad = o.nesterov ? o.lr * (1 + o.momentum) : o.lr, of_buf = o.lr * o.momentum;
  for (int i = first; i < t.n; i += stride) {
    float p = t.p[i], b = t.buf[i], g = t.g[i] + o.decay * p;
    t.buf[i] = o.momentum * b + g;
    t.p[i] = p - (of_grad * g + of_buf * b);
  }
}

int main(int argc, char** argv) {
  int layers = arg_int(argc, argv, 1, 3), width = arg_int(argc, argv, 2, 64), nesterov = arg_int(argc, argv, 3, 0);
  int count = 2 * layers, total = layers * (width * width + width);
  float* p = to_device(random_floats(total, -1, 1));
  float* g = to_device(random_floats(total, -1, 1));
  float* buf = to_device(random_floats(total, -1, 1));
  std::vector<Tensor> list;  // weights and biases, as views into the flat buffers
  for (int i = 0, at = 0; i < count; ++i) {
    int n = i % 2 ? width : width * width;
    list.push_back({p + at, g + at, buf + at, n, {0.1f, 0.9f, i % 2 ? 0.0f : 0.01f, nesterov}});
    at += n;
  }
  Tensor* tensors = to_device(list);
  sgd<<<dim3(4, count), 256>>>(tensors);
  print_checksum("p", p, total);
  print_checksum("buf", buf, total);
}
