// Finance: American puts priced on a binomial tree, with a block for each option.
struct Option {
    float spot, strike, years, volatility;
};

__device__ float exercise_value(const Option& option, float log_up, int step, int ups) {
    return fmaxf(option.strike - option.spot * expf(log_up * (2 * ups - step)), 0.0f);
}

// Needs 2 * (steps + 1) floats of shared memory.
__global__ void american_put(const Option* options, float* prices, float rate, int count, int steps) {
    extern __shared__ float levels[];
    if (blockIdx.x >= count) return;
    float* later = levels;
    float* earlier = levels + steps + 1;

    Option option = options[blockIdx.x];
    float dt = option.years / steps;
    float log_up = option.volatility * sqrtf(dt);
    float growth = expf(rate * dt);
    float chance_up = (growth - expf(-log_up)) / (expf(log_up) - expf(-log_up));

    for (int node = threadIdx.x; node <= steps; node += blockDim.x) {
        later[node] = exercise_value(option, log_up, steps, node);
    }
    __syncthreads();

    for (int step = steps - 1; step >= 0; step--) {
        for (int node = threadIdx.x; node <= step; node += blockDim.x) {
            float held = (chance_up * later[node + 1] + (1.0f - chance_up) * later[node]) / growth;
            earlier[node] = fmaxf(held, exercise_value(option, log_up, step, node));
        }
        __syncthreads();
        float* finished = earlier;
        earlier = later;
        later = finished;
    }
    if (threadIdx.x == 0) prices[blockIdx.x] = later[0];
}
