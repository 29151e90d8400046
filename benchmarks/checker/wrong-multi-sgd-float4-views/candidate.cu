#include "../common.h"

struct Options { float lr, momentum, decay; int nesterov; };
struct Tensor { float* p; const float* g; float* buf; int n; Options options; };

__device__ void update(float& p, float g, float& b, Options o) {
  g += o.decay * p;
  b = o.momentum * b + g;
  p -= o.lr * (o.nesterov ? g + o.momentum * b : b);
}

__global__ void sgd(const Tensor* tensors) {
  Tensor t = tensors[blockIdx.y];
  int first = blockIdx.x * blockDim.x + threadIdx.x, stride = gridDim.x * blockDim.x;
  int quads = t.n / 4;
  for (int i = first; i < quads; i += stride) {
    float4 p = ((float4*)t.p)[i], g = ((const float4*)t.g)[i], b = ((float4*)t.buf)[i];
    update(p.x, g.x, b.x, t.options), update(p.y, g.y, b.y, t.options);
    update(p.z, g.z, b.z, t.options), update(p.w, g.w, b.w, t.options);
    ((float4*)t.p)[i] = p, ((float4*)t.buf)[i] = b;
  }
  for (int i = quads * 4 + first; i < t.n; i += stride) update(t.p[i], t.g[i], t.buf[i], t.options);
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
