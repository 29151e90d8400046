__global__ void three_tables(const int* in, const int* by_byte, const int* by_nibble, int* out, int n) {
    __shared__ int shared_by_byte[256];
    __shared__ int shared_by_nibble[17];
    __shared__ int shared_PRIMES[8];
    for (int entry = threadIdx.x; entry < 8; entry += blockDim.x) {
        shared_PRIMES[entry] = PRIMES[entry];
    }
    for (int entry = threadIdx.x; entry < 17; entry += blockDim.x) {
        shared_by_nibble[entry] = by_nibble[entry];
    }
    for (int entry = threadIdx.x; entry < 256; entry += blockDim.x) {
        shared_by_byte[entry] = by_byte[entry];
    }
    __syncthreads();

    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i >= n) return;
    unsigned char byte = in[i] * 37;
    out[i] = shared_by_byte[byte] + shared_by_nibble[(byte >> 4) + 1] + shared_PRIMES[abs(in[i]) % 8];
}
