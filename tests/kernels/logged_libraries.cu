// Library calls that are only logged, each followed by a kernel that reads what it would have written.
#include <cstdio>
#include <cublas_v2.h>
#include <cufft.h>
#include <curand_kernel.h>
#include <cusolverDn.h>
#include <cusparse.h>

#define CHECK(condition) if (!(condition)) { printf("line %d fails\n", __LINE__); exit(1); }
#define OK(call) CHECK((call) == 0)

__global__ void jitter(const float* x, float* out) {
    curandStatePhilox4_32_10_t state;
    curand_init(7, threadIdx.x, 0, &state);
    out[threadIdx.x] = x[threadIdx.x] + curand_uniform(&state);
}

float* unwritten(size_t count = 64) {
    float* memory;
    cudaMalloc(&memory, count * sizeof(float));
    return memory;
}

int main() {
    float one = 1, *out = unwritten(), *in = unwritten();

    cusparseHandle_t sparse;
    cusparseSpMatDescr_t matrix;
    cusparseDnVecDescr_t x, y;
    size_t bytes = -1;
    float* product = unwritten();
    OK(cusparseCreate(&sparse));
    OK(cusparseCreateCoo(&matrix, 32, 32, 32, unwritten(), unwritten(), unwritten(), CUSPARSE_INDEX_32I,
                         CUSPARSE_INDEX_BASE_ZERO, CUDA_R_32F));
    OK(cusparseCreateDnVec(&x, 32, in, CUDA_R_32F));
    OK(cusparseCreateDnVec(&y, 32, product, CUDA_R_32F));
    OK(cusparseSpMV_bufferSize(sparse, CUSPARSE_OPERATION_NON_TRANSPOSE, &one, matrix, x, &one, y, CUDA_R_32F,
                               CUSPARSE_SPMV_ALG_DEFAULT, &bytes));
    CHECK(bytes > 0 && bytes < 4096);
    OK(cusparseSpMV(sparse, CUSPARSE_OPERATION_NON_TRANSPOSE, &one, matrix, x, &one, y, CUDA_R_32F,
                    CUSPARSE_SPMV_ALG_DEFAULT, unwritten(bytes)));
    jitter<<<1, 32>>>(product, out);

    cufftHandle plan;
    int size = 32;
    float* spectrum = unwritten();
    OK(cufftPlanMany(&plan, 1, &size, nullptr, 1, 0, nullptr, 1, 0, CUFFT_R2C, 1));
    CHECK(size == 32);
    OK(cufftExecR2C(plan, in, (cufftComplex*)spectrum));
    jitter<<<1, 32>>>(spectrum, out);

    cusolverDnHandle_t solver;
    int elements = -1;
    float* factors = unwritten();
    OK(cusolverDnCreate(&solver));
    OK(cusolverDnSgetrf_bufferSize(solver, 8, 8, factors, 8, &elements));
    CHECK(elements > 0 && elements < 4096);
    OK(cusolverDnSgetrf(solver, 8, 8, factors, 8, unwritten(elements), nullptr, (int*)unwritten()));
    jitter<<<1, 32>>>(factors, out);

    cublasHandle_t blas;
    const int n = 16384;
    float *large = unwritten(n * n), *square = unwritten(n * n);
    OK(cublasCreate(&blas));
    OK(cublasSgemm(blas, CUBLAS_OP_N, CUBLAS_OP_N, n, n, n, &one, large, n, large, n, &one, square, n));
    jitter<<<1, 32>>>(square, out);

    // No library wrote this one.
    jitter<<<1, 32>>>(large, out);
}
