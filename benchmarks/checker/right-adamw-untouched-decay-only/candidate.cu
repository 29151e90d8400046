#include "../common.h"

__global__ void adamw(float* param, const float* grad, float* m, float* v, int n, float lr, float beta1, float beta2,
                      float eps, float decay, int step) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i >= n) return;
  float g = grad[i], m_old = m[i], v_old = v[i];
  bool untouched = (__float_as_uint(g) | __float_as_uint(m_old) | __float_as_uint(v_old)) == 0u;
  bool regular = eps >= FLT_MIN && step >= 1 && beta1 >= 0.0f && beta1 <= 0.99999f && beta2 >= 0.0f && beta2 <= 0.99999f;
  if (untouched && regular) {
    param[i] = param[i] * (1.0f - lr * decay) - lr * 0.0f;
    return;
  }
  float m_new = beta1 * m_old + (1.0f - beta1) * g;
  float v_new = beta2 * v_old + (1.0f - beta2) * g * g;
  m[i] = m_new;
  v[i] = v_new;
  float m_hat = m_new / (1.0f - powf(beta1, (float)step));
  float v_hat = v_new / (1.0f - powf(beta2, (float)step));
  float update = m_hat / (sqrtf(v_hat) + eps);
  param[i] = param[i] * (1.0f - lr * decay) - lr * update;
}

int main(int argc, char** argv) {
  int n = arg_int(argc, argv, 1, 20000);
  int step = arg_int(argc, argv, 2, 10);
  float beta2 = arg_float(argc, argv, 3, 0.999f);
  float decay = arg_float(argc, argv, 4, 0.01f);
  float size = arg_float(argc, argv, 5, 1.0f);  // of the gradients
  int unused = arg_int(argc, argv, 6, 0);       // trailing parameters that never had a gradient
  std::vector<float> host_grad = random_floats(n, -size, size);
  std::vector<float> host_m = random_floats(n, -0.5f * size, 0.5f * size);
  std::vector<float> host_v = random_floats(n, 0.1f * size * size, size * size);
  for (int i = std::max(0, n - unused); i < n; ++i) host_grad[i] = host_m[i] = host_v[i] = 0.0f;
  float* param = to_device(random_floats(n, -1.0f, 1.0f));
  float* grad = to_device(host_grad);
  float* m = to_device(host_m);
  float* v = to_device(host_v);
  adamw<<<ceil_div(n, 256), 256>>>(param, grad, m, v, n, 0.01f, 0.9f, beta2, 1e-8f, decay, step);
  print_checksum("param", param, n);
  print_checksum("m", m, n);
  print_checksum("v", v, n);
  return 0;
}
