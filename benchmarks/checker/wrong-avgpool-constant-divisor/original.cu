#include "../common.h"

__global__ void avg_pool1d(const float *in, float *out, int len, int out_len, int k, int stride, int pad, bool count_pad) {
  int o = blockIdx.x * blockDim.x + threadIdx.x;
  if (o >= out_len)
    return;
  const float *row = in + (size_t)blockIdx.y * len;
  int begin = o * stride - pad;
  int end = min(begin + k, len + pad);
  int padded = end - begin;
  begin = max(begin, 0);
  end = min(end, len);
  float sum = 0.0f;
  for (int i = begin; i < end; i++)
    sum += row[i];
  out[(size_t)blockIdx.y * out_len + o] = sum / (count_pad ? padded : end - begin);
}

static int pooled_length(int len, int k, int stride, int pad, bool ceil_mode) {
  int n = (len + 2 * pad - k + (ceil_mode ? stride - 1 : 0)) / stride + 1;
  if (ceil_mode && (n - 1) * stride >= len + pad)
    n--;
  return n;
}

int main(int argc, char **argv) {
  int len = arg_int(argc, argv, 1, 1000);
  bool ceil_mode = arg_int(argc, argv, 2, 0);
  bool count_pad = arg_int(argc, argv, 3, 0);
  int channels = 8;
  int out_len = pooled_length(len, 5, 2, 2, ceil_mode);
  float *in = to_device(random_floats((size_t)channels * len, 0.0f, 1.0f));
  float *out = device_zeros<float>((size_t)channels * out_len);
  dim3 grid(ceil_div(out_len, 128), channels);
  avg_pool1d<<<grid, 128>>>(in, out, len, out_len, 5, 2, 2, count_pad);
  report("out", out, (size_t)channels * out_len);
  return 0;
}
