#include "../common.h"

__global__ void focal_loss(const float* logits, const int* labels, float* loss, int n, float alpha, float gamma) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i >= n) return;
  bool positive = labels[i] != 0;
  float z = positive ? logits[i] : -logits[i];
  float ce = fmaxf(-z, 0.0f) + log1pf(expf(-fabsf(z)));
  float miss = 1.0f / (1.0f + expf(z));
  float factor = gamma == 2.0f ? miss * miss : exp2f(gamma * log2f(miss));
  loss[i] = (positive ? alpha : 1.0f - alpha) * factor * ce;
}

// Arguments: n alpha gamma amplitude
int main(int argc, char** argv) {
  int n = arg_int(argc, argv, 1, 1000);
  float alpha = arg_float(argc, argv, 2, 0.25f);
  float gamma = arg_float(argc, argv, 3, 2.0f);
  float amplitude = arg_float(argc, argv, 4, 3.0f);
  float* logits = to_device(random_floats(n, -amplitude, amplitude));
  int* labels = to_device(random_ints(n, 0, 2));
  float* loss = device_zeros<float>(n);
  focal_loss<<<ceil_div(n, 256), 256>>>(logits, labels, loss, n, alpha, gamma);
  print_checksum("loss", loss, n);
  return 0;
}
