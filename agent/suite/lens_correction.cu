// Images: radial distortion removed from an RGB frame, with bilinear sampling.
#define CHANNELS 3
#define CLAMP(value, low, high) min(max(value, low), high)

struct Lens {
    double center_x, center_y;
    double focal_length;
    double k1, k2;
};

__constant__ Lens lens;

__device__ float texel(const unsigned char* image, int x, int y, int channel, int width, int height) {
    return image[(CLAMP(y, 0, height - 1) * width + CLAMP(x, 0, width - 1)) * CHANNELS + channel];
}

__global__ void lens_correction(const unsigned char* in, float* out, int width, int height) {
    int x = blockIdx.x * blockDim.x + threadIdx.x;
    int y = blockIdx.y * blockDim.y + threadIdx.y;
    if (x >= width || y >= height) return;

    double u = (x - lens.center_x) / lens.focal_length;
    double v = (y - lens.center_y) / lens.focal_length;
    double radius_squared = u * u + v * v;
    double stretch = 1.0 + radius_squared * (lens.k1 + radius_squared * lens.k2);
    double source_x = lens.center_x + u * stretch * lens.focal_length;
    double source_y = lens.center_y + v * stretch * lens.focal_length;
    int left = (int)floor(source_x);
    int top = (int)floor(source_y);
    float across = source_x - left;
    float down = source_y - top;

    for (int c = 0; c < CHANNELS; c++) {
        float upper = (1.0 - across) * texel(in, left, top, c, width, height) +
                      across * texel(in, left + 1, top, c, width, height);
        float lower = (1.0 - across) * texel(in, left, top + 1, c, width, height) +
                      across * texel(in, left + 1, top + 1, c, width, height);
        out[(y * width + x) * CHANNELS + c] = ((1.0 - down) * upper + down * lower) / 255.0;
    }
}
