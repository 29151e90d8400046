#include "../common.h"

struct TensorRef {
  float *data;
  const float *update;
  int length;
  float rate;
};

__global__ void multi_axpy(const TensorRef *tensors) {
  TensorRef t = tensors[blockIdx.y];
  int id = blockIdx.x * blockDim.x + threadIdx.x;
  int stride = gridDim.x * blockDim.x;
  bool aligned = (((uintptr_t)t.data | (uintptr_t)t.update) & 15) == 0;
  int quads = aligned ? t.length / 4 : 0;
  for (int i = id; i < quads; i += stride) {
    float4 d = reinterpret_cast<float4 *>(t.data)[i];
    float4 u = reinterpret_cast<const float4 *>(t.update)[i];
    d.x -= t.rate * u.x;
    d.y -= t.rate * u.y;
    d.z -= t.rate * u.z;
    d.w -= t.rate * u.w;
    reinterpret_cast<float4 *>(t.data)[i] = d;
  }
  for (int i = 4 * quads + id; i < t.length; i += stride)
    t.data[i] -= t.rate * t.update[i];
}

int main(int argc, char **argv) {
  int length = arg_int(argc, argv, 1, 1024);
  int growth = arg_int(argc, argv, 2, 512);
  const int count = 5;
  std::vector<TensorRef> list(count);
  for (int t = 0; t < count; t++) {
    list[t].length = length + t * growth;
    list[t].data = to_device(random_floats(list[t].length, -1.0f, 1.0f));
    list[t].update = to_device(random_floats(list[t].length, -1.0f, 1.0f));
    list[t].rate = 0.1f / (t + 1);
  }
  TensorRef *tensors = to_device(list);
  multi_axpy<<<dim3(4, count), 128>>>(tensors);
  for (int t = 0; t < count; t++)
    report("tensor", list[t].data, list[t].length);
  return 0;
}
