#include "../common.h"

// Sigmoid focal loss, with targets from 0 to 1.
__global__ void focal_loss(const float* logits, const float* targets, float* loss, int n, float gamma) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i >= n) return;
  float x = logits[i], t = targets[i];
  float e = expf(-fabsf(x)), big = 1.0f / (1.0f + e), small = e * big;
  float p = x >= 0 ? big : small, q = x >= 0 ? small : big;
  float entropy = fmaxf(x, 0.0f) - x * t - logf(big);
  float miss = p * (1 - t) + q * t;
  loss[i] = powf(miss, gamma) * entropy;
}

int main(int argc, char** argv) {
  int n = arg_int(argc, argv, 1, 20000);
  float gamma = arg_float(argc, argv, 2, 2), lo = arg_float(argc, argv, 3, -3), hi = arg_float(argc, argv, 4, 3);
  float positives = arg_float(argc, argv, 5, 0.3f);
  std::vector<float> host_targets(n);
  for (float& t : host_targets) t = random_float(0, 1) < positives ? 1.0f : 0.0f;
  float* logits = to_device(random_floats(n, lo, hi));
  float* targets = to_device(host_targets);
  float* loss = device_zeros<float>(n);
  focal_loss<<<ceil_div(n, 256), 256>>>(logits, targets, loss, n, gamma);
  print_checksum("loss", loss, n);
}
