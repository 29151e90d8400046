#define T threadIdx.x

extern "C" __global__ void strided_copy(const float* a, float* b, int stride, int offset) {
    b[T] = a[T * stride + offset];
}

template <class V> __device__ void read_shared(V* out, int stride, int group) {
    __shared__ V tile[1024];
    for (int i = T; i < 1024; i += 32) tile[i] = V{};
    __syncthreads();
    out[T] = tile[T / group * stride];
}

extern "C" __global__ void shared_32(float* b, int stride, int group) { read_shared(b, stride, group); }
extern "C" __global__ void shared_64(double* b, int stride, int group) { read_shared(b, stride, group); }
extern "C" __global__ void shared_128(float4* b, int stride, int group) { read_shared(b, stride, group); }

extern "C" __global__ void independent_loads(const int* a, int* b) { b[T] = a[T] + a[T + 32] + a[T + 64]; }
extern "C" __global__ void chained_loads(const int* a, int* b) { b[T] = a[a[a[T]]]; }
extern "C" __global__ void loads_around_a_store(const int* a, int* b) { b[T] = a[T], b[T + 32] = a[T + 32]; }

extern "C" __global__ void restricted_loads(const int* __restrict__ a, int* __restrict__ b) {
    b[T] = a[T], b[T + 32] = a[T + 32];
}
