// Prefix sums over a block, and code that only looks like one.
#define THREADS 128

// sizes: n
// recorded: 10000
// checked: 1031
// grid: (n + THREADS - 1) / THREADS
// block: THREADS
// args: float[n], float[n], float[(n + THREADS - 1) / THREADS], n
// only: interchange, coarsen, vectorize
// snapshot: scan with shuffles
// proposes: scan, scan
// lacks: cells[
// tuned: yes
__global__ void inclusive(const float* in, float* out, float* sums, int n) {
    __shared__ float cells[THREADS];
    int t = threadIdx.x, i = blockIdx.x * THREADS + t;
    cells[t] = i < n ? in[i] : 0.0f;
    __syncthreads();
    for (int gap = 1; gap < THREADS; gap *= 2) {
        float below = t >= gap ? cells[t - gap] : 0.0f;
        __syncthreads();
        cells[t] += below;
        __syncthreads();
    }
    if (i < n) out[i] = cells[t];
    if (t == 0) sums[blockIdx.x] = cells[THREADS - 1];
}

// sizes: n
// recorded: 10000
// checked: 1031
// grid: 1
// block: THREADS
// args: int[n], int[n], n
// only: interchange, coarsen
// proposes: scan
// lacks: halves[
__global__ void exclusive_in_chunks(const int* in, int* out, int n) {
    __shared__ int halves[2][THREADS];
    int t = threadIdx.x, carry = 0;
    for (int first = 0; first < n; first += THREADS) {
        halves[0][t] = first + t < n ? in[first + t] : 0;
        __syncthreads();
        int from = 0;
        for (int gap = 1; gap < THREADS; gap <<= 1) {
            if (t >= gap) halves[1 - from][t] = halves[from][t] + halves[from][t - gap];
            else halves[1 - from][t] = halves[from][t];
            from = 1 - from;
            __syncthreads();
        }
        int before = t > 0 ? halves[from][t - 1] : 0;
        if (first + t < n) out[first + t] = carry + before;
        carry += halves[from][THREADS - 1];
        __syncthreads();
    }
}

// sizes: n
// recorded: 10000
// grid: (n + THREADS - 1) / THREADS
// block: THREADS
// args: int[n], int[n], n
// only: interchange
// declines: no thread gets the sum over the threads before it
__global__ void window_of_64(const int* in, int* out, int n) {
    __shared__ int window[THREADS];
    int t = threadIdx.x, i = blockIdx.x * THREADS + t;
    window[t] = i < n ? in[i] : 0;
    __syncthreads();
    for (int gap = 1; gap < 64; gap *= 2) {
        int below = t >= gap ? window[t - gap] : 0;
        __syncthreads();
        window[t] += below;
        __syncthreads();
    }
    if (i < n) out[i] = window[t];
}
