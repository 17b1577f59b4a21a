// The weights live in the frame of a function that has returned.
__device__ __noinline__ void fill(int *w, int scale) {
    for (int k = 0; k < 4; k++) w[k] = scale * k;
}

__device__ __noinline__ void make_weights(int **result, int scale) {
    int w[4];
    fill(w, scale);
    *result = w;
}

__global__ void weigh(int *out, int scale) {
    int *w;
    make_weights(&w, scale);
    out[threadIdx.x] = w[threadIdx.x];
}

__global__ void weigh_fixed(int *out, int scale) {
    int w[4];
    fill(w, scale);
    out[threadIdx.x] = w[threadIdx.x];
}
