// Images: rows become columns in each plane, through a shared tile.
#define TILE 32

__device__ __forceinline__ size_t pixel_at(int plane, int row, int column, int rows, int columns) {
    return ((size_t)plane * rows + row) * columns + column;
}

// Launch with blocks of TILE by TILE threads, and a layer of the grid for each plane.
template <typename Pixel>
__global__ void flip(const Pixel* in, Pixel* out, int width, int height) {
    __shared__ Pixel tile[TILE][TILE];
    int plane = blockIdx.z;
    int left = blockIdx.x * TILE;
    int top = blockIdx.y * TILE;

    int x = left + threadIdx.x;
    int y = top + threadIdx.y;
    if (x < width && y < height) {
        tile[threadIdx.y][threadIdx.x] = in[pixel_at(plane, y, x, height, width)];
    }
    __syncthreads();

    x = left + threadIdx.y;
    y = top + threadIdx.x;
    if (x < width && y < height) {
        out[pixel_at(plane, x, y, width, height)] = tile[threadIdx.x][threadIdx.y];
    }
}
