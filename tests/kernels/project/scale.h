#pragma once

__global__ void scale(const float* in, float* out, int n);
__device__ float offset(int row);
int read_size();
