// grid: (m * n * k + BLOCK_THREADS * ITEMS - 1) / (BLOCK_THREADS * ITEMS)
// block: BLOCK_THREADS
constexpr int ITEMS = 4;  // elements in a 16-byte vector
constexpr int BLOCK_THREADS = 256;  // threads of a block

__global__ void embed(const int* ids, const float* table, const float* places, float* out, int m, int n, int k) {
    const int first = (blockIdx.x * BLOCK_THREADS + threadIdx.x) * ITEMS;
    if (first + (ITEMS - 1) < m * n * k && first >= 0 && first % k + (ITEMS - 1) < k &&
        ((size_t)&table[ids[first / k] * k + first % k] | (size_t)&places[first / k % n * k + first % k] | (size_t)&out[first / k * k + first % k]) % 16 == 0) {
        alignas(16) float table_items[ITEMS], places_items[ITEMS], out_items[ITEMS];
        *(float4*)table_items = *(const float4*)&table[ids[first / k] * k + first % k];
        *(float4*)places_items = *(const float4*)&places[first / k % n * k + first % k];
        #pragma unroll
        for (int item = 0; item < ITEMS; item++) {
            out_items[item] = table_items[item] + places_items[item];
        }
        *(float4*)&out[first / k * k + first % k] = *(float4*)out_items;
    } else {
        #pragma unroll 1
        for (int item = 0; item < ITEMS; item++) {
            int i = first + item;
            if (i < m * n * k) {
                int token = i / k;
                int channel = i % k;
                int place = token % n;
                out[token * k + channel] = table[ids[token] * k + channel] + places[place * k + channel];
            }
        }
    }
}
