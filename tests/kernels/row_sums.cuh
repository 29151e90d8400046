#pragma once

namespace sums {

template <typename T>
__global__ void row_sums(const T* matrix, T* totals, int cols) {
    int row = blockIdx.x * blockDim.x + threadIdx.x;
    totals[row] = 0;
    for (int col = 0; col < cols; col++) totals[row] += matrix[row * cols + col];
}

}  // namespace sums
