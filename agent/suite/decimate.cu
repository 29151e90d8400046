// Signal processing: a low-pass filter on complex samples that keeps one output in FACTOR.
#define MAX_TAPS 128

__constant__ float taps[MAX_TAPS];

struct Complex {
    float re, im;
};

// Needs blockDim.x * FACTOR + tap_count samples of shared memory. Samples past the end count as zero.
template <int FACTOR>
__global__ void decimate(const Complex* in, Complex* out, int tap_count, int samples) {
    extern __shared__ Complex window[];
    int first = blockIdx.x * blockDim.x * FACTOR;
    int span = blockDim.x * FACTOR + tap_count;
    for (int i = threadIdx.x; i < span; i += blockDim.x) {
        window[i] = first + i < samples ? in[first + i] : Complex{0.0f, 0.0f};
    }
    __syncthreads();

    int output = blockIdx.x * blockDim.x + threadIdx.x;
    if (output >= samples / FACTOR) return;
    Complex sum = {0.0f, 0.0f};
    for (int t = 0; t < tap_count && t < MAX_TAPS; t++) {
        Complex sample = window[threadIdx.x * FACTOR + t];
        sum.re += taps[t] * sample.re;
        sum.im += taps[t] * sample.im;
    }
    out[output] = sum;
}
