// Checks the stand-ins for NVIDIA's libraries against values worked out by hand.
#include <cmath>
#include <cstdio>
#include <cublasLt.h>
#include <cublas_v2.h>
#include <curand.h>
#include <nvtx3/nvToolsExt.h>
#include <vector>

#define CHECK(condition) if (!(condition)) { printf("line %d fails\n", __LINE__); exit(1); }
#define OK(call) CHECK((call) == 0)
using Floats = std::vector<float>;

__global__ void twice(float* x) { x[threadIdx.x] *= 2; }

template <class T> T* unwritten(size_t count) {
    T* memory;
    cudaMalloc(&memory, count * sizeof(T));
    return memory;
}

template <class T = float> T* on_device(std::vector<T> values) {
    T* memory = unwritten<T>(values.size());
    OK(cublasSetVector(values.size(), sizeof(T), values.data(), 1, memory, 1));
    return memory;
}

template <class T> bool holds(const T* memory, Floats expected) {
    std::vector<T> found(expected.size());
    cudaMemcpy(found.data(), memory, found.size() * sizeof(T), cudaMemcpyDeviceToHost);
    return Floats(found.begin(), found.end()) == expected;
}

// 1 2 3       7  8      58  64
// 4 5 6   x   9 10  =  139 154, with 99 where a leading dimension leaves a gap.
//            11 12
const Floats A = {1, 4, 99, 2, 5, 99, 3, 6, 99}, A_TURNED = {1, 2, 3, 99, 4, 5, 6, 99};
const Floats B = {7, 9, 11, 99, 8, 10, 12, 99}, B_TURNED = {7, 8, 99, 9, 10, 99, 11, 12, 99};
const float ZERO = 0, ONE = 1, TWO = 2;
const cublasOperation_t N = CUBLAS_OP_N, T = CUBLAS_OP_T;

void products(cublasHandle_t blas) {
    for (cublasOperation_t left : {N, T})
        for (cublasOperation_t right : {N, T}) {
            float *a = on_device(left == N ? A : A_TURNED), *b = on_device(right == N ? B : B_TURNED);
            float* c = on_device({1, 2, 99, 3, 4, 99});
            OK(cublasSgemm(blas, left, right, 2, 2, 3, &TWO, a, left == N ? 3 : 4, b, right == N ? 4 : 3, &ONE, c, 3));
            CHECK(holds(c, {117, 280, 99, 131, 312, 99}));
        }
    float *a = on_device(A), *b = on_device(B), *c = on_device({NAN, NAN, NAN, NAN});
    CHECK(cublasSgemm(blas, N, N, 2, 2, 3, &ONE, a, 1, b, 4, &ZERO, c, 2) == CUBLAS_STATUS_INVALID_VALUE);
    // Each column of B is one of the batch.
    OK(cublasSgemmStridedBatched(blas, N, N, 2, 1, 3, &ONE, a, 3, 0, b, 4, 4, &ZERO, c, 2, 2, 2));
    CHECK(holds(c, {58, 139, 64, 154}));

    c = unwritten<float>(4);
    float **as = on_device<float*>({a, a}), **bs = on_device<float*>({b + 4, b}), **cs = on_device<float*>({c, c + 2});
    OK(cublasSgemmBatched(blas, N, N, 2, 1, 3, &ONE, as, 3, bs, 4, &ZERO, cs, 2, 2));
    twice<<<1, 4>>>(c);
    CHECK(holds(c, {128, 308, 116, 278}));

    half* a16 = on_device(std::vector<half>(A.begin(), A.end()));
    half *b16 = on_device(std::vector<half>(B.begin(), B.end())), *c16 = unwritten<half>(4), one = 1, zero = 0;
    OK(cublasGemmEx(blas, N, N, 2, 2, 3, &ONE, a16, CUDA_R_16F, 3, b16, CUDA_R_16F, 4, &ZERO, c, CUDA_R_32F, 2,
                    CUDA_R_32F, CUBLAS_GEMM_DEFAULT));
    OK(cublasGemmEx(blas, N, N, 2, 2, 3, &one, a16, CUDA_R_16F, 3, b16, CUDA_R_16F, 4, &zero, c16, CUDA_R_16F, 2,
                    CUBLAS_COMPUTE_16F, CUBLAS_GEMM_DEFAULT));
    CHECK(holds(c, {58, 139, 64, 154}) && holds(c16, {58, 139, 64, 154}));

    // More rows than are summed at once.
    Floats ramp(70);
    for (int i = 0; i < 70; i++) ramp[i] = i;
    float* y = unwritten<float>(35);
    OK(cublasSgemv(blas, N, 35, 2, &ONE, on_device(ramp), 35, on_device({1, 1}), 1, &ZERO, y, 1));
    CHECK(holds(y + 31, {97, 99, 101, 103}));
    OK(cublasSgemv(blas, T, 2, 3, &ONE, a, 3, on_device({1, 99, 10}), 2, &ZERO, y, -1));
    CHECK(holds(y, {63, 52, 41}));
}

void vectors(cublasHandle_t blas) {
    double *x = on_device<double>({3, 99, -4}), *y = on_device<double>({1, 2}), two = 2, result;
    int position;
    OK(cublasDdot(blas, 2, x, 2, y, 1, &result)); CHECK(result == -5);
    OK(cublasDnrm2(blas, 2, x, 2, &result)); CHECK(result == 5);
    OK(cublasDasum(blas, 2, x, 2, &result)); CHECK(result == 7);
    OK(cublasIdamax(blas, 2, x, 2, &position)); CHECK(position == 2);
    OK(cublasDaxpy(blas, 2, &two, x, 2, y, 1)); CHECK(holds(y, {7, -6}));
    OK(cublasDscal(blas, 2, &two, y, 1)); CHECK(holds(y, {14, -12}));
    OK(cublasDswap(blas, 2, x, 2, y, -1)); CHECK(holds(x, {-12, 99, 14}) && holds(y, {-4, 3}));
}

void product_with_an_epilogue() {
    cublasLtHandle_t lt;
    cublasLtMatmulDesc_t operation;
    cublasLtMatrixLayout_t a, b, d;
    cublasLtMatmulPreference_t preference;
    cublasLtMatmulHeuristicResult_t best;
    cublasLtEpilogue_t epilogue = CUBLASLT_EPILOGUE_RELU_BIAS;
    cublasLtOrder_t by_rows = CUBLASLT_ORDER_ROW;
    float *bias = on_device({-60, 1}), *out = unwritten<float>(4);
    int found = 0;
    OK(cublasLtCreate(&lt));
    OK(cublasLtMatmulDescCreate(&operation, CUBLAS_COMPUTE_32F, CUDA_R_32F));
    OK(cublasLtMatmulDescSetAttribute(operation, CUBLASLT_MATMUL_DESC_TRANSA, &T, sizeof T));
    OK(cublasLtMatmulDescSetAttribute(operation, CUBLASLT_MATMUL_DESC_EPILOGUE, &epilogue, sizeof epilogue));
    OK(cublasLtMatmulDescSetAttribute(operation, CUBLASLT_MATMUL_DESC_BIAS_POINTER, &bias, sizeof bias));
    OK(cublasLtMatrixLayoutCreate(&a, CUDA_R_32F, 3, 2, 4));
    OK(cublasLtMatrixLayoutCreate(&b, CUDA_R_32F, 3, 2, 3));
    OK(cublasLtMatrixLayoutSetAttribute(b, CUBLASLT_MATRIX_LAYOUT_ORDER, &by_rows, sizeof by_rows));
    OK(cublasLtMatrixLayoutCreate(&d, CUDA_R_32F, 2, 2, 2));
    OK(cublasLtMatmulPreferenceCreate(&preference));
    OK(cublasLtMatmulAlgoGetHeuristic(lt, operation, a, b, d, d, preference, 1, &best, &found));
    OK(cublasLtMatmul(lt, operation, &ONE, on_device(A_TURNED), a, on_device(B_TURNED), b, &ZERO, out, d, out, d,
                      &best.algo, nullptr, 0, 0));
    CHECK(found == 1 && holds(out, {0, 140, 4, 155}));
}

void random_fills() {
    const int count = 10000;
    curandGenerator_t generator;
    float* x;
    cudaMallocManaged(&x, count * sizeof(float));
    auto is_spread_as = [&](double mean, double variance) {
        double sum = 0, squares = 0;
        for (int i = 0; i < count; i++) sum += x[i], squares += (x[i] - mean) * (x[i] - mean);
        return fabs(sum / count / mean - 1) < 0.03 && fabs(squares / count / variance - 1) < 0.05;
    };
    OK(curandCreateGenerator(&generator, CURAND_RNG_PSEUDO_DEFAULT));
    OK(curandSetPseudoRandomGeneratorSeed(generator, 7));
    OK(curandGenerateUniform(generator, x, count)); CHECK(is_spread_as(0.5, 1.0 / 12));
    float second = x[1];
    OK(curandGenerateNormal(generator, x, count, 5, 2)); CHECK(is_spread_as(5, 4));
    OK(curandSetGeneratorOffset(generator, 1));
    OK(curandGenerateUniform(generator, x, 1)); CHECK(x[0] == second);
}

int main() {
    cublasHandle_t blas;
    nvtxRangePushA("checks");
    OK(cublasCreate(&blas));
    products(blas);
    vectors(blas);
    product_with_an_epilogue();
    random_fills();
    OK(cublasDestroy(blas));
    nvtxRangePop();
}
