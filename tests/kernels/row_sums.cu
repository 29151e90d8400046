// A template in a header and a namespace, with two instantiations and no guard on its rows.
#include "row_sums.cuh"

template <typename T>
int mismatches(int rows, int cols) {
    T *matrix, *totals;
    cudaMallocManaged(&matrix, rows * cols * sizeof(T));
    cudaMallocManaged(&totals, rows * sizeof(T));
    for (int i = 0; i < rows * cols; i++) matrix[i] = i / cols % 7, totals[i / cols] = 9;
    sums::row_sums<<<rows / 64, 64>>>(matrix, totals, cols);
    cudaDeviceSynchronize();
    int wrong = 0;
    for (int row = 0; row < rows; row++) wrong += totals[row] != row % 7 * cols;
    return wrong;
}

int main() { return mismatches<float>(256, 1000) + mismatches<int>(64, 300) > 0; }
