// Lookups by data.
__constant__ int PRIMES[8] = {2, 3, 5, 7, 11, 13, 17, 19};

// sizes: n
// recorded: 10000
// grid: (n + 63) / 64
// block: 64
// args: int[n], int[256], int[17], int[n], n
// only: tile
// snapshot: copy
// proposes: copy
__global__ void three_tables(const int* in, const int* by_byte, const int* by_nibble, int* out, int n) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i >= n) return;
    unsigned char byte = in[i] * 37;
    out[i] = by_byte[byte] + by_nibble[(byte >> 4) + 1] + PRIMES[abs(in[i]) % 8];
}

// sizes: n
// recorded: 10000
// grid: (n + 63) / 64
// block: 64
// args: int[n], int[40], int[256], int[n], n
// only: tile
// declines: the lanes look nothing up in a small table of known length
__global__ void short_and_signed(const int* in, const int* few, const int* centred, int* out, int n) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i >= n) return;
    unsigned char small = abs(in[i]) % 40;
    out[i] = few[small] + centred[in[i] % 100 + 100];
}
