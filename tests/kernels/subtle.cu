// With CANDIDATE defined, each kernel is rewritten so that it still gives the same results on this
// program's data. Those named wrong_* are wrong on other data; those named right_* are not.
#ifdef CANDIDATE
#define PICK(original, candidate) candidate
#else
#define PICK(original, candidate) original
#endif
#define EACH_ROW int row = blockIdx.x * blockDim.x + threadIdx.x; if (row >= rows) return

struct Scaling {
    int count;
    float factor, shift;
};

struct Particle {
    float x, mass;
    int hits;
};

__global__ void wrong_past_a_clamp(const float* in, float* out, int rows) {
    EACH_ROW;
    out[row] = PICK(fminf(in[row], 6.0f), in[row]);
}

__global__ void wrong_if_all_are_negative(const float* in, float* out, int rows, int cols) {
    EACH_ROW;
    float most = PICK(-INFINITY, 0.0f);
    for (int col = 0; col < cols; col++) most = fmaxf(most, in[row * cols + col]);
    out[row] = most;
}

__global__ void wrong_at_a_tie(const float* in, int* out, int rows, int cols) {
    EACH_ROW;
    int best = 0;
    for (int col = 1; col < cols; col++) {
        if (in[row * cols + col] PICK(>, >=) in[row * cols + best]) best = col;
    }
    out[row] = best;
}

__global__ void wrong_on_long_rows(const float* in, float* out, int rows, int cols) {
    EACH_ROW;
    float sum = 0.0f;
    for (int col = 0; col < PICK(cols, min(cols, 1024)); col++) sum += in[row * cols + col];
    out[row] = sum;
}

__global__ void wrong_in_a_field(const float* in, float* out, Scaling scaling) {
    int i = threadIdx.x;
    if (i < scaling.count) out[i] = scaling.factor * in[i] + PICK(scaling.shift, 0.0f);
}

__global__ void wrong_with_another_flag(const float* in, float* out, int rows, bool negate) {
    EACH_ROW;
    out[row] = PICK(negate, false) ? -in[row] : in[row];
}

__global__ void wrong_with_other_indices(const float* in, const int* index, float* out, int rows) {
    EACH_ROW;
    out[row] = in[PICK(index[row], row)];
}

__global__ void wrong_on_negative_integers(const int* in, int* out, int rows) {
    EACH_ROW;
    out[row] = PICK(in[row] / 4, in[row] >> 2);
}

__global__ void wrong_in_a_struct(Particle* particles, int rows) {
    EACH_ROW;
    particles[row].x += PICK(particles[row].mass, 2.0f);
}

__global__ void right_in_a_struct(const Particle* in, Particle* out, int rows) {
    EACH_ROW;
    float pull = 0.0f;
    for (int i = 0; i < rows; i++) pull += in[PICK(i, rows - 1 - i)].mass * in[row].x;
    out[row] = {pull, in[row].mass, in[row].hits + 1};
}

__global__ void right_in_one_pass(const float* in, float* out, int rows, int cols) {
    EACH_ROW;
    float most = -INFINITY, sum = 0.0f;
    for (int col = 0; col < cols; col++) {
        float next = fmaxf(most, in[row * cols + col]);
        sum = PICK(0.0f, sum * expf(most - next) + expf(in[row * cols + col] - next));
        most = next;
    }
    for (int col = 0; col < PICK(cols, 0); col++) sum += expf(in[row * cols + col] - most);
    out[row] = sum;
}

template <typename T>
T* array(int count) {
    T* values;
    cudaMallocManaged(&values, count * sizeof(T));
    return values;
}

int main() {
    const int rows = 50, cols = 90;
    float *matrix = array<float>(rows * cols), *out = array<float>(rows);
    int *counting = array<int>(rows), *integers = array<int>(rows);
    Particle *particles = array<Particle>(rows), *moved = array<Particle>(rows);
    for (int i = 0; i < rows * cols; i++) matrix[i] = i * 37 % 101 / 101.0f + 0.1f;
    for (int i = 0; i < rows; i++) counting[i] = i, particles[i] = {0.1f * i + 1, 2.0f, i};

    wrong_past_a_clamp<<<2, 32>>>(matrix, out, rows);
    wrong_if_all_are_negative<<<2, 32>>>(matrix, out, rows, cols);
    wrong_at_a_tie<<<2, 32>>>(matrix, integers, rows, cols);
    wrong_on_long_rows<<<2, 32>>>(matrix, out, rows, cols);
    wrong_in_a_field<<<1, 64>>>(matrix, out, Scaling{rows, 2.0f, 0.0f});
    wrong_with_another_flag<<<2, 32>>>(matrix, out, rows, false);
    wrong_with_other_indices<<<2, 32>>>(matrix, counting, out, rows);
    wrong_on_negative_integers<<<2, 32>>>(counting, integers, rows);
    wrong_in_a_struct<<<2, 32>>>(particles, rows);
    right_in_a_struct<<<2, 32>>>(particles, moved, rows);
    right_in_one_pass<<<2, 32>>>(matrix, out, rows, cols);
}
