// The bad index is made in the kernel, and used two functions down.
__device__ __forceinline__ float at(const float *row, int column) { return row[column]; }

__device__ __noinline__ float ends(const float *row, int last) {
    return at(row, 0) + at(row, last);
}

__global__ void sum_ends(const float *matrix, int width, float *out) {
    out[threadIdx.x] = ends(matrix + threadIdx.x * width, width);
}

__global__ void sum_ends_fixed(const float *matrix, int width, float *out) {
    out[threadIdx.x] = ends(matrix + threadIdx.x * width, width - 1);
}
