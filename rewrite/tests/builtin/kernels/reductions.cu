// Each kernel folds one value of every thread, in its own way.
#define THREADS 128

// sizes: n
// recorded: 1000000
// checked: 4099
// grid: (n + THREADS - 1) / THREADS
// block: THREADS
// args: float[n], float[1], n
// snapshot: vectorize
// proposes: reduce, reshape, repeat, coarsen, vectorize
// lacks: partial[
// tuned: yes
__global__ void tree_into_atomic(const float* values, float* total, int n) {
    __shared__ float partial[THREADS];
    int i = blockIdx.x * THREADS + threadIdx.x;
    partial[threadIdx.x] = i < n ? values[i] : 0.0f;
    __syncthreads();
    for (int stride = THREADS / 2; stride > 0; stride /= 2) {
        if (threadIdx.x < stride) partial[threadIdx.x] += partial[threadIdx.x + stride];
        __syncthreads();
    }
    if (threadIdx.x == 0) atomicAdd(total, partial[0]);
}

// sizes: n
// recorded: 1000000
// checked: 4099
// grid: (n + THREADS - 1) / THREADS
// block: THREADS
// args: int[n], int[(n + THREADS - 1) / THREADS], n
// snapshot: work to a warp
// snapshot: add up
// proposes: reduce, add, give, give, join
// contains: warp_sum<int>
// lacks: __shared__ int cells
__global__ void interleaved_tree(const int* in, int* out, unsigned n) {
    __shared__ int cells[THREADS];
    unsigned t = threadIdx.x, i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n) cells[t] = in[i];
    else cells[t] = 0;
    __syncthreads();
    for (unsigned gap = 1; gap < blockDim.x; gap *= 2) {
        if (t % (2 * gap) == 0) cells[t] += cells[t + gap];
        __syncthreads();
    }
    if (t == 0) out[blockIdx.x] = cells[0];
}

template <typename T>
__device__ T across_warp(T v) {
    for (int by = 16; by > 0; by >>= 1) v += __shfl_down_sync(0xffffffff, v, by);
    return v;
}

__device__ float across_block(float v) {
    static __shared__ float of_warp[32];
    v = across_warp(v);
    if (threadIdx.x % 32 == 0) of_warp[threadIdx.x / 32] = v;
    __syncthreads();
    v = threadIdx.x < blockDim.x / 32 ? of_warp[threadIdx.x] : 0.0f;
    return across_warp(v);
}

// sizes: rows, cols
// recorded: 4096, 1024
// checked: 5, 1028
// grid: rows
// block: 256
// args: float[rows * cols], float[rows * cols], cols
// snapshot: each row a warp
// proposes: reduce, mark, choose, vectorize, give, give, give, join
// contains: float4
// tuned: yes
__global__ void center_rows(const float* x, float* y, int cols) {
    __shared__ float shift;
    const float* row = x + blockIdx.x * cols;
    float own = 0;
    for (int c = threadIdx.x; c < cols; c += blockDim.x) own += row[c];
    own = across_block(own);
    if (threadIdx.x == 0) shift = own * 2;
    __syncthreads();
    for (int c = threadIdx.x; c < cols; c += blockDim.x) y[blockIdx.x * cols + c] = row[c] - shift;
}

// sizes: rows, cols
// recorded: 4096, 512
// grid: rows
// block: 64
// args: float[rows * cols], float[rows * cols], cols
// proposes: reduce, unroll, load, choose, vectorize, give, give, give, join
// contains: warp_max
// lacks: work[
__global__ void two_trees(const float* x, float* y, int cols) {
    __shared__ float work[64];
    int t = threadIdx.x;
    float top = -100.0f;
    for (int c = t; c < cols; c += 64) top = fmaxf(top, x[blockIdx.x * cols + c]);
    work[t] = top;
    __syncthreads();
    for (int half = 32; half > 0; half >>= 1) {
        if (t < half) work[t] = fmaxf(work[t], work[t + half]);
        __syncthreads();
    }
    float highest = work[0];
    __syncthreads();
    float below = 0;
    for (int c = t; c < cols; c += 64) below += highest - x[blockIdx.x * cols + c];
    work[t] = below;
    __syncthreads();
    for (int half = 32; half > 0; half >>= 1) {
        if (t < half) work[t] += work[t + half];
        __syncthreads();
    }
    for (int c = t; c < cols; c += 64) y[blockIdx.x * cols + c] = x[blockIdx.x * cols + c] * work[0];
}

// sizes: n
// recorded: 20000
// grid: 1
// block: 64
// args: float[n], index[n], float[2], n
// proposes: reduce, load, choose, vectorize
// lacks: __shared__ float sums
__global__ void serial_finish(const float* x, const int* label, float* out, int n) {
    __shared__ float sums[64], counts[64];
    int t = threadIdx.x;
    sums[t] = 0;
    counts[t] = 0;
    for (int i = t; i < n; i += 64) {
        if (label[i] != 3) {
            sums[t] -= x[i];
            counts[t] += 1;
        }
    }
    __syncthreads();
    if (t == 0) {
        float sum = 0, count = 0;
        for (int i = 0; i < 64; ++i) {
            sum += sums[i];
            count += counts[i];
        }
        out[0] = sum;
        out[1] = count;
    }
}

// Every second thread is left out, so this is no reduction over the block.
// sizes: n
// recorded: 1000000
// grid: (n + 63) / 64
// block: 64
// args: float[n], float[(n + 63) / 64], n
// proposes: give, give, join
// lacks: warp_sum
__global__ void half_a_tree(const float* x, float* out, int n) {
    __shared__ float cells[64];
    int t = threadIdx.x, i = blockIdx.x * 64 + t;
    cells[t] = i < n ? x[i] : 0.0f;
    __syncthreads();
    for (int gap = 32; gap > 1; gap /= 2) {
        if (t < gap) cells[t] += cells[t + gap];
        __syncthreads();
    }
    if (t == 0) out[blockIdx.x] = cells[0];
}

// A partial sum is used too, so the tree must stay.
// sizes: n
// recorded: 1000000
// grid: (n + 63) / 64
// block: 64
// args: float[n], float[(n + 63) / 64], n
// proposes: give, give, join
// lacks: warp_sum
__global__ void uses_a_part(const float* x, float* out, int n) {
    __shared__ float cells[64];
    int t = threadIdx.x, i = blockIdx.x * 64 + t;
    cells[t] = i < n ? x[i] : 0.0f;
    __syncthreads();
    for (int gap = 32; gap > 0; gap /= 2) {
        if (t < gap) cells[t] += cells[t + gap];
        __syncthreads();
    }
    if (t == 0) out[blockIdx.x] = cells[0] - 2 * cells[1];
}

// sizes: rows, cols
// recorded: 4096, 512
// checked: 5, 1028
// grid: rows
// block: THREADS
// args: float[rows * cols], float[rows], cols
// only: block, interchange
// proposes: reduce, choose, give
// contains: sum2
__global__ void reuses_its_accumulator(const float* x, float* spread, int cols) {
    __shared__ float partial[THREADS];
    float sum = 0;
    for (int col = threadIdx.x; col < cols; col += THREADS) sum += x[blockIdx.x * cols + col];
    partial[threadIdx.x] = sum;
    __syncthreads();
    float total = 0;
    for (int k = 0; k < THREADS; k++) total += partial[k];
    __syncthreads();
    sum = 0;
    for (int col = threadIdx.x; col < cols; col += THREADS) sum += fabsf(x[blockIdx.x * cols + col] - total);
    sum = across_block(sum);
    if (threadIdx.x == 0) spread[blockIdx.x] = sum;
}

// sizes: rows, cols
// recorded: 4096, 512
// checked: 5, 1028
// grid: rows
// block: THREADS
// args: float[rows * cols], float[rows], float[rows], cols
// only: block, interchange
// proposes: reduce, choose, give
// lacks: debts[
__global__ void sums_in_shared_memory_and_in_a_double(const float* x, float* owed, float* squares, int cols) {
    __shared__ float debts[THREADS], rounded[THREADS];
    int t = threadIdx.x;
    double exact = 0;
    debts[t] = 0;
    for (int col = t; col < cols; col += THREADS) {
        debts[t] -= x[blockIdx.x * cols + col];
        exact += x[blockIdx.x * cols + col] * x[blockIdx.x * cols + col];
    }
    rounded[t] = (float)exact;
    __syncthreads();
    if (t == 0) {
        float a = 0, b = 0;
        for (int k = 0; k < THREADS; k++) {
            a += debts[k];
            b += rounded[k];
        }
        owed[blockIdx.x] = a;
        squares[blockIdx.x] = b;
    }
}

// sizes: m, n
// recorded: 256, 4096
// grid: m
// block: 128
// args: n, float[m * n], float[m]
// tolerance: 1e-5
// proposes: reduce, unroll, load, choose, vectorize
// contains: for (int element = threadIdx.x; element < n; element += blockDim.x)
// lacks: part[
__global__ void adds_pieces_to_a_total(int n, const float* x, float* totals) {
    __shared__ float part[128];
    int own = threadIdx.x;
    float sum = 0;
    for (int start = 0; start < n; start += 128) {
        int at = blockIdx.x * n + start + own;
        sum += start + own < n ? x[at] : 0;
    }
    part[own] = sum;
    __syncthreads();
    if (own == 0) {
        for (int i = 0; i < 128; i++) totals[blockIdx.x] += part[i];
    }
}

// sizes: m, n
// recorded: 256, 4096
// grid: m
// block: 128
// args: n, float[m * n], float[128], float[m]
// tolerance: 1e-5
// proposes: reduce, load
// declines: no loop deals its turns out to the threads
__global__ void weighs_by_thread(int n, const float* x, const float* weights, float* means) {
    __shared__ float part[128];
    float sum = 0;
    for (int start = 0; start < n; start += 128) {
        if (start + threadIdx.x < n) sum += x[blockIdx.x * n + start + threadIdx.x] * weights[threadIdx.x];
    }
    part[threadIdx.x] = sum;
    __syncthreads();
    if (threadIdx.x < 32) {
        sum = part[threadIdx.x] + part[threadIdx.x + 32] + part[threadIdx.x + 64] + part[threadIdx.x + 96];
        for (int gap = 16; gap > 0; gap /= 2) sum += __shfl_down_sync(0xffffffff, sum, gap);
        if (threadIdx.x == 0) {
            sum /= n;
            means[blockIdx.x] = sum;
        }
    }
}
