// Real matrices and vectors of any of cuBLAS's common types, and their product.
#include <algorithm>
#include <cmath>
#include <cuda_bf16.h>
#include <cuda_fp16.h>

namespace stand_in {

template <class T> constexpr cudaDataType type_of = CUDA_R_32F;
template <> constexpr cudaDataType type_of<double> = CUDA_R_64F;
template <> constexpr cudaDataType type_of<__half> = CUDA_R_16F;

// Steps count elements. A vector is one column, and a scalar has no steps.
struct Matrix {
  const void *start = nullptr;
  cudaDataType type = CUDA_R_32F;
  int64_t row_step = 0, column_step = 0, batch_step = 0;
  // Whether `start` is an array with a pointer for each matrix of the batch.
  bool is_indirect = false;

  // 0 for a type that is not computed with.
  int64_t element_bytes() const {
    switch (type) {
      case CUDA_R_8I: return 1;
      case CUDA_R_16F: case CUDA_R_16BF: return 2;
      case CUDA_R_32F: case CUDA_R_32I: return 4;
      case CUDA_R_64F: return 8;
      default: return 0;
    }
  }

  Matrix transposed_if(bool is_wanted) const {
    Matrix result = *this;
    if (is_wanted) std::swap(result.row_step, result.column_step);
    return result;
  }

  Matrix of_batch(int64_t number) const {
    if (!start) return *this;
    const void *own = is_indirect ? static_cast<const void *const *>(start)[number]
                                  : static_cast<const char *>(start) + number * batch_step * element_bytes();
    return {own, type, row_step, column_step};
  }

  double get(int64_t row = 0, int64_t column = 0) const {
    switch (type) {
      case CUDA_R_8I: return at<int8_t>(row, column);
      case CUDA_R_16F: return __half2float(at<__half>(row, column));
      case CUDA_R_16BF: return __bfloat162float(at<__nv_bfloat16>(row, column));
      case CUDA_R_32I: return at<int32_t>(row, column);
      case CUDA_R_64F: return at<double>(row, column);
      default: return at<float>(row, column);
    }
  }

  void set(int64_t row, int64_t column, double value) const {
    switch (type) {
      case CUDA_R_8I: at<int8_t>(row, column) = std::lrint(std::clamp(value, -128.0, 127.0)); break;
      case CUDA_R_16F: at<__half>(row, column) = __float2half(value); break;
      case CUDA_R_16BF: at<__nv_bfloat16>(row, column) = __float2bfloat16(value); break;
      case CUDA_R_32I: at<int32_t>(row, column) = std::llrint(value); break;
      case CUDA_R_64F: at<double>(row, column) = value; break;
      default: at<float>(row, column) = value;
    }
  }

  template <class T> T &at(int64_t row, int64_t column) const {
    return static_cast<T *>(const_cast<void *>(start))[row * row_step + column * column_step];
  }
};

// As in BLAS, a negative step walks from the far end.
inline Matrix vector_of(const void *start, cudaDataType type, int64_t count, int64_t step) {
  Matrix vector{start, type, step};
  if (step < 0) vector.start = static_cast<const char *>(start) + (1 - count) * step * vector.element_bytes();
  return vector;
}

enum class Activation { NONE, RELU, GELU };

// d = activation(alpha * a * b + beta * c + bias), where `a` is m by k and `b` is k by n.
struct Product {
  int64_t m, n, k;
  Matrix alpha, a, b, beta, c, d;
  int64_t batches = 1;
  Matrix bias;
  Activation activation = Activation::NONE;

  // As many rows as have their sums in registers at once.
  static constexpr int64_t ROWS = 32;

  int compute() const {
    if (m < 0 || n < 0 || k < 0 || batches < 0) return CUBLAS_STATUS_INVALID_VALUE;
    if (m == 0 || n == 0 || batches == 0) return SUCCESS;
    for (const Matrix &matrix : {alpha, a, b, beta, c, d, bias})
      if (matrix.element_bytes() == 0) return NOT_COMPUTED;
    if (!alpha.start || !beta.start || !d.start) return CUBLAS_STATUS_INVALID_VALUE;
    double rows = (m + ROWS - 1) / ROWS * ROWS, elements = rows * k + double(k) * n + rows * n;
    if (!can_compute(batches * (rows * n * k + WORK_PER_ELEMENT * elements))) return NOT_COMPUTED;
    for (int64_t batch = 0; batch < batches; batch++) {
      if (d.type == CUDA_R_64F || a.type == CUDA_R_8I) multiply<double>(batch);
      else multiply<float>(batch);
    }
    return SUCCESS;
  }

  template <class Sum> void multiply(int64_t batch) const {
    Matrix left = a.of_batch(batch), right = b.of_batch(batch), added = c.of_batch(batch);
    Matrix offsets = bias.of_batch(batch), result = d.of_batch(batch);
    // What a factor of 0 multiplies is not read, and may hold anything.
    double scale = alpha.get(), kept = beta.get();
    int64_t depth = scale == 0 ? 0 : k;
    std::vector<Sum> columns(depth * n), strip(ROWS * depth);
    for (int64_t j = 0; j < n; j++)
      for (int64_t p = 0; p < depth; p++) columns[j * depth + p] = right.get(p, j);
    for (int64_t first = 0; first < m; first += ROWS) {
      int64_t rows = std::min(ROWS, m - first);
      for (int64_t p = 0; p < depth; p++)
        for (int64_t i = 0; i < rows; i++) strip[p * ROWS + i] = left.get(first + i, p);
      for (int64_t j = 0; j < n; j++) {
        Sum sums[ROWS] = {};
        for (int64_t p = 0; p < depth; p++)
#pragma GCC unroll 32
          for (int64_t i = 0; i < ROWS; i++) sums[i] += strip[p * ROWS + i] * columns[j * depth + p];
        for (int64_t i = 0; i < rows; i++) {
          double value = scale * sums[i];
          if (kept != 0) value += kept * added.get(first + i, j);
          if (offsets.start) value += offsets.get(first + i);
          result.set(first + i, j, activated(value));
        }
      }
    }
  }

  double activated(double x) const {
    if (activation == Activation::RELU) return std::max(x, 0.0);
    if (activation == Activation::GELU)
      return 0.5 * x * (1 + std::tanh(std::sqrt(2 / M_PI) * (x + 0.044715 * x * x * x)));
    return x;
  }
};

} // namespace stand_in
