// cuBLASLt: products in row or column order, with a bias, ReLU or GELU.

namespace stand_in {

inline int create_layout(cublasLtMatrixLayout_t *layout, cudaDataType type, uint64_t rows, uint64_t columns,
                         int64_t ld) {
  make_handle(layout).settings = {{CUBLASLT_MATRIX_LAYOUT_TYPE, type}, {CUBLASLT_MATRIX_LAYOUT_ROWS, rows},
                                  {CUBLASLT_MATRIX_LAYOUT_COLS, columns}, {CUBLASLT_MATRIX_LAYOUT_LD, ld}};
  return SUCCESS;
}

inline int create_operation(cublasLtMatmulDesc_t *operation, cublasComputeType_t, cudaDataType scale_type) {
  make_handle(operation).settings = {{CUBLASLT_MATMUL_DESC_SCALE_TYPE, scale_type}};
  return SUCCESS;
}

inline int set_attribute(const void *descriptor, int attribute, const void *bytes, size_t count) {
  Handle *handle = find_handle(descriptor);
  if (!handle || !bytes) return NOT_COMPUTED;
  uint64_t value = 0;
  memcpy(&value, bytes, std::min(count, sizeof value));
  handle->settings[attribute] = value;
  if (warpsmith_is_device_memory((void *)value)) handle->memory[(void *)value] = MAY_BE_WRITTEN;
  return SUCCESS;
}

// One algorithm, which needs no workspace.
inline int heuristic(cublasLtHandle_t, cublasLtMatmulDesc_t, cublasLtMatrixLayout_t, cublasLtMatrixLayout_t,
                     cublasLtMatrixLayout_t, cublasLtMatrixLayout_t, cublasLtMatmulPreference_t, int wanted,
                     cublasLtMatmulHeuristicResult_t *results, int *count) {
  if (wanted < 1 || !results || !count) return CUBLAS_STATUS_INVALID_VALUE;
  results[0] = {}, *count = 1;
  return SUCCESS;
}

// Whether all other settings are as they start, at 0.
inline bool sets_only(const Handle &handle, std::initializer_list<int> understood) {
  for (auto [attribute, value] : handle.settings)
    if (value != 0 && std::find(understood.begin(), understood.end(), attribute) == understood.end()) return false;
  return true;
}

inline bool is_plain_layout(const Handle *layout) {
  return layout && layout->setting(CUBLASLT_MATRIX_LAYOUT_ORDER) <= CUBLASLT_ORDER_ROW &&
         sets_only(*layout, {CUBLASLT_MATRIX_LAYOUT_TYPE, CUBLASLT_MATRIX_LAYOUT_ORDER, CUBLASLT_MATRIX_LAYOUT_ROWS,
                             CUBLASLT_MATRIX_LAYOUT_COLS, CUBLASLT_MATRIX_LAYOUT_LD, CUBLASLT_MATRIX_LAYOUT_BATCH_COUNT,
                             CUBLASLT_MATRIX_LAYOUT_STRIDED_BATCH_OFFSET});
}

inline bool is_plain_operation(const Handle *operation) {
  constexpr uint64_t epilogues = CUBLASLT_EPILOGUE_DEFAULT | CUBLASLT_EPILOGUE_RELU_BIAS | CUBLASLT_EPILOGUE_GELU;
  return operation && (operation->setting(CUBLASLT_MATMUL_DESC_EPILOGUE) & ~epilogues) == 0 &&
         operation->setting(CUBLASLT_MATMUL_DESC_POINTER_MODE) <= CUBLASLT_POINTER_MODE_DEVICE &&
         sets_only(*operation, {CUBLASLT_MATMUL_DESC_COMPUTE_TYPE, CUBLASLT_MATMUL_DESC_SCALE_TYPE,
                                CUBLASLT_MATMUL_DESC_POINTER_MODE, CUBLASLT_MATMUL_DESC_TRANSA,
                                CUBLASLT_MATMUL_DESC_TRANSB, CUBLASLT_MATMUL_DESC_EPILOGUE,
                                CUBLASLT_MATMUL_DESC_BIAS_POINTER, CUBLASLT_MATMUL_DESC_BIAS_BATCH_STRIDE,
                                CUBLASLT_MATMUL_DESC_BIAS_DATA_TYPE, CUBLASLT_MATMUL_DESC_SM_COUNT_TARGET});
}

inline Matrix laid_out(const void *start, const Handle &layout) {
  return operand(start, cudaDataType(layout.setting(CUBLASLT_MATRIX_LAYOUT_TYPE)), layout.setting(CUBLASLT_MATRIX_LAYOUT_LD),
                 layout.setting(CUBLASLT_MATRIX_LAYOUT_STRIDED_BATCH_OFFSET))
      .transposed_if(layout.setting(CUBLASLT_MATRIX_LAYOUT_ORDER) == CUBLASLT_ORDER_ROW);
}

inline int matmul(cublasLtHandle_t, cublasLtMatmulDesc_t descriptor, const void *alpha, const void *a,
                  cublasLtMatrixLayout_t a_descriptor, const void *b, cublasLtMatrixLayout_t b_descriptor,
                  const void *beta, const void *c, cublasLtMatrixLayout_t c_descriptor, void *d,
                  cublasLtMatrixLayout_t d_descriptor, const cublasLtMatmulAlgo_t *, void *, size_t, cudaStream_t) {
  const Handle *operation = find_handle(descriptor), *a_layout = find_handle(a_descriptor),
               *b_layout = find_handle(b_descriptor), *c_layout = find_handle(c_descriptor),
               *d_layout = find_handle(d_descriptor);
  for (const Handle *layout : {a_layout, b_layout, c_layout, d_layout})
    if (!is_plain_layout(layout)) return NOT_COMPUTED;
  if (!is_plain_operation(operation)) return NOT_COMPUTED;

  bool turns_a = operation->setting(CUBLASLT_MATMUL_DESC_TRANSA) != CUBLAS_OP_N;
  bool turns_b = operation->setting(CUBLASLT_MATMUL_DESC_TRANSB) != CUBLAS_OP_N;
  auto scale_type = cudaDataType(operation->setting(CUBLASLT_MATMUL_DESC_SCALE_TYPE));
  int64_t m = d_layout->setting(CUBLASLT_MATRIX_LAYOUT_ROWS), n = d_layout->setting(CUBLASLT_MATRIX_LAYOUT_COLS);
  int64_t k = a_layout->setting(turns_a ? CUBLASLT_MATRIX_LAYOUT_ROWS : CUBLASLT_MATRIX_LAYOUT_COLS);
  Product product{m, n, k, {alpha, scale_type}, laid_out(a, *a_layout).transposed_if(turns_a),
                  laid_out(b, *b_layout).transposed_if(turns_b), {beta, scale_type}, laid_out(c, *c_layout),
                  laid_out(d, *d_layout)};
  product.batches = d_layout->setting(CUBLASLT_MATRIX_LAYOUT_BATCH_COUNT, 1);

  uint64_t epilogue = operation->setting(CUBLASLT_MATMUL_DESC_EPILOGUE);
  if (epilogue & CUBLASLT_EPILOGUE_RELU) product.activation = Activation::RELU;
  if (epilogue & CUBLASLT_EPILOGUE_GELU) product.activation = Activation::GELU;
  if (epilogue & CUBLASLT_EPILOGUE_BIAS) {
    int32_t given_type = operation->setting(CUBLASLT_MATMUL_DESC_BIAS_DATA_TYPE, -1);
    cudaDataType usual_type = product.d.type == CUDA_R_8I ? scale_type : product.d.type;
    product.bias = operand((void *)operation->setting(CUBLASLT_MATMUL_DESC_BIAS_POINTER),
                           given_type < 0 ? usual_type : cudaDataType(given_type), 0,
                           operation->setting(CUBLASLT_MATMUL_DESC_BIAS_BATCH_STRIDE));
  }
  return product.compute();
}

} // namespace stand_in
