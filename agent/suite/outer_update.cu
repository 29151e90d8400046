// Linear algebra: a = decay * a + scale * u * transpose(v), for thin u and v.
struct Matrix {
    float* data;
    int rows;
    int cols;

    __device__ float& at(int row, int col) const { return data[(size_t)row * cols + col]; }
};

__device__ float dot_rows(const Matrix& u, int u_row, const Matrix& v, int v_row) {
    float sum = 0.0f;
    for (int k = 0; k < u.cols; k++) {
        sum += u.at(u_row, k) * v.at(v_row, k);
    }
    return sum;
}

__global__ void outer_update(Matrix a, Matrix u, Matrix v, float decay, float scale) {
    int col = blockIdx.x * blockDim.x + threadIdx.x;
    int row = blockIdx.y * blockDim.y + threadIdx.y;
    if (row >= a.rows || col >= a.cols) return;

    float update = dot_rows(u, row, v, col);
    a.at(row, col) = decay * a.at(row, col) + scale * update;
}
