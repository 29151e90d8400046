// Images: a palette found by rounds of k-means on the pixels' colors.
#define COLORS 16

struct Cluster {
    unsigned red, green, blue, members;
};

__device__ int color_distance(uchar3 a, uchar3 b) {
    int red = a.x - b.x, green = a.y - b.y, blue = a.z - b.z;
    return red * red + green * green + blue * blue;
}

__global__ void assign_pixels(const uchar3* pixels, const uchar3* palette, Cluster* clusters, int n) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i >= n) return;
    uchar3 pixel = pixels[i];
    int nearest = 0;
    for (int c = 1; c < COLORS; c++) {
        if (color_distance(pixel, palette[c]) < color_distance(pixel, palette[nearest])) nearest = c;
    }
    atomicAdd(&clusters[nearest].red, pixel.x);
    atomicAdd(&clusters[nearest].green, pixel.y);
    atomicAdd(&clusters[nearest].blue, pixel.z);
    atomicAdd(&clusters[nearest].members, 1);
}

__global__ void move_colors(uchar3* palette, Cluster* clusters) {
    int c = blockIdx.x * blockDim.x + threadIdx.x;
    if (c >= COLORS) return;
    Cluster sum = clusters[c];
    if (sum.members > 0) {
        palette[c] = make_uchar3(sum.red / sum.members, sum.green / sum.members, sum.blue / sum.members);
    }
    clusters[c] = {0, 0, 0, 0};
}

int main() {
    const int n = 256 * 160;
    static uchar3 image[n];
    for (int i = 0; i < n; i++) {
        unsigned noise = i * 2654435761u;
        image[i] = make_uchar3(noise >> 24, noise >> 15, noise >> 6);
    }

    uchar3 *pixels, *palette, host_palette[COLORS];
    Cluster* clusters;
    cudaMalloc(&pixels, sizeof(image));
    cudaMalloc(&palette, sizeof(host_palette));
    cudaMalloc(&clusters, COLORS * sizeof(Cluster));
    cudaMemcpy(pixels, image, sizeof(image), cudaMemcpyHostToDevice);
    cudaMemcpy(palette, image, sizeof(host_palette), cudaMemcpyHostToDevice);
    cudaMemset(clusters, 0, COLORS * sizeof(Cluster));

    for (int round = 0; round < 3; round++) {
        assign_pixels<<<(n + 255) / 256, 256>>>(pixels, palette, clusters, n);
        move_colors<<<1, COLORS>>>(palette, clusters);
    }
    return cudaMemcpy(host_palette, palette, sizeof(host_palette), cudaMemcpyDeviceToHost) != cudaSuccess;
}
