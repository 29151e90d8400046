// The products of emulator.cu, for Oclgrind.

kernel void coalesced(global const float* a, global const float* b, global float* c, int n) {
    int column = get_global_id(0), row = get_global_id(1);
    float sum = 0;
    for (int k = 0; k < n; k++) sum += a[row * n + k] * b[k * n + column];
    c[row * n + column] = sum;
}

kernel void strided(global const float* a, global const float* b, global float* c, int n) {
    int row = get_global_id(0), column = get_global_id(1);
    c[row * n + column] = 0;
    for (int k = 0; k < n; k++) c[row * n + column] += a[row * n + k] * b[k * n + column];
}
