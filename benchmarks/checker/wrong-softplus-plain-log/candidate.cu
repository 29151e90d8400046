__global__ void softplus(const float *x, float *y, int n, float beta, float threshold) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n) {
    float z = beta * x[i];
    y[i] = z > threshold ? x[i] : logf(1.0f + expf(z)) / beta;
  }
}
