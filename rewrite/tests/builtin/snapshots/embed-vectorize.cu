// grid: (m * n * k + old_block.x * ITEMS - 1) / (old_block.x * ITEMS)
constexpr int ITEMS = 4;  // elements per 16-byte vector

__global__ void embed(const int* ids, const float* table, const float* places, float* out, int m, int n, int k) {
    const int first = (blockIdx.x * blockDim.x + threadIdx.x) * ITEMS;
    if (first + (ITEMS - 1) < m * n * k && first >= 0 && first % k + (ITEMS - 1) < k &&
        ((size_t)&table[ids[first / k] * k + first % k] | (size_t)&places[first / k % n * k + first % k] | (size_t)&out[first / k * k + first % k]) % 16 == 0) {
        // In range and aligned: use vector accesses.
        const float4 table_vec = *reinterpret_cast<const float4*>(&table[ids[first / k] * k + first % k]);
        const float4 places_vec = *reinterpret_cast<const float4*>(&places[first / k % n * k + first % k]);
        float4 out_vec;
        out_vec.x = table_vec.x + places_vec.x;
        out_vec.y = table_vec.y + places_vec.y;
        out_vec.z = table_vec.z + places_vec.z;
        out_vec.w = table_vec.w + places_vec.w;
        *reinterpret_cast<float4*>(&out[first / k * k + first % k]) = out_vec;
    } else {
        // Tail or unaligned: one element at a time.
        for (int i = first; i < m * n * k && i - first < ITEMS; i++) {
            int token = i / k;
            int channel = i % k;
            int place = token % n;
            out[token * k + channel] = table[ids[token] * k + channel] + places[place * k + channel];
        }
    }
}
