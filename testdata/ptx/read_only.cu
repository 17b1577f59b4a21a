// A helper that writes its argument is handed constant memory.
__constant__ float gains[4] = {1, 2, 3, 4};

__device__ __noinline__ void halve(float *x) { *x /= 2; }

__global__ void soften(float *out) {
    halve(&gains[threadIdx.x]);
    halve(&out[threadIdx.x]);
}

__global__ void soften_fixed(float *out) {
    out[threadIdx.x] = gains[threadIdx.x];
    halve(&out[threadIdx.x]);
}
