// Simulation: time steps of two chemicals that react and diffuse on a periodic grid.
#define WRAP(i, size) (((i) + (size)) % (size))

struct Cell {
    float fuel, product;
};

struct Rates {
    float fuel_diffusion, product_diffusion, feed, decay;
};

__constant__ Rates rates;

__device__ Cell cell_at(const Cell* cells, int x, int y, int width, int height) {
    return cells[WRAP(x, width) * height + WRAP(y, height)];
}

__global__ void react(const Cell* cells, Cell* next, int width, int height) {
    int x = blockIdx.x * blockDim.x + threadIdx.x;
    int y = blockIdx.y * blockDim.y + threadIdx.y;
    if (x >= width || y >= height) return;

    Cell here = cell_at(cells, x, y, width, height);
    Cell west = cell_at(cells, x - 1, y, width, height), east = cell_at(cells, x + 1, y, width, height);
    Cell north = cell_at(cells, x, y - 1, width, height), south = cell_at(cells, x, y + 1, width, height);
    float fuel_inflow = west.fuel + east.fuel + north.fuel + south.fuel - 4.0f * here.fuel;
    float product_inflow = west.product + east.product + north.product + south.product - 4.0f * here.product;
    float converted = here.fuel * here.product * here.product;

    here.fuel += rates.fuel_diffusion * fuel_inflow - converted + rates.feed * (1.0f - here.fuel);
    here.product += rates.product_diffusion * product_inflow + converted - (rates.feed + rates.decay) * here.product;
    next[x * height + y] = here;
}

int main() {
    const int width = 1000, height = 800, steps = 4;
    static Cell host_cells[width * height];
    for (int i = 0; i < width * height; i++) {
        host_cells[i] = {0.5f + i % 97 * 0.005f, (i * 2654435761u >> 24) * 0.001f};
    }
    Rates host_rates = {0.16f, 0.08f, 0.035f, 0.06f};
    cudaMemcpyToSymbol(rates, &host_rates, sizeof(Rates));

    Cell* cells[2];
    cudaMalloc(&cells[0], sizeof(host_cells));
    cudaMalloc(&cells[1], sizeof(host_cells));
    cudaMemcpy(cells[0], host_cells, sizeof(host_cells), cudaMemcpyHostToDevice);

    dim3 block(16, 16), grid((width + 15) / 16, (height + 15) / 16);
    for (int step = 0; step < steps; step++) {
        react<<<grid, block>>>(cells[step % 2], cells[(step + 1) % 2], width, height);
    }
    return cudaMemcpy(host_cells, cells[steps % 2], sizeof(host_cells), cudaMemcpyDeviceToHost) != cudaSuccess;
}
