#include "../common.h"

__global__ void cross_entropy(const float *logits, const int *labels, float *loss, int batch, int classes, int ignore_index) {
  int row = blockIdx.x * blockDim.x + threadIdx.x;
  if (row >= batch)
    return;
  int label = labels[row];
  if (label == ignore_index) {
    loss[row] = 0.0f;
    return;
  }
  const float *z = logits + (size_t)row * classes;
  float top = -INFINITY;
  for (int c = 0; c < classes; c++)
    top = fmaxf(top, z[c]);
  float sum = 0.0f;
  for (int c = 0; c < classes; c++)
    sum += expf(z[c] - top);
  loss[row] = logf(sum) + (top - z[label]);
}

int main(int argc, char **argv) {
  int batch = arg_int(argc, argv, 1, 200);
  int classes = arg_int(argc, argv, 2, 100);
  int ignore_index = arg_int(argc, argv, 3, -100);
  std::vector<int> targets = random_ints(batch, 0, classes);
  for (int i = 4; i < batch; i += 9)
    targets[i] = ignore_index;
  float *logits = to_device(random_floats((size_t)batch * classes, -3.0f, 3.0f));
  int *labels = to_device(targets);
  float *loss = device_zeros<float>(batch);
  cross_entropy<<<(batch + 127) / 128, 128>>>(logits, labels, loss, batch, classes, ignore_index);
  report("loss", loss, batch);
  return 0;
}
