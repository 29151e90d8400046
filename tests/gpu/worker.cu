// Tests of the GPU worker. With CANDIDATE defined, each kernel becomes a version that the worker must
// pass, or fail in the way that its `expect` line names.
#ifdef CANDIDATE
#define PICK(original, candidate) candidate
#else
#define PICK(original, candidate) original
#endif

constexpr int COUNT = 1000;

struct Rows {
    float** rows;
    int count;
};

__constant__ float weights[4];
__device__ unsigned visits;

__device__ int thread_number() { return blockIdx.x * blockDim.x + threadIdx.x; }

// expect: pass
__global__ void reordered_sum(const float* in, float* out) {
    float sum = 0.0f;
    for (int i = 0; i < COUNT; i++) sum += in[PICK(i, COUNT - 1 - i)] * (thread_number() + 1);
    if (thread_number() < COUNT) out[thread_number()] = sum;
}

// expect: pass
__global__ void pointers_in_buffers(Rows rows, float* middle) {
    int i = thread_number();
    if (i < rows.count) rows.rows[0][i] = PICK(2.0f * middle[i], middle[i] + middle[i]);
}

// expect: pass
__global__ void module_variables(const float* in, float* out) {
    int i = thread_number();
    if (i < COUNT) out[i] = in[i] * weights[PICK(i % 4, i & 3)];
    atomicAdd(&visits, 1);
}

// expect: mismatch
__global__ void last_element_unwritten(const float* in, float* out) {
    if (thread_number() < PICK(COUNT, COUNT - 1)) out[thread_number()] = in[thread_number()];
}

// expect: mismatch
__global__ void input_changed(float* in, float* out) {
    int i = thread_number();
    if (i < COUNT) out[i] = PICK(in[i] + 1.0f, ++in[i]);
}

// expect: mismatch
__global__ void variable_changed(const float* in, float* out) {
    if (thread_number() == 0) visits += PICK(1, 2);
}

// expect: mismatch
__global__ void precision_lowered(const float* in, float* out) {
    int i = thread_number();
    if (i < COUNT) out[i] = 3.0f * PICK(in[i], __int_as_float(__float_as_int(in[i]) & ~0x1FFF));
}

// expect: out_of_bounds
__global__ void store_into_guard(const float* in, float* out) {
    if (thread_number() < PICK(COUNT, COUNT + 1)) out[thread_number()] = in[0];
}

// expect: out_of_bounds
__global__ void store_far_away(const float* in, float* out) {
    if (thread_number() == 0) out[PICK(0, 1L << 40)] = in[0];
}

// expect: misaligned
__global__ void misaligned_vector(const float* in, float* out) {
    if (thread_number() == 0) *(float4*)out = *(const float4*)(in + PICK(4, 1));
}

// expect: timeout
__global__ void endless(const volatile float* in, float* out) {
    if (thread_number() > 0) return;
    while (PICK(false, in[0] < 100.0f)) {
    }
    out[0] = in[0];
}

int main() {
    float *in, *out, **rows;
    cudaMallocManaged(&in, COUNT * sizeof(float));
    cudaMallocManaged(&out, COUNT * sizeof(float));
    cudaMallocManaged(&rows, sizeof(float*));
    for (int i = 0; i < COUNT; i++) in[i] = 0.37f * (i % 11) - 1.0f;
    rows[0] = out + 8;
    cudaMemcpyToSymbol(weights, in, sizeof weights);

    reordered_sum<<<4, 256>>>(in, out);
    pointers_in_buffers<<<4, 256>>>(Rows{rows, 100}, in + 300);
    module_variables<<<4, 256>>>(in, out);
    last_element_unwritten<<<4, 256>>>(in, out);
    input_changed<<<4, 256>>>(in, out);
    variable_changed<<<4, 256>>>(in, out);
    precision_lowered<<<4, 256>>>(in, out);
    store_into_guard<<<4, 256>>>(in, out);
    store_far_away<<<4, 256>>>(in, out);
    misaligned_vector<<<4, 256>>>(in, out);
    endless<<<4, 256>>>(in, out);
}
