// Takes an extent from a struct that is passed by value, and has three.
struct Shape { int extent[3]; };

__global__ void extents(const __grid_constant__ Shape shape, int *out) {
    out[threadIdx.x] = shape.extent[threadIdx.x];
}

__global__ void extents_fixed(const __grid_constant__ Shape shape, int *out) {
    out[threadIdx.x] = threadIdx.x < 3 ? shape.extent[threadIdx.x] : 1;
}
