#include "../common.h"

struct TensorRef {
  float *data;
  const float *update;
  int length;
  float rate;
};

__global__ void multi_axpy(const TensorRef *tensors) {
  TensorRef t = tensors[blockIdx.y];
  for (int i = blockIdx.x * blockDim.x + threadIdx.x; i < t.length; i += gridDim.x * blockDim.x)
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
