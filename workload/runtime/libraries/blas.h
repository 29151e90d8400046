// cuBLAS: GEMM, GEMV, level 1 and copies, for real numbers. Parameters are named as in its header.

namespace stand_in {

// One argument of GEMM: where it is, its type, its leading dimension, and how a batch goes on.
inline Matrix operand(const void *start, cudaDataType type, int64_t ld, int64_t stride = 0) {
  return {start, type, 1, ld, stride};
}

inline Matrix operands(const void *pointers, cudaDataType type, int64_t ld) {
  return {pointers, type, 1, ld, 0, true};
}

inline int any_gemm(cublasOperation_t transa, cublasOperation_t transb, int64_t m, int64_t n, int64_t k,
                    cudaDataType scale_type, const void *alpha, Matrix a, Matrix b, const void *beta,
                    Matrix c, int64_t batches) {
  bool turns_a = transa != CUBLAS_OP_N, turns_b = transb != CUBLAS_OP_N;
  if (a.column_step < (turns_a ? k : m) || b.column_step < (turns_b ? n : k) || c.column_step < m)
    return CUBLAS_STATUS_INVALID_VALUE;
  return Product{m, n, k, {alpha, scale_type}, a.transposed_if(turns_a), b.transposed_if(turns_b),
                 {beta, scale_type}, c, c, batches}.compute();
}

inline cudaDataType scale_type(cublasComputeType_t compute_type, cudaDataType c_type) {
  switch (compute_type) {
    case CUBLAS_COMPUTE_16F: case CUBLAS_COMPUTE_16F_PEDANTIC: return CUDA_R_16F;
    case CUBLAS_COMPUTE_32I: case CUBLAS_COMPUTE_32I_PEDANTIC: return CUDA_R_32I;
    default: return c_type == CUDA_R_64F ? CUDA_R_64F : CUDA_R_32F;
  }
}

#define GEMM_SHAPE cublasHandle_t, cublasOperation_t transa, cublasOperation_t transb, int64_t m, int64_t n, int64_t k

template <class T>
int gemm_strided(GEMM_SHAPE, const T *alpha, const T *a, int64_t lda, int64_t stride_a, const T *b,
                 int64_t ldb, int64_t stride_b, const T *beta, T *c, int64_t ldc, int64_t stride_c,
                 int64_t batches) {
  cudaDataType type = type_of<T>;
  return any_gemm(transa, transb, m, n, k, type, alpha, operand(a, type, lda, stride_a),
                  operand(b, type, ldb, stride_b), beta, operand(c, type, ldc, stride_c), batches);
}

template <class T>
int gemm(GEMM_SHAPE, const T *alpha, const T *a, int64_t lda, const T *b, int64_t ldb, const T *beta,
         T *c, int64_t ldc) {
  return gemm_strided(nullptr, transa, transb, m, n, k, alpha, a, lda, 0, b, ldb, 0, beta, c, ldc, 0, 1);
}

template <class T>
int gemm_batched(GEMM_SHAPE, const T *alpha, const T *const *a, int64_t lda, const T *const *b,
                 int64_t ldb, const T *beta, T *const *c, int64_t ldc, int64_t batches) {
  cudaDataType type = type_of<T>;
  return any_gemm(transa, transb, m, n, k, type, alpha, operands(a, type, lda), operands(b, type, ldb),
                  beta, operands(c, type, ldc), batches);
}

inline int gemm_strided_ex(GEMM_SHAPE, const void *alpha, const void *a, cudaDataType a_type, int64_t lda,
                           int64_t stride_a, const void *b, cudaDataType b_type, int64_t ldb,
                           int64_t stride_b, const void *beta, void *c, cudaDataType c_type, int64_t ldc,
                           int64_t stride_c, int64_t batches, cublasComputeType_t compute_type,
                           cublasGemmAlgo_t) {
  return any_gemm(transa, transb, m, n, k, scale_type(compute_type, c_type), alpha,
                  operand(a, a_type, lda, stride_a), operand(b, b_type, ldb, stride_b), beta,
                  operand(c, c_type, ldc, stride_c), batches);
}

// The defaults make it `cublasSgemmEx` too.
inline int gemm_ex(GEMM_SHAPE, const void *alpha, const void *a, cudaDataType a_type, int64_t lda,
                   const void *b, cudaDataType b_type, int64_t ldb, const void *beta, void *c,
                   cudaDataType c_type, int64_t ldc, cublasComputeType_t compute_type = CUBLAS_COMPUTE_32F,
                   cublasGemmAlgo_t = CUBLAS_GEMM_DEFAULT) {
  return any_gemm(transa, transb, m, n, k, scale_type(compute_type, c_type), alpha, operand(a, a_type, lda),
                  operand(b, b_type, ldb), beta, operand(c, c_type, ldc), 1);
}

inline int gemm_batched_ex(GEMM_SHAPE, const void *alpha, const void *const *a, cudaDataType a_type,
                           int64_t lda, const void *const *b, cudaDataType b_type, int64_t ldb,
                           const void *beta, void *const *c, cudaDataType c_type, int64_t ldc,
                           int64_t batches, cublasComputeType_t compute_type, cublasGemmAlgo_t) {
  return any_gemm(transa, transb, m, n, k, scale_type(compute_type, c_type), alpha,
                  operands(a, a_type, lda), operands(b, b_type, ldb), beta, operands(c, c_type, ldc), batches);
}

// The header gives these a second form in C++. Here their names mean the one in the library.
#define EX_FIRST cublasHandle_t, cublasOperation_t, cublasOperation_t, int, int, int, const void *
#define EX_LAST cublasComputeType_t, cublasGemmAlgo_t
cublasStatus_t cublasGemmEx(EX_FIRST, const void *, cudaDataType, int, const void *, cudaDataType, int,
                            const void *, void *, cudaDataType, int, EX_LAST);
cublasStatus_t cublasGemmBatchedEx(EX_FIRST, const void *const *, cudaDataType, int, const void *const *,
                                   cudaDataType, int, const void *, void *const *, cudaDataType, int, int,
                                   EX_LAST);
cublasStatus_t cublasGemmStridedBatchedEx(EX_FIRST, const void *, cudaDataType, int, long long, const void *,
                                          cudaDataType, int, long long, const void *, void *, cudaDataType,
                                          int, long long, int, EX_LAST);
enum Strategy {};
cublasStatus_t cublasSetEmulationStrategy(cublasHandle_t, Strategy);
cublasStatus_t cublasGetEmulationStrategy(cublasHandle_t, Strategy *);

template <class T>
int gemv(cublasHandle_t, cublasOperation_t trans, int64_t m, int64_t n, const T *alpha, const T *a,
         int64_t lda, const T *x, int64_t incx, const T *beta, T *y, int64_t incy) {
  if (lda < m || incx == 0 || incy == 0) return CUBLAS_STATUS_INVALID_VALUE;
  if (m == 0 || n == 0) return SUCCESS;
  cudaDataType type = type_of<T>;
  if (trans != CUBLAS_OP_N) std::swap(m, n);
  Matrix matrix = operand(a, type, lda).transposed_if(trans != CUBLAS_OP_N);
  Matrix result = vector_of(y, type, m, incy);
  return Product{m, 1, n, {alpha, type}, matrix, vector_of(x, type, n, incx), {beta, type}, result, result}
      .compute();
}

// Calls `step` with each index of vectors of `n` elements.
template <class Step> int for_each_element(int64_t n, std::initializer_list<Matrix> used, Step step) {
  for (const Matrix &vector : used) {
    if (vector.element_bytes() == 0) return NOT_COMPUTED;
    if (n > 0 && !vector.start) return CUBLAS_STATUS_INVALID_VALUE;
  }
  if (n > 0 && !can_compute(WORK_PER_ELEMENT * n)) return NOT_COMPUTED;
  for (int64_t i = 0; i < n; i++) step(i);
  return SUCCESS;
}

inline int axpy_ex(cublasHandle_t, int64_t n, const void *alpha, cudaDataType alpha_type, const void *x,
                   cudaDataType x_type, int64_t incx, void *y, cudaDataType y_type, int64_t incy, cudaDataType) {
  Matrix scale{alpha, alpha_type}, from = vector_of(x, x_type, n, incx), to = vector_of(y, y_type, n, incy);
  return for_each_element(n, {scale, from, to},
                          [&](int64_t i) { to.set(i, 0, scale.get() * from.get(i) + to.get(i)); });
}

inline int scal_ex(cublasHandle_t, int64_t n, const void *alpha, cudaDataType alpha_type, void *x,
                   cudaDataType x_type, int64_t incx, cudaDataType) {
  Matrix scale{alpha, alpha_type}, vector{x, x_type, incx};
  return for_each_element(incx > 0 ? n : 0, {scale, vector},
                          [&](int64_t i) { vector.set(i, 0, scale.get() * vector.get(i)); });
}

inline int store_result(int status, Matrix result, double value) {
  if (status == SUCCESS && !result.start) return CUBLAS_STATUS_INVALID_VALUE;
  if (status == SUCCESS) result.set(0, 0, value);
  return status;
}

inline int dot_ex(cublasHandle_t, int64_t n, const void *x, cudaDataType x_type, int64_t incx, const void *y,
                  cudaDataType y_type, int64_t incy, void *result, cudaDataType result_type, cudaDataType) {
  Matrix left = vector_of(x, x_type, n, incx), right = vector_of(y, y_type, n, incy), out{result, result_type};
  double sum = 0;
  int status = for_each_element(n, {left, right, out}, [&](int64_t i) { sum += left.get(i) * right.get(i); });
  return store_result(status, out, sum);
}

inline int nrm2_ex(cublasHandle_t, int64_t n, const void *x, cudaDataType x_type, int64_t incx, void *result,
                   cudaDataType result_type, cudaDataType) {
  Matrix vector{x, x_type, incx}, out{result, result_type};
  long double sum = 0; // the square of a double may be too large for one
  int status = for_each_element(incx > 0 ? n : 0, {vector, out}, [&](int64_t i) {
    long double value = vector.get(i);
    sum += value * value;
  });
  return store_result(status, out, std::sqrt(sum));
}

template <class T> int axpy(cublasHandle_t h, int64_t n, const T *alpha, const T *x, int64_t incx, T *y, int64_t incy) {
  return axpy_ex(h, n, alpha, type_of<T>, x, type_of<T>, incx, y, type_of<T>, incy, type_of<T>);
}

template <class T> int scal(cublasHandle_t h, int64_t n, const T *alpha, T *x, int64_t incx) {
  return scal_ex(h, n, alpha, type_of<T>, x, type_of<T>, incx, type_of<T>);
}

template <class T> int dot(cublasHandle_t h, int64_t n, const T *x, int64_t incx, const T *y, int64_t incy, T *result) {
  return dot_ex(h, n, x, type_of<T>, incx, y, type_of<T>, incy, result, type_of<T>, type_of<T>);
}

template <class T> int nrm2(cublasHandle_t h, int64_t n, const T *x, int64_t incx, T *result) {
  return nrm2_ex(h, n, x, type_of<T>, incx, result, type_of<T>, type_of<T>);
}

template <class T> int asum(cublasHandle_t, int64_t n, const T *x, int64_t incx, T *result) {
  Matrix vector{x, type_of<T>, incx};
  double sum = 0;
  int status = for_each_element(incx > 0 ? n : 0, {vector}, [&](int64_t i) { sum += std::abs(vector.get(i)); });
  return store_result(status, {result, type_of<T>}, sum);
}

// The first such element, counted from 1.
template <bool is_largest, class T, class Index>
int extreme(cublasHandle_t, int64_t n, const T *x, int64_t incx, Index *result) {
  if (!result) return CUBLAS_STATUS_INVALID_VALUE;
  *result = 0;
  return for_each_element(incx > 0 ? n : 0, {{x, type_of<T>}}, [&](int64_t i) {
    T own = std::abs(x[i * incx]), best = i == 0 ? own : std::abs(x[(*result - 1) * incx]);
    if (i == 0 || (is_largest ? own > best : own < best)) *result = i + 1;
  });
}

template <class T> int copy(cublasHandle_t, int64_t n, const T *x, int64_t incx, T *y, int64_t incy) {
  Matrix from = vector_of(x, type_of<T>, n, incx), to = vector_of(y, type_of<T>, n, incy);
  return for_each_element(n, {from, to}, [&](int64_t i) { to.at<T>(i, 0) = from.at<T>(i, 0); });
}

template <class T> int swap(cublasHandle_t, int64_t n, T *x, int64_t incx, T *y, int64_t incy) {
  Matrix one = vector_of(x, type_of<T>, n, incx), other = vector_of(y, type_of<T>, n, incy);
  return for_each_element(n, {one, other}, [&](int64_t i) { std::swap(one.at<T>(i, 0), other.at<T>(i, 0)); });
}

template <class T> int rot(cublasHandle_t, int64_t n, T *x, int64_t incx, T *y, int64_t incy, const T *c, const T *s) {
  Matrix one = vector_of(x, type_of<T>, n, incx), other = vector_of(y, type_of<T>, n, incy);
  return for_each_element(n, {one, other, {c}, {s}}, [&](int64_t i) {
    double u = one.get(i), v = other.get(i);
    one.set(i, 0, *c * u + *s * v);
    other.set(i, 0, *c * v - *s * u);
  });
}

inline int copy_matrix(int64_t rows, int64_t columns, int64_t element_bytes, const void *from, int64_t from_ld,
                       void *to, int64_t to_ld, cudaStream_t stream = nullptr) {
  if (rows < 0 || columns < 0 || element_bytes <= 0 || from_ld <= 0 || to_ld <= 0) return CUBLAS_STATUS_INVALID_VALUE;
  cudaError_t error = cudaMemcpy2DAsync(to, to_ld * element_bytes, from, from_ld * element_bytes,
                                        rows * element_bytes, columns, cudaMemcpyDefault, stream);
  return error ? CUBLAS_STATUS_MAPPING_ERROR : SUCCESS;
}

inline int copy_vector(int64_t n, int64_t element_bytes, const void *from, int64_t from_step, void *to,
                       int64_t to_step, cudaStream_t stream = nullptr) {
  if (n > 0 && from_step == 1 && to_step == 1) return copy_matrix(n, 1, element_bytes, from, n, to, n, stream);
  return copy_matrix(1, n, element_bytes, from, from_step, to, to_step, stream);
}

inline int allocate(int64_t n, int64_t element_bytes, void **pointer) {
  return cudaMalloc(pointer, n * element_bytes) ? CUBLAS_STATUS_ALLOC_FAILED : SUCCESS;
}

inline int release(void *pointer) { return cudaFree(pointer) ? CUBLAS_STATUS_INTERNAL_ERROR : SUCCESS; }

} // namespace stand_in
