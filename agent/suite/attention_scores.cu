// Machine learning: one new token's scores against a cache of bfloat16 keys.
#include <cuda_bf16.h>

#ifndef DISTANCE_PENALTY
#define DISTANCE_PENALTY 1
#endif

// Queries are [head][HEAD_SIZE], keys [position][head][HEAD_SIZE] and scores [head][position].
template <int HEAD_SIZE>
__global__ void attention_scores(const __nv_bfloat16* queries, const __nv_bfloat16* keys, const float* slopes,
                                 float* scores, int heads, int positions) {
    __shared__ float query[HEAD_SIZE];
    int head = blockIdx.y;
    if (head >= heads) return;
    for (int d = threadIdx.x; d < HEAD_SIZE; d += blockDim.x) {
        query[d] = __bfloat162float(queries[head * HEAD_SIZE + d]);
    }
    __syncthreads();

    int position = blockIdx.x * blockDim.x + threadIdx.x;
    if (position >= positions) return;
    const __nv_bfloat16* key = keys + ((size_t)position * heads + head) * HEAD_SIZE;
    float score = 0.0f;
    for (int d = 0; d < HEAD_SIZE; d++) {
        score += query[d] * __bfloat162float(key[d]);
    }
    score *= rsqrtf((float)HEAD_SIZE);
#if DISTANCE_PENALTY
    score -= slopes[head] * (positions - 1 - position);
#endif
    scores[(size_t)head * positions + position] = score;
}
