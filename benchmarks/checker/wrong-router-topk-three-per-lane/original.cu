#include "../common.h"

// The k best experts of each token, best first. Ties go to the lower index.
__global__ void router_topk(const float* logits, int* chosen, int tokens, int experts, int k) {
  int t = blockIdx.x * blockDim.x + threadIdx.x;
  if (t >= tokens) return;
  const float* in = logits + (size_t)t * experts;
  float last = INFINITY;
  int last_at = -1;
  for (int j = 0; j < k; ++j) {
    float best = -INFINITY;
    int at = -1;
    for (int e = 0; e < experts; ++e) {
      float v = in[e];
      if ((v < last || (v == last && e > last_at)) && (at < 0 || v > best)) best = v, at = e;
    }
    chosen[t * k + j] = at;
    last = best, last_at = at;
  }
}

// Arguments: tokens experts k center spread
int main(int argc, char** argv) {
  int tokens = arg_int(argc, argv, 1, 16);
  int experts = arg_int(argc, argv, 2, 64);
  int k = arg_int(argc, argv, 3, 4);
  float center = arg_float(argc, argv, 4, 0.0f);
  float spread = arg_float(argc, argv, 5, 4.0f);
  if (k > experts) return 1;
  float* logits = to_device(random_floats((size_t)tokens * experts, center - spread, center + spread));
  int* chosen = device_zeros<int>((size_t)tokens * k);
  router_topk<<<ceil_div(tokens, 128), 128>>>(logits, chosen, tokens, experts, k);
  print_checksum("chosen", chosen, (size_t)tokens * k);
  return 0;
}
