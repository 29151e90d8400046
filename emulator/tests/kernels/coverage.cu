#define KERNEL extern "C" __global__ void
#define T threadIdx.x

KERNEL guarded(const float* x, float* y, int n) {
    int i = T;
    if (i < n) y[i] = fmaxf(x[i], 2.5f);
}

KERNEL flag_and_size(float* y, int mode, int n, int bits) {
    if (mode == 3) y[T] = 1;
    if (bits & 4) y[T + 32] = 2;
    y[64 + T + n] = 3;
}

struct Settings {
    int count;
    bool is_unused, is_doubled;
    float scale;
};

KERNEL with_struct(float* y, Settings settings) {
    if (settings.is_doubled) y[T + 32] = 2;
    y[T % settings.count + 64 * (T / settings.count)] = settings.scale * T;
}

extern "C" {
__constant__ int limits[2];
}

KERNEL with_constant(float* y) {
    if (int(T) < limits[1]) y[T] = 1;
}

KERNEL gather(const int* indices, const float4* x, float* y) {
    float4 all = x[indices[T]];
    y[T] = all.x + all.y + all.z + all.w;
}

KERNEL narrow_index(float* y, int stride) { y[T * stride] = 1; }
KERNEL wide_index(float* y, int stride) { y[size_t(T) * stride] = 1; }

KERNEL widened(double* y, int stride, float scale, long long start, double shift) {
    y[size_t(T) * stride + start] = double(scale) * T + shift;
}
